"""The kernel cache, the thread pool and signals, each in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest

PRELUDE = """
import hashlib, os, sys, threading
import numpy as np
import thalweg as tf
from thalweg._engine.targets.cpu import jit

compiles, object_code = [], jit.object_code
jit.object_code = lambda *arguments: compiles.append(1) or object_code(*arguments)
x = tf.constant(np.random.default_rng(0).standard_normal((700, 600), np.float32))
f = tf.function(lambda x: tf.reduce_sum(tf.nn.softmax(tf.matmul(x, x, transpose_a=True) / 700) * x[:600], 0))
digest = lambda: hashlib.sha256(f(x).numpy()).hexdigest()
"""


def start(code, **variables):
    command, environment = [sys.executable, "-c", textwrap.dedent(code)], os.environ | variables
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(code, **variables):
    process = start(PRELUDE + textwrap.dedent(code), **variables)
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, errors) == (0, "")
    return output.split()


def test_import_is_silent_and_light():
    code = "import sys, thalweg; print(*{'llvmlite', 'scipy', 'ml_dtypes', 'google'} & sys.modules.keys(), end='')"
    assert start(code).communicate() == ("", "")


def test_a_damaged_cache_costs_only_a_recompile(tmp_path):
    def outcome(folder=tmp_path):
        return run("print(digest(), len(compiles))", THALWEG_CACHE_DIR=str(folder))

    answer, compiles = outcome()
    assert int(compiles) > 1 and outcome() == [answer, "0"]
    first, second = sorted(tmp_path.iterdir())
    content = bytearray(first.read_bytes())
    second.write_bytes(content)  # whole, but not what was stored under that name
    content[len(content) // 2] ^= 1
    first.write_bytes(content)
    assert outcome() == [answer, compiles]
    assert outcome() == [answer, "0"]
    assert outcome(first / "inside a file") == [answer, compiles]


def test_results_are_the_same_on_any_number_of_threads():
    code = "print(*{digest() for _ in range(20)}, threading.active_count())"
    (answer, one), (other, five) = (run(code, THALWEG_THREADS=threads) for threads in "15")
    assert (other, one, five) == (answer, "1", "5")


def test_callers_on_several_threads():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        total = tf.Variable(tf.zeros([300_000]))
        add = tf.function(lambda: total.assign_add(tf.ones([300_000]), read_value=False))
        with ThreadPoolExecutor(4) as callers:
            print(len(set(callers.map(lambda _: add() or digest(), range(200)))), *np.unique(total.numpy()))
    """
    assert run(code, THALWEG_THREADS="3") == ["1", "200.0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_the_pool_survives_fork():
    code = """
        import warnings; warnings.simplefilter("ignore", DeprecationWarning)
        answer = digest()
        if not (child := os.fork()):
            os._exit(0 if digest() == answer and threading.active_count() == 2 else 1)
        print(os.waitpid(child, 0)[1], digest() == answer)
    """
    assert run(code, THALWEG_THREADS="2") == ["0", "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT can't be sent to a child")
@pytest.mark.parametrize("size", [1, 500])
def test_ctrl_c_stops_a_compiled_loop(size):
    code = f"""
        import signal, thalweg as tf
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = tf.ones([{size}, {size}])
        spin = tf.function(lambda step: tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + step, x @ x), (0, x)))
        spin(tf.constant(1))
        try:
            print("spinning", flush=True)
            spin(tf.constant(0))
        except KeyboardInterrupt:
            print(int(spin(tf.constant(1))[0]))
    """
    with start(code) as process:
        try:
            assert process.stdout.readline() == "spinning\n"
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30) == ("2\n", "")
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGALRM")
def test_a_signal_handler_may_use_the_variables_of_a_running_loop():
    code = """
        import signal
        total, seen = tf.Variable(tf.zeros([1000, 1000])), []

        def handler(*_):
            seen.append((value := total.read_value(), value.numpy()))
            if len(seen) % 2 == 0:
                total.assign(tf.ones([1000, 1000]))

        def turn(i):
            total.assign_add(tf.cos(total))
            return [i + 1]

        spin = tf.function(lambda n: tf.while_loop(lambda i: i < n, turn, [0]))
        spin(tf.constant(1))
        signal.signal(signal.SIGALRM, handler)
        for _ in range(2):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            spin(tf.constant(100))
        print(len(seen), all((tensor.numpy() == copy).all() for tensor, copy in seen))
    """
    assert run(code) == ["2", "True"]


@pytest.mark.skipif(sys.platform != "linux", reason="It relies on how Linux places mappings.")
def test_code_loads_in_a_fragmented_address_space():
    run("""
        import ctypes, mmap
        libc, size, link = ctypes.CDLL(None), ctypes.c_size_t, jit.llvm.JITLibraryBuilder.link
        libc.mmap.restype, libc.mmap.argtypes, libc.munmap.argtypes = size, [size] * 6, [size] * 2
        reserve = lambda count: libc.mmap(0, count, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)

        def link_among_holes(*arguments):
            start = reserve(5 << 32)
            for bits in range(36, 11, -1):  # fills the gaps above it
                while start < reserve(1 << bits) < 2**63:
                    pass
            for i in range(1, 5):  # leaves single pages, 4 GiB apart
                libc.munmap(start + (i << 32), mmap.PAGESIZE)
            return link(*arguments)

        jit.llvm.JITLibraryBuilder.link = link_among_holes
        np.testing.assert_allclose(tf.function(tf.exp, jit_compile=True)(x[0]), np.exp(x[0]), rtol=1e-6)
    """)
