"""Where tensors and variables live, memory, faults and exchange."""

import copy
import gc
import pickle
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.targets.cuda.driver import cu
from thalweg.config import _devices

LARGE = np.linspace(-1, 1, 2**18, dtype=np.float32).reshape(512, 512)


def is_on_gpu(x):
    return x.device.endswith("/device:GPU:0")


def there(make, *arguments):
    with tf.device("/GPU:0"):
        return make(*arguments)


def in_use():
    gc.collect()
    return tf.config.experimental.get_memory_info("GPU:0")["current"]


@pytest.fixture
def fresh_devices():
    _devices.reset()
    yield
    _devices.reset()


def test_the_gpu_is_listed(fresh_devices):
    (gpu,) = tf.config.list_physical_devices("GPU")
    assert tf.config.experimental.get_device_details(gpu)["compute_capability"] >= (8, 0)
    tf.config.experimental.set_memory_growth(gpu, True)
    assert tf.test.gpu_device_name() == "/device:GPU:0" and tf.test.is_built_with_cuda()


def test_a_hidden_gpu_is_not_used(fresh_devices):
    tf.config.set_visible_devices([], "GPU")
    assert [x.device_type for x in tf.config.list_logical_devices()] == ["CPU"]
    assert not is_on_gpu(there(tf.exp, LARGE))


def test_nothing_goes_there_unasked(calls):
    weights = tf.Variable(LARGE)
    assert not is_on_gpu(tf.function(lambda x: x @ weights)(tf.exp(LARGE))) and not is_on_gpu(weights)
    assert not calls["cuLaunchKernel"] and not calls["cuMemAllocFromPoolAsync"]


def test_work_follows_its_operands():
    x, double = there(tf.constant, LARGE), tf.function(lambda x: 2 * x)
    assert all(map(is_on_gpu, (x, x + 1, x[0, 0] + 1, double(x), tf.reshape(x, [-1]))))
    with tf.device("CPU"):
        assert not any(map(is_on_gpu, (x + 1, double(x))))
    assert not is_on_gpu(tf.as_string(x[0, 0]))
    np.testing.assert_array_equal(double(x), 2 * LARGE)


def test_a_scope_inside_a_function_places_it():
    @tf.function
    def function(x):
        with tf.device("GPU:0"):
            return tf.exp(x)

    assert all(is_on_gpu(function(tf.constant(LARGE))) for _ in range(3))


def test_a_dataset_and_its_reader_have_their_own_scopes():
    def rows():
        with tf.device("CPU"):
            yield from LARGE[:3]

    data = tf.data.Dataset.from_generator(rows, output_signature=tf.TensorSpec([512])).repeat()
    data = data.map(lambda _: tf.py_function(lambda: is_on_gpu(tf.exp(1.0)), [], tf.bool))
    with tf.device("GPU"):
        assert [(bool(x), is_on_gpu(tf.exp(1.0))) for x in data.take(4)] == [(False, True)] * 4


def test_large_eager_work_stays_there(calls):
    x, weights = there(tf.constant, LARGE), there(tf.Variable, LARGE)

    def step():
        with tf.GradientTape() as tape:
            y = tf.function(tf.tanh)(tf.reshape(tf.transpose(x @ weights), [256, -1]) * 0.01)
        weights.assign_sub(tape.gradient(y, weights))

    step(), step()
    assert not calls["cuMemcpyDtoHAsync"]
    got, x, weights = weights.numpy(), tf.constant(LARGE), tf.Variable(LARGE)
    step(), step()
    np.testing.assert_allclose(got, weights, 1e-4, 1e-4)


def test_a_variable_of_the_cpus_is_sent_once(calls):
    weights = tf.Variable(LARGE)
    with tf.device("GPU"):
        tf.exp(weights), tf.exp(weights), weights.assign_add(weights), tf.exp(weights)
    assert (calls["cuMemcpyHtoDAsync"], calls["cuMemcpyDtoHAsync"]) == (1, 0)


