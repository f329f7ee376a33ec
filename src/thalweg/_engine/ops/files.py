"""Ops that read and write whole files."""

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import files
from thalweg._engine.primitives import Value


@raw_op("ReadFile(filename: string) -> contents: string", ranks={"filename": 0}, differentiable=False, effects=True)
def read_file(filename: Value) -> Value:
    return p.host_call(lambda name: [np.array(files.read(name.item()), object)], [filename], [(filename.dtype, ())])[0]


@raw_op("WriteFile(filename: string, contents: string)", ranks={"filename": 0, "contents": 0}, differentiable=False)
def write_file(filename: Value, contents: Value) -> None:
    p.host_call(lambda name, data: files.write(name.item(), data.item(), durable=False), [filename, contents])
