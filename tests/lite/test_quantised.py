"""Quantised TFLite ops against their definitions. conformance/test_lite_quantised.py compares many more with LiteRT."""

import numpy as np
import pytest

import thalweg as tf
from tests.lite.models import Builder, run
from thalweg._engine.formats.tflite import Quantization


def scaled(scale, zero_point, axis=0):
    scale = np.atleast_1d(np.float32(scale))
    return Quantization(scale, np.full(scale.shape, zero_point, np.int64), axis)


def outputs(builder, result, *feeds):
    return run(tf.lite.Interpreter(model_content=builder.case(result)[0]), feeds)[0]


def quantised(builder, code, *operands, scale, zero_point, out="INT8", **options):
    result = builder.op(code, *operands, out=out, **options)
    result.quantization = scaled(scale, zero_point)
    return result


@pytest.mark.parametrize("copies", [1, 50_000])  # interpreted and compiled
@pytest.mark.parametrize("type", ["INT8", "UINT8", "INT16", "INT32"])
def test_quantize_rounds_and_saturates(type, copies):
    x = np.tile(np.float32([-np.inf, -1e30, -2e7, -3e6, -1.4, 0, 0.2, 0.3, 40.1, 3e6, 2e7, 1e30, np.inf]), copies)
    builder, limits = Builder(), np.iinfo(type.lower())
    y = quantised(builder, "QUANTIZE", builder.input("FLOAT32", x.shape), scale=0.5, zero_point=4, out=type)
    expected = np.clip(np.rint(x.astype(float) * 2) + 4, limits.min, limits.max)
    np.testing.assert_array_equal(outputs(builder, y, x), expected)


def test_a_convolution_is_one_kernel_that_pads_with_the_zero_point(vector_bits_by_turns, compiled):
    rng, builder = np.random.default_rng(0), Builder()
    x, filters = (rng.integers(-127, 128, shape, np.int8) for shape in ((1, 20, 20, 16), (32, 3, 3, 16)))
    bias, scales = rng.integers(-9999, 9999, 32, np.int32), 2.0 ** rng.integers(-11, -9, 32)
    operands = (
        builder.input("INT8", x.shape, quantization=scaled(0.5, -20)),
        builder.tensor("INT8", filters.shape, data=filters, quantization=scaled(scales, 0)),
        builder.tensor("INT32", bias.shape, data=bias, quantization=scaled(scales / 2, 0)),
    )
    options = {"padding": "SAME", "stride_w": 1, "stride_h": 1, "fused_activation_function": "RELU"}
    found = outputs(builder, quantised(builder, "CONV_2D", *operands, scale=0.25, zero_point=-100, **options), x)

    padded = np.pad(x.astype(int) + 20, [(0, 0), (1, 1), (1, 1), (0, 0)])
    sums = np.einsum("nhwcij,fijc->nhwf", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)), filters)
    np.testing.assert_array_equal(found, np.clip(np.rint((sums + bias) * scales * 2) - 100, -100, 127))
    (region,) = compiled
    assert region.schedule.kernels[-1].anchor.is_product


@pytest.mark.parametrize("asymmetric", [False, True])
def test_dynamic_range_gives_each_row_its_own_scale(asymmetric):
    rng, builder = np.random.default_rng(0), Builder()
    x = np.float32(rng.uniform(-1, 2, (4, 64)) * [[1e-4], [1], [1e4], [0]])
    weights = rng.integers(-127, 128, (16, 64), np.int8)
    stored = builder.tensor("INT8", weights.shape, data=weights, quantization=scaled(0.01, 0))
    y = builder.op("FULLY_CONNECTED", builder.input("FLOAT32", x.shape), stored, asymmetric_quantize_inputs=asymmetric)
    expected = x @ weights.T * 0.01
    assert np.all(np.abs(outputs(builder, y, x) - expected) <= 0.02 * np.abs(expected).max(1, keepdims=True))


@pytest.mark.parametrize(("scale", "zero_point"), [(0, 0), (-1, 0), (np.nan, 0), (1, 300)])
def test_bad_parameters_name_the_tensor(scale, zero_point):
    builder = Builder()
    y = quantised(builder, "QUANTIZE", builder.input("FLOAT32", (2,)), scale=scale, zero_point=zero_point)
    with pytest.raises(ValueError, match="the tensor 't1' has a scale"):
        outputs(builder, y, np.float32([1, 2]))
