"""Checks each record's ways of running against each other, and its gradient against finite differences."""

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import (
    Maker,
    all_records,
    assert_same,
    constants,
    gradient_of,
    is_inexact,
    loosened_specs,
    weights_for,
)
from thalweg._engine.autodiff.planned import BackwardPlans
from thalweg._engine.core import registry
from thalweg._engine.runtime.recurring import Plans

RECORDS = all_records()
IN_SESSIONS = all_records(session=True)


def each(records):
    return pytest.mark.parametrize("record", records, ids=lambda record: record.name)


def test_every_raw_op_has_a_record():
    registry.load()
    assert registry.OPS.keys() - registry.USER_OPS <= {record.name for record in RECORDS + IN_SESSIONS}


def test_the_index_lists_every_raw_op():
    registry.load()
    assert registry.homes().keys() == registry.OPS.keys() - registry.USER_OPS, "Run scripts/index_ops.py."


@each(RECORDS)
def test_compiled_equals_eager(record, vector_bits_by_turns):
    for dtype in record.dtypes:
        for call in record.calls(dtype):
            run, tensors = record.bind(tf, call), constants(tf, call)
            assert_same(tf.function(run, jit_compile=True)(*tensors), run(*tensors), call, record.slack)


@each(IN_SESSIONS)
def test_sessions_keep_nothing_in_common(record):
    for call in record.calls(record.dtypes[0]):
        run, tensors = record.bind(tf, call), constants(tf, call)
        assert_same(run(*tensors), run(*tensors), call, 0)


@each(RECORDS)
def test_plans_give_the_same_bits(record, monkeypatch):
    def bits(function, tensors):
        return [
            (y.dtype, y.shape, y.numpy().tobytes() if y.dtype.size else np.asarray(y).tolist())
            for y in function(*tensors)
        ]

    for call in record.calls(record.dtypes[0]):
        run, tensors = record.bind(tf, call), constants(tf, call)
        has_gradient = record.differentiable and any(map(is_inexact, tensors))
        for function in (run, gradient_of(tf, run, weights_for(run(*tensors))))[: 1 + has_gradient]:
            want = bits(function, tensors)
            with monkeypatch.context() as patch:
                for kind in (Plans, BackwardPlans):
                    patch.setattr(kind, "calls_before", 1)
                assert [bits(function, tensors) for _ in range(3)][-1] == want, call


@each(RECORDS)
def test_partial_shapes(record):
    for call in record.samples(Maker(record.dtypes[0])):
        run, tensors = record.bind(tf, call), constants(tf, call)
        want = run(*tensors)
        for specs in loosened_specs(tf, call):
            concrete = tf.function(run).get_concrete_function(*specs)
            for inferred, actual in zip(concrete.structured_outputs, want):
                assert inferred.shape.is_compatible_with(actual.shape), (call, specs)
            assert_same(concrete(*tensors), want, (call, specs), record.slack)


@each([record for record in RECORDS if record.differentiable and {"float64", "complex128"} & {*record.dtypes}])
def test_gradient(record):
    for call in (call for t in ("float64", "complex128") if t in record.dtypes for call in record.samples(Maker(t))):
        run, tensors = record.bind(tf, call), constants(tf, call)
        weights = weights_for(run(*tensors))
        gradient = gradient_of(tf, run, weights)
        want = gradient(*tensors)
        assert_matches_finite_differences(run, call, weights, want)
        assert_same(tf.function(gradient, jit_compile=True)(*tensors), want, call, 10 * record.slack)
        for specs in list(loosened_specs(tf, call))[2:]:
            assert_same(tf.function(gradient, specs)(*tensors), want, (call, specs), 10 * record.slack)


def assert_matches_finite_differences(run, call, weights, gradients, step=1e-6):
    def loss(index, change):
        outputs = run(*(tf.constant(np.asarray(x + change) if i == index else x) for i, x in enumerate(call.arrays)))
        return sum(np.vdot(w, y.numpy()).real for y, w in zip(outputs, weights) if is_inexact(y))

    floating = [i for i, x in enumerate(call.arrays) if x.dtype.kind in "fc"]
    for index, gradient in zip(floating, gradients, strict=True):
        assert gradient.shape == call.arrays[index].shape, call
        for real, imaginary in np.random.default_rng(2).normal(size=(2, 2, *gradient.shape)):
            direction = real + 1j * imaginary if gradient.dtype.is_complex else real
            slope = (loss(index, step * direction) - loss(index, -step * direction)) / (2 * step)
            assert np.vdot(gradient.numpy(), direction).real == pytest.approx(slope, rel=1e-5, abs=1e-6), (call, index)


@each([record for record in RECORDS if record.bad(Maker(record.dtypes[0]))])
def test_bad_input_is_refused(record):
    for call in record.bad(Maker(record.dtypes[0])):
        run = record.bind(tf, call)
        for way in (run, tf.function(run, jit_compile=True)):
            with pytest.raises((tf.errors.OpError, ValueError, TypeError, IndexError)) as caught:
                way(*constants(tf, call))
            if record.name[0].isupper():
                assert record.name in str(caught.value) and "record.py:" in str(caught.value), call
