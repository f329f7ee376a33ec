"""As a program, runs a little of each example on whatever `import tensorflow` gives."""

import gzip
import json
import runpy
import sys
from pathlib import Path

import numpy as np

from tests.alias.processes import ROOT, python

ARGUMENTS = {
    "fashion_cnn": [".", "--epochs=2", "--output=."],
    "heat_pinn": ["--steps=10"],
    "text_lstm": ["text", "--epochs=2"],
    "conv_vae": ["--steps=4"],
    "dcgan": ["--steps=4"],
    "recommender": ["--steps=30"],
    "actor_critic": ["--steps=10"],
    "gaussian_process": ["--steps=5"],
}


def losses_of(names, folder, *launcher):
    """These examples' losses, and other figures that they print, from a process that works in `folder`."""
    python(folder, *launcher, "-m", __name__, *names, PYTHONPATH=str(ROOT))
    return json.loads((folder / "losses.json").read_text())


def write_inputs():
    rng = np.random.default_rng(0)
    for part in ("train", "t10k"):
        for name, array in [("images-idx3", rng.integers(256, size=(8, 28, 28))), ("labels-idx1", np.arange(8))]:
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">i4").tobytes()
            Path(f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))
    Path("text").write_text("The river runs deepest, and fastest, along its thalweg. " * 5)


if __name__ == "__main__":
    write_inputs()
    losses = {name: runpy.run_path(str(ROOT / f"examples/{name}.py"))["main"](ARGUMENTS[name]) for name in sys.argv[1:]}
    Path("losses.json").write_text(json.dumps(losses))
