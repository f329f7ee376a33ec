"""Tensors: eager ones hold an array, symbolic ones name an output of a graph's operation."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.gpu import GpuArray
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core import registry
from thalweg._engine.core.context import context, session_for

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
GPU = CPU.replace("CPU", "GPU")


class Reference:
    """A hashable stand-in for a tensor or variable, whose own `==` is elementwise."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def deref(self) -> Any:
        """The tensor or variable."""
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __lt__(self, other: Reference) -> bool:
        """An arbitrary order, so that a dict with these keys can be a nest."""
        return id(self._target) < id(other._target) if isinstance(other, Reference) else NotImplemented


class Operand:
    """What tensors and variables share. `ops/operators.py` supplies the arithmetic, comparisons and indexing."""

    __slots__ = ("_dtype",)
    __array_priority__ = 100  # so that `array + tensor` is a tensor
    _dtype: DType

    if TYPE_CHECKING:
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = lambda x, y: x
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __matmul__ = lambda x, y: x
        __and__ = __or__ = __xor__ = __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = lambda x, y: x
        __neg__ = __abs__ = __invert__ = lambda x: x

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> TensorShape:
        raise NotImplementedError

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    @property
    def device(self) -> str:
        return CPU

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Checks that the value has a shape compatible with this one."""
        self.shape.assert_is_compatible_with(shape)

    def ref(self) -> Reference:
        """A key for sets and dictionaries."""
        return Reference(self)

    experimental_ref = ref

    def _value(self, wanted_for: str) -> Array:
        """The array, which the caller must not change."""
        raise NotImplementedError

    def numpy(self) -> Any:
        """A copy of the value: an array, or a NumPy scalar or bytes at rank 0."""
        value = self._value("a NumPy array")
        return value.copy() if value.ndim else value[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is not False:
            return np.array(self._value("a NumPy array"), dtype, order="C")
        view = np.asarray(self._value("a NumPy array"), dtype, copy=False).view()
        view.flags.writeable = False
        return view

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        # Few consumers honour DLPack's read-only flag, so the memory is only shared on request.
        return self.__array__(copy=copy).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def _scalar(self, wanted_for: str) -> Any:
        value = self._value(wanted_for)
        if value.size != 1:
            raise TypeError(f"A tensor of shape {self.shape} can't be used as {wanted_for}: it isn't one element.")
        return value.item()

    def __bool__(self) -> bool:
        value = self._value("a Python bool")
        return value.size > 0 and bool(value)

    def __int__(self) -> int:
        return int(self._scalar("a Python int"))

    def __float__(self) -> float:
        return float(self._scalar("a Python float"))

    def __complex__(self) -> complex:
        return complex(self._scalar("a Python complex"))

    def __index__(self) -> int:
        return self._value("a Python index").__index__()

    def __round__(self, ndigits: int | None = None) -> Tensor:
        if ndigits:
            raise ValueError(f"A tensor can only be rounded to whole numbers, not to ndigits={ndigits}.")
        return registry.op("Round")(self)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(self._length()))

    def _length(self) -> int:
        if not self.shape.rank or self.shape[0] is None:
            problem = TypeError if self.shape.rank == 0 else errors.OperatorNotAllowedInGraphError
            raise problem(f"A tensor of shape {self.shape} has no known length.")
        return int(self.shape[0] or 0)

    def __hash__(self) -> int:
        raise TypeError("Tensors and variables can't be hashed, because == compares their elements. Use .ref().")


OPERATORS = (
    *(f"__{r}{name}__" for name in "add sub mul truediv floordiv mod pow matmul and or xor".split() for r in ("", "r")),  # noqa: SIM905
    *(f"__{name}__" for name in ("neg", "abs", "invert", "eq", "ne", "lt", "le", "gt", "ge", "getitem")),
)


def _load_then(name: str) -> Any:
    def operator(self: Operand, *other: Any) -> Any:
        registry.load_operators()
        if getattr(Operand, name) is operator:
            raise RuntimeError(f"Tensors have no {name} yet: it was used while the ops were being imported.")
        owner = type(self) if isinstance(self, Operand) else Operand  # a library may have copied this to its own class
        return getattr(owner, name)(self, *other)

    return operator


for _name in OPERATORS:
    setattr(Operand, _name, _load_then(_name))


class Tensor(Operand):
    """An immutable array of one dtype."""

    __slots__ = ("__dict__", "__weakref__")  # libraries hang their own attributes on tensors
    OVERLOADABLE_OPERATORS = frozenset(OPERATORS)

    @property
    def name(self) -> str:
        raise AttributeError("Only the tensors of a graph have names, and this one is eager.")

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """For a tensor of a graph: its value in a run of a session."""
        raise NotImplementedError("An eager tensor needs no eval(). Its value is numpy().")

    def __len__(self) -> int:
        return self._length()


class EagerTensor(Tensor):
    """A tensor with a value. Its array may be a strided view, and is never written."""

    __slots__ = ("_array",)

    def __init__(self, array: Array, dtype: DType) -> None:
        self._array, self._dtype = array, dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape.of(self._array.shape)

    @property
    def ndim(self) -> int:
        return self._array.ndim

    def _value(self, wanted_for: str) -> Array:
        return self._array

    def __reduce__(self) -> tuple[Any, ...]:
        if self._dtype is dtypes.resource:
            raise errors.InvalidArgumentError(None, None, "A resource, such as a table, can't be pickled.")
        return EagerTensor, (self._array, self._dtype)

    def __deepcopy__(self, memo: dict[int, Any]) -> EagerTensor:
        return self  # it never changes

    def __format__(self, spec: str) -> str:
        return format(self._array[()], spec)

    def _text(self) -> Any:
        return "<handle>" if self._dtype is dtypes.resource else self._array[()]

    def __str__(self) -> str:
        return f"tf.Tensor({on_own_line(str(self._text()))}, shape={self.shape}, dtype={self._dtype.name})"

    def __repr__(self) -> str:
        return f"<tf.Tensor: shape={self.shape}, dtype={self._dtype.name}, numpy={value_repr(self._text())}>"


class GpuTensor(EagerTensor):
    """An eager tensor whose ops run on the GPU. Its value is copied there, or back, when it is first needed there.

    The shortcuts for small ops test for exactly EagerTensor, and so leave these to the general path.
    """

    __slots__ = ("_on_gpu", "_on_host")
    _on_gpu: Any
    _on_host: Any

    def __init__(self, value: Any, dtype: DType) -> None:
        self._on_gpu, self._on_host = (value, None) if type(value) is GpuArray else (None, value)
        self._dtype = dtype

    @property
    def _array(self) -> Array:  # type: ignore[override]
        if self._on_host is None:
            self._on_host = self._held.to_host()
        return self._on_host

    @property
    def _held(self) -> Any:
        return self._on_host if self._on_gpu is None else self._on_gpu

    @property
    def shape(self) -> TensorShape:
        return TensorShape.of(self._held.shape)

    @property
    def ndim(self) -> int:
        return self._held.ndim

    @property
    def device(self) -> str:
        return GPU

    def __dlpack__(self, *, dl_device: Any = None, **options: Any) -> Any:
        if dl_device == (1, 0):
            return super().__dlpack__(**options)
        return importlib.import_module("thalweg._engine.targets.cuda.dlpack").exported(self._held)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0


def on_own_line(text: str) -> str:
    """Starts a text of several lines on a new one, so that its columns line up."""
    return "\n" + text if "\n" in text else text


def value_repr(value: Any) -> str:
    """An array or scalar as a tensor's repr shows it."""
    return on_own_line(repr(value.item() if isinstance(value, np.generic) else value))


