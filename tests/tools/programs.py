"""Programs that take the library as `tf`. Each comes with its outcome, which conformance/ checks on TensorFlow."""

import numpy as np


def outcome(function, *args):
    try:
        function(*args)
    except Exception as error:
        return type(error).__name__
    return "ok"


FAILS = "InvalidArgumentError"
# The assertion, its tensors, and what happens: eagerly or with constants, and when nothing is known while tracing.
ASSERTIONS = [
    (lambda d, x, y: d.assert_equal(x, y), [[1, 1], 1], "ok", "ok"),
    (lambda d, x, y: d.assert_equal(x, y), [["a", "b"], ["a", "a"]], FAILS, FAILS),
    (lambda d, x, y: d.assert_none_equal(x, y), [[1, 2], 2], FAILS, FAILS),
    (lambda d, x, y: d.assert_less_equal(x, y), [[1.0, 2.0], 2.0], "ok", "ok"),
    (lambda d, x, y: d.assert_greater(x, y), [[3.0, 2.0], 2.0], FAILS, FAILS),
    (lambda d, x, y: d.assert_greater_equal(x, y), [[np.nan], 2.0], FAILS, FAILS),
    (lambda d, x: d.assert_positive(x), [[1, 0]], FAILS, FAILS),
    (lambda d, x: d.assert_non_negative(x), [[1, 0]], "ok", "ok"),
    (lambda d, x: d.assert_negative(x), [[]], "ok", "ok"),
    (lambda d, x: d.assert_non_positive(x), [[0.0, 1.0]], FAILS, FAILS),
    (lambda d, x: d.assert_rank(x, 1), [[1]], "ok", "ok"),
    (lambda d, x: d.assert_rank(x, 2), [[1]], "ValueError", FAILS),
    (lambda d, x, rank: d.assert_rank_at_least(x, rank), [[1], 2], "ValueError", FAILS),
    (lambda d, x: d.assert_rank_in(x, [0, 1]), [[1]], "ok", "ok"),
    (lambda d, x: d.assert_rank_in(x, [0, 2]), [[1]], "ValueError", FAILS),
    (lambda d, x: d.assert_rank(x, 1.0), [[1]], "TypeError", "TypeError"),
    (lambda d, x: d.assert_scalar(x), [1], "ok", "ValueError"),
    (lambda d, x: d.assert_integer(x), [1.0], "TypeError", "TypeError"),
    (lambda d, x: d.assert_proper_iterable(x), [[1]], "TypeError", "TypeError"),
    (lambda d, x, y: d.assert_same_float_dtype([x, None, y]), [1.0, 1], "ValueError", "ValueError"),
    (lambda d, x, y: d.assert_shapes([(x, "NM"), (y, ("M",))]), [[[1, 2]], [1, 2]], "ok", "ok"),
    (lambda d, x, y: d.assert_shapes([(x, "NM"), (y, ("N",))]), [[[1, 2]], [1, 2]], "ValueError", FAILS),
    (lambda d, x, y: d.assert_shapes([(x, (..., 2)), (y, ())]), [[[1, 2]], 1], "ok", "ok"),
    (lambda d, x: d.assert_shapes([(x, (None, 3))]), [[[1, 2]]], "ValueError", FAILS),
    (lambda d, x: d.assert_shapes([(x, "..")]), [[1, 2]], "ValueError", FAILS),
    (lambda d, x: d.assert_shapes([(x, ("N", ...))]), [[1, 2]], "ValueError", "ValueError"),
]


def assertion_outcomes(tf, check, values):
    """Eagerly, on constants while tracing, and on arguments of unknown rank."""

    def run(*tensors):
        check(tf.debugging, *tensors)

    def on_constants():
        run(*map(tf.constant, values))

    tensors = list(map(tf.constant, values))
    specs = [tf.TensorSpec(None, x.dtype) for x in tensors]
    traced = tf.function(on_constants, autograph=False).get_concrete_function
    return outcome(on_constants), outcome(traced), outcome(tf.function(run, specs, autograph=False), *tensors)


def masked_classes(tf):
    class Masked(tf.__internal__.CompositeTensor):
        def __init__(self, values, mask):
            self.values, self.mask = tf.convert_to_tensor(values), tf.convert_to_tensor(mask)

        @property
        def _type_spec(self):
            return MaskedSpec(self.values.shape, self.values.dtype)

    class MaskedSpec(tf.TypeSpec):
        value_type = Masked

        def __init__(self, shape, dtype):
            self.shape, self.dtype = tf.TensorShape(shape), dtype

        def _serialize(self):
            return self.shape, self.dtype

        @property
        def _component_specs(self):
            return {"values": tf.TensorSpec(self.shape, self.dtype), "mask": tf.TensorSpec(self.shape, tf.bool)}

        def _to_components(self, value):
            return {"values": value.values, "mask": value.mask}

        def _from_components(self, components):
            return Masked(**components)

    return Masked, MaskedSpec


