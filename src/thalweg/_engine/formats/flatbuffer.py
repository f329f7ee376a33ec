"""FlatBuffers, read into dicts and written from them, by a schema. Reading checks every offset and size.

A table is described by its fields in slot order, as in "name:string shape:[i4] axis:i4=1". A field's type is NumPy's
code for a scalar, `string`, `bytes`, an enum, a table, a union or `[element]`. A union takes two slots, and its value
is `(number, fields)`. `-` skips a slot.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

Fields = dict[str, Any]
_ALIGNMENT = 16  # of `bytes`, which may hold numbers of any type


class _Field(NamedTuple):
    name: str
    slot: int
    type: str
    default: Any


class Schema:
    """The tables, byte-sized enums and unions of one format."""

    def __init__(
        self, tables: Mapping[str, str], enums: Mapping[str, Sequence[str]], unions: Mapping[str, Mapping[int, str]]
    ) -> None:
        self.enums, self.unions = enums, unions
        self.tables: dict[str, list[_Field]] = {name: [] for name in tables}
        for table, text in tables.items():
            slot = 0
            for word in text.split():
                name, _, rest = word.partition(":")
                type, _, default = rest.partition("=")
                if type:
                    self.tables[table].append(_Field(name, slot, type, self._default(type, default)))
                slot += 2 if type in unions else 1

    def _default(self, type: str, given: str) -> Any:
        if type in self.enums:
            return given or self.enums[type][0]
        return np.array(int(given or 0), type).item() if self.is_scalar(type) else None

    def is_scalar(self, type: str) -> bool:
        return len(type) <= 2 and type not in self.tables

    def defaults(self, table: str) -> Fields:
        """What an empty table reads as. Absent strings, vectors, tables and unions are None."""
        return {field.name: field.default for field in self.tables[table]}

    def read(self, root: str, content: bytes, identifier: bytes) -> Fields:
        """The root table. Vectors of numbers and `bytes` are arrays over `content`. Raises ValueError if damaged."""
        if content[4:8] != identifier:
            raise ValueError(f"its identifier is {content[4:8]!r}, not {identifier!r}")
        return _Reader(self, content).value(root, 0)

    def write(self, root: str, fields: Fields, identifier: bytes) -> bytes:
        """The file whose root table has these fields. Those left out have their defaults."""
        import flatbuffers

        builder = flatbuffers.Builder()
        builder.Finish(self._written(builder, root, fields), identifier)
        return bytes(builder.Output())

    def _written(self, builder: Any, type: str, value: Any) -> int:
        if type == "string":
            return builder.CreateString(value)
        if type == "bytes":
            builder.Prep(_ALIGNMENT, len(value))
            return builder.CreateByteVector(bytes(value))
        if type in self.tables:
            return self._written_table(builder, type, value)
        if self.is_scalar(element := type[1:-1]):
            return builder.CreateNumpyVector(np.asarray(value, element).reshape(-1))
        offsets = [self._written(builder, element, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def _written_table(self, builder: Any, table: str, fields: Fields) -> int:
        if unknown := fields.keys() - self.defaults(table).keys():
            raise ValueError(f"{table} has no field {', '.join(sorted(unknown))}")
        scalars, offsets = {}, {}
        for name, slot, type, default in self.tables[table]:
            if (value := fields.get(name)) is None:
                continue
            if type in self.unions:
                scalars[slot] = np.uint8(value[0])
                offsets[slot + 1] = self._written(builder, self.unions[type][value[0]], value[1])
            elif default is None:
                offsets[slot] = self._written(builder, type, value)
            elif value != default:
                enum = self.enums.get(type)
                scalars[slot] = np.uint8(enum.index(value)) if enum else np.dtype(type).type(value)
        builder.StartObject(max([*scalars, *offsets], default=-1) + 1)
        for slot, scalar in scalars.items():
            getattr(builder, f"Prepend{scalar.dtype.name.title()}Slot")(slot, scalar.item(), None)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return builder.EndObject()


def flexible_map(content: bytes) -> dict[str, Any]:
    """The numbers, flags and vectors of integers in a FlexBuffer, a relative of the format that needs no schema."""
    from flatbuffers import flexbuffers

    def items(vector: Any) -> list[Any]:
        if len(vector) > len(content):  # the library is Python, and so safe, but it believes any length
            raise ValueError("the options are damaged")
        return [vector[index] for index in range(len(vector))]

    def value(x: Any) -> Any:
        if x.IsTypedVector or x.IsVector:
            return [item.AsInt for item in items(x.AsVector if x.IsVector else x.AsTypedVector)]
        return x.Value if x.IsNumeric or x.IsBool else None

    root = flexbuffers.GetRoot(content).AsMap
    return {key.AsKey: value(x) for key, x in zip(items(root.Keys), items(root))}


class _Reader:
    def __init__(self, schema: Schema, content: bytes) -> None:
        self._schema, self._content = schema, content
        self._allowance = 8 * len(content) + 2**16  # parts can be shared, so a small file could unfold into a huge one

    def _span(self, at: int, size: int) -> slice:
        if at < 0 or at + size > len(self._content):
            raise ValueError(f"{size} bytes at offset {at} lie outside its {len(self._content)} bytes")
        return slice(at, at + size)

    def _integer(self, at: int, size: int = 4, signed: bool = False) -> int:
        return int.from_bytes(self._content[self._span(at, size)], "little", signed=signed)

    def _array(self, type: str, at: int, count: int) -> Any:
        self._span(at, count * np.dtype(type).itemsize)
        return np.frombuffer(self._content, type, count, at)

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("its parts overlap too much")

    def value(self, type: str, at: int) -> Any:
        """What is stored at this offset, or what the offset there points to."""
        if self._schema.is_scalar(type):
            return self._array(type, at, 1).item()
        if enum := self._schema.enums.get(type):
            if (number := self._integer(at, 1)) >= len(enum):
                raise ValueError(f"{number} is not a known {type}")
            return enum[number]
        at += self._integer(at)
        if type in self._schema.tables:
            return self._table(type, at)
        count, at, element = self._integer(at), at + 4, type[1:-1]
        if type == "bytes":
            return self._array("u1", at, count)
        self._span(at, count)
        self._spend(count)
        if type == "string":
            return self._content[at : at + count].decode(errors="replace")
        if self._schema.is_scalar(element):
            return self._array(element, at, count)
        return [self.value(element, at + 4 * i) for i in range(count)]

    def _table(self, table: str, at: int) -> Fields:
        self._spend(16)
        vtable = at - self._integer(at, signed=True)
        if (size := self._integer(vtable, 2)) < 4 or size % 2:
            raise ValueError(f"the layout of the {table} at offset {at} has the size {size}")
        self._span(vtable, size)

        def offset(slot: int) -> int:
            return self._integer(vtable + 4 + 2 * slot, 2) if 4 + 2 * slot < size else 0

        fields = self._schema.defaults(table)
        for name, slot, type, _ in self._schema.tables[table]:
            if not (place := offset(slot)):
                continue
            if type not in self._schema.unions:
                fields[name] = self.value(type, at + place)
            elif (number := self._integer(at + place, 1)) and offset(slot + 1):
                member = self._schema.unions[type].get(number)
                fields[name] = number, self.value(member, at + offset(slot + 1)) if member else {}
        return fields
