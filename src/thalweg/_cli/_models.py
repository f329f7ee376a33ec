"""Reads and lowers the function that `thalweg compile` is to compile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

import thalweg as tf
from thalweg._engine.core.survey import survey_function
from thalweg._engine.formats import tflite
from thalweg._engine.lite.survey import survey_subgraph
from thalweg._engine.primitives.survey import Survey

Shapes = Mapping[str, tuple[int, ...]]


def _fixed(declared: Mapping[str, Any], shapes: Shapes) -> dict[str, tuple[int, ...]]:
    """For each input, in order of name, the shape that it was given or else its own."""
    problems = [f"There is no input {x!r}; the inputs are {list(declared)}." for x in shapes if x not in declared]
    for name, shape in declared.items():
        if name in shapes and not shape.is_compatible_with(shapes[name]):
            problems.append(f"The input {name!r} has the shape {shape}, which {shapes[name]} doesn't fit.")
        elif name not in shapes and not shape.is_fully_defined():
            problems.append(f"The input {name!r} has the shape {shape}. Fix it with --shape {name}=N,N,...")
    if problems:
        raise ValueError("\n".join(problems))
    return {name: shapes[name] if name in shapes else tuple(declared[name]) for name in sorted(declared)}


def _traced(function: Any, specs: Mapping[str, Any], shapes: Shapes) -> Survey:
    """`function` takes tensors by keyword, and returns a dictionary of them. Both are put in order of name."""
    shapes = _fixed({name: x.shape for name, x in specs.items()}, shapes)
    names: list[str] = []

    def flat(*tensors: Any) -> list[Any]:
        results = function(**dict(zip(shapes, tensors)))
        names[:] = sorted(results)
        return [results[name] for name in names]

    fixed = [tf.TensorSpec(shape, specs[name].dtype) for name, shape in shapes.items()]
    graph = tf.function(flat, autograph=False).get_concrete_function(*fixed).graph
    if len(graph.outputs) != len(names):
        raise ValueError("An output is sparse or ragged, but a compiled model gives only dense tensors.")
    return survey_function(graph, shapes, names)


def _chosen(keys: Sequence[str], key: str | None) -> str:
    if key is None:
        key = keys[0] if len(keys) == 1 else "serving_default"
    if key not in keys:
        raise ValueError(f"The model has no signature {key!r}. It has {list(keys)}.")
    return key


def _saved_model(path: Path, key: str | None, shapes: Shapes) -> Survey:
    loaded = tf.saved_model.load(str(path))
    signature = loaded.signatures[_chosen(list(loaded.signatures), key)]
    return _traced(signature, signature.structured_input_signature[1], shapes)


def _frozen_graph(path: Path, fetches: Sequence[str], shapes: Shapes) -> Survey:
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
    needed = {x.op for x in outputs.values()}
    for operation in reversed(whole.graph.get_operations()):
        if operation in needed:
            needed.update([x.op for x in operation.inputs], operation.control_inputs)
    feeds = {x.name: x.outputs[0] for x in needed if x.type == "Placeholder"}
    function = whole.prune(list(feeds.values()), outputs)
    return _traced(lambda **tensors: function(*map(tensors.get, feeds)), feeds, shapes)


def _lite_model(path: Path, key: str | None, shapes: Shapes) -> Survey:
    model = tflite.read(path.read_bytes())
    if model.signatures or key is not None:
        signature = model.signatures[_chosen(list(model.signatures), key)]
    else:
        main = model.subgraphs[0]
        sides = [{main.tensors[i].name: i for i in indices} for indices in (main.inputs, main.outputs)]
        if [len(side) for side in sides] != [len(main.inputs), len(main.outputs)]:  # names needn't differ
            sides = [{f"{n:03}": i for n, i in enumerate(indices)} for indices in (main.inputs, main.outputs)]
        signature = tflite.Signature(0, *sides)
    inputs = {name: model.subgraphs[signature.subgraph].tensors[i] for name, i in signature.inputs.items()}
    declared = {
        name: tf.TensorShape([None if n < 0 else n for n in (name in shapes and x.shape_signature) or x.shape])
        for name, x in inputs.items()
    }
    return survey_subgraph(model, signature, _fixed(declared, shapes))


def load(path: Path, signature: str | None, fetches: Sequence[str], shapes: Shapes) -> Survey:
    """A signature of a SavedModel or TFLite model, or the part of a frozen graph that the fetches need."""
    if not path.exists():
        raise FileNotFoundError(f"There is no model at {path}.")
    if path.is_dir() or path.suffix == ".tflite":
        if fetches:
            raise ValueError("--fetch is only for frozen graphs. Other models have signatures.")
        return (_saved_model if path.is_dir() else _lite_model)(path, signature, shapes)
    if signature is not None:
        raise ValueError("A frozen graph has no signatures. Name its outputs with --fetch.")
    return _frozen_graph(path, fetches, shapes)
