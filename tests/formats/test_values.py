import contextlib
import random

import numpy as np
import pytest
from google.protobuf.message import DecodeError

from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.formats import schemas, values

AttrValue, TensorProto = schemas.message("AttrValue"), schemas.message("TensorProto")


def shape(*sizes):
    return {"dim": [{"size": size} for size in sizes]}


def tensor(dtype, sizes, **fields):
    return TensorProto(dtype=dtypes.as_dtype(dtype).as_datatype_enum, tensor_shape=shape(*sizes), **fields)


@pytest.mark.parametrize(
    ("dtype", "fields", "expected"),
    [
        ("float32", {"float_val": [1, 2]}, [1, 2, 2]),
        ("float64", {}, [0, 0, 0]),
        ("float16", {"half_val": [0x3C00, 0xC000]}, [1, -2, -2]),
        ("bfloat16", {"half_val": [0x3F80]}, [1, 1, 1]),
        ("int8", {"int_val": [-1, 2, 3, 4]}, [-1, 2, 3]),
        ("uint64", {"uint64_val": [2**64 - 1]}, [2**64 - 1] * 3),
        ("complex64", {"scomplex_val": [1, 2, 3, 4]}, [1 + 2j, 3 + 4j, 3 + 4j]),
        ("bool", {"bool_val": [False, True]}, [False, True, True]),
        ("string", {}, [b""] * 3),
        ("string", {"string_val": [b"a\0"]}, [b"a\0"] * 3),
        ("string", {"tensor_content": b"\1\0\2ab\0"}, [b"a", b"", b"b\0"]),
    ],
)
def test_tensor_encodings(dtype, fields, expected):
    array = values.decode_tensor(tensor(dtype, [3], **fields))
    assert array.dtype == dtypes.as_dtype(dtype).numpy
    assert array.tolist() == expected


@pytest.mark.parametrize("dtype", sorted(dtype.name for dtype in dtypes.NUMBERS | {dtypes.bool}))
@pytest.mark.parametrize("sizes", [(), (2, 3), (0, 2)])
def test_tensor_content(dtype, sizes):
    expected = np.ones(sizes, dtypes.as_dtype(dtype).numpy)
    array = values.decode_tensor(tensor(dtype, sizes, tensor_content=expected.tobytes()))
    np.testing.assert_array_equal(array, expected, strict=True)
    assert array.flags.writeable


@pytest.mark.parametrize(
    ("proto", "error", "cause"),
    [
        (tensor("float32", [2**40], tensor_content=b"1234"), errors.InvalidArgumentError, "but it has 4"),
        (tensor("string", [2**40], tensor_content=b"1234"), errors.InvalidArgumentError, "can't hold"),
        (tensor("string", [1], tensor_content=b"\5a"), errors.InvalidArgumentError, "need 6 bytes"),
        (tensor("bool", [1], tensor_content=b"\2"), errors.InvalidArgumentError, "neither 0 nor 1"),
        (tensor("float32", [-1]), errors.InvalidArgumentError, "not fully known"),
        (tensor("float32", [1] * 65), errors.InvalidArgumentError, "rank is 65"),
        (tensor("float32", [0, 2**62]), errors.InvalidArgumentError, "too large"),
        (tensor("float32", [2**40], float_val=[1]), errors.ResourceExhaustedError, "would fill"),
        (tensor("variant", []), errors.UnimplementedError, "variant"),
        (TensorProto(dtype=99), errors.UnimplementedError, "data type 99"),
        (TensorProto(), errors.InvalidArgumentError, "unset"),
    ],
)
def test_bad_tensors(proto, error, cause):
    with pytest.raises(error, match=cause):
        values.decode_tensor(proto)


def test_mutated_tensors_raise_only_op_errors():
    rng = random.Random(0)
    seeds = [tensor("int16", [2, 1], tensor_content=b"abcd"), tensor("string", [2], tensor_content=b"\1\1ab")]
    for _ in range(3000):
        data = bytearray(rng.choice(seeds).SerializeToString())
        data[rng.randrange(len(data))] = rng.randrange(256)
        with contextlib.suppress(DecodeError, errors.OpError):
            values.decode_tensor(TensorProto.FromString(bytes(data)))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"s": b"SAME"}, b"SAME"),
        ({"i": 0}, 0),
        ({"f": 0.5}, 0.5),
        ({"b": False}, False),
        ({"type": "DT_FLOAT_REF"}, dtypes.float32),
        ({"type": "DT_INVALID"}, None),
        ({"shape": shape(-1, 2)}, TensorShape([None, 2])),
        ({"shape": {"unknown_rank": True}}, TensorShape(None)),
        ({"tensor": tensor("int32", [], int_val=[3])}, np.array(3, np.int32)),
        ({"func": {"name": "f", "attr": {"n": AttrValue(i=1)}}}, values.FunctionRef("f", {"n": 1})),
        ({"list": {"type": [1, 3]}}, (dtypes.float32, dtypes.int32)),
        ({"list": {}}, ()),
        ({}, ()),
    ],
)
def test_attributes(fields, expected):
    assert repr(values.decode_attr(AttrValue(**fields))) == repr(expected)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"placeholder": "T"}, "placeholder"), ({"list": {"i": [1], "f": [1]}}, "mixes"), ({"shape": shape(-2)}, "below")],
)
def test_bad_attributes(fields, cause):
    with pytest.raises(errors.OpError, match=cause):
        values.decode_attr(AttrValue(**fields))
