"""Links what `thalweg compile` wrote into a program, and runs that on arrays."""

import re
import subprocess
from pathlib import Path

import numpy as np

from thalweg._cli import main

# For each target: the command that links, and the one that runs the result.
TOOLS = {
    None: (["cc"], []),
    "aarch64-linux-gnu": (["aarch64-linux-gnu-gcc", "-static"], ["qemu-aarch64"]),
    "armv7-linux-gnueabihf": (["arm-linux-gnueabihf-gcc", "-static"], ["qemu-arm"]),
    "x86_64-windows-gnu": (["x86_64-w64-mingw32-gcc"], ["wine"]),
    "wasm32-unknown-unknown": (
        ["wasm-ld", "--no-entry", "--export-all"],
        ["node", str(Path(__file__).with_name("run_wasm.js"))],
    ),
}


class CheckFailed(Exception):
    """The model gave a status other than 0."""


class Linked:
    """A model as a program that reads its inputs' bytes, and writes its outputs'."""

    def __init__(self, model, folder, *options, target=None):
        options += ("--target", target) if target else ()
        assert main(["compile", str(model), "-o", str(folder), *options]) == 0
        header, code, program = (folder / "model.h").read_text(), next(folder.glob("model.o*")), folder / "program.exe"
        ports = re.findall(r"#define MODEL_(IN|OUT)\w*_COUNT (\d+) /\* (\w+)\[(.*)\]", header)
        self._outputs = [
            np.empty([int(n) for n in re.findall(r"\d+", shape)], dtype)
            for side, _, dtype, shape in ports
            if side == "OUT"
        ]
        lengths = [int(count) * np.dtype(dtype).itemsize for _, count, dtype, _ in ports]
        inputs, (link, run) = len(ports) - len(self._outputs), TOOLS[target]
        if link[0] == "wasm-ld":
            sizes = [*re.findall(r"#define MODEL_\w+_BYTES (\d+)", header), "0"][:2]
            link, self._command = [*link, code], [*run, program, *sizes, *map(str, [inputs, *lengths])]
        else:
            tensors = "".join(f", tensors[{i}]" for i in range(len(ports)))
            macros = [f"-DINPUTS={inputs}", f"-DLENGTHS={','.join(map(str, lengths))}", f"-DTENSORS={tensors}"]
            sources = [Path(__file__).with_name("run.c"), code, *["-lm"] * ("armv7" in (target or ""))]
            link = [*link, "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{folder}", *macros, *sources]
            self._command = [*run, program]
        subprocess.run([*link, "-o", program], check=True)

    def __call__(self, *inputs):
        """The outputs. A model with state is run twice."""
        done = subprocess.run(self._command, input=b"".join(x.tobytes() for x in inputs), capture_output=True)
        if done.returncode == 3:
            raise CheckFailed(done.stderr.decode())
        assert done.returncode == 0, done.stderr
        starts = np.cumsum([0, *(x.nbytes for x in self._outputs)])
        return [
            np.frombuffer(done.stdout, x.dtype, x.size, at).reshape(x.shape) for x, at in zip(self._outputs, starts)
        ]
