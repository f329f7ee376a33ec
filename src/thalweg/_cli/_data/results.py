"""Keeps a job's results out of memory until it has succeeded, and then writes them."""

from __future__ import annotations

import base64
import csv
import itertools
import json
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg._cli._models.model import shape_text
from thalweg._cli._terminal import printable
from thalweg._engine.base.arrays import Array

_IN_MEMORY_BYTES = 1 << 24
_ELEMENTS_AT_ONCE = 1 << 16
_MOST_SHOWN, _EDGE = 40, 4  # values of a row on the screen


class _Series:
    """One output's value in each call."""

    def __init__(self) -> None:
        self.file, self._texts = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES), list[Array]()  # noqa: SIM115
        self.shapes: list[tuple[int, ...]] = []
        self.dtype = np.dtype(np.float32)

    def append(self, value: Array) -> None:
        if value.dtype.isbuiltin == 2:  # no file has bfloat16 or the like, and float32 holds them exactly
            value = value.astype(np.float32)
        self.dtype = value.dtype
        self.shapes.append(value.shape)
        if value.dtype.hasobject:
            self._texts.append(value)
        else:
            self.file.write(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)

    def __iter__(self) -> Iterator[Array]:
        self.file.seek(0)
        if self.dtype.hasobject:
            return iter(self._texts)
        read, size = self.file.read, self.dtype.itemsize
        return (np.frombuffer(read(size * math.prod(x)), self.dtype).reshape(x) for x in self.shapes)


class Results:
    """The outputs of all calls, as rows. Where they don't have a row for each of the data's, each call makes one."""

    def __init__(self, names: Iterable[str], has_batch_axis: bool, labels: Sequence[str]) -> None:
        self.names, self._has_batch_axis, self._labels = list(names), has_batch_axis, labels
        self._series: dict[str, _Series] = {}
        self.clear()

    def clear(self) -> None:
        self.close()
        self._series = {name: _Series() for name in self.names}
        self._counts, self._by_row = list[int](), self._has_batch_axis

    def close(self) -> None:
        for series in self._series.values():
            series.file.close()

    def add(self, rows: int, outputs: Mapping[str, Array]) -> None:
        self._counts.append(rows)
        for name, series in self._series.items():
            series.append(outputs[name])
            self._by_row &= outputs[name].shape[:1] == (rows,)

    @property
    def labels(self) -> Sequence[str]:
        """The file behind each row, if there is one."""
        return self._labels if len(self._labels) == len(self) else ()

    def __len__(self) -> int:
        return sum(self._counts) if self._by_row else len(self._counts)

    @property
    def is_one_value(self) -> bool:
        """Whether the outputs are those of one call that has no rows, and so get no new first axis."""
        return self._has_batch_axis and not self._by_row and len(self._counts) == 1 and not self.labels

    def dtype(self, name: str) -> np.dtype[Any]:
        return self._series[name].dtype

    def shape(self, name: str) -> tuple[int, ...] | None:
        """None if the rows differ in shape."""
        first, *others = {shape[self._by_row :] for shape in self._series[name].shapes}
        return None if others else first if self.is_one_value else (len(self), *first)

    def blocks(self, name: str) -> Iterator[Array]:
        """The rows, a few at a time."""
        for value in self._series[name]:
            rows = value if self._by_row else value[None]
            step = max(_ELEMENTS_AT_ONCE // max(math.prod(rows.shape[1:]), 1), 1)
            yield from (rows[start : start + step] for start in range(0, len(rows), step))

    def rows(self, spell: Callable[[Array], Iterable[Any]]) -> Iterator[tuple[Any, ...]]:
        """For each row, what `spell` makes of its value in each output. It is given blocks."""
        return zip(*(itertools.chain.from_iterable(map(spell, self.blocks(name))) for name in self.names))

    def even_shape(self, name: str) -> tuple[int, ...]:
        if (shape := self.shape(name)) is None:
            raise ValueError(f"The shape of the output {name!r} varies from call to call. Write it as .json or .jsonl.")
        return shape


def _json_text(value: bytes) -> Any:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}


def _json_rows(block: Array) -> list[Any]:
    if block.dtype.kind == "c":
        block = np.stack([block.real, block.imag], -1)
    if block.dtype.hasobject:
        block = np.frompyfunc(_json_text, 1, 1)(block)
    elif block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
        block = block.astype(object)
        block[~finite] = list(map(json.dumps, block[~finite]))  # JSON has no such numbers, so they are texts
    return block.tolist()