def user_specs_compare(tf):
    _, Spec = masked_classes(tf)
    two, three, loose = (Spec([size], tf.float32) for size in (2, 3, None))
    assert two == Spec([2], tf.float32) and hash(two) == hash(Spec([2], tf.float32)) and two != three
    assert two.is_subtype_of(loose) and not loose.is_subtype_of(two)
    assert loose.is_compatible_with(two) and not two.is_compatible_with(three)
    assert two.most_specific_common_supertype([three]) == loose
    assert two.most_specific_common_supertype([Spec([2], tf.int32)]) is None
    assert tf.nest.flatten(two, expand_composites=True) == [tf.TensorSpec([2], tf.bool), tf.TensorSpec([2])]
    packed = tf.nest.pack_sequence_as([two], [tf.constant([True, False]), tf.ones(2)], expand_composites=True)
    assert tf.type_spec_from_value(packed[0]) == two


def user_specs_in_functions(tf):
    Masked, Spec = masked_classes(tf)

    def doubled(x):
        x = tf.cond(x.mask[0], lambda: Masked(2 * x.values, x.mask), lambda: x)
        return tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, Masked(x.values + 1, x.mask)), (0, x))[1]

    values = [Masked([1.0] * n, [True] * n) for n in (1, 2, 3, 3)]
    for options, traces in [
        ({}, 3),
        ({"reduce_retracing": True}, 2),
        ({"input_signature": [Spec([None], tf.float32)]}, 1),
    ]:
        function = tf.function(doubled, autograph=False, **options)
        assert [function(x).values.numpy().sum() for x in values] == [4, 8, 12, 12]
        assert function.experimental_get_tracing_count() == traces
    assert outcome(function, Masked([1], [True])) == "TypeError"


def tensor_arrays_and_none_have_specs(tf):
    array = tf.TensorArray(tf.int32, 2, element_shape=[]).write(0, 5).write(1, 6)
    spec = tf.TensorArraySpec([], tf.int32)
    assert tf.TensorArraySpec.from_value(array) == spec and spec.is_subtype_of(tf.TensorArraySpec(None, tf.int32))
    assert not spec.is_compatible_with(tf.TensorArraySpec([], tf.float32))
    assert spec._from_components(spec._to_components(array)).stack().numpy().tolist() == [5, 6]
    assert tf.type_spec_from_value(None) == tf.NoneTensorSpec()


def classes_choose_their_traces(tf):
    class FruitType(tf.types.experimental.TraceType):
        def __init__(self, fruit):
            self.fruit = fruit

        def is_subtype_of(self, other):
            return self == other

        def most_specific_common_supertype(self, others):
            return self if all(self == other for other in others) else None

        def placeholder_value(self, placeholder_context):
            return self.fruit

        def cast(self, value, context):
            return self.fruit

        def __eq__(self, other):
            return isinstance(other, FruitType) and self.fruit.size == other.fruit.size

        def __hash__(self):
            return self.fruit.size

    class Fruit:
        def __init__(self, size):
            self.size = size

        def __tf_tracing_type__(self, context):
            return FruitType(self)

    function = tf.function(lambda fruit, x: fruit.size * x, autograph=False)
    assert [int(function(Fruit(size), tf.constant(2))) for size in (1, 1, 3, 1)] == [2, 2, 6, 2]
    assert function.experimental_get_tracing_count() == 2
    assert int(function.get_concrete_function(Fruit(3), tf.constant(2))(Fruit(3), tf.constant(5))) == 15
    assert isinstance(function, tf.types.experimental.PolymorphicFunction)


def device_specs(tf):
    spec = tf.DeviceSpec.from_string("/job:a/cpu:0")
    assert (spec.job, spec.task, spec.device_type, spec.device_index) == ("a", None, "CPU", 0)
    assert spec.make_merged_spec(tf.DeviceSpec(task="1", device_type="gpu")).to_string() == "/job:a/task:1/device:GPU:0"
    assert spec.replace(device_index=None).to_string() == "/job:a/device:CPU:*"
    with tf.Graph().as_default() as graph:
        with graph.device(spec):
            x = tf.constant(1)
        with graph.device("/gpu:1"), graph.colocate_with(x):
            assert tf.constant(2).device == x.device == "/job:a/device:CPU:0"


