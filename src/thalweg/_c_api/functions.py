"""TF_Function: a FunctionDef, made from part of a graph or from bytes."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Sequence
from typing import Any

from thalweg._c_api.buffers import fill, parse
from thalweg._c_api.graphs import CGraph
from thalweg._c_api.handles import Text, handle, release, store
from thalweg._c_api.header import C_API
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.graph import FuncGraph, Operation
from thalweg._engine.functional.exporter import Exporter

_ARGUMENT_NAME = re.compile(r"[a-z][a-z0-9_]*")


class CFunction:
    """A FunctionDef, and those that it uses."""

    def __init__(self, definition: Any, library: Iterable[Any] = ()) -> None:
        self.definition, self.library = definition, list(library)
        self.name = Text(definition.signature.name)


def replay(
    operations: Iterable[Operation], inputs: Sequence[Any], arguments: Sequence[Any], outputs: Sequence[Any]
) -> tuple[list[Any], dict[Operation, Operation]]:
    """Copies ops into the current graph, with `arguments` for `inputs`. Gives the outputs' copies, and the ops'."""
    tensors = dict(zip(map(id, inputs), arguments))
    copies: dict[Operation, Operation] = {}

    def find(x: Any) -> Any:
        if id(x) not in tensors:
            raise ValueError(f"{x.name} is needed, but is neither an input nor made by the chosen operations.")
        return tensors[id(x)]

    given = {x.op for x in inputs}
    for operation in operations:
        if outside := [x.name for x in operation.control_inputs if x not in copies and x not in given]:
            raise ValueError(f"{operation.name!r} must follow {outside}, which are not among the chosen operations.")
        twin = context.graph.add(operation.bound, list(map(find, operation.inputs)), f"{operation.name}/")
        twin.control_inputs += [copies[x] for x in operation.control_inputs if x in copies]
        twin.device, twin.private_attrs, copies[operation] = operation.device, dict(operation.private_attrs), twin
        for old, new in zip(operation.outputs, twin.outputs):
            tensors.setdefault(id(old), new)
    return list(map(find, outputs)), copies


def _chosen(graph: CGraph, listed: list[Operation] | None, inputs: list[Any]) -> list[Operation]:
    """The ops of a function's body, in the graph's order."""
    given = {x.op for x in inputs}
    if len(set(map(id, inputs))) < len(inputs):
        raise ValueError("The same tensor is an input of the function twice.")
    if listed is None:
        if several := [operation.name for operation in given if len(operation.outputs) > 1]:
            raise ValueError(f"The inputs come from {several}, which have other outputs, so the ops must be listed.")
        chosen = set(graph.listed()) - graph.with_expansions(given)
    else:
        chosen = graph.with_expansions(listed)
    return [operation for operation in graph.listed() if operation in chosen]


def _name_outputs(definition: Any, names: list[str]) -> None:
    signature = definition.signature
    taken = {argument.name for argument in signature.input_arg}
    if len(set(names) - taken) < len(names) or not all(map(_ARGUMENT_NAME.fullmatch, names)):
        raise ValueError(f"The output names {names} must be distinct, unlike the inputs', and in lower case.")
    results = [definition.ret[argument.name] for argument in signature.output_arg]
    definition.ClearField("ret")
    for argument, name, result in zip(signature.output_arg, names, results):
        argument.name, definition.ret[name] = name, result


_BODY = """const TF_Graph* graph, const char* name, unsigned char append_hash, int num_opers,
    const TF_Operation* const* opers[num_opers], int ninputs, const TF_Output* inputs[ninputs], int noutputs,
    const TF_Output* outputs[noutputs], const char* const* output_names[noutputs]?"""
_END = "const TF_FunctionOptions* options?, const char* description?, TF_Status* status"


@C_API.function(f"""TF_Function* TF_GraphToFunctionWithControlOutputs({_BODY}, int ncontrols,
    const TF_Operation* const* controls[ncontrols], const char* const* control_names[ncontrols]?, {_END})""")
def _from_graph(
    graph: CGraph,
    name: str,
    append_hash: int,
    listed: list[Operation] | None,
    inputs: list[Any],
    outputs: list[Any],
    output_names: list[str] | None,
    controls: list[Operation],
    control_names: list[str] | None,
    options: None,
    description: str | None,
) -> CFunction:
    with graph.lock, entered(None):
        graph.own([*inputs, *outputs, *controls, *(listed or ())])
        body = FuncGraph(name)
        body.inputs = [body.placeholder(x.dtype, x.shape, x.op.name) for x in inputs]
        with body.as_default():
            body.outputs, copies = replay(_chosen(graph, listed, inputs), inputs, body.inputs, outputs)
    exporter = Exporter()
    definition = exporter.function_def(body)
    signature = definition.signature
    signature.name = f"{name}_{signature.name.rpartition('_')[2]}" if append_hash else name
    signature.description = description or ""
    if output_names:
        _name_outputs(definition, output_names)
    for operation, label in zip(controls, control_names or [x.name for x in controls]):
        if operation not in copies:
            raise ValueError(f"The control output {operation.name!r} is not among the chosen operations.")
        if label not in definition.control_ret:
            signature.control_output.append(label)
        definition.control_ret[label] = copies[operation].name
    return CFunction(definition, [other for other in exporter._functions.values() if other is not definition])


@C_API.function(f"TF_Function* TF_GraphToFunction({_BODY}, {_END})")
def _(*arguments: Any) -> CFunction:
    with_no_controls: tuple[Any, ...] = (*arguments[:-2], [], None, *arguments[-2:])
    return _from_graph(*with_no_controls)


@C_API.function("TF_Function* TF_FunctionImportFunctionDef(const void* proto[size], size_t size, TF_Status* status)")
def _(data: bytes) -> CFunction:
    return CFunction(parse("FunctionDef", data))


@C_API.function("void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* result, TF_Status* status)")
def _(function: CFunction, buffer: Any) -> None:
    fill(buffer, function.definition)


@C_API.function("""void TF_FunctionSetAttrValueProto(TF_Function* function, const char* name, const void* proto[size],
    size_t size, TF_Status* status)""")
def _(function: CFunction, name: str, data: bytes) -> None:
    value = parse("AttrValue", data)
    function.definition = copy.deepcopy(function.definition)  # graphs keep the version that they were given
    function.definition.attr[name].CopyFrom(value)


@C_API.function(
    "void TF_FunctionGetAttrValueProto(TF_Function* function, const char* name, TF_Buffer* result, TF_Status* status)"
)
def _(function: CFunction, name: str, buffer: Any) -> None:
    if name not in function.definition.attr:
        raise ValueError(f"The function {function.definition.signature.name!r} has no attribute {name!r}.")
    fill(buffer, function.definition.attr[name])


@C_API.function(
    "void TF_GraphCopyFunction(TF_Graph* graph, const TF_Function* func, const TF_Function* grad?, TF_Status* status)"
)
def _(graph: CGraph, function: CFunction, gradient: CFunction | None) -> None:
    with graph.lock:
        graph.add_functions(
            [x for each in filter(None, (function, gradient)) for x in (each.definition, *each.library)]
        )
        if gradient is not None:
            name, wanted = function.definition.signature.name, gradient.definition.signature.name
            if graph.function_gradients.setdefault(name, wanted) != wanted:
                raise ValueError(f"The function {name!r} has another gradient already.")


@C_API.function("int TF_GraphGetFunctions(TF_Graph* graph, TF_Function** functions, int room, TF_Status* status)")
def _(graph: CGraph, pointer: Any, room: int) -> int:
    return store(pointer, room, [handle(CFunction(x)) for x in list(graph.functions.values())[: max(room, 0)]])


C_API.function("int TF_GraphNumFunctions(TF_Graph* graph)")(lambda graph: len(graph.functions))
C_API.function("const char* TF_FunctionName(TF_Function* function)")(lambda function: function.name.pointer)
C_API.function("void TF_DeleteFunction(TF_Function* function?)")(release)
