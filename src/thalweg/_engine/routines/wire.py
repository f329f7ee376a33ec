"""Walks protobuf's wire format inside a routine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from thalweg._engine.routines.routine import Elements, Routine
from thalweg._engine.targets.language import BOOL, INDEX, Val, Variable

VARINT, FIXED64, SIZED, GROUP_START, GROUP_END, FIXED32 = range(6)
_LONGEST_VARINT = 10
_HIGH_BITS = 0x8080808080808080


class Field(NamedTuple):
    """One field. A VARINT has its `value`; the contents of the others lie from `begin` to `end`."""

    tag: Val
    value: Val
    begin: Val
    end: Val

    def matches(self, number: Any, wire_type: Any = SIZED) -> Val:
        return self.tag.equals(8 * number + wire_type)


class Wire:
    """The bytes of one message. `where` are two integers that come first in the details of each failure."""

    def __init__(self, f: Routine, text: Elements, where: tuple[Any, Any]) -> None:
        self.f, self.text, self.where = f, text, where

    def fail_if(self, condition: Val, cause: str, *details: Any) -> None:
        """The cause shows its own details as `{2}`, `{3}` and so on."""
        self.f.fail_if(condition, cause, *self.where, *details)

    def malformed_if(self, condition: Val, cause: str, offset: Val) -> None:
        self.fail_if(condition, f"it is malformed at byte {{2}}: {cause}", offset)

    def varint(self, at: Variable, stop: Val) -> Val:
        """Reads a varint, and moves past it."""
        f, start = self.f, at.get()
        self.malformed_if(start >= stop, "a varint is cut short", start)
        first = self.text[start].to(INDEX)
        value = f.variable(first & 0x7F)
        at.set(start + 1)
        with f.when(first >= 0x80), f.repeat() as leave_if:
            here = at.get()
            self.malformed_if(here >= f.smaller(stop, start + _LONGEST_VARINT), "a varint has no end", start)
            byte = self.text[here].to(INDEX)
            value.set(value.get() | (byte & 0x7F) << 7 * (here - start))
            at.set(here + 1)
            leave_if(byte < 0x80)
        return value.get()

    def count_varints(self, begin: Val, end: Val) -> Val:
        """How many varints end between two offsets."""
        f, count = self.f, self.f.variable(0)
        words_end = begin + ((end - begin) & -8)
        with f.range(begin, words_end, 8) as at:
            count.set(count.get() + f.math("ctpop", ~self.text.word(at, INDEX) & _HIGH_BITS))
        with f.range(words_end, end) as at:
            count.set(count.get() + (self.text[at] < 0x80).to(INDEX))
        return count.get()

    @contextmanager
    def run(self, begin: Any, end: Val) -> Iterator[Variable]:
        """Runs the block until it has moved the offset that it is given from `begin` to `end`."""
        at = self.f.variable(begin)
        with self.f.repeat() as leave_if:
            leave_if(at.get() >= end)
            yield at

    @contextmanager
    def fields(self, begin: Any, end: Val) -> Iterator[Field]:
        """Runs the block for each field of the message between two offsets. A group is one field, at its end."""
        f, depth, group = self.f, self.f.variable(0), self.f.variable(0)
        with self.run(begin, end) as at:
            head = at.get()
            tag, value = self.varint(at, end), f.variable(0)
            wire_type = tag & 7
            self.malformed_if((tag < 8) | (tag >= 2**32) | (wire_type > FIXED32), "no field has this tag", head)
            with f.when(wire_type.equals(VARINT) | wire_type.equals(SIZED)):
                value.set(self.varint(at, end))
            start, size = at.get(), f.variable(value.get())
            with f.when(wire_type.differs(SIZED)):
                group.set(f.select(depth.get().equals(0), start, group.get()))
                size.set(f.select(wire_type.equals(FIXED64), 8, f.select(wire_type.equals(FIXED32), 4, 0)))
                depth.set(depth.get() + wire_type.equals(GROUP_START).to(INDEX) - wire_type.equals(GROUP_END).to(INDEX))
                self.malformed_if(depth.get() < 0, "a group ends that never began", head)
            self.malformed_if(f.binary("icmp ugt", size.get(), end - start, BOOL), "a field is cut short", head)
            at.set(start + size.get())
            with f.when(depth.get().equals(0)):
                is_group = wire_type.equals(GROUP_END)
                yield Field(
                    tag, value.get(), f.select(is_group, group.get(), start), f.select(is_group, head, at.get())
                )
        self.malformed_if(depth.get() > 0, "a group has no end", end)

    @contextmanager
    def messages(self, number: int, begin: Any, end: Val) -> Iterator[tuple[Val, Val]]:
        """Runs the block with the bounds of each occurrence of one sized field."""
        with self.fields(begin, end) as field, self.f.when(field.matches(number)):
            yield field.begin, field.end
