"""Datasets that are written to a directory: see `Dataset.save`, `Dataset.load` and `Dataset.snapshot`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from google.protobuf.message import DecodeError

import thalweg as tf
from thalweg._engine.base import dtypes, errors
from thalweg._engine.core.context import context
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import static_value
from thalweg._engine.formats import files, schemas, shards
from thalweg._engine.formats.encoding import Malformed
from thalweg._engine.pipelines import stored
from thalweg.data._batches import inner_layout
from thalweg.data._dataset import Dataset, DatasetSpec
from thalweg.data._elements import Layout
from thalweg.data._functions import Traced, call, trace
from thalweg.data._readers import text
from thalweg.saved_model._encoding import encode_structure
from thalweg.saved_model._structures import decode_structure

Function = Callable[..., Any] | None
_POLL = 0.2  # seconds


def _cores() -> int:
    return os.cpu_count() or 1  # the machine's and not this process's, since TensorFlow's order depends on that


def _sharder(function: Function, layout: Layout) -> Traced:
    traced = trace(function or (lambda *element: 0), layout, "shard_func")
    spec = traced.layout.spec
    if not any(TensorSpec([], dtype).is_compatible_with(spec) for dtype in (dtypes.int32, dtypes.int64)):
        raise TypeError(f"shard_func must return an int32 or int64 scalar, but returns {spec!r}.")
    return traced


def _reader(function: Function, layout: Layout) -> Traced:
    def in_turn(shards: Dataset) -> Dataset:
        return shards.interleave(lambda shard: shard, _cores())

    traced = trace(function or in_turn, Layout(DatasetSpec(DatasetSpec(layout))), "reader_func")
    layout.joined(inner_layout(traced.layout, "reader_func"), "reader_func must keep the structure of the elements")
    return traced


def save(
    dataset: Dataset,
    path: Any,
    compression: str | None = None,
    shard_func: Function = None,
    checkpoint_args: Mapping[str, Any] | None = None,
) -> Any:
    """`Dataset.save`."""
    if checkpoint_args and ("checkpoint" in checkpoint_args or context.graph is not None):
        raise ValueError("checkpoint_args works only eagerly, and must leave out `checkpoint`, which save makes.")
    spec = encode_structure(dataset.element_spec).SerializeToString()
    described = dataset._then(stored.Described.op, spec=spec)  # type: ignore[attr-defined]
    sharder = _sharder(shard_func, dataset._layout)
    inputs = [described._variant_tensor, text(path, "path"), sharder.captured]
    attrs: dict[str, Any] = {"compression": compression or "", "use_shard_func": shard_func is not None}
    if not checkpoint_args:
        call("SaveDataset", inputs, None, shard_func=sharder.graph, **attrs)
        return context.graph and context.graph.last_operation
    elements = iter(Dataset._made("SaveDatasetV2", inputs, dataset._layout, shard_func=sharder.graph, **attrs))
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(iterator=elements), **checkpoint_args)
    manager.restore_or_initialize()
    for _ in elements:
        if (counter := checkpoint_args.get("step_counter")) is not None:
            counter.assign_add(1)
        manager.save()
    return None


def _known(path: Any, use: str) -> str:
    if (known := static_value(path)) is None:
        raise ValueError(f"Dataset.load doesn't allow {use} if the path is computed in a graph.")
    return os.fsdecode(known.item())


def _saved_layout(path: str) -> Layout:
    name = shards.spec_file(path)
    try:
        return Layout(decode_structure(schemas.message("StructuredValue").FromString(files.read(name))))
    except (DecodeError, Malformed, TypeError, ValueError, errors.InvalidArgumentError) as problem:
        raise errors.DataLossError(None, None, f"{name} is damaged at offset 0 or later: {problem}.") from None


def load(
    path: Any,
    element_spec: Any = None,
    compression: str | None = None,
    reader_func: Function = None,
    wait: bool = False,
) -> Dataset:
    """`Dataset.load`."""
    path = text(path, "path")
    while wait and not shards.is_published(_known(path, "wait")):
        time.sleep(_POLL)
    layout = _saved_layout(_known(path, "leaving out element_spec")) if element_spec is None else Layout(element_spec)
    reader = _reader(reader_func, layout)
    attrs: dict[str, Any] = {"compression": compression or "", "reader_func": reader.graph}
    return Dataset._made("LoadDataset", [path, reader.captured], layout, **attrs)


def snapshot(
    dataset: Dataset, path: Any, compression: str | None, reader_func: Function, shard_func: Function, name: str | None
) -> Dataset:
    """`Dataset.snapshot`."""
    if reader_func is not None and shard_func is None:  # a reader expects shards to share out or shuffle
        dealt = snapshot(dataset.enumerate(), path, compression, reader_func, lambda index, _: index % _cores(), name)
        return dealt.map(lambda _, element: element)
    reader, sharder = _reader(reader_func, dataset._layout), _sharder(shard_func, dataset._layout)
    attrs: dict[str, Any] = {"compression": compression or "", "reader_func": reader.graph, "shard_func": sharder.graph}
    inputs = text(path, "path"), reader.captured, sharder.captured
    return dataset._then("SnapshotDatasetV2", *inputs, name=name, **attrs)
