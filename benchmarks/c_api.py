"""What TF_SessionRun adds to a call: `python -m benchmarks.c_api`. It needs the extra `c-api` and a C compiler."""

import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

import thalweg as tf
from thalweg._cli import main

CLIENT = Path(__file__).parents[1] / "integration/c_api/ours/timed.c"


def from_python(size: int) -> dict[str, float]:
    """Microseconds for the client's graph, through Python's own entry points."""
    value = np.zeros(size, np.float32)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32)
        y = tf.negative(x)
        in_session = min(timeit.repeat(lambda: session.run(y, {x: value}), number=5000, repeat=15))
    function, tensor = tf.function(lambda x: tf.negative(x)), tf.constant(value)
    in_function = min(timeit.repeat(lambda: function(tensor), number=5000, repeat=15))
    return {"Session.run": in_session / 5000 * 1e6, "tf.function": in_function / 5000 * 1e6}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        main(["c-api", out])
        options = [f"-I{out}/include", f"-L{out}/lib", f"-Wl,-rpath,{out}/lib", "-ltensorflow"]
        subprocess.run(["cc", "-O2", CLIENT, "-o", f"{out}/timed", *options], check=True)
        times = {"TF_SessionRun and TF_DeleteTensor": float(subprocess.check_output([f"{out}/timed"]))}
    for name, microseconds in (times | from_python(4)).items():
        print(f"{name}: {microseconds:.1f} us")