@pytest.mark.parametrize("seed", range(30))
def test_a_variable_has_one_value_wherever_it_is_used(seed):
    rng, want, snapshots = np.random.default_rng(seed), LARGE.copy(), []
    variable = there(tf.Variable, LARGE) if seed % 2 else tf.Variable(LARGE)
    add, read = (tf.function(f) for f in (lambda x: variable.assign_add(tf.fill([512, 512], x)), lambda: variable * 1))
    for _ in range(14):
        number = np.float32(rng.integers(9))
        with tf.device(["GPU", "CPU", None][rng.integers(3)]):
            match rng.integers(6):
                case 0:
                    add(number), want.__iadd__(number)
                case 1:
                    variable.assign_sub(np.full_like(want, number)), want.__isub__(number)
                case 2:
                    variable.assign(want := LARGE * number)
                case 3:
                    variable.scatter_nd_update([[3, 4]], [number]), want.__setitem__((3, 4), number)
                case 4:
                    snapshots.append((read(), want.copy()))
                case 5:
                    snapshots.append((variable.read_value(), want.copy()))
    for got, expected in [*snapshots, (variable, want)]:
        np.testing.assert_array_equal(got, expected)


def test_saving_and_copying_take_the_latest_values(tmp_path):
    module = tf.Module()
    module.weights = there(tf.Variable, LARGE)
    module.step = tf.function(lambda: module.weights.assign(module.weights * 2), ())
    ways = [
        lambda: tf.train.load_variable(
            tf.train.Checkpoint(w=module.weights).write(tmp_path / "c"), "w/.ATTRIBUTES/VARIABLE_VALUE"
        ),
        lambda: (tf.saved_model.save(module, tmp_path / "m"), tf.saved_model.load(tmp_path / "m").weights)[1],
        lambda: copy.deepcopy(module.weights),
        lambda: pickle.loads(pickle.dumps(module.weights + 0)),
    ]
    for count, way in enumerate(ways, 1):
        module.step()
        np.testing.assert_array_equal(way(), LARGE * 2**count)


def test_a_bad_index_raises_and_later_assignments_wait():
    before, after, table = (there(tf.Variable, x) for x in (0, 0, LARGE))

    @tf.function
    def step(index):
        before.assign_add(1)
        row = tf.gather(table, index)
        after.assign_add(1)
        return row

    for count in range(1, 4):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"999 is outside \[0, 512\).*test_device.py"):
            step(tf.constant([3, 999]))
        np.testing.assert_array_equal(step(tf.constant([3, 4])), LARGE[3:5])
        assert (int(before), int(after)) == (2 * count, count)


def test_a_failed_check_ends_a_loop():
    def endless(x):
        return tf.while_loop(
            lambda i, total: total < np.inf, lambda i, total: (i + 1, total + tf.gather(x, i)), (0, 0.0)
        )

    with pytest.raises(tf.errors.InvalidArgumentError, match="5 is outside"):
        there(tf.function(endless), tf.ones([5]))


def after_each(name, handler, monkeypatch):
    """Runs a handler after calls of the driver's function, as a signal's might run. It doesn't interrupt itself."""
    function = getattr(cu, name)

    def call(*arguments):
        result = function(*arguments)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cu, name, function)
            handler()
        return result

    monkeypatch.setattr(cu, name, call)


@pytest.mark.parametrize("moment", ["StreamBeginCapture", "LaunchKernel", "StreamEndCapture", "GraphLaunch"])
def test_ctrl_c_leaves_the_gpu_usable(moment, monkeypatch):
    x, function = there(tf.constant, LARGE), tf.function(lambda x: tf.tanh(tf.tanh(x @ x) @ x))
    want = function(x).numpy()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        after_each(moment, lambda: signal.raise_signal(signal.SIGINT), patch)
        function(x)
    np.testing.assert_array_equal(function(x), want)


def test_a_signal_handlers_work_never_joins_a_graph(monkeypatch):
    x, function = there(tf.constant, LARGE), tf.function(lambda x: tf.tanh(tf.tanh(x @ x) @ x))
    want = function(x).numpy()
    with monkeypatch.context() as patch, pytest.raises(tf.errors.UnavailableError, match="signal handler"):
        after_each("StreamBeginCapture", lambda: tf.exp(x), patch)
        function(x)
    np.testing.assert_array_equal(function(x), want)