def graphs_guard_feeds_and_fetches(tf):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x, y = tf.constant(1), tf.constant(2)
        graph.prevent_feeding(x)
        graph.prevent_fetching(y.op)
        assert (graph.is_feedable(x), graph.is_feedable(y), graph.is_fetchable(y)) == (False, True, False)
        assert "ok" not in (outcome(session.run, x, {x: 3}), outcome(session.run, y))
        assert x.op.colocation_groups() == [b"loc:@Const"] and graph.op_def_for_type("Neg").name == "Neg"
        graph.seed = 7
        assert tf.compat.v1.random.get_seed(3) == (7, 3)


def version_1_assertions_gate_their_users(tf):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32)
        checks = [
            v1.assert_positive(x, [x], message="sign"),
            v1.debugging.assert_shapes([(x, (2,))]),
            v1.assert_rank(x, 1),
        ]
        with tf.control_dependencies(checks):
            y = x + 1
        assert [outcome(session.run, y, {x: value}) for value in ([1, 2], [1, -2], [1])] == ["ok", FAILS, FAILS]


def registered_conversions(tf):
    class Celsius:
        degrees = 20.0

    tf.register_tensor_conversion_function(
        Celsius, lambda x, dtype=None, name=None, as_ref=False: tf.constant(x.degrees)
    )
    tf.register_tensor_conversion_function(Celsius, lambda *args, **kwargs: NotImplemented, priority=1)
    assert float(tf.convert_to_tensor(Celsius())) == float(tf.constant(0.0) + Celsius()) == 20
    assert outcome(tf.register_tensor_conversion_function, int, float) == "TypeError"


def shapes_and_specs_have_messages(tf):
    spec = tf.TensorSpec([None, 2], tf.int64, "x")
    assert tf.TensorShape(spec.shape.as_proto()).as_list() == [None, 2]
    assert tf.TensorSpec.experimental_from_proto(spec.experimental_as_proto()) == spec
    with tf.name_scope("a"), tf.name_scope("b"):
        assert tf.get_current_name_scope() == "a/b"


def constants_of_tensors(tf):
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = tf.constant(x + x)
    assert float(tape.gradient(y, x)) == 2
    with tf.Graph().as_default():
        fed = tf.compat.v1.placeholder(tf.int32, [2], "fed")
        assert (outcome(tf.constant, fed), str(fed)) == ("TypeError", 'Tensor("fed:0", shape=(2,), dtype=int32)')


def jacobians(tf):
    for jacobian in tf.test.compute_gradient(lambda x: x[:1] * 2j, [tf.constant([1j, 2])]):
        np.testing.assert_allclose(jacobian[0], [[0, -2, 0, 0], [2, 0, 0, 0]])
    arguments = [np.arange(6.0).reshape(3, 2), np.float64(2), np.float32([1])]
    with tf.Graph().as_default(), tf.compat.v1.Session():
        in_graph = tf.test.compute_gradient(lambda x: x * x, [tf.constant([1.0, 2.0])])
    np.testing.assert_allclose(in_graph, [[[[2, 0], [0, 4]]]] * 2)
    theoretical, numerical = tf.test.compute_gradient(lambda x, y, _: tf.gather(x, [2, 2]) * y, arguments)
    assert [(x.shape, x.dtype.name) for x in numerical] == [
        ((4, 6), "float64"),
        ((4, 1), "float64"),
        ((4, 1), "float32"),
    ]
    for a, b in zip(theoretical, numerical):
        np.testing.assert_allclose(a, b)


