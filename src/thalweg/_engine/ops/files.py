"""Ops that find files, and read and write them whole."""

import os

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import files
from thalweg._engine.ops.rules import of_rank
from thalweg._engine.primitives import Value


@raw_op("ReadFile(filename: string) -> contents: string", ranks={"filename": 0}, differentiable=False, effects=True)
def read_file(filename: Value) -> Value:
    return p.host_call(lambda name: [np.array(files.read(name.item()), object)], [filename], [(filename.dtype, ())])[0]


@raw_op("WriteFile(filename: string, contents: string)", ranks={"filename": 0, "contents": 0}, differentiable=False)
def write_file(filename: Value, contents: Value) -> None:
    p.host_call(
        lambda name, data: files.write(name.item(), data.item(), durable=False, follow=True), [filename, contents]
    )


@raw_op("MatchingFiles(pattern: string) -> filenames: string", shape=of_rank(1), differentiable=False, effects=True)
def matching_files(pattern: Value) -> Value:
    if pattern.ndim > 1:
        raise BadOperand(f"pattern must be a scalar or a vector, but has rank {pattern.ndim}")
    p.require_eager()
    return np.array(sorted(os.fsencode(path) for each in np.ravel(pattern) for path in files.glob(each)), object)
