"""TF_Graph, and what can be asked of it and its operations. A TF_Operation is the engine's own Operation."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from thalweg._c_api.buffers import fill, new_buffer
from thalweg._c_api.declaring import READERS
from thalweg._c_api.handles import Text, existing, handle, held, item_at, release, store
from thalweg._c_api.header import C_API
from thalweg._c_api.status import failure
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base import errors
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry
from thalweg._engine.core.context import entered
from thalweg._engine.core.graph import Graph, Operation
from thalweg._engine.core.lifting import compute_now
from thalweg._engine.core.pruning import needed_operations
from thalweg._engine.core.tensor import SymbolicTensor, static_value
from thalweg._engine.formats import schemas
from thalweg._engine.functional.op_defs import to_op_def


class CGraph(Graph):
    """A graph with a library of functions. It lives until the client and all its sessions have let go."""

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()
        self.functions: dict[str, Any] = {}  # FunctionDefs
        self.function_gradients: dict[str, str] = {}
        self._expansions: dict[Operation, list[Operation]] = {}
        self._users, self._texts = 1, dict[str, Text]()
        self._listed: list[Operation] = []

    def retain(self) -> None:
        with self.lock:
            self._users += 1

    def let_go(self) -> None:
        with self.lock:
            self._users -= 1
            if not self._users:
                for operation in self._operations.values():
                    release(operation)

    def text(self, value: str) -> Any:
        """A C string that lasts as long as the graph."""
        return (self._texts.get(value) or self._texts.setdefault(value, Text(value))).pointer

    def listed(self) -> list[Operation]:
        """The operations, without the cost of a new list each time."""
        with self.lock:
            if len(self._listed) != self.version:
                self._listed = self.get_operations()
            return self._listed

    def since(self, version: int) -> list[Operation]:
        """The operations that came after an earlier `version`."""
        return [x for x, _ in zip(reversed(self._operations.values()), range(self.version - version))][::-1]

    def note_expansion(self, version: int) -> None:
        """Notes that the ops since this version are one to the client, as those of a call are: the last."""
        if self.version > version + 1:
            self._expansions[self.last_operation] = self.since(version)

    def with_expansions(self, operations: Iterable[Operation]) -> set[Operation]:
        return {part for operation in operations for part in self._expansions.get(operation, [operation])}

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Makes this the default graph of one thread at a time. A failure takes back the ops that were added."""
        with self.lock, self.as_default():
            start = self.version
            try:
                yield
            except BaseException:
                for operation in self.since(start):
                    del self._operations[operation.name]
                    self._name_counts.pop(operation.name.lower(), None)
                    for x in operation.inputs:
                        x._consumers.remove(operation)
                raise

    def add_functions(self, definitions: Iterable[Any]) -> None:
        """Adds FunctionDefs, or none of them if a name already means something else."""
        new = {definition.signature.name: definition for definition in definitions}
        with self.lock:
            for name, definition in new.items():
                if self.functions.get(name, definition) != definition or registry.find(name):
                    raise ValueError(f"The name {name!r} belongs to another function or to an op.")
            self.functions.update(new)

    def complete(self, library: Any) -> Any:
        """Adds the graph's functions to a FunctionDefLibrary that lacks them, and returns it."""
        present = {definition.signature.name for definition in library.function}
        for name, definition in self.functions.items():
            if name not in present:
                library.function.append(definition)
        for name, gradient in self.function_gradients.items():
            library.gradient.add(function_name=name, gradient_func=gradient)
        return library

    def has_name(self, name: str) -> bool:
        return name in self._operations

    def has_scope(self, prefix: str) -> bool:
        """Whether an op has this name, or is under it."""
        return any(f"{name}/".startswith(f"{prefix}/") for name in self._operations)

    def own(self, items: Sequence[Any]) -> None:
        """Refuses tensors and operations of other graphs."""
        for item in items:
            self.as_graph_element(item)


