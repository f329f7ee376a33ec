"""Ops that write, read and merge tensor bundles."""

import contextlib
import os
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.formats import artifacts, boxes, bundle, bundle_writer, files
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value

_NAMED = "prefix: string, tensor_names: string, shape_and_slices: string"
_RANKS = {"prefix": 0, "tensor_names": 1, "shape_and_slices": 1}


def _check_counts(names: Any, specs: Any, count: int) -> None:
    if any(x.shape.rank == 1 and x.shape[0] not in (None, count) for x in (names, specs)):
        raise BadOperand(f"there are {count} tensors, and each needs one name and one slice")


def _named(names: Value, specs: Value, count: int) -> list[tuple[str, str]]:
    if not len(names) == len(specs) == count:
        raise BadOperand(f"there are {count} tensors, but {len(names)} names and {len(specs)} slices")
    return list(zip(map(bundle.decode_key, names), map(bundle.decode_key, specs)))


def _save_shape(prefix: Tensor, names: Tensor, specs: Tensor, tensors: Any, *, dtypes: tuple[DType, ...]) -> list[Any]:
    _check_counts(names, specs, len(dtypes))
    return []


@raw_op(f"SaveV2({_NAMED}, tensors: *dtypes) ->", ranks=_RANKS, shape=_save_shape, work=no_work, differentiable=False)
def save(prefix: Value, names: Value, specs: Value, tensors: list[Value], *, dtypes: tuple[DType, ...]) -> None:
    p.require_eager()
    named = zip(_named(names, specs, len(tensors)), tensors, dtypes)
    pieces = [bundle_writer.piece(key, spec, np.asarray(x), dtype) for (key, spec), x, dtype in named]
    artifacts.report(artifacts.MADE, prefix.item(), bundle_writer.write_bundle(prefix.item(), pieces))


def _restored_shapes(prefix: Tensor, names: Tensor, specs: Tensor, *, dtypes: tuple[DType, ...]) -> Any:
    _check_counts(names, specs, len(dtypes))
    known = static_value(specs)
    places = [boxes.parse_spec(bundle.decode_key(x)) for x in ([b""] * len(dtypes) if known is None else known)]
    return [boxes.sizes(box, shape) if box else None for shape, box in places]


@raw_op(
    f"RestoreV2({_NAMED}) -> tensors: *dtypes",
    ranks=_RANKS,
    shape=_restored_shapes,
    work=no_work,
    differentiable=False,
    effects=True,
)
def restore(prefix: Value, names: Value, specs: Value, *, dtypes: tuple[DType, ...]) -> list[Value]:
    p.require_eager()
    wanted, reader = _named(names, specs, len(dtypes)), bundle.held_reader(prefix.item())
    try:
        tensors = [reader.read_as(key, spec, dtype) for (key, spec), dtype in zip(wanted, dtypes)]
    except errors.InvalidArgumentError as problem:
        raise BadOperand(problem.message.rstrip(".")) from None
    artifacts.report(artifacts.USED, reader.prefix, reader.entries())
    return tensors


@raw_op(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string) ->",
    ranks={"checkpoint_prefixes": 1, "destination_prefix": 0},
    differentiable=False,
)
def merge(
    prefixes: Value, destination: Value, *, delete_old_dirs: bool = True, allow_missing_files: bool = False
) -> None:
    def run(prefixes: np.ndarray, destination: np.ndarray) -> None:
        given = list(map(files.path_of, prefixes))
        sources = [x for x in given if files.exists(bundle.index_path(x))]
        if not sources or (sources != given and not allow_missing_files):
            raise BadOperand(f"these checkpoints don't exist: {[x for x in given if x not in sources]}")
        prefix = files.path_of(destination.item())
        artifacts.report(artifacts.MADE, prefix, bundle_writer.merge_bundles(sources, prefix))
        for folder in {os.path.dirname(x) for x in sources if delete_old_dirs} - {""}:
            with contextlib.suppress(errors.OpError):
                if not files.list_directory(folder):
                    files.remove_tree(folder)

    p.host_call(run, [prefixes, destination])


def _formatted(template: bytes, *scalars: Value) -> Value:
    return p.host_value(lambda *xs: np.array(template % tuple(x.item() for x in xs), object), scalars, object, ())


@raw_op(
    "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> filename: string",
    ranks={"basename": 0, "shard": 0, "num_shards": 0},
    differentiable=False,
)
def sharded_filename(basename: Value, shard: Value, num_shards: Value) -> Value:
    return _formatted(b"%s-%05d-of-%05d", basename, shard, num_shards)


@raw_op(
    "ShardedFilespec(basename: string, num_shards: int32) -> filename: string",
    ranks={"basename": 0, "num_shards": 0},
    differentiable=False,
)
def sharded_filespec(basename: Value, num_shards: Value) -> Value:
    return _formatted(b"%s-?????-of-%05d", basename, num_shards)
