"""Writes a job's results in each format, a block of rows at a time."""

from __future__ import annotations

import base64
import csv
import io
import itertools
import json
import math
import zipfile
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from thalweg._cli._data.results import Results
from thalweg._cli._models.model import shape_text
from thalweg._cli._terminal import printable
from thalweg._engine.base.arrays import Array

_MOST_SHOWN, _EDGE = 40, 4  # values of a row on the screen


def _even_shape(results: Results, name: str) -> tuple[int, ...]:
    if (shape := results.shape(name)) is None:
        raise ValueError(f"The shape of the output {name!r} varies from call to call. Write it as .json or .jsonl.")
    return shape


def _label_key(results: Results) -> list[str]:
    """The name of the column of files, if there is one."""
    free = next(key for key in ("_" * n + "file" for n in itertools.count()) if key not in results.names)
    return [free] * bool(results.labels)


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


def as_json(results: Results) -> Iterator[str]:
    yield "{" + f'"files": {json.dumps(results.labels)}, ' * bool(results.labels) + '"outputs": {'
    opening, closing = ("", "") if results.is_one_value else "[]"
    for position, name in enumerate(results.names):
        yield f"{', ' * bool(position)}{json.dumps(name)}: {opening}"
        for index, block in enumerate(results.blocks()):
            yield ", " * bool(index) + json.dumps(_json_rows(block[name]))[1:-1]
        yield closing
    yield "}}\n"


def _as_json_lines(results: Results) -> Iterator[str]:
    keys, labels = [*_label_key(results), *results.names], iter(results.labels)
    for block in results.blocks():
        values = list(map(_json_rows, block.values()))
        rows = zip(*[itertools.islice(labels, len(values[0]))] * bool(results.labels), *values)
        yield "".join([json.dumps(dict(zip(keys, row))) + "\n" for row in rows])


def _flat(block: Array) -> Array:
    return block.reshape(len(block), math.prod(block.shape[1:]))


def _csv_columns(block: Array) -> list[Any]:
    columns: Any = _flat(block).T
    try:
        return (np.frompyfunc(bytes.decode, 1, 1)(columns) if block.dtype.hasobject else columns.astype(str)).tolist()
    except UnicodeDecodeError:
        raise ValueError("An output holds bytes that aren't UTF-8 text. Write it as .json or .jsonl.") from None


def _as_csv(results: Results) -> Iterator[str]:
    header, labels = _label_key(results), iter(results.labels)
    for name in results.names:
        shape = _even_shape(results, name)[not results.is_one_value :]
        header += [f"{name}_{i}" for i in range(math.prod(shape))] if shape else [name]
    if twice := [title for title, count in Counter(header).items() if count > 1]:
        raise ValueError(f"Two outputs would each have a column {twice[0]!r}. Write them as .jsonl, or use --only.")
    for index, block in enumerate(results.blocks()):
        files = [itertools.islice(labels, len(block[results.names[0]]))] * bool(results.labels)
        rows = zip(*files, *itertools.chain.from_iterable(map(_csv_columns, block.values())))
        csv.writer(text := io.StringIO()).writerows(rows if index else [header, *rows])
        yield text.getvalue()


def _write_array(results: Results, name: str, file: Any) -> None:
    shape, dtype = _even_shape(results, name), results.dtypes[name]
    if dtype.hasobject:
        texts = [text for block in results.blocks() for text in block[name].flat]
        if any(text.endswith(b"\0") for text in texts):
            raise ValueError(f"NumPy's strings would lose the zero bytes at the ends of {name!r}. Write it as .json.")
        dtype = np.dtype(f"S{max(map(len, texts), default=0) or 1}")
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for block in results.blocks():
        file.write(block[name].astype(dtype, copy=False).tobytes())


def write(results: Results, suffix: str, file: Any) -> None:
    """Writes a binary file in the format that a suffix names."""
    if suffix == ".npy":
        _write_array(results, results.names[0], file)
    elif suffix == ".npz":
        with zipfile.ZipFile(file, "w") as archive:
            for name in results.names:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    _write_array(results, name, member)
    else:
        for text in {".json": as_json, ".jsonl": _as_json_lines, ".csv": _as_csv}[suffix](results):
            file.write(text.encode(errors="surrogateescape"))  # as a file's name may need


def _shown_rows(block: Array) -> list[str]:
    flat = _flat(block)
    is_cut = flat.shape[1] > _MOST_SHOWN
    flat = np.concatenate([flat[:, :_EDGE], flat[:, -_EDGE:]], 1) if is_cut else flat
    as_text = np.frompyfunc(lambda x: repr(x.decode(errors="backslashreplace")), 1, 1)
    rows = (as_text(flat) if block.dtype.hasobject else flat.astype(str)).tolist()
    return [" ".join([*row[:_EDGE], "...", *row[_EDGE:]] if is_cut else row) for row in rows]


def as_screen(results: Results) -> Iterator[str]:
    """Each output's rows, for people."""
    labels = [printable(label) for label in results.labels]
    width = max(map(len, labels), default=len(str(len(results))))
    for name in results.names:
        dtype, shape = results.dtypes[name], results.shape(name)
        extent = "in shapes that vary" if shape is None else shape_text(shape)
        yield f"{printable(name)}: {'string' if dtype.hasobject else dtype} {extent}\n"
        blocks = (x[name][0] if results.is_one_value and x[name].ndim > 2 else x[name] for x in results.blocks())
        for index, row in enumerate(itertools.chain.from_iterable(map(_shown_rows, blocks))):
            yield f"  {labels[index].ljust(width) if labels else str(index + 1).rjust(width)}  {row}\n"
