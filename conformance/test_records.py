"""Checks each record, and each raw op's signature, against real TensorFlow."""

import inspect

import pytest
import tensorflow
from tensorflow.python.framework import op_def_registry

import thalweg
from tests.ops.record import Maker, all_records, assert_same, constants, gradient_of, loosened_specs, weights_for
from thalweg._engine.core import registry

BOTH = (thalweg, tensorflow)
RECORDS = [record for record in all_records() if not record.differs]
WITH_SESSIONS = RECORDS + [record for record in all_records(session=True) if not record.differs]
registry.load()


def each(records):
    return pytest.mark.parametrize("record", records, ids=lambda record: record.name)


@each(WITH_SESSIONS)
def test_values(record):
    for dtype in record.dtypes:
        for call in record.calls(dtype):
            assert_same(*(record.bind(tf, call)(*constants(tf, call)) for tf in BOTH), call, record.slack)


@each([record for record in RECORDS if record.differentiable and {"float32", "complex64"} & {*record.dtypes}])
def test_gradients(record):
    for call in (call for dtype in ("float32", "complex64") if dtype in record.dtypes for call in record.calls(dtype)):
        weights = weights_for(record.bind(thalweg, call)(*constants(thalweg, call)))
        got, want = (gradient_of(tf, record.bind(tf, call), weights)(*constants(tf, call)) for tf in BOTH)
        assert_same(got, want, call, record.slack)


@each(RECORDS)
def test_static_shapes_say_no_less(record):
    def shapes(tf, call, level):
        function = (
            tensorflow.function(record.bind(tf, call), autograph=False)
            if tf is tensorflow
            else tf.function(record.bind(tf, call))
        )
        outputs = function.get_concrete_function(*list(loosened_specs(tf, call))[level]).structured_outputs
        return [thalweg.TensorShape(None if y.shape.rank is None else y.shape.as_list()) for y in outputs]

    for call in record.samples(Maker(record.dtypes[0])):
        for level in range(3):
            for ours, theirs in zip(*(shapes(tf, call, level) for tf in BOTH), strict=True):
                assert ours.is_subtype_of(theirs), (call, level)


@each([record for record in WITH_SESSIONS if record.bad(Maker(record.dtypes[0]))])
def test_exception_classes(record):
    def raised(tf, call):
        with pytest.raises(Exception) as caught:
            record.bind(tf, call)(*constants(tf, call))
        return caught.type.__name__

    for call in record.bad(Maker(record.dtypes[0])):
        assert raised(thalweg, call) == raised(tensorflow, call), call


@pytest.mark.parametrize("name", sorted(registry.OPS))
def test_signature(name):
    ours, theirs = registry.op(name).signature, op_def_registry.get(name)
    for arguments, definitions in ((ours.inputs, theirs.input_arg), (ours.outputs, theirs.output_arg)):
        assert [(a.name, getattr(a.type, "as_datatype_enum", a.type), a.length or "") for a in arguments] == [
            (d.name, d.type_attr or d.type_list_attr or d.type, d.number_attr) for d in definitions
        ]
    assert {*ours.parameters, *ours.defaults, *ours.inferred} == {attr.name for attr in theirs.attr}
    for parameter in inspect.signature(getattr(tensorflow.raw_ops, name)).parameters.values():
        if parameter.name != "name" and parameter.default not in (inspect.Parameter.empty, None):
            default = inspect.signature(getattr(thalweg.raw_ops, name)).parameters[parameter.name].default
            default = default.decode() if isinstance(default, bytes) else default
            if hasattr(default, "tolist"):
                assert tensorflow.make_ndarray(parameter.default).tolist() == default.tolist()
                continue
            assert parameter.default == (
                list(default) if isinstance(default, tuple) else getattr(default, "name", default)
            )


def test_defaults_are_stored_as_the_kind_that_tensorflow_reads():
    def kinds(op_def):
        return {attr.name: kind for attr in op_def.attr if (kind := attr.default_value.WhichOneof("value"))}

    for name in registry.OPS:
        ours, theirs = kinds(thalweg.Graph().op_def_for_type(name)), kinds(op_def_registry.get(name))
        assert all(ours[attr] == theirs[attr] for attr in ours.keys() & theirs.keys()), name
