"""The kernel language: Python that writes LLVM IR.

A `Val` is a scalar or a vector of any length, with Python's operators. Scalars and Python numbers widen to meet
vectors. Control flow is written with `with` blocks. A pure instruction is emitted once, in the outermost block where
its operands exist, so index arithmetic can be written where it is used and still leave its loops.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base.sizes import Symbolic


class Type(NamedTuple):
    """A kind, a width, and a vector length, which is 0 for a scalar.

    The kinds are f, i, u, b for bool, p for pointer, and h and B for float16 and bfloat16. Those last two are only
    stored, selected and converted: arithmetic on them is done in float32.
    """

    kind: str
    bits: int
    lanes: int = 0

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> Type:
        kind = _NARROW_KINDS.get(dtype.name, dtype.kind) if dtype.itemsize == 2 else dtype.kind
        return cls(kind, 1 if kind == "b" else 8 * dtype.itemsize)

    @property
    def is_narrow(self) -> bool:
        return self.kind in "hB"

    def by(self, lanes: int) -> Type:
        return Type(self.kind, self.bits, lanes)

    @property
    def suffix(self) -> str:
        """The type as the names of intrinsics spell it."""
        scalar = "p0" if self.kind == "p" else f"{'f' if self.kind == 'f' else 'i'}{self.bits}"
        return f"v{self.lanes}{scalar}" if self.lanes else scalar

    def __str__(self) -> str:
        scalar = "ptr" if self.kind == "p" else _FLOAT_NAMES[self.bits] if self.kind == "f" else f"i{self.bits}"
        return f"<{self.lanes} x {scalar}>" if self.lanes else scalar


_FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}
_NARROW_KINDS = {"float16": "h", "bfloat16": "B"}
BOOL, BYTE, INT32, INDEX, ADDRESS = Type("b", 1), Type("u", 8), Type("i", 32), Type("i", 64), Type("p", 64)
FLOAT32, FLOAT64 = Type("f", 32), Type("f", 64)


def _arithmetic(integer: str, floating: str, neutral: int | None = None, reflected: bool = False) -> Any:
    def operator(x: Val, y: Any) -> Any:
        if x.type.kind != "f" and type(y) is int and y == neutral:
            return x
        return x.f.binary(floating if x.type.kind == "f" else integer, *((y, x) if reflected else (x, y)))

    return operator


def _comparison(relation: str) -> Any:
    def operator(x: Val, y: Any) -> Val:
        kind = x.type.kind
        if kind == "f":
            name = f"fcmp {'u' if relation == 'ne' else 'o'}{relation}"
        else:
            name = f"icmp {'' if relation in ('eq', 'ne') else 's' if kind == 'i' else 'u'}{relation}"
        return x.f.binary(name, x, y, BOOL)

    return operator


class Val:
    """A value in a function that is being written. `//` and `%` are for indices, which are never negative."""

    __slots__ = ("depth", "f", "name", "type")
    __array_ufunc__ = None

    def __init__(self, f: Function, type: Type, name: str, depth: int) -> None:
        self.f, self.type, self.name, self.depth = f, type, name, depth

    __add__ = __radd__ = _arithmetic("add", "fadd", 0)
    __sub__, __rsub__ = _arithmetic("sub", "fsub", 0), _arithmetic("sub", "fsub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", reflected=True)
    __floordiv__, __mod__ = _arithmetic("udiv", "", 1), _arithmetic("urem", "")
    __and__, __or__, __xor__ = _arithmetic("and", ""), _arithmetic("or", ""), _arithmetic("xor", "")
    __lshift__, _times = _arithmetic("shl", "", 0), _arithmetic("mul", "fmul", 1)
    __lt__, __le__, __gt__, __ge__ = _comparison("lt"), _comparison("le"), _comparison("gt"), _comparison("ge")
    equals, differs = _comparison("eq"), _comparison("ne")

    def __mul__(self, other: Any) -> Any:
        return 0 if self.type == INDEX and type(other) is int and other == 0 else self._times(other)

    __rmul__ = __mul__

    def __rshift__(self, other: Any) -> Val:
        return self.f.binary("ashr" if self.type.kind == "i" else "lshr", self, other)

    def __neg__(self) -> Val:
        return self.f.pure(self.type, f"fneg {self}", self) if self.type.kind == "f" else 0 - self

    def __invert__(self) -> Val:
        return self ^ -1

    def __abs__(self) -> Val:
        if self.type.kind == "f":
            return self.f.math("fabs", self)
        return self.f.select(self < 0, -self, self) if self.type.kind == "i" else self

    def __bool__(self) -> bool:
        raise TypeError("A Val has no value until the code runs. Use Function.when or Function.select.")

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def literal(self) -> float | None:
        """The value of a scalar float that is a constant."""
        return struct.unpack(">d", bytes.fromhex(self.name[2:]))[0] if self.name.startswith("0x") else None

    def to(self, target: Type) -> Val:
        """Converts each element as C would."""
        old, new = self.type, target.by(self.type.lanes)
        if old == new:
            return self
        if old.is_narrow:
            return self._as_float32().to(new)
        if new.is_narrow:
            return self.to(FLOAT32)._rounded_to(new.kind)
        if new.kind == "b":
            return self.differs(0)
        if old.kind == "f" and new.kind != "f":
            # By way of a signed integer, as NumPy does. Out of range, the result is arbitrary but stable.
            wide = Type("i", 32 if new.bits < 32 or new.by(0) == INT32 else 64, new.lanes)
            value = self._converted("fptoui" if (new.kind, new.bits) == ("u", 64) else "fptosi", wide)
            return self.f.pure(wide, f"freeze {value}", value).to(new)
        if new.kind == "f":
            names = {"f": "fpext" if new.bits > old.bits else "fptrunc", "i": "sitofp"}
            return self._converted(names.get(old.kind, "uitofp"), new)
        if new.bits == old.bits:
            return Val(self.f, new, self.name, self.depth)
        return self._converted("trunc" if new.bits < old.bits else "sext" if old.kind == "i" else "zext", new)

    def _as_float32(self) -> Val:
        if self.type.kind == "h":
            return self.bits_as("f").to(FLOAT32)
        return (self.bits_as("u").to(Type("u", 32)) << 16).bits_as("f")

    def _rounded_to(self, kind: str) -> Val:
        if kind == "h":
            return self.to(Type("f", 16)).bits_as("h")
        bits = self.bits_as("u")
        nearest_even = self.f.select(self.differs(self), bits | 0x400000, bits + 0x7FFF + ((bits >> 16) & 1))
        return (nearest_even >> 16).to(Type("u", 16)).bits_as("B")

    def bits_as(self, kind: str) -> Val:
        """The same bits, as another kind of the same width."""
        return self._converted("bitcast", Type(kind, self.type.bits, self.type.lanes))

    def _converted(self, instruction: str, new: Type) -> Val:
        return self.f.pure(new, f"{instruction} {self} to {new}", self)

    def widen(self, lanes: int) -> Val:
        """A scalar repeated in each lane. A vector stays as it is."""
        if self.type.lanes or not lanes:
            return self
        if not self.name.startswith("%"):
            return Val(self.f, self.type.by(lanes), f"splat ({self})", 0)
        one = self.type.by(1)
        return self.f.pure(one, f"insertelement {one} poison, {self}, i32 0", self).shuffle([0] * lanes)

    def shuffle(self, picks: Sequence[int], other: Val | None = None) -> Val:
        """A vector of the lanes at these positions. The other vector's lanes follow this one's."""
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        other = self if other is None else other
        return self.f.pure(self.type.by(len(picks)), f"shufflevector {self}, {other}, {mask}", self, other)

    def any(self) -> Val:
        """Whether any lane of a condition holds."""
        return self.f.intrinsic(f"vector.reduce.or.{self.type.suffix}", BOOL, self) if self.type.lanes else self

    def lane(self, index: int) -> Val:
        """One element of a vector."""
        return self.f.pure(self.type.by(0), f"extractelement {self}, i32 {index}", self)


class _FirstLanes(Val):
    """A constant mask that turns on the first `count` lanes."""

    def __init__(self, f: Function, count: int, lanes: int) -> None:
        super().__init__(f, BOOL.by(lanes), f"<{', '.join(f'i1 {int(i < count)}' for i in range(lanes))}>", 0)
        self.count = min(count, lanes)


class Pointer(NamedTuple):
    """An address, and the type of the elements there. Lanes that a mask turns off touch no memory."""

    address: Val
    element: Type

    def at(self, offset: Any) -> Pointer:
        """The address so many elements on."""
        if type(offset) is int and offset == 0:
            return self
        f, offset = self.address.f, self.address.f.value(offset)
        step = INDEX if self.element.kind == "p" else self._stored  # a 32-bit address has a 64-bit slot too
        text = f"getelementptr {step}, {self.address}, {offset}"
        return Pointer(f.pure(ADDRESS.by(offset.type.lanes), text, self.address, offset), self.element)

    @property
    def _stored(self) -> Type:
        return BYTE if self.element.kind == "b" else self.element

    def _scattered(self, lanes: int, stride: Any) -> Val:
        return self.at(self.address.f.lane_numbers(lanes, INDEX) * stride).address

    def load(self, lanes: int = 0, mask: Val | None = None, stride: Any = 1) -> Val:
        """A scalar, or a vector of elements `stride` apart. With a stride of 0 the result is a scalar."""
        f, align = self.address.f, self._stored.bits // 8
        dense = type(stride) is int and stride == 1
        vector = self._stored.by(0 if type(stride) is int and stride == 0 else lanes)
        if not vector.lanes or (dense and mask is None):
            value = f.effect(vector, f"load {vector}, {self.address}, align {align}")
        elif mask is None:  # scalar loads beat the gather instructions
            value = Val(f, vector, "poison", 0)
            for i in range(lanes):
                item = Pointer(self.at(stride * i).address, self._stored).load()
                value = f.pure(vector, f"insertelement {value}, {item}, i32 {i}", value, item)
        else:
            source = self.address if dense else self._scattered(lanes, stride)
            name = f"masked.{'load' if dense else 'gather'}.{vector.suffix}.{source.type.suffix}"
            value = f.intrinsic(name, vector, source, f.value(align, INT32), mask, f.value(0, vector))
        return value.to(self.element) if self.element.kind == "b" else value

    def prefetch(self, to_write: bool = False) -> None:
        """Asks for the line to be brought near. It is only a hint, so any address will do."""
        f = self.address.f
        f.intrinsic(
            "prefetch.p0", None, self.address, *(f.value(n, INT32) for n in (int(to_write), 3 if to_write else 2, 1))
        )

    def store(self, value: Any, mask: Val | None = None, stride: Any = 1) -> None:
        """Stores a scalar, or a vector's elements `stride` apart."""
        f, align = self.address.f, self._stored.bits // 8
        value = f.value(value, self.element).to(self._stored)
        dense = type(stride) is int and stride == 1
        if not value.type.lanes or (dense and mask is None):
            f.emit(f"store {value}, {self.address}, align {align}")
        elif dense and isinstance(mask, _FirstLanes) and not f.has_quick_masks:
            Pointer(self.address, self._stored).store(value.shuffle(range(mask.count)))
        elif mask is None:
            for i in range(value.type.lanes):
                self.at(stride * i).store(value.lane(i))
        else:
            target = self.address if dense else self._scattered(value.type.lanes, stride)
            name = f"masked.{'store' if dense else 'scatter'}.{value.type.suffix}.{target.type.suffix}"
            f.intrinsic(name, None, value, target, f.value(align, INT32), mask)