class SymbolicTensor(Tensor):
    """An output of an operation in a graph."""

    __slots__ = ("_consumers", "_known", "_shape", "op", "value_index")

    relied_on = False  # its known value has shaped other ops, so a Session can't feed it another
    _truth: bool | None = None

    def __init__(self, op: Any, value_index: int, dtype: DType, shape: TensorShape, known: Array | None) -> None:
        self.op, self.value_index, self._dtype, self._shape = op, value_index, dtype, shape
        self._known = known  # the value, if it is constant; or an object array of sizes, some of them UNKNOWN
        self._consumers: list[Any] = []

    @property
    def shape(self) -> TensorShape:
        return self._shape

    @property
    def graph(self) -> Any:
        return self.op.graph

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    def consumers(self) -> list[Any]:
        """The operations that take this tensor as an input."""
        return list(self._consumers)

    def __hash__(self) -> int:
        return super().__hash__() if self.graph.building_function else id(self)  # for the keys of a feed_dict

    def _compared(self, other: Any, operator: Any, truth: bool) -> Any:
        """Outside functions, a comparison is also true or false by identity, so that `x in tensors` works."""
        if self.graph.building_function:
            return operator(self, other)
        if context.graph is None or context.graph.finalized:
            return truth
        try:
            result = operator(self, other)
        except (TypeError, ValueError):
            return truth
        if isinstance(result, SymbolicTensor) and not result.graph.building_function:
            result._truth = truth
        return result

    def __eq__(self, other: object) -> Any:
        return self._compared(other, Operand.__eq__, self is other)

    def __ne__(self, other: object) -> Any:
        return self._compared(other, Operand.__ne__, self is not other)

    @property
    def numpy(self) -> Any:
        """Missing, because programs ask `hasattr(x, "numpy")` to learn whether a tensor has a value."""
        raise AttributeError(
            f"{self!r}, made at {self.op.origin}, has no numpy(), because it is in a graph and has no value. "
            "Return it from the tf.function, show it with tf.print, or use it in a tf.py_function."
        )

    def __bool__(self) -> bool:
        return super().__bool__() if self._truth is None else self._truth

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """The value in a run of a session: by default, the current one."""
        return session_for(self, session).run(self, feed_dict)

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of the shape."""
        self._shape = self._shape.merge_with(shape)

    def _scalar(self, wanted_for: str) -> Any:
        # Libraries call `int` on what `get_static_value` knows, and it knows more here than in TensorFlow.
        known = static_value(self)
        return known.item() if known is not None and known.size == 1 else super()._scalar(wanted_for)

    def _value(self, wanted_for: str) -> Array:
        graph = context.graph
        while graph is not None and graph is not self.graph:
            graph = getattr(graph, "enclosing", None)
        if graph is None and self.graph.building_function:
            raise errors.OperatorNotAllowedInGraphError(*out_of_scope(self).args)
        raise errors.OperatorNotAllowedInGraphError(
            f"{self!r} has no value while a function is traced, so it can't be used as {wanted_for}. "
            "Compute with ops such as tf.where instead, or return the tensor from the function."
        )

    def __str__(self) -> str:
        shape = "" if self._shape.rank is None else f", shape={self._shape}"
        return f'Tensor("{self.name}"{shape}, dtype={self._dtype.name})'

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={self._shape} dtype={self._dtype.name}>"


def static_value(tensor: Tensor, rely: bool = True) -> Array | None:
    """The tensor's value, if it is known without running a graph. The caller must not change it.

    Unless `rely` is false, a Session will refuse to feed the tensor from now on.
    """
    if isinstance(tensor, EagerTensor):
        return tensor._array
    assert isinstance(tensor, SymbolicTensor)
    known = tensor._known
    if rely and known is not None:
        tensor.relied_on = True
    if known is not None and known.dtype == tensor._dtype.numpy:
        return known
    tensor.graph.missed_a_value |= rely
    return None


def out_of_scope(tensor: Any) -> TypeError:
    """The error for a symbolic tensor that is used outside its graph."""
    return TypeError(
        f"{tensor!r}, made at {tensor.op.origin}, belongs to another graph and has no value here. "
        "Return it from the tf.function that made it, or keep it in a tf.Variable."
    )
