"""Writes a model's graphs as functions that TensorFlow can run and differentiate.

Each graph is first copied, with just the ops that it needs, into the form that TensorFlow's gradients expect.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from thalweg._engine.autodiff.backprop import CARRIES_GRADIENTS, dense, pull_back
from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import lowering, raw, registry
from thalweg._engine.core.bound_op import BoundOp
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.graph import Applied, FuncGraph, Operation
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import EagerTensor, SymbolicTensor, Tensor, static_value
from thalweg._engine.core.variable import Variable
from thalweg._engine.formats import schemas
from thalweg._engine.formats.values import FunctionRef, encode_attr, encode_shape
from thalweg._engine.functional import foreign
from thalweg._engine.functional.confinement import PYTHON_OPS
from thalweg._engine.functional.control import bodies
from thalweg._engine.functional.control.branches import branches_in
from thalweg._engine.functional.custom_gradient import CUSTOM_GRADIENT
from thalweg._engine.functional.exporter import EMBEDDED_ELEMENTS, LOCAL_OP, Exporter, identifier
from thalweg.saved_model._save_options import SaveOptions
from thalweg.saved_model._structures import VariableSpec

_LOOPS = ("While", "StatelessWhile")
_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_DEBUGGING = ("Assert", "PrintV2", "Print", "CheckNumerics", "CheckNumericsV2")
_GRADIENT_KEY = "_gradient_op_type"
_GRADIENT_ORDERS = 3  # a custom gradient may call its own function, and so have no end


class Kept(NamedTuple):
    """An argument of a stored function, which that function's gradient uses."""

    function: str
    tensor: str


class Stored(NamedTuple):
    """A function in the library. It takes the tensors in `arguments`, and then `bound`."""

    name: str
    arguments: Any
    results: Any
    bound: list[Any]  # each is an eager tensor or a Kept
    outputs: Sequence[Tensor]
    is_stateful: bool


def new_graph(name: str) -> FuncGraph:
    """An empty function, which can capture only eager tensors."""
    with entered(None):
        return FuncGraph(name)


def call(name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], is_stateful: bool) -> Operation:
    """Adds a node that calls a function of the library, whose results are like `outputs`."""
    results = [x._dtype for x in outputs]
    attrs = {"f": FunctionRef(name, {}), "Tin": [x._dtype for x in inputs], "Tout": results}
    op_type = "Stateful" * is_stateful + "PartitionedCall"
    node = schemas.message("NodeDef")(op=op_type, attr={key: encode_attr(value) for key, value in attrs.items()})
    kept = foreign.Foreign(node, [], [f"output:{i}" for i in range(len(outputs))], f"{name} is only being saved")
    operation = context.graph.add(foreign.bind(kept, {}, len(inputs), results, is_stateful), inputs, None)
    for y, like in zip(operation.outputs, outputs):
        y.set_shape(like.shape)
    return operation


def _only_reads(body: FuncGraph, position: int, is_loop: bool) -> bool:
    """Whether a graph does nothing with the handle at one of its inputs but read the whole variable."""
    handles = [body.inputs[position]]
    for handle in handles:
        if any(y is handle and not (is_loop and i == position) for i, y in enumerate(body.outputs)):
            return False
        for user in handle.consumers():
            if user.type == "Identity":
                handles.append(user.outputs[0])
            elif not all(_op_only_reads(user, i) for i, x in enumerate(user.inputs) if x is handle):
                return False
    return True


def _op_only_reads(operation: Operation, position: int) -> bool:
    if operation.type == "ReadVariableOp":
        return True
    if operation.type in _LOOPS:
        return all(_only_reads(operation.attrs[role], position, role == "body") for role in ("cond", "body"))
    graphs = branches_in(operation.attrs) if operation.type in _BRANCHES else ()
    return bool(graphs) and all(_only_reads(graph, position - 1, False) for graph in graphs)


