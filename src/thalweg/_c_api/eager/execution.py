"""What stands behind the eager API's pointers: contexts, handles and ops, and how an op reaches the engine."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
import logging
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from thalweg._c_api.descriptions import refuse_integer_types
from thalweg._c_api.status import Draft
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.base.lru import Lru
from thalweg._engine.core import registry
from thalweg._engine.core.context import context as thread, entered
from thalweg._engine.core.devices import DeviceSpec
from thalweg._engine.core.raw_op import RawOp, dispatch, explain
from thalweg._engine.core.signature import Argument
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.formats import schemas, values
from thalweg._engine.functional.importer import Builder
from thalweg._engine.functional.library import Body, Library, functions_in
from thalweg._engine.functional.op_defs import to_op_def
from thalweg._engine.tracing.concrete import ConcreteFunction, trace

EXPLICIT, WARN, SILENT, SILENT_FOR_INT32 = range(4)  # TFE_ContextDevicePlacementPolicy
FIRST_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # the shared_name that asks for a new resource each time
_CALL_OPS = ("PartitionedCall", "StatefulPartitionedCall")  # the importer inlines these, so they aren't raw ops
_CALL_DEF = {
    "input_arg": [{"name": "args", "type_list_attr": "Tin"}],
    "output_arg": [{"name": "output", "type_list_attr": "Tout"}],
    "attr": [
        *({"name": name, "type": "list(type)"} for name in ("Tin", "Tout")),
        {"name": "f", "type": "func"},
        *({"name": name, "type": "string"} for name in ("config", "config_proto", "executor_type")),
    ],
}
_serials = itertools.count()


def invalid(message: str) -> errors.OpError:
    return errors.InvalidArgumentError(None, None, message)


def not_found(message: str) -> errors.OpError:
    return errors.NotFoundError(None, None, message)


def raw_op_named(name: str) -> RawOp:
    if (op := registry.find(name)) is None:
        raise not_found(f"There is no op or function named {name!r}.")
    return op


@dataclasses.dataclass
class Options:
    """A TFE_ContextOptions."""

    policy: int = SILENT
    cpus: int = 1


@dataclasses.dataclass(eq=False, slots=True)
class Handle:
    """A TFE_TensorHandle or a TF_AbstractTensor. Only the second may hold a symbolic tensor."""

    tensor: Any
    device: str = FIRST_DEVICE


class Context:
    """A TFE_Context: its devices, functions and named resources."""

    def __init__(self, options: Options) -> None:
        self.devices = [f"{FIRST_DEVICE[:-1]}{index}" for index in range(options.cpus)]
        self.thread = threading.local()  # has `policy` in the threads that set their own
        self.functions: dict[str, Any] = {}
        self.calls: Lru[ConcreteFunction] = Lru(256)
        self.variables: dict[tuple[bytes, bytes], Sequence[Tensor]] = {}
        self.suffix = b"/context%d" % next(_serials)
        self._policy = options.policy

    @property
    def policy(self) -> int:
        return getattr(self.thread, "policy", self._policy)

    def device(self, name: str) -> str:
        """The full name of the first device that fits a partial one."""
        wanted = DeviceSpec.from_string(name)
        for device in self.devices:
            if DeviceSpec.from_string(device).make_merged_spec(wanted).to_string() == device:
                return device
        raise invalid(f"No device fits {name!r}. The context has {', '.join(self.devices)}.")

    def add_functions(self, definitions: Iterable[Any]) -> None:
        for definition in definitions:
            name = definition.signature.name
            if registry.find(name) or self.functions.setdefault(name, definition) != definition:
                raise invalid(f"There already is an op or a different function named {name!r}.")

    def remove_function(self, name: str) -> None:
        if self.functions.pop(name, None) is None:
            raise invalid(f"The context has no function named {name!r}.")
        self.clear_caches()

    def clear_caches(self) -> None:
        self.calls.clear()

    def op_def(self, name: str) -> Any:
        """The OpDef of an op or function."""
        if name in _CALL_OPS:
            return schemas.message("OpDef")(name=name, **_CALL_DEF)
        return self.functions[name].signature if name in self.functions else to_op_def(raw_op_named(name))


class Op(Draft):
    """A TFE_Op. Its attributes are as `decode_attr` gives them."""

    def __init__(self, context: Context, name: str) -> None:
        self.context, self.name, self.device = context, name, ""
        self.raw = None if name in context.functions or name in _CALL_OPS else raw_op_named(name)
        self.attrs: dict[str, Any] = {}
        self.inputs: list[Handle] = []
        self.groups: list[int] = []  # how many tensors each call added
        self.kept: dict[Any, Any] = {}  # what C has borrowed from it

    def add_inputs(self, handles: Sequence[Handle]) -> None:
        self.inputs += handles
        self.groups.append(len(handles))

    def length(self, arguments: Sequence[Any], name: str) -> int:
        """How many tensors the ArgDef of this name stands for."""
        attrs = {**(self.raw.signature.defaults if self.raw else {}), **self.attrs}
        for argument, count in zip(self.context.op_def(self.name).input_arg, self.groups):
            if key := argument.number_attr or argument.type_list_attr:
                attrs.setdefault(key, count)
        for argument in arguments:
            if argument.name == name:
                if (key := argument.number_attr or argument.type_list_attr) and key not in attrs:
                    raise not_found(f"The length of {name} depends on the attribute {key}, which isn't set yet.")
                length = attrs[key] if key else 1
                return len(length) if type(length) is tuple else length
        raise invalid(f"{self.name} has no such argument as {name!r}.")

    def counts(self, arguments: Sequence[Argument], total: int) -> tuple[int, ...]:
        """How many of `total` tensors each input takes: as the attributes say, or else as they were added."""
        counts = [1] * len(arguments)
        for index, argument in enumerate(arguments):
            if argument.is_list:
                added = self.groups[index] if len(self.groups) == len(arguments) else total - len(arguments) + 1
                length = self.attrs.get(str(argument.length or argument.type), added)
                counts[index] = len(length) if type(length) is tuple else length
        if sum(counts) != total or min(counts, default=0) < 0:
            raise invalid(f"{self.name} can't take {total} tensors as {', '.join(a.name for a in arguments)}.")
        return tuple(counts)

    def execute(self, room: int | None) -> list[Handle]:
        """Runs the op, if it has no more than `room` results."""
        device = self._placed()
        tensors = [handle.tensor for handle in self.inputs]
        if self.name == "VarHandleOp" and self.attrs.get("shared_name", b"") not in (b"", _ANONYMOUS):
            key = self.attrs.get("container", b""), self.attrs["shared_name"]
            results = self.context.variables.setdefault(key, self.apply(tensors, room=room))
        else:
            results = self.apply(tensors, room=room)
        return [Handle(tensor, device) for tensor in results]

    def _placed(self) -> str:
        """Where the op runs. All devices share their memory, so a copy between them only has to be allowed."""
        context = self.context
        device = context.device(self.device) if self.device else FIRST_DEVICE
        for index, handle in enumerate(self.inputs):
            if handle.device == device:
                continue
            if handle.tensor._dtype is dtypes.resource:
                return handle.device
            problem = f"Input {index} of {self.name} is on {handle.device}, but the op runs on {device}."
            policy = context.policy
            if policy == EXPLICIT or (policy == SILENT_FOR_INT32 and handle.tensor._dtype is not dtypes.int32):
                raise invalid(f"{problem} Use TFE_TensorHandleCopyToDevice, or a silent placement policy.")
            if policy == WARN:
                logging.getLogger("tensorflow").warning(problem)
        return device

    def apply(self, tensors: Sequence[Tensor], name: str | None = None, room: int | None = None) -> Sequence[Tensor]:
        """Runs the op on these tensors, or adds it to the current graph. Tapes see it."""
        self.check()
        types = tuple([x._dtype for x in tensors])
        if self.raw is None or functions_in(self.attrs):
            function = self._as_function(types)
            self._check_room(len(function.outputs), room)
            return function.call_flat(tensors)
        signature = self.raw.signature
        counts = self.counts(signature.inputs, len(tensors))
        # As in TensorFlow, what the inputs imply overrides what was set.
        attrs = {k: v for k, v in self.attrs.items() if k not in signature.inferred and k[:1] != "_"}
        if missing := signature.parameters.keys() - attrs.keys() - signature.defaults.keys() - signature.inferred:
            raise not_found(f"{self.name} needs the attributes {sorted(missing)}.")
        refuse_integer_types(signature, [k for k, v in attrs.items() if type(v) is int])
        if attrs.get("shared_name") == _ANONYMOUS:
            del attrs["shared_name"]
        elif attrs.get("shared_name") and "container" in signature.parameters and thread.graph is None:
            attrs["container"] = attrs.get("container", b"") + self.context.suffix
        try:
            bound = self.raw._bind(types, counts, attrs)
        except BadOperand as fault:
            raise explain(fault, self.name, tensors) from None
        self._check_room(len(bound.output_dtypes), room)
        return dispatch(bound, tensors, name)

    def _check_room(self, needed: int, room: int | None) -> None:
        if room is not None and needed > room:
            raise invalid(f"{self.name} has {needed} results, but there is room for {room}.")

    def _as_function(self, types: tuple[DType, ...]) -> ConcreteFunction:
        """An op that calls or holds functions, traced as a stored node would be."""
        proto = schemas.message("NodeDef")(name=self.name, op=self.name, input=[f"{i}:0" for i in range(len(types))])
        for name, value in self.attrs.items():
            proto.attr[name].CopyFrom(values.encode_attr(value))
        calls, key = self.context.calls, (proto.SerializeToString(deterministic=True), types)
        if (function := calls.get(key)) is not None:
            return function
        definitions = schemas.message("FunctionDefLibrary")(function=list(self.context.functions.values()))
        library = Library(definitions, "the eager context")
        node = library.decode_node(proto, f"call of {self.name}")
        for name in node.functions:
            self.context.op_def(name)
            library.used_by(name)  # which refuses recursion

        def call(*arguments: Tensor) -> list[Tensor]:
            builder = Builder(library, Body([], [node], [], node.origin))
            builder.tensors.update(zip(proto.input, arguments))
            return list(builder.build(node, node.name))

        specs = tuple(TensorSpec(None, dtype) for dtype in types)
        with entered(None):
            return calls.put(key, trace(self.name, call, inspect.signature(call), (specs, {})))
