"""Describes a variable that is one block of a larger one."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any, Self


def scoped(name: str, scope: str | None) -> str:
    """The name that an op gets when its graph is imported under a scope."""
    return f"{scope.rstrip('/')}/{name}" if scope and name else name


def unscoped(name: str, scope: str | None) -> str:
    """The inverse of `scoped`."""
    return name.removeprefix(scope.rstrip("/") + "/") if scope else name


def new_message(name: str, **fields: Any) -> Any:
    """A protobuf message. Programs that make none don't pay for loading protobuf."""
    return importlib.import_module("thalweg._engine.formats.schemas").message(name)(**fields)


class SaveSliceInfo:
    """Where a block of shape `var_shape` lies in the variable `full_name`, which checkpoints store as a whole."""

    def __init__(
        self,
        full_name: str | None = None,
        full_shape: Sequence[int] | None = None,
        var_offset: Sequence[int] | None = None,
        var_shape: Sequence[int] | None = None,
        save_slice_info_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if (saved := save_slice_info_def) is not None:
            full_name = scoped(saved.full_name, import_scope)
            full_shape, var_offset, var_shape = list(saved.full_shape), list(saved.var_offset), list(saved.var_shape)
        self.full_name, self.full_shape, self.var_offset, self.var_shape = full_name, full_shape, var_offset, var_shape

    @property
    def spec(self) -> str:
        """The form that the Save and Restore ops take: the full sizes, and then `offset,size` for each axis."""
        blocks = ":".join(f"{start},{size}" for start, size in zip(self.var_offset or (), self.var_shape or ()))
        return f"{' '.join(map(str, self.full_shape or ()))} {blocks}"

    @classmethod
    def from_spec(cls, spec: str) -> Self:
        """The inverse of `spec`, which holds no name."""
        if not spec.strip():
            return cls()
        *sizes, blocks = spec.split()
        pairs = [block.split(",") for block in blocks.split(":")]
        if len(pairs) != len(sizes) or any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"{spec!r} is not a shape followed by one `offset,size` for each axis.")
        return cls(None, list(map(int, sizes)), [int(start) for start, _ in pairs], [int(size) for _, size in pairs])

    def to_proto(self, export_scope: str | None = None) -> Any:
        """A SaveSliceInfoDef, or None if the variable lies outside the scope."""
        name = self.full_name or ""
        if not name.startswith(export_scope or ""):
            return None
        places = {"full_shape": self.full_shape, "var_offset": self.var_offset, "var_shape": self.var_shape}
        return new_message("SaveSliceInfoDef", full_name=unscoped(name, export_scope), **places)
