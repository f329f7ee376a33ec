"""Reads the function that `thalweg compile` is to compile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

import thalweg as tf
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.targets.standalone.header import Port

Shapes = Mapping[str, tuple[int, ...]]


class Model(NamedTuple):
    """A graph, the names and fixed types of its inputs, and the names of its outputs."""

    graph: FuncGraph
    inputs: list[Port]
    outputs: list[str]


def _ports(specs: Mapping[str, Any], shapes: Shapes) -> list[Port]:
    """The inputs, each with the shape that it was given or else its own."""
    problems = [f"There is no input {name!r}; the inputs are {list(specs)}." for name in shapes if name not in specs]
    for name, spec in specs.items():
        if name in shapes and not spec.shape.is_compatible_with(shapes[name]):
            problems.append(f"The input {name!r} has the shape {spec.shape}, which {shapes[name]} doesn't fit.")
        elif name not in shapes and not spec.shape.is_fully_defined():
            problems.append(f"The input {name!r} has the shape {spec.shape}. Fix it with --shape {name}=N,N,...")
    if problems:
        raise ValueError("\n".join(problems))
    return [Port(name, x.dtype.numpy, tuple(shapes.get(name, x.shape))) for name, x in specs.items()]


def _traced(function: Any, specs: Mapping[str, Any], shapes: Shapes) -> Model:
    """`function` takes tensors by keyword, and returns a dictionary of them. Both are put in order of name."""
    inputs, names = _ports(dict(sorted(specs.items())), shapes), []

    def flat(*tensors: Any) -> list[Any]:
        results = function(**{x.name: tensor for x, tensor in zip(inputs, tensors)})
        names[:] = sorted(results)
        return [results[name] for name in names]

    fixed = [tf.TensorSpec(x.shape, specs[x.name].dtype) for x in inputs]
    graph = tf.function(flat, autograph=False).get_concrete_function(*fixed).graph
    if len(graph.outputs) != len(names):
        raise ValueError("An output is sparse or ragged, but a compiled model gives only dense tensors.")
    return Model(graph, inputs, names)


def _chosen(keys: Sequence[str], key: str | None) -> str:
    if key is None:
        key = keys[0] if len(keys) == 1 else "serving_default"
    if key not in keys:
        raise ValueError(f"The model has no signature {key!r}. It has {list(keys)}.")
    return key


def _saved_model(path: Path, key: str | None, shapes: Shapes) -> Model:
    loaded = tf.saved_model.load(str(path))
    signature = loaded.signatures[_chosen(list(loaded.signatures), key)]
    return _traced(signature, signature.structured_input_signature[1], shapes)


def _frozen_graph(path: Path, fetches: Sequence[str], shapes: Shapes) -> Model:
    try:
        definition = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    except DecodeError:
        raise ValueError(f"{path} is not a GraphDef. For a SavedModel, name its folder.") from None
    if not fetches:
        raise ValueError("A frozen graph doesn't say what its outputs are. Name each with --fetch.")
    whole = tf.compat.v1.wrap_function(lambda: tf.graph_util.import_graph_def(definition, name=""), [])
    try:
        outputs = {name: whole.graph.get_tensor_by_name(name if ":" in name else f"{name}:0") for name in fetches}
    except KeyError as problem:
        raise ValueError(*problem.args) from None
    needed = tf.compat.v1.graph_util.extract_sub_graph(definition, [x.op.name for x in outputs.values()])
    feeds = {x.name: whole.graph.get_tensor_by_name(f"{x.name}:0") for x in needed.node if x.op == "Placeholder"}
    function = whole.prune(list(feeds.values()), outputs)
    return _traced(lambda **tensors: function(*map(tensors.get, feeds)), feeds, shapes)


def load(path: Path, signature: str | None, fetches: Sequence[str], shapes: Shapes) -> Model:
    """A SavedModel's signature, or the part of a frozen graph that the fetches need."""
    if not path.exists():
        raise FileNotFoundError(f"There is no model at {path}.")
    if path.is_dir():
        if fetches:
            raise ValueError("--fetch is only for frozen graphs. Other models have signatures.")
        return _saved_model(path, signature, shapes)
    if signature is not None:
        raise ValueError("A frozen graph has no signatures. Name its outputs with --fetch.")
    return _frozen_graph(path, fetches, shapes)