def tensor_at(operation: int, index: int) -> SymbolicTensor:
    """The tensor for the two fields of a TF_Output."""
    outputs = held[operation].outputs
    if not 0 <= index < len(outputs):
        raise failure(errors.OUT_OF_RANGE, f"{held[operation].name!r} has {len(outputs)} outputs, so none is {index}.")
    return outputs[index]


READERS["TF_Output"] = lambda output: tensor_at(output.oper, output.index)
READERS["TF_Input"] = lambda place: item_at(held[place.oper].inputs, place.index)


def as_output(x: Any) -> tuple[int, int]:
    """The TF_Output for a tensor."""
    return handle(x.op), x.value_index


def shape_of(dims: Sequence[int] | None) -> TensorShape:
    """The shape that C gives as sizes, with -1 for an unknown one."""
    return TensorShape(None if dims is None else [None if size == -1 else size for size in dims])


def find_op(name: str) -> Any:
    """The raw op with this name."""
    if (op := registry.find(name)) is None:
        raise failure(errors.NOT_FOUND, f"Thalweg doesn't have the op {name}, and the graph has no such function.")
    return op


C_API.function("TF_Graph* TF_NewGraph(void)")(CGraph)


@C_API.function("void TF_DeleteGraph(TF_Graph* graph?)")
def delete_graph(graph: CGraph | None) -> None:
    if graph is not None:
        release(graph)
        graph.let_go()


@C_API.function("TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name)")
def _(graph: CGraph, name: str) -> Operation | None:
    with graph.lock:
        return graph.get_operation_by_name(name) if graph.has_name(name) else None


@C_API.function("TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position)")
def _(graph: CGraph, position: Any) -> Operation | None:
    operations = graph.listed()
    if existing(position)[0] >= len(operations):
        return None
    position[0] += 1
    return operations[position[0] - 1]


@C_API.function("void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* result, TF_Status* status)")
def _(graph: CGraph, buffer: Any) -> None:
    with graph.lock:
        graph_def = graph.as_graph_def()
        graph.complete(graph_def.library)
    fill(buffer, graph_def)


@C_API.function("void TF_GraphGetOpDef(TF_Graph* graph, const char* name, TF_Buffer* result, TF_Status* status)")
def _(graph: CGraph, name: str, buffer: Any) -> None:
    fill(buffer, graph.functions[name].signature if name in graph.functions else to_op_def(find_op(name)))


@C_API.function("void TF_GraphVersions(TF_Graph* graph, TF_Buffer* result, TF_Status* status)")
def _(graph: CGraph, buffer: Any) -> None:
    with graph.lock:
        fill(buffer, graph.graph_def_versions)


@C_API.function("TF_Buffer* TF_GetAllOpList(void)")
def _() -> Any:
    return new_buffer(schemas.message("OpList")(op=[to_op_def(registry.op(name)) for name in sorted(registry.homes())]))


@C_API.function("""void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims[num_dims],
    int num_dims, TF_Status* status)""")
def _(graph: CGraph, x: SymbolicTensor, dims: list[int] | None) -> None:
    with graph.lock:
        graph.as_graph_element(x).set_shape(shape_of(dims))


@C_API.function("int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status)", failure=-1)
def _rank(graph: CGraph, x: SymbolicTensor) -> int:
    rank = graph.as_graph_element(x).shape.rank
    return -1 if rank is None else rank


@C_API.function(
    "void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims, TF_Status* status)"
)
def _(graph: CGraph, x: SymbolicTensor, dims: Any, room: int) -> None:
    if (rank := _rank(graph, x)) != room:
        raise ValueError(f"num_dims is {room}, but the rank of {x.name} is {rank}.")
    if rank > 0:
        store(dims, room, [-1 if size is None else size for size in x.shape.as_list()])


