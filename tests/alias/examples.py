"""As a program, runs a little of each example on whatever `import tensorflow` gives."""

import gzip
import json
import runpy
from pathlib import Path

import numpy as np

from tests.alias.processes import ROOT, python


def losses_of(folder, *launcher):
    """Each example's losses, from a process that works in `folder`."""
    python(folder, *launcher, "-m", __name__, PYTHONPATH=str(ROOT))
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
    runs = {
        "fashion_cnn": [".", "--epochs=2", "--output=."],
        "heat_pinn": ["--steps=10"],
        "text_lstm": ["text", "--epochs=2"],
    }
    losses = {name: runpy.run_path(str(ROOT / f"examples/{name}.py"))["main"](argv) for name, argv in runs.items()}
    Path("losses.json").write_text(json.dumps(losses))