class LibraryWriter(Exporter):
    """Collects a SavedModel's functions.

    `owner(tensor)` gives the tracked variable, resource or asset that an eager tensor stands for, or None.
    """

    def __init__(self, owner: Callable[[Tensor], Any], options: SaveOptions) -> None:
        super().__init__(add_shapes=True)
        self._owner, self._options = owner, options
        self.stored: list[Stored] = []
        self.gradients: dict[str, str] = {}  # the function for each key
        self.origins: dict[str, str] = {}  # the source line of each `node@function`
        # By the id of a handle in a copy: its variable or VariableSpec, or a TensorSpec once it is the value instead.
        self._variables: dict[int, Any] = {}
        self._serials, self._order, self._storing = itertools.count(1), 0, ""

    def store(
        self,
        body: FuncGraph,
        inputs: Sequence[SymbolicTensor],
        arguments: Any,
        results: Any,
        variables: Sequence[Any] = (),
        kept: Sequence[Any] = (),
    ) -> Stored:
        """Adds a graph as a function of these of its inputs and captures. The last of them are bound to `kept`.

        `variables` has, for each of the inputs that is a variable's handle, that variable or its spec.
        """
        outer, self._storing = self._storing, self._storing or body.name
        try:
            copy = self._copied(body, inputs, variables, is_whole=True)
        finally:
            self._storing = outer
        signature = self.function_def(copy).signature
        bound = [*kept, *[outside for outside, _ in copy.captures]]
        self.stored.append(Stored(signature.name, arguments, results, bound, copy.outputs, signature.is_stateful))
        return self.stored[-1]

    def _finish(self, function: Any, body: FuncGraph, names: Mapping[Operation, str]) -> None:
        signature = function.signature
        signature.name = f"__inference_{identifier(body.name)}_{next(self._serials)}"
        tensors = [*body.inputs, *[x for _, x in body.captures], *body.outputs]
        for argument, x in zip([*signature.input_arg, *signature.output_arg], tensors):
            if x._dtype is dtypes.resource and (variable := self._variables.get(id(x))) is not None:
                argument.handle_data.add(dtype=variable.dtype.as_datatype_enum, shape=encode_shape(variable.shape))
        for node in function.node_def:
            if LOCAL_OP in node.attr:
                raise ValueError(f"Can't save {body.name}: its {node.op} op holds a Python object.")
            if node.op in _LOOPS + _BRANCHES:
                node.attr["_lower_using_switch_merge"].b = True
            if node.op == "ReadVariableOp":  # or it could run after a write that follows the call
                signature.is_stateful = True
                signature.control_output.append(node.name)
                function.control_ret[node.name] = node.name
            if "shared_name" in node.attr and not node.attr["shared_name"].s:  # or TensorFlow would use the node's
                node.attr["shared_name"].s = f"{node.name}_{next(self._serials)}".encode()
        if self._options.save_debug_info:
            self.origins |= {f"{name}@{signature.name}": operation.origin for operation, name in names.items()}

    def _refuse(self, problem: str) -> ValueError:
        return ValueError(f"Can't save the function {self._storing}: {problem}")

    def _copied(
        self,
        body: FuncGraph,
        inputs: Sequence[SymbolicTensor],
        variables: Sequence[Any],
        is_whole: bool = False,
        counters: int = 0,
    ) -> FuncGraph:
        """A copy of a graph. One that an op holds captures nothing, and takes some int32 scalars first."""
        copy, captured = new_graph(body.name), {x.op: outside for outside, x in body.captures}
        copy.inputs = [copy.placeholder(dtypes.int32, (), "counter") for _ in range(counters)]  # type: ignore[arg-type]
        values: dict[Operation, Sequence[Any]] = {}
        for x, variable in itertools.zip_longest(inputs, variables):
            like = variable if isinstance(variable, TensorSpec) else x
            copy.inputs.append(own := copy.placeholder(like.dtype, like.shape, x.op.name))
            values[x.op], self._variables[id(own)] = [own], variable

        def find(x: SymbolicTensor) -> SymbolicTensor:
            if x.op not in values:
                values[x.op] = [self._captured(captured[x.op], x, is_whole)]
            return values[x.op][x.value_index]

        last: dict[Operation, Operation] = {}
        with copy.as_default():
            for operation in lowering.needed_operations(body):
                arguments = list(map(find, operation.inputs))
                if self._options.experimental_debug_stripper and operation.type in _DEBUGGING:
                    values[operation] = arguments[: len(operation.outputs)]
                    continue
                with copy.control_dependencies([last[x] for x in operation.control_inputs if x in last]):
                    values[operation] = self._copy_operation(operation, arguments)
                last[operation] = copy.last_operation
            copy.outputs = list(map(find, body.outputs))
        return copy

    def _captured(self, outside: Tensor, stand_in: SymbolicTensor, is_whole: bool) -> SymbolicTensor:
        if not isinstance(outside, EagerTensor):
            raise self._refuse(f"it uses {outside.name!r}, a tensor of the graph in which it was traced.")
        owner = self._owner(outside)
        if owner is None and outside._dtype is dtypes.variant:
            raise self._refuse("it uses a dataset or another variant that was made outside it. Make that inside.")
        if owner is None and outside._dtype is dtypes.resource:
            graph: Any = stand_in.graph
            names = [f"the variable {x.name!r}" for x in graph.variables if x.handle is outside]
            what = names[0] if names else "a table or another resource"
            user = next((f" at {operation.origin}" for operation in stand_in.consumers()), "")
            raise AssertionError(
                f"Can't save the function {self._storing}: it uses {what}{user}, which the saved object doesn't track. "
                "Assign it to an attribute of that object, or of one that it tracks."
            )
        if owner is None and not (is_whole and outside._array.size > EMBEDDED_ELEMENTS):
            return raw.Const(value=outside._array, dtype=outside._dtype)
        if not is_whole:
            raise self._refuse(f"an op in it holds {stand_in.graph.name}, which captures a resource or asset.")
        inside = context.graph.capture(outside)
        self._variables[id(inside)] = owner if isinstance(owner, Variable) else None
        return inside

    def _check(self, operation: Operation) -> None:
        op, place = operation.type, f"at {operation.origin}"
        if op in PYTHON_OPS:
            raise self._refuse(f"it calls Python code, through tf.py_function or tf.numpy_function, {place}.")
        if op in registry.USER_OPS:
            raise self._refuse(f"the op {op}, {place}, exists only in this program. Call its function instead.")
        namespace, allowed = op.rpartition(">")[0], self._options.namespace_whitelist
        if namespace and allowed is not None and namespace not in allowed:
            raise self._refuse(f"the namespace of the op {op}, {place}, is not in namespace_whitelist.")

    def _copy_operation(self, operation: Operation, inputs: list[SymbolicTensor]) -> Sequence[Tensor]:
        self._check(operation)
        bound, kind = operation.bound, operation.type
        if kind == CUSTOM_GRADIENT.name:
            return self._with_gradient(operation, inputs, inputs[: len(operation.outputs)])
        attrs = {key: value for key, value in bound.attrs.items() if key != _GRADIENT_KEY}
        variables = [self._variables.get(id(x)) for x in inputs]
        if kind == "ReadVariableOp" and inputs[0]._dtype is not dtypes.resource:
            return [raw.Identity(inputs[0])]
        if kind == "Identity":
            bound = bodies.bind(bound.op, inputs, bound.counts)
        elif kind in _LOOPS:
            self._read_ahead(operation, inputs, variables)
            counters = [convert_to_tensor(0), convert_to_tensor(-1)]
            bound, inputs = self._counting(operation, variables), [*counters, *inputs]  # type: ignore[list-item]
        elif kind.startswith("Anonymous") and "HashTable" in kind:  # a Session would get a new table in each run
            op = registry.op(kind.removeprefix("Anonymous") + "V2")
            bound = bodies.bind(op, inputs, bound.counts, **bound.parameters)
        elif any(isinstance(x, FuncGraph) for x in nest.flatten(attrs)):
            given = variables[1:] if kind in _BRANCHES else []

            def copied(value: Any) -> Any:
                return self._copied(value, value.inputs, given) if isinstance(value, FuncGraph) else value

            retyped = {"Tin": tuple(x._dtype for x in inputs[1:])} if kind in _BRANCHES else {}
            bound = BoundOp(bound.op, nest.map_structure(copied, attrs) | retyped, bound.counts)
        elif _GRADIENT_KEY in bound.attrs:
            bound = BoundOp(bound.op, attrs, bound.counts)
        copy = context.graph.add(bound, inputs, operation.name, operation.origin)
        copy.device = operation.device
        outputs = copy.outputs[len(copy.outputs) - len(operation.outputs) :]
        for new, old in zip(outputs, operation.outputs):
            if new._dtype is old._dtype and new.shape.is_compatible_with(old.shape):
                new.set_shape(old.shape)
        if kind in (*_LOOPS, "Identity"):
            self._variables.update(zip(map(id, outputs), variables))
        elif (
            any(isinstance(x, Variable | VariableSpec) for x in variables) and not bound.op.differentiable
        ):  # TensorFlow's Stateful random ops lack that mark
            outputs = [raw.StopGradient(y) if y._dtype in dtypes.INEXACT else y for y in outputs]
        return self._with_gradient(operation, inputs, outputs) if _GRADIENT_KEY in operation.attrs else outputs

    def _read_ahead(self, loop: Operation, inputs: list[Any], variables: list[Any]) -> None:
        """Gives a loop the values, in place of the handles, of the trainable variables that it only reads.

        In a loaded model, TensorFlow loses the gradient of a handle that a loop passes on to another loop or a branch.
        """
        written = [x for i, x in enumerate(variables) if x is not None and not _op_only_reads(loop, i)]
        for i, x in enumerate(variables):
            # A variable that is an argument may be any of the others.
            if (
                isinstance(x, Variable)
                and x.trainable
                and all(y is not x and not isinstance(y, VariableSpec) for y in written)
            ):
                inputs[i], variables[i] = raw.ReadVariableOp(inputs[i], dtype=x.dtype), TensorSpec(x.shape, x.dtype)
                inputs[i].set_shape(x.shape)

    def _counting(self, loop: Operation, variables: Sequence[Any]) -> BoundOp:
        """A loop whose first two variables are its number of turns and a limit, as TensorFlow's gradient assumes."""
        cond, body = (loop.attrs[role] for role in ("cond", "body"))
        cond, body = (self._copied(graph, graph.inputs, variables, counters=2) for graph in (cond, body))
        with body.as_default():
            # It also takes any input that is returned, even in another's place, for one that never changes.
            results = [y if y is x else raw.Identity(y) for x, y in zip(body.inputs[2:], body.outputs)]
            body.outputs = [body.inputs[0] + 1, body.inputs[1], *results]
        shapes = [x.shape for x in body.inputs]
        return bodies.bind(loop.bound.op, body.inputs, (len(shapes),), cond=cond, body=body, output_shapes=shapes)

    def _with_gradient(
        self, operation: Operation, inputs: Sequence[SymbolicTensor], results: Sequence[SymbolicTensor]
    ) -> Sequence[Tensor]:
        """Copies of an op's results, which have the op's own gradient.

        They pass through an IdentityN, with the inputs that get gradients. That is put in a function of its own,
        because a gradient can't use the tensors of a loop's body in TensorFlow, but can use those of a function.
        """
        key, known = f"CustomGradient-{next(self._serials)}", [*inputs, *results]
        backward, stand_ins, grads = self._backward(operation, known, len(inputs))
        variables: list[Any] = [self._variables.get(id(x)) for x in known]
        sources = [i for i, grad in enumerate(grads) if grad is not None]
        live = {id(x) for op in lowering.needed_operations(backward) for x in op.inputs}
        used = [i for i, x in enumerate(stand_ins) if id(x) in live and x.op.type == "Placeholder"]
        passed = [i for i in used if not isinstance(variables[i], Variable)]
        through = [*results]
        through += [
            raw.ReadVariableOp(known[i], dtype=grads[i].dtype) if known[i]._dtype is dtypes.resource else known[i]
            for i in sources
        ]

        marker, arguments = new_graph("custom_gradient"), [*through, *[known[i] for i in passed]]
        marker.inputs = [marker.placeholder(x._dtype, x.shape, f"input_{i}") for i, x in enumerate(arguments)]
        with marker.as_default():
            marker.outputs = list(map(raw.Identity, raw.IdentityN(marker.inputs[: len(through)])[: len(results)]))
        marker.outputs[0].op.inputs[0].op.private_attrs[_GRADIENT_KEY] = encode_attr(key)
        name = self.function_def(marker).signature.name

        if backward.inputs:
            seeds = [*backward.inputs[: len(results)]]
            seeds += [backward.placeholder(x._dtype, x.shape, "unused") for x in through[len(results) :]]
            backward.inputs += seeds[len(results) :]
            kept = {i: Kept(name, f"input_{len(through) + place}:0") for place, i in enumerate(passed)}
            specs = [None] * len(results) + list(map(TensorSpec.from_tensor, backward.outputs))
            self._order += 1
            self.gradients[key] = self.store(
                backward,
                [*seeds, *[stand_ins[i] for i in used]],
                (tuple(map(TensorSpec.from_tensor, seeds)), {}),
                specs,
                [None] * len(seeds) + [variables[i] for i in used],
                [kept[i] if i in kept else variables[i].handle for i in used],
            ).name
            self._order -= 1
        return call(name, arguments, results, is_stateful=False).outputs

    def _backward(
        self, operation: Operation, known: Sequence[SymbolicTensor], count: int
    ) -> tuple[FuncGraph, list[SymbolicTensor], list[Any]]:
        """An op's gradient as a graph, its stand-ins for the op's inputs and outputs, and each input's gradient.

        The graph is empty if the gradient is not to be saved.
        """
        backward = new_graph("gradient")
        if not self._options.experimental_custom_gradients or self._order == _GRADIENT_ORDERS:
            return backward, [], []
        backward.inputs = [backward.placeholder(y._dtype, y.shape, "gradient") for y in known[count:]]
        seeds, values = list(backward.inputs), map(static_value, known)
        try:
            with backward.as_default():
                stand_ins = [
                    bodies.add_input(backward, x, x.shape)
                    if value is None or x._dtype.kind == "O"
                    else raw.Const(value=value, dtype=x._dtype)
                    for x, value in zip(known, values)
                ]
                applied = Applied(operation.bound, stand_ins[:count], stand_ins[count:])
                found = pull_back(applied, seeds, [x._dtype in CARRIES_GRADIENTS for x in applied.inputs])
                grads = [None if grad is None else raw.Identity(dense(grad)) for grad in found]
        except LookupError:  # there is none, which is only an error where it is needed
            return new_graph("gradient"), [], []
        except Exception as problem:
            advice = "To do without it, save with SaveOptions(experimental_custom_gradients=False)."
            raise self._refuse(
                f"the custom gradient at {operation.origin} can't be traced: {problem} {advice}"
            ) from problem
        backward.outputs = [grad for grad in grads if grad is not None]
        return backward, stand_ins, grads