class Variable:
    """A local that can be assigned in loops and branches. LLVM keeps it in registers."""

    def __init__(self, initial: Val) -> None:
        self._f, self._type = initial.f, initial.type
        self._slot = initial.f.effect(ADDRESS, f"alloca {initial.type}", depth=0)
        self.set(initial)

    def get(self) -> Val:
        return self._f.effect(self._type, f"load {self._type}, {self._slot}")

    def set(self, value: Any) -> None:
        self._f.emit(f"store {self._f.value(value, self._type).widen(self._type.lanes)}, {self._slot}")


class Module:
    """Functions that are compiled together. Equal ones are kept once."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._lines: list[str] = []
        self.declarations: dict[str, str] = {}

    def define(self, template: str, name: str | None = None) -> str:
        """Adds a definition in which `@NAME` stands for its name, and returns the name."""
        if template not in self._names:
            self._names[template] = name or f"g{len(self._names)}"
            self._lines.append(template.replace("@NAME", f"@{self._names[template]}", 1))
        return f"@{self._names[template]}"

    def __str__(self) -> str:
        return "\n".join([*self.declarations.values(), *self._lines])


class _Block(NamedTuple):
    lines: list[str]
    computed: dict[str, str]


class Function:
    """A function that is being written. It returns nothing."""

    convention, attributes, keeps_subnormal_doubles = "", "nounwind", False
    has_quick_masks = True  # whether a masked store costs about as much as a plain one

    def __init__(self, module: Module, *parameters: Type) -> None:
        self.module = module
        self._blocks = [_Block([], {})]
        self._entry: list[str] = []
        self._count = 0
        self.parameters = [Val(self, type, self._fresh("%v"), 0) for type in parameters]
        self._sizes: dict[str, tuple[Symbolic, Val]] = {}

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def emit(self, line: str) -> None:
        """Adds an instruction that has no result."""
        self._blocks[-1].lines.append(line)

    def effect(self, type: Type, text: str, depth: int | None = None) -> Val:
        """Adds an instruction that must stay where it is: here, or at depth 0 at the function's entry."""
        value = Val(self, type, self._fresh("%v"), len(self._blocks) - 1 if depth is None else depth)
        (self._blocks[-1].lines if depth is None else self._entry).append(f"{value.name} = {text}")
        return value

    def pure(self, type: Type, text: str, *operands: Val) -> Val:
        """Adds an instruction that may be shared and moved."""
        depth = max([x.depth for x in operands])
        lines, computed = self._blocks[depth]
        if text not in computed:
            computed[text] = self._fresh("%v")
            lines.append(f"{computed[text]} = {text}")
        return Val(self, type, computed[text], depth)

    def size(self, size: Symbolic) -> Val:
        """A symbolic size. It becomes an extra parameter, which `call` supplies."""
        if size.text not in self._sizes:
            self._sizes[size.text] = size, Val(self, INDEX, self._fresh("%v"), 0)
        return self._sizes[size.text][1]

    @property
    def sizes(self) -> tuple[Symbolic, ...]:
        """What the extra parameters stand for."""
        return tuple(size for size, _ in self._sizes.values())

    def value(self, item: Any, type: Type = INDEX) -> Val:
        """A Val for a Val, a size or a Python number. Only those that are not Vals take the type."""
        if isinstance(item, Val):
            return item
        if isinstance(item, Symbolic):
            return self.size(item).to(type).widen(type.lanes)
        if type.is_narrow:
            return self.value(item, FLOAT32.by(type.lanes)).to(type)
        if type.kind == "f":
            rounded = float(np.float32(item)) if type.bits == 32 else float(item)
            name = "0x" + struct.pack(">d", rounded).hex()
        else:
            name = str((int(item) + 2 ** (type.bits - 1)) % 2**type.bits - 2 ** (type.bits - 1))
        return Val(self, type.by(0), name, 0).widen(type.lanes)

    def matched(self, *items: Any) -> list[Val]:
        """The items as Vals of one type."""
        typed = [item.type for item in items if isinstance(item, Val)] or [INDEX]
        lanes = max([type.lanes for type in typed])
        return [self.value(item, typed[0].by(0)).widen(lanes) for item in items]

    def lane_numbers(self, lanes: int, type: Type = INT32) -> Val:
        """The vector 0, 1, 2, ..."""
        return Val(self, type.by(lanes), f"<{', '.join(f'{type} {i}' for i in range(lanes))}>", 0)

    def first_lanes(self, count: Any, lanes: int) -> Val:
        """A mask that turns on the first `count` lanes."""
        if isinstance(count, int) and count > 0:
            return _FirstLanes(self, count, lanes)
        return self.lane_numbers(lanes) < self.value(count).to(INT32)

    def binary(self, instruction: str, x: Any, y: Any, result: Type | None = None) -> Val:
        x, y = self.matched(x, y)
        return self.pure((result or x.type).by(x.type.lanes), f"{instruction} {x}, {y.name}", x, y)

    def select(self, condition: Val, x: Any, y: Any) -> Val:
        x, y = (value.widen(condition.type.lanes) for value in self.matched(x, y))
        return self.pure(x.type, f"select {condition}, {x}, {y}", condition, x, y)

    def smaller(self, x: Any, y: Any) -> Any:
        """The lesser; `y` if either is NaN."""
        if isinstance(x, int) and isinstance(y, int):
            return min(x, y)
        x, y = self.matched(x, y)
        return self.select(x < y, x, y)

    def larger(self, x: Any, y: Any) -> Val:
        """The greater; `y` if either is NaN."""
        x, y = self.matched(x, y)
        return self.select(x > y, x, y)

    def _declared(self, name: str, result: Type | None, arguments: Sequence[Val]) -> str:
        head = f"{result or 'void'} @llvm.{name}"
        if name not in self.module.declarations:
            self.module.declarations[name] = f"declare {head}({', '.join(str(x.type) for x in arguments)})"
        return f"call {head}({', '.join(map(str, arguments))})"

    def math(self, name: str, *items: Any) -> Val:
        """A pure LLVM intrinsic whose operands and result have one type, such as `sqrt` or `fmuladd`."""
        operands = self.matched(*items)
        type = operands[0].type
        return self.pure(type, self._declared(f"{name}.{type.suffix}", type, operands), *operands)

    def multiply_add(self, x: Val, y: Val, total: Val) -> Val:
        """`x * y + total`. For floats, it is rounded once where the processor can do that."""
        return self.math("fmuladd", x, y, total) if total.type.kind == "f" else x * y + total

    def intrinsic(self, name: str, result: Type | None, *arguments: Val) -> Any:
        """Any other LLVM intrinsic."""
        text = self._declared(name, result, arguments)
        return self.emit(text) if result is None else self.effect(result, text)

    def call(self, callee: Function | Val, *arguments: Any) -> None:
        """Calls a finished function, or an address."""
        if isinstance(callee, Function):
            arguments += callee.sizes
        name = callee.finish() if isinstance(callee, Function) else callee.name
        self.emit(f"call void {name}({', '.join(str(self.value(x)) for x in arguments)})")

    @contextmanager
    def _nested(self, opening: Sequence[str], closing: Sequence[str]) -> Iterator[None]:
        self._blocks.append(_Block([], {}))
        yield
        body = self._blocks.pop().lines
        self._blocks[-1].lines.extend([*opening, *body, *closing])

    @contextmanager
    def when(self, condition: Val) -> Iterator[None]:
        """Runs the block if a scalar condition holds."""
        then, done = self._fresh("then"), self._fresh("done")
        with self._nested(
            [f"br {condition}, label %{then}, label %{done}", f"{then}:"], [f"br label %{done}", f"{done}:"]
        ):
            yield

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Val], None]]:
        """Runs the block again and again. It yields `leave_if(condition)`."""
        top, done = self._fresh("top"), self._fresh("done")

        def leave_if(condition: Val) -> None:
            stay = self._fresh("stay")
            self.emit(f"br {condition}, label %{done}, label %{stay}\n{stay}:")

        with self._nested([f"br label %{top}", f"{top}:"], [f"br label %{top}", f"{done}:"]):
            yield leave_if

    @contextmanager
    def loop(self, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        """Runs the block for each index of a range that is not empty."""
        if isinstance(start, int) and isinstance(stop, int) and start + step >= stop:
            yield start
            return
        counter = Variable(self.value(start))
        with self.repeat() as leave_if:
            index = counter.get()
            yield index
            counter.set(index + step)
            leave_if(index + step >= stop)

    def return_if(self, condition: Val) -> None:
        """Leaves the function if a scalar condition holds."""
        stay = self._fresh("stay")
        self.emit(f"br {condition}, label %exit, label %{stay}\n{stay}:")

    def finish(self, export_as: str | None = None) -> str:
        """Adds the function to its module, and returns its name there."""
        parameters = ", ".join(map(str, self.parameters + [value for _, value in self._sizes.values()]))
        head = (
            f"define {'' if export_as else 'internal '}{self.convention}void @NAME({parameters}) {self.attributes} {{"
        )
        body = "\n".join([head, *self._entry, *self._blocks[0].lines, "br label %exit\nexit:\nret void\n}"])
        return self.module.define(body, export_as)
