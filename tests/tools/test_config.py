import subprocess
import sys
import tracemalloc

import pytest

import thalweg as tf
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core import placement
from thalweg.config import _devices

_THREADS = """
import pytest, thalweg as tf
from thalweg._engine.targets.cpu.machine import host
tf.config.threading.set_intra_op_parallelism_threads(3)
tf.function(tf.exp, jit_compile=True)(tf.ones(4))
assert host().threads == tf.config.threading.get_intra_op_parallelism_threads() == 3
tf.config.threading.set_intra_op_parallelism_threads(3)
pytest.raises(RuntimeError, tf.config.threading.set_intra_op_parallelism_threads, 2)
pytest.raises(ValueError, tf.config.threading.set_inter_op_parallelism_threads, -1)
"""


def test_the_thread_count_is_set_once():
    subprocess.run([sys.executable, "-c", _THREADS], check=True, timeout=120)


def test_logical_cpus_can_be_named_until_they_are_listed(monkeypatch):
    monkeypatch.setattr(_devices, "_devices", _devices._Devices())
    config, plain = tf.config, tf.config.LogicalDeviceConfiguration()
    (cpu,) = config.list_physical_devices()
    config.set_visible_devices([], "GPU")
    assert config.get_visible_devices() == [cpu] and not tf.test.is_gpu_available()
    with pytest.raises(ValueError, match="memory limit"):
        config.set_logical_device_configuration(cpu, [config.LogicalDeviceConfiguration(100)])
    with pytest.raises(ValueError, match="not a physical device"):
        config.set_visible_devices(config.PhysicalDevice("/physical_device:GPU:0", "GPU"))
    config.set_logical_device_configuration(cpu, [plain] * 2)
    devices = config.list_logical_devices("CPU")
    assert [device.name for device in devices] == ["/device:CPU:0", "/device:CPU:1"]
    with tf.device(devices[1]):
        assert tf.add(1, 2) == 3
    with pytest.raises(RuntimeError, match="can't be changed"):
        config.set_logical_device_configuration(cpu, [plain] * 3)


def test_a_script_named_cuda_is_not_taken_for_nvidias_package(tmp_path, monkeypatch):
    (tmp_path / "cuda.py").write_text("raise AssertionError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cuda", raising=False)
    assert not placement.has_cuda.__wrapped__()


def test_determinism_refuses_only_unseeded_draws(monkeypatch):
    monkeypatch.setattr(PROCESS, "require_seeds", False)  # puts it back afterwards
    tf.random.set_seed(None)
    tf.config.experimental.enable_op_determinism()
    for draw in (lambda: tf.random.normal([2]), tf.function(lambda: tf.random.uniform([2]))):
        with pytest.raises(RuntimeError, match="need a seed"):
            draw()
    with pytest.raises(RuntimeError, match="need a seed"):
        tf.random.Generator.from_non_deterministic_state()
    assert tf.random.normal([2], seed=1).shape == (2,)


def test_memory_is_counted_while_it_is_traced():
    experimental = tf.config.experimental
    tracemalloc.start()
    try:
        x = tf.constant(tf.ones(100_000).numpy())
        assert experimental.get_memory_usage("CPU:0") >= 400_000
        del x
        assert experimental.get_memory_info("CPU:0")["peak"] >= 800_000
        experimental.reset_memory_stats("CPU:0")
        assert experimental.get_memory_info("CPU:0")["peak"] < 800_000
    finally:
        tracemalloc.stop()
    with pytest.raises(ValueError, match="GPU:0"):
        experimental.get_memory_info("GPU:0")
