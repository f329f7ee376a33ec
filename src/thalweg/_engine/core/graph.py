"""Graphs of raw ops."""

from __future__ import annotations

import re
import traceback
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.origin import innermost, user_line
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import devices, raw, registry
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered, name_scope, session_for
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor, out_of_scope, static_value

_NAME = re.compile(r"[A-Za-z0-9.][\w.\-/>]*", re.ASCII)


class Applied:
    """One application of a raw op, eager or symbolic: what a gradient function is given."""

    __slots__ = ("bound", "inputs", "outputs")

    def __init__(self, bound: BoundOp, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.bound, self.inputs, self.outputs = bound, inputs, outputs

    @property
    def type(self) -> str:
        return self.bound.op.name

    @property
    def attrs(self) -> dict[str, Any]:
        return self.bound.attrs

    @property
    def output(self) -> Tensor:
        """The first output."""
        return self.outputs[0]

    def get_attr(self, name: str) -> Any:
        """An attribute, with strings as bytes and sequences as lists."""
        if name not in self.attrs:
            raise ValueError(f"{self.type} has no attribute {name!r}.")
        value = self.attrs[name]
        return value.encode() if isinstance(value, str) else list(value) if isinstance(value, tuple) else value


class Operation(Applied):
    """A node of a graph."""

    __slots__ = ("control_inputs", "device", "experimental_type", "graph", "name", "origin", "private_attrs")
    inputs: Sequence[SymbolicTensor]
    outputs: Sequence[SymbolicTensor]

    def __init__(self, graph: Graph, name: str, bound: BoundOp, inputs: Sequence[SymbolicTensor], origin: str) -> None:
        inferred = zip(bound.output_dtypes, bound.infer(inputs), strict=True)
        outputs = [SymbolicTensor(self, i, dtype, shape, known) for i, (dtype, (shape, known)) in enumerate(inferred)]
        super().__init__(bound, tuple(inputs), outputs)
        self.graph, self.name, self.origin = graph, name, origin
        self.control_inputs: list[Operation] = []
        self.device = ""
        self.private_attrs: dict[str, Any] = {}  # the AttrValues, with names that start with _, that it came with
        self.experimental_type: Any = None  # its FullTypeDef, if it has one
        for x in inputs:
            x._consumers.append(self)

    @classmethod
    def from_node_def(
        cls,
        node_def: Any,
        g: Graph,
        inputs: Sequence[Tensor] | None = None,
        output_types: Sequence[Any] | None = None,
        control_inputs: Iterable[Any] | None = None,
        input_types: Sequence[Any] | None = None,
        original_op: Operation | None = None,
        op_def: Any = None,
    ) -> Operation:
        """Adds to `g` an op with a NodeDef's type, name, device and attributes, and with these inputs.

        `original_op` is the op that it derives from, whose source line it takes. See `Graph.create_op` for the rest.
        """
        if not isinstance(g, Graph) or type(node_def).__name__ != "NodeDef":
            raise TypeError(f"Expected a NodeDef and a Graph, but got {type(node_def).__name__} and {g!r}.")
        if node_def.name in g._operations:
            raise ValueError(f"The graph has an operation named {node_def.name!r} already.")
        with g.control_dependencies(None), g.control_dependencies(control_inputs or ()):
            name, attrs = f"{node_def.name}/", node_def.attr
            made = g.create_op(node_def.op, inputs or [], output_types, input_types, name, attrs, op_def)
        made.device, made.origin = node_def.device, (original_op or made).origin
        return made

    @property
    def node_def(self) -> Any:
        """The op as a NodeDef."""
        return registry.interchange().to_node_def(self)

    @property
    def op_def(self) -> Any:
        """The OpDef of its type."""
        return registry.interchange().to_op_def(self.bound.op)

    def get_attr(self, name: str) -> Any:
        """An attribute as TensorFlow gives it: strings as bytes, and shapes, tensors and functions as messages."""
        value = self.attrs.get(name)
        if isinstance(value, int | float | str | DType):
            return super().get_attr(name)
        return registry.interchange().stored_attr(self, name)

    @property
    def traceback(self) -> list[traceback.FrameSummary]:
        """Where the op was made. Only the user's innermost line is kept."""
        file, line = innermost(self.origin)
        return [traceback.FrameSummary(file, int(line), self.name)] if line.isdecimal() else []

    def colocation_groups(self) -> list[bytes]:
        """The names of the ops with which it must share a device, or else its own."""
        stored = self.private_attrs.get("_class")
        return list(stored.list.s) if stored else [f"loc:@{self.name}".encode()]

    def experimental_set_type(self, type_proto: Any) -> None:
        """Sets the FullTypeDef that its NodeDef holds."""
        self.experimental_type = type_proto

    def values(self) -> tuple[SymbolicTensor, ...]:
        """The outputs."""
        return tuple(self.outputs)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        """Runs the op in a session: by default, the current one."""
        session_for(self, session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"


class Graph:
    """Operations in the order in which they were made, which is also the order of their effects."""

    orders_effects = False  # whether all effects happen, as in a function, or only those that the fetches need
    missed_a_value = False  # whether the code that built it asked for a static value in vain
    finalized = False
    seed: int | None = None  # the global seed of its random ops
    ops_seeded = 0
    _container = ""

    def __init__(self) -> None:
        self._operations: dict[str, Operation] = {}
        self._name_counts: dict[str, int] = {}  # in lower case: names that differ only in case count as the same
        self._collections: dict[Any, list[Any]] = {}
        self._control_inputs: tuple[Operation, ...] = ()
        self._devices: tuple[str | Callable[[Operation], str | None], ...] = ()
        self._gradient_names: Mapping[str, str] = {}
        self._unfeedable: set[tuple[Operation, int]] = set()
        self._unfetchable: set[Operation] = set()

    @property
    def version(self) -> int:
        """A number that grows whenever an op is added."""
        return len(self._operations)

    @property
    def graph_def_versions(self) -> Any:
        """The VersionDef that its GraphDef has."""
        return self.as_graph_def(self.version).versions

    @property
    def building_function(self) -> bool:
        return isinstance(self, FuncGraph)

    @property
    def outermost(self) -> Graph:
        """The graph around this one and all the functions that it is in, or itself."""
        outer = getattr(self, "enclosing", None)
        return self if outer is None else outer.outermost

    @property
    def last_operation(self) -> Operation:
        return next(reversed(self._operations.values()))

    def finalize(self) -> None:
        """Makes the graph read-only."""
        self.finalized = True

    def _check_writable(self) -> None:
        if self.finalized:
            raise RuntimeError("This graph is finalized, so nothing can be added to it.")

    @contextmanager
    def _setting(self, attribute: str, value: Any) -> Iterator[None]:
        outer = getattr(self, attribute)
        setattr(self, attribute, value)
        try:
            yield
        finally:
            setattr(self, attribute, outer)

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Adds the ops called inside to this graph, instead of running them."""
        if context.graph is self:
            yield self
            return
        with entered(self), name_scope(""):
            yield self

    def get_name_scope(self) -> str:
        """The current name scope, without its trailing slash."""
        return context.scope[:-1] if context.graph is self else ""

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Makes this graph the default, inside a `tf.name_scope`. None or "" is the top level."""
        if name and not _NAME.fullmatch(context.scope + name):
            raise ValueError(f"{name!r} can't be a name scope: use letters, digits and . _ - /")
        with self.as_default(), name_scope(name or "") as scope:
            yield scope

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """The name under the current scope, with a number after it if it is taken."""
        unique = base = context.scope + name if context.graph is self else name
        counts, key = self._name_counts, base.lower()
        number = counts.get(key, 0)
        while unique.lower() in counts:
            unique, number = f"{base}_{number}", number + 1
        if mark_as_used:
            counts[key], counts[unique.lower()] = number, 1
        return unique

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
        """Gives the ops added inside these control inputs too. None clears those of the scopes around it."""
        if control_inputs is None:
            return self._setting("_control_inputs", ())
        found = [operation for item in control_inputs if (operation := self._control_input(item)) is not None]
        return self._setting("_control_inputs", tuple(dict.fromkeys((*self._control_inputs, *found))))

    def _control_input(self, item: Any) -> Operation | None:
        if not isinstance(item, Operation | Tensor | str | None) and hasattr(item, "op"):
            item = item.op
        if item is None or isinstance(item, EagerTensor) or hasattr(item, "__tf_tensor__"):
            return None  # it has happened already
        if isinstance(item, Operation | SymbolicTensor) and item.graph is not self and self.building_function:
            if isinstance(item, Operation):  # only tensors cross into a function, so one stands for the op
                with item.graph.as_default(), item.graph.control_dependencies([item]):
                    item = raw.Identity(True)
            return self.capture(item).op
        element = self.as_graph_element(item)
        return element if isinstance(element, Operation) else element.op

    def device(self, device_name_or_function: Any) -> AbstractContextManager[None]:
        """Records a device on the ops added inside: a name, or `function(op)` that gives one. None clears it."""
        choice = devices.name_of(device_name_or_function)
        if choice is None:
            return self._setting("_devices", ())
        return self._setting("_devices", (choice if callable(choice) else devices.merge("", choice), *self._devices))

    @contextmanager
    def colocate_with(self, op: Any, ignore_existing: bool = False) -> Iterator[None]:
        """Records on the ops added inside the device of this op, tensor or variable, whatever the scopes around say."""
        if op is None and not ignore_existing:
            raise ValueError("To clear the colocation with op=None, set ignore_existing too.")
        with self.device(None), self.device("" if op is None else op.device):
            yield

    @contextmanager
    def container(self, container_name: str) -> Iterator[str]:
        """Puts the variables, queues and tables declared inside in a container, within which their names are shared."""
        with self._setting("_container", container_name):
            yield container_name

    def prevent_feeding(self, tensor: SymbolicTensor) -> None:
        """Makes Sessions refuse to feed the tensor."""
        self._unfeedable.add((tensor.op, tensor.value_index))

    def is_feedable(self, tensor: SymbolicTensor) -> bool:
        """Whether `prevent_feeding` has left the tensor alone."""
        return (tensor.op, tensor.value_index) not in self._unfeedable

    def prevent_fetching(self, op: Operation) -> None:
        """Makes Sessions refuse to fetch the op or its outputs."""
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Any) -> bool:
        """Whether `prevent_fetching` has left the op, or the tensor's op, alone."""
        return getattr(tensor_or_op, "op", tensor_or_op) not in self._unfetchable

    def op_def_for_type(self, type: str) -> Any:
        """The OpDef of the raw op with this name."""
        return registry.interchange().to_op_def(registry.op(type))

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[None]:
        """Differentiates the ops added inside, by type, with the gradients that are registered under other names."""
        if not isinstance(op_type_map, Mapping) or not all(isinstance(x, str) for x in sum(op_type_map.items(), ())):
            raise TypeError(f"op_type_map must be a dictionary from strings to strings, not {op_type_map!r}.")
        return self._setting("_gradient_names", {**self._gradient_names, **op_type_map})

    def as_graph_def(
        self, from_version: int | None = None, add_shapes: bool = False, use_pybind11_proto: bool = False
    ) -> Any:
        """The graph as a GraphDef, from an earlier `version` on. `add_shapes` stores the static shapes too.

        `use_pybind11_proto` chooses how TensorFlow hands over the same message, so it has no effect.
        """
        return registry.interchange().to_graph_def(self, from_version or 0, add_shapes)

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Sequence[Any] | None = None,
        input_types: Sequence[Any] | None = None,
        name: str | None = None,
        attrs: Mapping[str, Any] | None = None,
        op_def: Any = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Adds an op, given a flat list of its inputs, and its attributes as AttrValues or Python values.

        An op that Thalweg doesn't have needs `dtypes`, those of its outputs, and can be stored but not run.
        `op_def` gives the defaults of attributes. Without `compute_device`, device scopes don't apply. Shapes are
        inferred whatever `compute_shapes` says, as in TensorFlow.
        """
        if name is not None and not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} can't be an op's name: use letters, digits and . _ - /")
        if op_def is not None and op_def.name != op_type:
            raise ValueError(f"op_def describes {op_def.name}, not {op_type}.")
        defaults = {x.name: x.default_value for x in (op_def.attr if op_def else ()) if x.HasField("default_value")}
        attrs = {**defaults, **(attrs or {})}
        with self._setting("_devices", self._devices if compute_device else ()):
            return registry.interchange().create_op(self, op_type, inputs, dtypes, input_types, name, attrs)

    @property
    def collections(self) -> list[Any]:
        """The names of the collections."""
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        """The names of the collections that are strings."""
        return [name for name in self._collections if isinstance(name, str)]

    def get_collection_ref(self, name: Any) -> list[Any]:
        """The collection itself, which is made if need be."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy of a collection. With `scope`, only the items whose names start with that regular expression."""
        items = self._collections.get(name, ())
        return [x for x in items if scope is None or (hasattr(x, "name") and re.match(scope, x.name))]

    def add_to_collection(self, name: Any, value: Any) -> None:
        """Appends a value to a collection."""
        self._check_writable()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        """Appends a value to one collection, or once to each of several."""
        for name in (names,) if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: Any) -> None:
        """Removes a collection."""
        self._check_writable()
        self._collections.pop(name, None)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The tensor or operation of this graph that `obj` is, names, or gives through `_as_graph_element()`."""
        element = obj._as_graph_element() if hasattr(obj, "_as_graph_element") else obj
        if isinstance(element, str | bytes):
            name = element.decode() if isinstance(element, bytes) else element
            if not (allow_tensor if ":" in name else allow_operation):
                raise ValueError(f"{name!r} names the wrong kind of thing: tensors are named 'operation:index'.")
            return self.get_tensor_by_name(name) if ":" in name else self.get_operation_by_name(name)
        if not (allow_operation if isinstance(element, Operation) else allow_tensor and isinstance(element, Tensor)):
            kinds = ["a tensor"] * allow_tensor + ["an operation"] * allow_operation
            raise TypeError(f"Expected {' or '.join(kinds)}, but got {obj!r}.")
        if getattr(element, "graph", None) is not self:
            raise ValueError(f"{element!r} is not an element of this graph.")
        return element

    def get_operations(self) -> list[Operation]:
        """All operations, in order."""
        return list(self._operations.values())

    operations = property(get_operations)

    def num_operations(self) -> int:
        """How many operations there are."""
        return len(self._operations)

    def get_operation_by_name(self, name: str) -> Operation:
        """The operation with this name."""
        if name not in self._operations:
            raise KeyError(f"The graph has no operation named {name!r}.")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> SymbolicTensor:
        """The tensor named `operation:index`."""
        operation, _, index = name.rpartition(":")
        if not index.isdecimal():
            raise ValueError(f"A tensor's name has the form 'operation:index', unlike {name!r}.")
        outputs = self.get_operation_by_name(operation).outputs
        if int(index) >= len(outputs):
            raise KeyError(f"The operation {operation!r} has only {len(outputs)} outputs.")
        return outputs[int(index)]

    def add(self, bound: BoundOp, inputs: Sequence[Tensor], name: str | None, origin: str | None = None) -> Operation:
        """Appends an operation. `origin` says where it comes from, if not from the user's current line."""
        own = [x if type(x) is SymbolicTensor and x.op.graph is self else self.capture(x) for x in inputs]
        self._check_writable()
        if self._container and bound.attrs.get("container") == "":
            bound = BoundOp(bound.op, bound.attrs | {"container": self._container}, bound.counts)
        if bound.op.name in self._gradient_names:
            bound = bound.with_gradient(self._gradient_names[bound.op.name])
        if not name or name[-1] != "/":
            unique = self.unique_name(name or bound.op.name)
        elif (unique := name[:-1]) not in self._operations:  # a full name, to be used as it is
            self._name_counts.setdefault(unique.lower(), 1)
        else:
            with name_scope(""):
                unique = self.unique_name(unique)
        self._operations[unique] = operation = Operation(self, unique, bound, own, origin or user_line())
        operation.control_inputs += self._control_inputs
        for choice in self._devices:  # innermost first
            names = (choice(operation) or "", "") if callable(choice) else (choice, operation.device)
            operation.device = devices.merge(*names)
        return operation

    @contextmanager
    def inserting_before(self, operation: Operation) -> Iterator[None]:
        """Puts the ops added inside just before this one, with its control inputs."""
        count = len(self._operations)
        with self._setting("_control_inputs", tuple(operation.control_inputs)):
            yield
        items, index = list(self._operations.items()), list(self._operations).index(operation.name)
        self._operations = dict(items[:index] + items[count:] + items[index:count])

    def capture(self, tensor: Tensor) -> SymbolicTensor:
        """This graph's stand-in for a tensor from outside it."""
        if not isinstance(tensor, EagerTensor):
            raise out_of_scope(tensor)
        return raw.Const(value=tensor._array, dtype=tensor._dtype)


