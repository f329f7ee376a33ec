"""Functions between strings and rows of their parts: tokens, n-grams, characters and code points."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import thalweg as tf  # ragged tensors dispatch to the other string functions, so they are reached lazily
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor

Parts = Sequence[Tensor]  # row splits, and then each result's flat values


def _operand(value: Any, dtype: Any) -> Any:
    """A tensor or a ragged tensor."""
    return value if isinstance(value, tf.RaggedTensor) else convert_to_tensor(value, dtype)


def _rows_of_parts(input: Any, divide: Callable[[Tensor], Parts]) -> list[Any]:
    """Results with one more axis than the input, which is ragged. `divide` gets a vector of strings."""
    input = _operand(input, dtypes.string)
    if isinstance(input, tf.RaggedTensor):
        results = _rows_of_parts(input.flat_values, divide)
        return [input.with_flat_values(x.with_row_splits_dtype(input.row_splits.dtype)) for x in results]
    rank = input.shape.rank
    if rank is None:
        raise ValueError("The rank of the strings must be known while tracing. Use tf.ensure_shape.")
    splits, *values = divide(input if rank == 1 else raw.Reshape(input, [-1]))
    if rank == 0:
        return values
    results = [tf.RaggedTensor.from_row_splits(x, splits, validate=False) for x in values]
    for axis in range(rank - 1, 0, -1):
        shape = raw.Shape(input, out_type=dtypes.int64)
        length, count = shape[axis], raw.Prod(shape[:axis], 0)
        results = [tf.RaggedTensor.from_uniform_row_length(x, length, count, validate=False) for x in results]
    return results


def _tokens(op: Any, separator: Any, strings: Tensor, **attrs: Any) -> Parts:
    indices, values, _ = op(strings, separator, **attrs)
    rows = tf.range(raw.Size(strings, out_type=dtypes.int64) + 1)
    return raw.LowerBound(indices[None, :, 0], rows[None], out_type=dtypes.int64)[0], values


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """The pieces between the separators, or by default the words. `maxsplit` limits the cuts in each string."""
    separator = "" if sep is None else sep
    return _rows_of_parts(input, partial(_tokens, raw.StringSplitV2, separator, maxsplit=maxsplit, name=name))[0]


def bytes_split(input: Any, name: str | None = None) -> Any:
    """Each string's bytes, as strings."""
    return _rows_of_parts(input, partial(_tokens, raw.StringSplit, "", skip_empty=False, name=name))[0]


def _decoded(op: Any, input: Any, encoding: str, errors: str, replacement: int, controls: bool, name: Any) -> list[Any]:
    attrs = {"errors": errors, "replacement_char": replacement, "replace_control_characters": controls}
    return _rows_of_parts(input, partial(op, input_encoding=encoding, name=name, **attrs))


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """Each string's code points. `errors` is 'strict', 'replace' or 'ignore'."""
    op = raw.UnicodeDecode
    return _decoded(op, input, input_encoding, errors, replacement_char, replace_control_characters, name)[0]


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Each string's code points, and the byte at which each starts."""
    op = raw.UnicodeDecodeWithOffsets
    codes, offsets = _decoded(op, input, input_encoding, errors, replacement_char, replace_control_characters, name)
    return codes, offsets


def _characters(codes: Any, encoding: str) -> Any:
    """One string for each code point."""
    if isinstance(codes, tf.RaggedTensor):
        return codes.with_flat_values(_characters(codes.flat_values, encoding))
    return unicode_encode(raw.ExpandDims(codes, -1), encoding)


def unicode_split(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> Any:
    """Each string's characters, as strings in the same encoding."""
    return _characters(unicode_decode(input, input_encoding, errors, replacement_char, name=name), input_encoding)


def unicode_split_with_offsets(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> tuple[Any, Any]:
    """Each string's characters, and the byte at which each starts."""
    codes, offsets = unicode_decode_with_offsets(input, input_encoding, errors, replacement_char, name=name)
    return _characters(codes, input_encoding), offsets


def _over_last_axis(data: Any, ragged: Callable[[Tensor, Tensor], Any], dense: Callable[[Any, Tensor], Tensor]) -> Any:
    """Calls `ragged(values, splits)` on the innermost rows.

    If they come from a dense tensor, `dense(result, sizes of the outer axes)` gives the result its shape.
    """
    if isinstance(data, tf.RaggedTensor):
        if data.values.shape.rank == 1:
            return ragged(data.values, data.row_splits)
        return data.with_values(_over_last_axis(data.values, ragged, dense))
    if data.shape.rank == 0:
        raise ValueError("The input must have a last axis to work along, but is a scalar.")
    shape = raw.Shape(data, out_type=dtypes.int64)
    splits = tf.range(raw.Prod(shape[:-1], 0) + 1) * shape[-1]
    return dense(ragged(raw.Reshape(data, [-1]), splits), shape[:-1])


def unicode_encode(
    input: Any, output_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD, name: str | None = None
) -> Any:
    """A string in UTF-8, UTF-16-BE or UTF-32-BE for each innermost row of code points."""
    attrs = {"output_encoding": output_encoding, "errors": errors, "replacement_char": replacement_char}
    return _over_last_axis(_operand(input, dtypes.int32), partial(raw.UnicodeEncode, name=name, **attrs), raw.Reshape)


def _pads(pad_values: Any, padding_width: int | None) -> dict[str, Any]:
    """StringNGrams' attributes for padding."""
    if pad_values is None:
        if padding_width is not None:
            raise ValueError("padding_width needs pad_values to pad with.")
        return {"left_pad": "", "right_pad": "", "pad_width": 0}
    pair = pad_values if isinstance(pad_values, list | tuple) else (pad_values, pad_values)
    if len(pair) != 2 or not all(isinstance(pad, str | bytes) for pad in pair):
        raise TypeError(f"pad_values must be a string or a pair of them, not {pad_values!r}.")
    if padding_width is not None and padding_width < 1:
        raise ValueError(f"padding_width must be positive, but is {padding_width}.")
    return {"left_pad": pair[0], "right_pad": pair[1], "pad_width": padding_width or -1}


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Joins each run of so many tokens along the last axis, for one width or for each of a list in turn.

    `pad_values`, one string or a left and a right one, pad each row: by `padding_width`, or else by one less than the
    width. With `preserve_short_sequences`, a row that is too short for any n-gram gives one of all its tokens.
    """
    widths = list(ngram_width) if isinstance(ngram_width, list | tuple) else [ngram_width]
    if min(widths, default=1) < 1:
        raise ValueError(f"Each ngram_width must be positive, unlike {min(widths)}.")
    attrs = _pads(pad_values, padding_width) | {"preserve_short_sequences": preserve_short_sequences}

    def ragged(values: Tensor, splits: Tensor) -> Any:
        grams, splits = raw.StringNGrams(values, splits, separator=separator, ngram_widths=widths, name=name, **attrs)
        return tf.RaggedTensor.from_row_splits(grams, splits, validate=False)

    def dense(grams: Any, outer: Tensor) -> Tensor:
        width = raw.Shape(grams.values, out_type=dtypes.int64) // raw.Maximum(raw.Prod(outer, 0), 1)
        return raw.Reshape(grams.values, raw.ConcatV2([outer, width], 0))

    return _over_last_axis(_operand(data, dtypes.string), ragged, dense)