def case_assertions(tf):
    case, x = tf.test.TestCase(), tf.constant([1.0, np.nan])
    rows = tf.ragged.constant([[1.0, 2.0], [3.0]])
    # Each method, with arguments that pass and then with some that fail.
    table = {
        "AllEqual": [(x, [1, np.nan]), (x, [[1, np.nan]]), (x, [2, np.nan])],
        "NotAllEqual": [(tf.constant(["é"]), ["e"]), (tf.constant(["é"]), ["é"]), (rows, [[1, 2], [3]])],
        "AllClose": [({"a": [x, 1.0]}, {"a": [x + 1e-7, 1]}), ({"a": x}, {"b": x}), ([x, 1.0], [x, 1.1]), (x, [1, 0])],
        "NotAllClose": [(rows, [[1.0, 2.0], [3.1]]), (rows, rows), (tf.Variable(1.0), 1)],
        "AllCloseAccordingToType": [(tf.constant(1, tf.bfloat16), 1.005), (tf.constant(1, tf.half), 1.005)],
        "Near": [(x[0], 1.1, 0.2), (1, 1.3, 0.2), (np.nan, np.nan, 1)],
        "ArrayNear": [([1, 2], [1.1, 2], 0.2), ([1, 2], [1.3, 2], 0.2)],
        "NDArrayNear": [(np.zeros(2), np.ones(2), 1.5), (np.zeros(2), np.ones(2), 1.4)],
        "AllGreater": [([2, 3], 1), ([1, 3], 1), (x, 0)],
        "AllGreaterEqual": [([1, 3], 1), ([0, 3], 1)],
        "AllLess": [([0], 1), ([1], 1)],
        "AllLessEqual": [([1], 1), ([2], 1)],
        "AllInRange": [([0, 1], 0, 1), ([0, 1], 0, 1, True), ([0, 1], 0, 1, False, True), (x, 0, 2), (["a"], 0, 1)],
        "AllInSet": [(tf.constant([1, 2]), {1, 2, 3}), ([1, 4], {1, 2})],
        "DTypeEqual": [(x, np.float32), (x, np.float64)],
        "ShapeEqual": [(np.zeros(2), x), (np.zeros(3), x)],
        "DictEqual": [({"a": x, "b": "c"}, {"a": x + 1e-7, "b": "c"}), ({"a": x}, {"a": x + 1}), ({"a": 1}, {})],
        "DeviceEqual": [("/cpu:0", "/device:CPU:0"), ("/cpu:0", "/cpu:1")],
        "Len": [(x, 2), (x, 3), (5, 1)],
        "Empty": [([],), ([1],)],
        "NotEmpty": [([1],), ([],)],
        "Between": [(1, 1, 2), (3, 1, 2)],
        "StartsWith": [("ab", "a"), ("ab", "b")],
        "NotStartsWith": [("ab", "b"), ("ab", "a")],
        "EndsWith": [("ab", "b"), ("ab", "a")],
        "NotEndsWith": [("ab", "a"), ("ab", "b")],
        "IsSubclass": [(bool, int), (int, bool)],
        "NotIsSubclass": [(int, bool), (bool, int)],
        "SameElements": [([1, 2, 2], [2, 1]), ([1], [1, 2]), ([1, 2], [1])],
        "NoCommonElements": [([1], [2]), ([1], [1])],
        "SequenceStartsWith": [([1], [1, 2]), ([2], [1, 2]), ([], [1])],
        "ContainsSubsequence": [([1, 2, 3], [1, 3]), ([1, 2, 3], [3, 1])],
        "ContainsExactSubsequence": [([1, 2, 3], [2, 3]), ([1, 2, 3], [1, 3])],
        "ContainsInOrder": [(["a", "c"], "a\nbc"), (["c", "a"], "abc")],
        "RegexMatch": [("abc", ["x", "b."]), ("abc", ["x"])],
        "DictAlmostEqual": [({1: 1.0}, {1: 1 + 1e-9}), ({1: 1.0}, {1: 1.1})],
        "MappingEqual": [({1: 2}, {1: 2}), ({1: 2}, {1: 3})],
        "JsonEqual": [("[1, 2]", "[1,2]"), ("[1]", "[2]")],
        "RaisesWithLiteralMatch": [(KeyError, "1", {}.pop, 1), (KeyError, "2", {}.pop, 1)],
    }
    for name, calls in table.items():
        found = [outcome(getattr(case, f"assert{name}"), *arguments) for arguments in calls]
        assert found == ["ok"] + ["AssertionError"] * (len(calls) - 1), (name, found)
    with case.assertRaisesIncompatibleShapesError():
        x + tf.ones(3)

    @tf.function(autograph=False)
    def checked(y):
        case.assertAllClose(y, 1)

    assert outcome(checked, tf.constant(1.0)) == "ok" != outcome(checked, tf.constant(2.0))


def graph_defs_compare(tf):
    def made(*values):
        with tf.Graph().as_default() as graph:
            for value in values:
                tf.constant([value] * 2, name=f"c{int(value)}")
        return graph.as_graph_def()

    others = made(2.0, 1.0), made(1.0, 2.5), made(1.0)
    found = [outcome(tf.test.assert_equal_graph_def, made(1.0, 2.0), other) for other in others]
    assert found == ["ok", "AssertionError", "AssertionError"]


PROGRAMS = [
    user_specs_compare,
    user_specs_in_functions,
    tensor_arrays_and_none_have_specs,
    classes_choose_their_traces,
    device_specs,
    graphs_guard_feeds_and_fetches,
    version_1_assertions_gate_their_users,
    registered_conversions,
    shapes_and_specs_have_messages,
    constants_of_tensors,
    jacobians,
    case_assertions,
    graph_defs_compare,
]