def test_a_signal_handler_may_use_the_gpu_in_the_middle_of_a_loop(monkeypatch):
    total, x, seen = there(tf.Variable, tf.zeros([4])), there(tf.constant, LARGE), []
    other = tf.function(lambda x: tf.tanh(x @ x) @ x)

    @tf.function(jit_compile=True)
    def count():
        step = tf.ones([4])
        while total[0] < 15:
            total.assign_add(step)
            step *= 2

    def handler():
        if len(seen) < 2:
            other(x), seen.append(total.numpy()[0])

    other(x)
    with monkeypatch.context() as patch:
        after_each("MemcpyDtoHAsync", handler, patch)
        count()
    assert len(seen) == 2
    np.testing.assert_array_equal(total, [15] * 4)


def test_running_out_of_memory_is_survived():
    outer = tf.function(lambda x: x[:, None] * x)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="the GPU has no room for 1,099,511,627,776 bytes"):
        there(outer, tf.ones([2**19]))
    np.testing.assert_array_equal(there(outer, LARGE[0]), np.outer(LARGE[0], LARGE[0]))


def test_a_memory_limit_holds(fresh_devices):
    limit = tf.config.LogicalDeviceConfiguration(memory_limit=in_use() / 2**20 + 8)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("GPU")[0], [limit])
    x, kept = there(tf.constant, LARGE), []
    with pytest.raises(tf.errors.ResourceExhaustedError):
        kept.extend(x + 1 for _ in range(2000))
    kept.clear()
    np.testing.assert_array_equal(x + 1, LARGE + 1)


def test_memory_comes_back():
    def work():
        variable = there(tf.Variable, LARGE)
        variable.assign_add(tf.exp(variable))
        step = tf.function(lambda: variable.assign(tf.tanh(variable @ variable) @ LARGE))
        step(), step(), step()
        return weakref.ref(variable._storage)

    work()
    before, storage = in_use(), work()
    assert in_use() == before and storage() is None


def test_threads_take_turns():
    total = there(tf.Variable, tf.zeros([300, 8]))
    step = tf.function(lambda x: tf.reduce_sum(total.assign_add(x) @ tf.ones([8, 8])), jit_compile=True)
    with ThreadPoolExecutor(4) as pool:
        sums = sorted(pool.map(lambda _: float(step(tf.ones([300, 8]))), range(40)))
    assert sums == [300 * 64 * n for n in range(1, 41)]


def test_dlpack_within_the_gpu():
    x = there(tf.exp, LARGE)
    assert x.__dlpack_device__() == (2, 0)
    before = in_use()
    for source in (x, tf.experimental.dlpack.to_dlpack(x)):
        y = tf.experimental.dlpack.from_dlpack(source)
        assert is_on_gpu(y)
        np.testing.assert_array_equal(y, x)
    del source, y
    assert in_use() == before
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), x)


def test_lent_memory_is_not_reused_while_its_borrower_may_be_working(calls):
    capsule = tf.experimental.dlpack.to_dlpack(there(tf.exp, LARGE))
    before = in_use()
    del capsule
    assert in_use() == before - LARGE.nbytes and calls["cuCtxSynchronize"] == 1


def test_dlpack_with_pytorch(machine):
    if machine:
        pytest.skip("PyTorch needs a real GPU")
    theirs = pytest.importorskip("torch").from_dlpack(there(tf.constant, LARGE))
    assert theirs.is_cuda
    np.testing.assert_array_equal(tf.experimental.dlpack.from_dlpack((theirs * 2).T[1::3]), (LARGE * 2).T[1::3])


def test_without_a_gpu_the_reason_is_one_line_and_only_on_request(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def complaints(code):
        command = [sys.executable, "-c", f"import thalweg as tf\ntf.config.list_physical_devices()\n{code}"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()

    assert complaints("tf.exp(1.0)") == []
    (line,) = complaints("for _ in 1, 2:\n  with tf.device('GPU'): assert 'CPU' in tf.exp(1.0).device")
    assert "Thalweg has no GPU. NVIDIA's driver" in line
