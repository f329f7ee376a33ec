"""Writes the values of a graph of objects, and the graph itself, as a bundle."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes
from thalweg._engine.checkpoints.values import (
    OBJECT_GRAPH_KEY,
    PythonState,
    Value,
    key_of,
    locked,
    storages_of,
    values_of,
)
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.object_graph import ObjectGraph
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import bundle_writer, schemas
from thalweg._engine.formats.artifacts import Entries

Sharding = Callable[[ObjectGraph, list[Value]], Sequence[Sequence[Value]]]


def graph_proto(graph: ObjectGraph, values: Sequence[Value]) -> Any:
    """The TrackableObjectGraph through which a restore matches objects with keys."""
    proto = schemas.message("TrackableObjectGraph")()
    parents: list[list[int]] = [[] for _ in graph.nodes]
    for number, (children, slots) in enumerate(zip(graph.children, graph.slots)):
        node = proto.nodes.add(has_checkpoint_values={})
        for name, child in children.items():
            node.children.add(node_id=child, local_name=name)
            parents[child].append(number)
        for slot in slots:
            node.slot_variables.add(
                original_variable_node_id=slot.variable, slot_name=slot.name, slot_variable_node_id=slot.slot
            )
    for (number, name), x in {(x.node, graph.nodes[x.node]._saveable_name or x.name): x for x in values}.items():
        full_name = x.tensor.name.partition(":")[0] if isinstance(x.tensor, Variable) else ""
        key = key_of(graph.paths[number], name)
        proto.nodes[number].attributes.add(name=name, full_name=full_name, checkpoint_key=key)
    waiting = [number for number, node in enumerate(proto.nodes) if node.attributes or node.slot_variables]
    while waiting:
        if not (flag := proto.nodes[number := waiting.pop()].has_checkpoint_values).value:
            flag.value = True
            waiting += parents[number]
    return proto


def read_together(values: Sequence[Value]) -> list[Value]:
    """The values as tensors, with all variables read at one moment. Nothing is copied until one is next updated."""
    with locked(storages_of(x.tensor for x in values)):
        return [x._replace(tensor=convert_to_tensor(x.tensor)) for x in values]


def _shards(graph: ObjectGraph, values: list[Value], sharding: Sharding | None) -> Sequence[Sequence[Value]]:
    described = np.array(graph_proto(graph, values).SerializeToString(), object)
    tensors = read_together([*values, Value(0, "", OBJECT_GRAPH_KEY, described)])
    return sharding(graph, tensors) if sharding else [tensors]


def writer_of(shards: Sequence[Sequence[Value]], prefix: Any) -> Callable[[], Entries]:
    """A function that writes eager tensors, and that any thread may call."""
    pieces = [[bundle_writer.piece(x.key, x.spec, x.tensor._array, x.tensor.dtype) for x in shard] for shard in shards]
    return functools.partial(bundle_writer.write_bundle, prefix, *pieces)


def snapshot(graph: ObjectGraph, prefix: Any, sharding: Sharding | None = None) -> Callable[[], Entries]:
    """Takes the objects' values now, and returns the function that writes them."""
    with entered(None):
        return writer_of(_shards(graph, values_of(graph), sharding), prefix)


def save_op(shard: Sequence[Value], prefix: Any) -> Any:
    """The SaveV2 of some values."""
    return raw.SaveV2(prefix, [x.key for x in shard], [x.spec for x in shard], [x.tensor for x in shard])


def add_saving(
    graph: ObjectGraph, prefix: Any, sharding: Sharding | None, serialised: Callable[[PythonState], Any]
) -> Any:
    """Adds the ops that write a checkpoint to the current graph, and returns the last.

    `serialised` gives a tensor that holds a Python object's state as it is when the ops run.
    """
    values = [
        x._replace(tensor=serialised(node)) if isinstance(node := graph.nodes[x.node], PythonState) else x
        for x in values_of(graph)
    ]
    shards = _shards(graph, values, sharding)
    if len(shards) == 1:
        return save_op(shards[0], prefix)
    parts = [raw.Add(prefix, convert_to_tensor(f"_temp/part-{i:05d}", dtypes.string)) for i in range(len(shards))]
    with context.graph.control_dependencies(list(map(save_op, shards, parts))):
        return raw.MergeV2Checkpoints(parts, prefix)
