"""The datasets of the records in files."""

from __future__ import annotations

from typing import Any

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.spec import TensorSpec
from thalweg._engine.core.tensor import Tensor
from thalweg.data._dataset import Dataset
from thalweg.data._elements import Layout
from thalweg.data._functions import count
from thalweg.data._sources import as_text

_STRINGS = Layout(TensorSpec([], dtypes.string))


def text(value: Any, role: str = "filenames") -> Tensor:
    """Strings or paths as a tensor. None is the empty string."""
    tensor = convert_to_tensor("" if value is None else nest.map_structure(as_text, value), dtype_hint=dtypes.string)
    if tensor.dtype is not dtypes.string:
        raise TypeError(f"{role} must hold strings, not {tensor.dtype.name}.")
    return tensor


def _over_files(op: str, filenames: Any, settings: list[Any], parallel: Any, name: str | None) -> Tensor:
    """The variant of the dataset that an op makes of all the files."""

    def read(names: Tensor) -> Dataset:
        return Dataset._made(op, [names, *settings], _STRINGS, name)

    if not isinstance(filenames, Dataset):
        names = raw.Reshape(text(filenames), [-1])
        if parallel is None:
            return read(names)._variant_tensor
        filenames = Dataset.from_tensor_slices(names)
    if not isinstance(spec := filenames.element_spec, TensorSpec) or not spec.is_compatible_with(_STRINGS.spec):
        raise TypeError(f"A dataset of filenames must hold scalar strings, not {spec!r}.")
    if parallel is None:
        return filenames.flat_map(read)._variant_tensor
    return filenames.interleave(read, parallel, num_parallel_calls=parallel)._variant_tensor


class _Streamed(Dataset):
    _op: str

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        """`filenames` is a tensor or a dataset. `compression_type` is "GZIP" or "ZLIB", and `buffer_size` is in bytes.

        With `num_parallel_reads`, that many files are open at once, and take turns to give a record.
        """
        settings = [text(compression_type, "compression_type"), count(buffer_size, 0)]
        self._become(_over_files(self._op, filenames, settings, num_parallel_reads, name), _STRINGS)


class TFRecordDataset(_Streamed):
    """The records of TFRecord files. Damage raises DataLossError, after the records before it, and ends that file."""

    _op = "TFRecordDataset"


class TextLineDataset(_Streamed):
    """The lines of text files, without their ends, or a byte-order mark."""

    _op = "TextLineDataset"


class FixedLengthRecordDataset(Dataset):
    """The records of `record_bytes` each, between the header and the footer of each file. See TFRecordDataset."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        sizes = count(header_bytes, 0), count(record_bytes), count(footer_bytes, 0), count(buffer_size, 0)
        settings = [*sizes, text(compression_type, "compression_type")]
        variant = _over_files("FixedLengthRecordDatasetV2", filenames, settings, num_parallel_reads, name)
        self._become(variant, _STRINGS)