def write_json(results: Results, out: Any) -> None:
    out.write("{" + f'"files": {json.dumps(results.labels)}, ' * bool(results.labels) + '"outputs": {')
    opening, closing = ("", "") if results.is_one_value else "[]"
    for position, name in enumerate(results.names):
        out.write(f"{', ' * bool(position)}{json.dumps(name)}: {opening}")
        for index, block in enumerate(results.blocks(name)):
            out.write(", " * bool(index) + json.dumps(_json_rows(block))[1:-1])
        out.write(closing)
    out.write("}}\n")


def _write_json_lines(results: Results, out: Any) -> None:
    for index, row in enumerate(results.rows(_json_rows)):
        label = {_label_key(results): results.labels[index]} if results.labels else {}
        out.write(json.dumps(label | dict(zip(results.names, row))) + "\n")


def _label_key(results: Results) -> str:
    return next(key for key in ("_" * n + "file" for n in itertools.count()) if key not in results.names)


def _csv_rows(block: Array) -> list[Any]:
    flat = block.reshape(len(block), math.prod(block.shape[1:]))
    try:
        return [[x.decode() for x in row] for row in flat] if block.dtype.hasobject else flat.astype(str).tolist()
    except UnicodeDecodeError:
        raise ValueError("An output holds bytes that aren't UTF-8 text. Write it as .json or .jsonl.") from None


def _write_csv(results: Results, out: Any) -> None:
    writer, header = csv.writer(out), [_label_key(results)] * bool(results.labels)
    for name in results.names:
        shape = results.even_shape(name)[not results.is_one_value :]
        header += [f"{name}_{i}" for i in range(math.prod(shape))] if shape else [name]
    writer.writerow(header)
    for index, row in enumerate(results.rows(_csv_rows)):
        writer.writerow(itertools.chain(results.labels[index : index + 1], *row))


def _write_array(results: Results, name: str, out: Any) -> None:
    shape, dtype = results.even_shape(name), results.dtype(name)
    if dtype.hasobject:
        texts = [text for block in results.blocks(name) for text in block.flat]
        if any(text.endswith(b"\0") for text in texts):
            raise ValueError(f"NumPy's strings would lose the zero bytes at the ends of {name!r}. Write it as .json.")
        dtype = np.dtype(f"S{max(map(len, texts), default=0) or 1}")
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(out, header)
    for block in results.blocks(name):
        out.write(block.astype(dtype, copy=False).tobytes())


def _write_npz(results: Results, out: Any) -> None:
    with zipfile.ZipFile(out, "w") as archive:
        for name in results.names:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(results, name, member)


class _Utf8:
    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, text: str) -> None:
        self._file.write(text.encode(errors="surrogateescape"))  # as a file's name may need


def write(results: Results, suffix: str, file: Any) -> None:
    """Writes a binary file in the format that a suffix names."""
    if suffix == ".npy":
        _write_array(results, results.names[0], file)
    elif suffix == ".npz":
        _write_npz(results, file)
    else:
        {".json": write_json, ".jsonl": _write_json_lines, ".csv": _write_csv}[suffix](results, _Utf8(file))


def _shown_rows(block: Array) -> list[str]:
    flat = block.reshape(len(block), math.prod(block.shape[1:]))
    is_cut = flat.shape[1] > _MOST_SHOWN
    flat = np.concatenate([flat[:, :_EDGE], flat[:, -_EDGE:]], 1) if is_cut else flat
    as_text = np.frompyfunc(lambda x: repr(x.decode(errors="backslashreplace")), 1, 1)
    rows = (as_text(flat) if block.dtype.hasobject else flat.astype(str)).tolist()
    return [" ".join([*row[:_EDGE], "...", *row[_EDGE:]] if is_cut else row) for row in rows]


def show(results: Results) -> None:
    """Prints each output's rows, for people."""
    labels = [printable(label) for label in results.labels]
    width = max(map(len, labels), default=len(str(len(results))))
    for name in results.names:
        dtype, shape = results.dtype(name), results.shape(name)
        extent = "in shapes that vary" if shape is None else shape_text(shape)
        print(f"{printable(name)}: {'string' if dtype.hasobject else dtype} {extent}")
        rows = itertools.chain.from_iterable(map(_shown_rows, results.blocks(name)))
        for index, row in enumerate(rows):
            print(f"  {labels[index].ljust(width) if labels else str(index + 1).rjust(width)}  {row}")