@C_API.function(
    "unsigned char TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output, TF_Tensor** result, TF_Status* status)"
)
def _(graph: CGraph, x: SymbolicTensor, result: Any) -> bool:
    store(result, 1, [0])
    with graph.lock:
        if (value := static_value(graph.as_graph_element(x), rely=False)) is None:
            needed = needed_operations(graph, [], [x])
            if any(op.type.startswith("Placeholder") or op.op_def.is_stateful for op in needed):
                return False
            with entered(None):
                value = compute_now(x)._array
    result[0] = handle(CTensor.of(value.copy(), x.dtype))
    return True


C_API.function("const char* TF_OperationName(TF_Operation* oper)")(lambda op: op.graph.text(op.name))
C_API.function("const char* TF_OperationOpType(TF_Operation* oper)")(lambda op: op.graph.text(op.type))
C_API.function("const char* TF_OperationDevice(TF_Operation* oper)")(lambda op: op.graph.text(op.device))
C_API.function("int TF_OperationNumInputs(TF_Operation* oper)")(lambda op: len(op.inputs))
C_API.function("int TF_OperationNumOutputs(TF_Operation* oper)")(lambda op: len(op.outputs))
C_API.function("int TF_OperationNumControlInputs(TF_Operation* oper)")(lambda op: len(op.control_inputs))
C_API.function("int TF_OperationNumControlOutputs(TF_Operation* oper)")(lambda op: len(_control_outputs(op)))
C_API.function("int TF_OperationOutputNumConsumers(TF_Output output)")(lambda x: len(x.consumers()))
C_API.function("TF_DataType TF_OperationInputType(TF_Input input)")(lambda x: x.dtype.as_datatype_enum)
C_API.function("TF_DataType TF_OperationOutputType(TF_Output output)")(lambda x: x.dtype.as_datatype_enum)
C_API.function("TF_Output TF_OperationInput(TF_Input input)")(as_output)


def _control_outputs(operation: Any) -> list[Operation]:
    return [other for other in operation.graph.listed() if operation in other.control_inputs]


@C_API.function("void TF_OperationAllInputs(TF_Operation* oper, TF_Output* inputs, int max_inputs)")
def _(operation: Operation, pointer: Any, room: int) -> None:
    store(pointer, room, list(map(as_output, operation.inputs)))


@C_API.function("int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int max_consumers)")
def _(x: SymbolicTensor, pointer: Any, room: int) -> int:
    users = dict.fromkeys(x.consumers())
    return store(pointer, room, [(handle(op), i) for op in users for i, used in enumerate(op.inputs) if used is x])


@C_API.function("int TF_OperationGetControlInputs(TF_Operation* oper, TF_Operation** inputs, int max_inputs)")
def _(operation: Operation, pointer: Any, room: int) -> int:
    return store(pointer, room, list(map(handle, operation.control_inputs)))


@C_API.function("int TF_OperationGetControlOutputs(TF_Operation* oper, TF_Operation** outputs, int max_outputs)")
def _(operation: Operation, pointer: Any, room: int) -> int:
    return store(pointer, room, list(map(handle, _control_outputs(operation))))


def _length(operation: Operation, arguments: Sequence[Any], name: str) -> int:
    for argument in arguments:
        if argument.name == name:
            return len(argument.dtypes(operation.attrs))
    raise ValueError(f"{operation.type} has no argument {name!r} on that side.")


@C_API.function("int TF_OperationInputListLength(TF_Operation* oper, const char* name, TF_Status* status)", failure=-1)
def _(operation: Operation, name: str) -> int:
    return _length(operation, operation.bound.op.signature.inputs, name)


@C_API.function("int TF_OperationOutputListLength(TF_Operation* oper, const char* name, TF_Status* status)", failure=-1)
def _(operation: Operation, name: str) -> int:
    return _length(operation, operation.bound.op.signature.outputs, name)


@C_API.function("void TF_OperationToNodeDef(TF_Operation* oper, TF_Buffer* result, TF_Status* status)")
def _(operation: Operation, buffer: Any) -> None:
    fill(buffer, operation.node_def)
