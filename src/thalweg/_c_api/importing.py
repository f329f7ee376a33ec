"""TF_GraphImportGraphDef, with its options and results."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any

from thalweg._c_api.buffers import parse
from thalweg._c_api.graphs import CGraph, as_output, tensor_at
from thalweg._c_api.handles import Text, existing, ffi, handle, held, release, store
from thalweg._c_api.header import C_API
from thalweg._c_api.status import Draft
from thalweg._engine.functional.graph_import import import_nodes

_CONTROL = -1  # the index that stands for an op itself


@dataclass
class Options(Draft):
    """TF_ImportGraphDefOptions. It holds raw handles, so that those of a deleted graph are refused."""

    prefix: str = ""
    device: str = ""
    uniquify_names: bool = False
    uniquify_prefix: bool = False
    mapped: dict[tuple[str, int], tuple[int, int]] = field(default_factory=dict)
    after: list[int] = field(default_factory=list)
    outputs: list[tuple[str, int]] = field(default_factory=list)
    operations: list[str] = field(default_factory=list)


class Results:
    """TF_ImportGraphDefResults, as the C arrays that it lends out."""

    def __init__(self, outputs: list[Any], operations: list[Any], missing: list[tuple[str, int]]) -> None:
        self.outputs = ffi.new("TF_Output[]", list(map(as_output, outputs)))
        self.operations = ffi.new("uintptr_t[]", list(map(handle, operations)))
        self._texts = [Text(name) for name, _ in missing]
        self.missing_names = ffi.new("char*[]", [name.pointer for name in self._texts])
        self.missing_indices = ffi.new("int[]", [index for _, index in missing])


def _scope(graph: CGraph, names: set[str], options: Options) -> str:
    """What goes before each imported name."""
    prefix = options.prefix.removesuffix("/")
    if prefix and options.uniquify_prefix and graph.has_scope(prefix):
        prefix = next(name for n in itertools.count(1) if not graph.has_scope(name := f"{prefix}_{n}"))
    scope = prefix and f"{prefix}/"
    if not options.uniquify_names and (taken := [scope + name for name in names if graph.has_name(scope + name)]):
        raise ValueError(f"The graph has an operation named {min(taken)!r} already. Import with a new prefix.")
    return scope


def _import(graph: CGraph, buffer: Any, options: Options) -> Results:
    options.check()
    graph_def = parse("GraphDef", buffer)
    names = {node.name for node in graph_def.node}
    for node in graph_def.node:
        node.device = node.device or options.device
    mapped = {
        f"^{name}" if index == _CONTROL else f"{name}:{index}": held[to[0]] if index == _CONTROL else tensor_at(*to)
        for (name, index), to in options.mapped.items()
        if name in names
    }
    after = [held[operation] for operation in options.after]
    with graph.editing():
        graph.own([*mapped.values(), *after])
        functions = list(graph_def.library.function)
        gradients = {pair.function_name: pair.gradient_func for pair in graph_def.library.gradient}
        graph.complete(graph_def.library)
        with graph.control_dependencies(after):
            elements = import_nodes(graph, graph_def, _scope(graph, names, options), mapped)
        wanted = [f"{name}:{index}" for name, index in options.outputs]
        if absent := [name for name in wanted + options.operations if name not in elements]:
            raise ValueError(f"The GraphDef doesn't have {absent}, which the options ask to return.")
        graph.add_functions(functions)
        graph.function_gradients |= gradients
    missing = [key for key in options.mapped if key[0] not in names]
    return Results([elements[name] for name in wanted], [elements[name] for name in options.operations], missing)


_IMPORT = "TF_Graph* graph, const TF_Buffer* graph_def, const TF_ImportGraphDefOptions* options"
C_API.function(f"void TF_GraphImportGraphDef({_IMPORT}, TF_Status* status)")(_import)
C_API.function(f"TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults({_IMPORT}, TF_Status* status)")(_import)


@C_API.function(
    f"void TF_GraphImportGraphDefWithReturnOutputs({_IMPORT}, TF_Output* outputs, int n, TF_Status* status)"
)
def _(graph: CGraph, buffer: Any, options: Options, pointer: Any, room: int) -> None:
    if room != len(options.outputs):
        raise ValueError(f"The options ask for {len(options.outputs)} outputs, but there is room for {room}.")
    results = _import(graph, buffer, options)
    store(pointer, room, results.outputs)


def _option(name: str, parameters: str) -> Any:
    return C_API.function(f"void TF_ImportGraphDefOptions{name}(TF_ImportGraphDefOptions* options, {parameters})")


C_API.function("TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions(void)")(Options)
C_API.function("void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options?)")(release)
_option("SetPrefix", "const char* prefix")(lambda options, x: setattr(options, "prefix", x))
_option("SetDefaultDevice", "const char* device")(lambda options, x: setattr(options, "device", x))
_option("SetUniquifyNames", "unsigned char on")(lambda options, x: setattr(options, "uniquify_names", x))
_option("SetUniquifyPrefix", "unsigned char on")(lambda options, x: setattr(options, "uniquify_prefix", x))
_option("AddControlDependency", "TF_Operation* oper!")(lambda options, op: options.after.append(op))
_option("AddReturnOutput", "const char* name, int index")(lambda options, *key: options.outputs.append(key))
_option("AddReturnOperation", "const char* name")(lambda options, name: options.operations.append(name))
C_API.function("int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options)")(
    lambda options: len(options.outputs)
)
C_API.function("int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options)")(
    lambda options: len(options.operations)
)


@_option("AddInputMapping", "const char* name, int index, TF_Output to!")
def _(options: Options, name: str, index: int, to: Any) -> None:
    options.mapped[name, index] = to.oper, to.index


@_option("RemapControlDependency", "const char* name, TF_Operation* to!")
def _(options: Options, name: str, operation: int) -> None:
    options.mapped[name, _CONTROL] = operation, _CONTROL


def _lend(array: Any, count: Any, place: Any) -> None:
    existing(count)[0], existing(place)[0] = len(array), array


def _result(name: str, parameters: str) -> Any:
    name = f"TF_ImportGraphDefResults{name}"
    return C_API.function(f"void {name}(TF_ImportGraphDefResults* results, int* count, {parameters})")


C_API.function("void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results?)")(release)


@_result("ReturnOutputs", "TF_Output** outputs")
def _(results: Results, count: Any, outputs: Any) -> None:
    _lend(results.outputs, count, outputs)


@_result("ReturnOperations", "TF_Operation*** opers")
def _(results: Results, count: Any, operations: Any) -> None:
    _lend(results.operations, count, operations)


@_result("MissingUnusedInputMappings", "const char*** names, int** indices")
def _(results: Results, count: Any, names: Any, indices: Any) -> None:
    _lend(results.missing_names, count, names)
    _lend(results.missing_indices, count, indices)