class FuncGraph(Graph):
    """The body of a function: a graph with inputs and outputs, which may use tensors from around it."""

    orders_effects = True

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.enclosing: Graph | None = context.graph
        self.outer_scope = context.scope
        self.inputs: list[SymbolicTensor] = []
        self.outputs: list[SymbolicTensor] = []
        self._captures: dict[int, tuple[Tensor, SymbolicTensor]] = {}
        self._variables: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    @property
    def captures(self) -> list[tuple[Tensor, SymbolicTensor]]:
        """Each outside tensor that the body uses, with its stand-in."""
        return list(self._captures.values())

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self._variables.values())

    def note_variable(self, variable: Any) -> None:
        """Remembers that the body uses a variable."""
        self._variables[id(variable)] = variable

    def placeholder(self, dtype: DType, shape: TensorShape, name: str) -> SymbolicTensor:
        """A tensor that callers supply."""
        with entered(self), name_scope(""), self.control_dependencies(None):
            return raw.Placeholder(dtype=dtype, shape=shape, name=name)

    def capture(self, tensor: Tensor) -> SymbolicTensor:
        if isinstance(tensor, SymbolicTensor):
            graph: Graph | None = self
            while graph is not tensor.graph:
                if not isinstance(graph, FuncGraph):
                    raise out_of_scope(tensor)
                graph = graph.enclosing
            if graph is self:
                return tensor
        if id(tensor) not in self._captures:
            stand_in = self.placeholder(tensor._dtype, tensor.shape, "captured")
            stand_in._known = tensor._known if isinstance(tensor, SymbolicTensor) else static_value(tensor)
            if isinstance(tensor, SymbolicTensor) and tensor._known is not None:
                tensor.relied_on = True
            self._captures[id(tensor)] = tensor, stand_in
        return self._captures[id(tensor)][1]

    def evaluate(
        self,
        arguments: Sequence[Any],
        captured: Callable[[Tensor], Any],
        apply: Callable[[Operation, list[Any]], Sequence[Any]],
    ) -> list[Any]:
        """Walks the body with other values in place of its tensors. `apply(operation, inputs)` gives the outputs."""
        values: dict[Operation, Sequence[Any]] = {
            x.op: (value,) for x, value in zip(self.inputs, arguments, strict=True)
        }
        values |= {stand_in.op: (captured(tensor),) for tensor, stand_in in self._captures.values()}
        for operation in self._operations.values():
            if operation not in values:
                values[operation] = apply(operation, [values[x.op][x.value_index] for x in operation.inputs])
        return [values[x.op][x.value_index] for x in self.outputs]
