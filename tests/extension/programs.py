"""Programs that check ExtensionTypes. Each takes `tf`, so that conformance can hold TensorFlow to the same."""

import copy
import inspect
import typing
from collections.abc import Mapping

import numpy as np
import pytest

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def masked_class(tf):
    class Masked(tf.experimental.BatchableExtensionType):
        values: tf.Tensor
        mask: tf.Tensor
        unit: str = "m"

        shape = property(lambda self: self.values.shape)

        def __validate__(self):
            self.values.shape.assert_is_compatible_with(self.mask.shape)

        class Spec:
            def __init__(self, shape, dtype=tf.float32, unit="m"):
                self.values, self.mask, self.unit = tf.TensorSpec(shape, dtype), tf.TensorSpec(shape, tf.bool), unit

            def __validate__(self):
                if self.values.dtype == tf.string:
                    raise ValueError("no strings")

            shape = property(lambda self: self.values.shape)

    return Masked


def bag_class(tf):
    class Bag(tf.experimental.BatchableExtensionType):
        words: tf.RaggedTensor
        counts: tf.SparseTensor
        extra: Mapping[str, tf.Tensor]

    return Bag


def same(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), expected)


@program
def fields_are_converted(tf):
    class Everything(tf.experimental.ExtensionType):
        tensor: tf.Tensor
        shape: tf.TensorShape
        dtype: tf.DType
        pair: tuple[int, tf.Tensor]
        many: tuple[str, ...]
        table: Mapping[str, tf.Tensor]
        either: typing.Union[tf.Tensor, tf.RaggedTensor, None] = None  # noqa: UP007  (TensorFlow refuses `|`)

    good = [tf.Variable([1.0]), [2, None], "int8", [1, 2], ["a", "b"], {"k": 3}]
    x = Everything(*good)
    assert isinstance(x.tensor, tf.Tensor) and x.shape.as_list() == [2, None] and x.dtype is tf.int8
    assert x.pair[0] == 1 and int(x.pair[1]) == 2 and x.many == ("a", "b") and int(x.table["k"]) == 3
    assert x.either is None and isinstance(Everything(*good, tf.ragged.constant([[1], []])).either, tf.RaggedTensor)
    assert list(tf.experimental.extension_type.as_dict(x)) == list(inspect.signature(Everything).parameters)
    with pytest.raises(TypeError):
        x.table["k"] = 4
    for place, bad in enumerate([object(), "x", "no dtype", [1.5, 2], [1], [("k", 3)]]):
        with pytest.raises(TypeError):
            Everything(*good[:place], bad, *good[place + 1 :])
    with pytest.raises(TypeError):
        Everything(*good[:3])


@program
def bad_declarations(tf):
    base = tf.experimental.ExtensionType
    for error, body in [
        (TypeError, {"__annotations__": {"x": list[int]}}),
        (TypeError, {"__annotations__": {"x": Mapping[tf.Tensor, int]}}),
        (TypeError, {"__annotations__": {"x": int}, "x": "three"}),
        (ValueError, {"x": 3}),
        (ValueError, {"__annotations__": {"value_type": int}}),
        (ValueError, {"Spec": 3}),
        (ValueError, {"__annotations__": {"x": int}, "Spec": type("Spec", (), {"x": property(len)})}),
        (ValueError, {"__batch_encoder__": tf.experimental.ExtensionTypeBatchEncoder()}),
        (ValueError, {"__name__": "undotted name"}),
    ]:
        with pytest.raises(error):
            type(base)("Bad", (base,), body)
    with pytest.raises(AssertionError):
        base()


@program
def constructors_and_subclasses(tf):
    class Toy(tf.experimental.ExtensionType):
        name: str
        price: tf.Tensor

        def __init__(self, name, price, discount=0.0):
            self.name, self.price = name, price * (1 - discount)

    class Dated(Toy):
        year: int = 2000
        shop: str

    class Forgetful(Toy):
        def __init__(self):
            self.name = "x"

    same(Toy("ball", 4.0, discount=0.5).price, 2.0)
    assert [x.kind.name for x in inspect.signature(Dated).parameters.values()][2:] == [
        "POSITIONAL_OR_KEYWORD",
        "KEYWORD_ONLY",
    ]
    dated = Dated("top", 1.0, shop="here")
    assert isinstance(dated, Toy) and dated.year == 2000 and Dated.Spec.value_type is Dated
    assert repr(dated).endswith(f"Dated(name='top', price={dated.price!r}, year=2000, shop='here')")
    with pytest.raises(ValueError):
        Forgetful()
    for change in (lambda: setattr(dated, "year", 1), lambda: setattr(dated, "new", 1), lambda: delattr(dated, "year")):
        with pytest.raises(AttributeError):
            change()


@program
def equality_and_copies(tf):
    Masked = masked_class(tf)
    x = Masked([1.0, 2.0], [True, False])
    assert x == Masked([1.0, 2.0], [True, False]) and x == copy.deepcopy(x) and not tf.is_tensor(x)
    assert x != Masked([1.0, 3.0], [True, False]) and x != Masked([1.0, 2.0], [True, False], "s") and x != 1
    with pytest.raises(ValueError):
        Masked([1.0], [True, False])
    with pytest.raises(TypeError):
        hash(x)
    equal = tf.function(lambda a, b: a == b, input_signature=[Masked.Spec([None])] * 2)
    assert not equal(Masked([1.0], [True]), Masked([1.0, 1.0], [True, True])) and equal(x, x)


@program
def specs(tf):
    Masked = masked_class(tf)
    x, wide = Masked([1.0, 2.0], [True, False]), Masked.Spec([None])
    spec = tf.type_spec_from_value(x)
    assert isinstance(spec, tf.experimental.ExtensionTypeSpec) and spec.shape == [2]
    assert (
        spec == Masked.Spec([2]) == Masked.Spec.from_value(x) == copy.copy(spec) and len({spec, Masked.Spec([2])}) == 1
    )
    assert spec.is_subtype_of(wide) and not wide.is_subtype_of(spec) and wide.is_compatible_with(x)
    assert spec.most_specific_common_supertype([Masked.Spec([3])]) == wide
    assert spec.most_specific_common_supertype([Masked.Spec([2], unit="s")]) is None
    assert repr(wide).endswith(f"Masked.Spec(values={wide.values!r}, mask={wide.mask!r}, unit='m')")
    with pytest.raises(ValueError):
        Masked.Spec([2], tf.string)
    with pytest.raises(TypeError):
        bag_class(tf).Spec(tf.TensorSpec([1]), tf.SparseTensorSpec([1]), {})
    with pytest.raises(AttributeError):
        spec.unit = "s"


@program
def nests(tf):
    x = masked_class(tf)([1.0, 2.0], [True, False], "s")
    assert tf.nest.flatten([x])[0] is x and len(tf.nest.flatten(x, expand_composites=True)) == 2
    y = tf.nest.map_structure(lambda part: part[:1], x, expand_composites=True)
    assert y.unit == "s" and tf.type_spec_from_value(y).shape == [1]
    same(tf.nest.pack_sequence_as(x, [x.values * 2, x.mask], expand_composites=True).values, [2, 4])


@program
def tracing(tf):
    Masked, seen = masked_class(tf), []

    def doubled(x):
        seen.append((x.shape.as_list(), x.unit))
        return Masked(x.values * 2, x.mask, x.unit)

    two, three = Masked([1.0, 2.0], [True, False]), Masked([1.0, 2.0, 3.0], [True] * 3)
    f = tf.function(doubled)
    same(f(f(two)).values, [4, 8])
    assert f(Masked([1.0, 2.0], [True, False], "s")).unit == "s" and f(three).shape == [3]
    assert seen == [([2], "m"), ([2], "s"), ([3], "m")]
    for g in tf.function(doubled, input_signature=[Masked.Spec([None])]), f.get_concrete_function(Masked.Spec([None])):
        assert g(two).shape == [2] and g(three).shape == [3]
    assert seen[3:] == [([None], "m")] * 2
    relaxed = tf.function(doubled, reduce_retracing=True)
    relaxed(two), relaxed(three), relaxed(Masked([1.0], [True]))
    assert seen[5:] == [([2], "m"), ([None], "m")]


@program
def branches(tf):
    Masked, Bag = masked_class(tf), bag_class(tf)

    def bag(words):
        return Bag(words, words.to_sparse(), {"n": words.nrows()})

    @tf.function
    def choose(flag, x, words):
        if flag:
            y, z = x, bag(words)
        else:
            y, z = Masked(x.values[:1], x.mask[:1]), bag(words[:1])
        assert y.shape.as_list() == [None] and z.words.shape[0] is None
        return y, z, z.words.nrows()

    x, words = Masked([1.0, 2.0], [True, False]), tf.ragged.constant([[1, 2], [3]])
    y, z, count = choose(tf.constant(False), x, words)
    assert y.shape == [1] and z.words.to_list() == [[1, 2]] and count == 1
    assert choose(tf.constant(True), x, words)[2] == 2
    with pytest.raises((TypeError, ValueError)):
        tf.function(lambda flag: tf.cond(flag, lambda: x, lambda: Masked(x.values, x.mask, "s")))(tf.constant(True))


@program
def loops(tf):
    Masked, Bag = masked_class(tf), bag_class(tf)
    x = Masked([1.0], [True])

    def longer(i, x):
        return i + 1, Masked(tf.concat([x.values, x.values * 2], 0), tf.tile(x.mask, [2]))

    def loop(body, start, *invariant):
        shapes = (tf.TensorShape([]), *invariant) if invariant else None
        return tf.function(lambda: tf.while_loop(lambda i, _: i < 2, body, (0, start), shapes))()[1]

    @tf.function
    def halved(x, times):
        for _ in tf.range(times):
            x = Masked(x.values / 2, x.mask)
        return x

    same(halved(x, 2).values, [0.25])
    same(loop(longer, x, Masked.Spec([None])).values, [1, 2, 2, 4])
    for bad in longer, lambda i, x: (i + 1, Masked(x.values, x.mask, "s")):
        with pytest.raises((TypeError, ValueError)):
            loop(bad, x)
    words = tf.ragged.constant([[1, 2], [3]])
    start = Bag(words, tf.sparse.eye(2), {})
    spec = Bag.Spec(tf.RaggedTensorSpec([None, None], tf.int32), tf.SparseTensorSpec([2, 2]), {})
    wider = loop(lambda i, b: (i + 1, Bag(b.words[:, 1:] + 1, b.counts, {})), start, spec)
    taller = loop(lambda i, b: (i + 1, Bag(tf.concat([b.words, b.words[-1:]], 0), b.counts, {})), start, spec)
    assert wider.words.to_list() == [[], []] and taller.words.to_list() == [[1, 2], [3], [3], [3]]


@program
def mapping(tf):
    Masked, Bag = masked_class(tf), bag_class(tf)
    x = Masked([[1.0, 2.0], [3.0, 4.0]], [[True, False], [True, True]])
    words = tf.ragged.constant([[[1.0], [2.0, 3.0]], [[4.0]]])
    bags = Bag(words, tf.sparse.eye(2), {"n": [5, 6]})

    def run(x, bags):
        return (
            tf.map_fn(lambda row: tf.reduce_sum(row.values[row.mask]), x, fn_output_signature=tf.float32),
            tf.map_fn(lambda row: Masked(-row.values, ~row.mask), x),
            tf.map_fn(lambda row: Masked(row, row > 2), x.values, fn_output_signature=Masked.Spec([2])),
            tf.map_fn(lambda b: Bag(b.words * 2, b.counts * 3.0, {"n": b.extra["n"] + 1}), bags),
            tf.map_fn(lambda pair: (pair[0][::-1], pair[1]), (bags.words, bags.counts)),
        )

    for f in run, tf.function(run):
        sums, negated, made, scaled, (backwards, _) = f(x, bags)
        same(sums, [1, 7]), same(negated.values, -x.values), same(made.mask, [[False, False], [True, True]])
        same(tf.sparse.to_dense(scaled.counts), 3 * np.eye(2)), same(scaled.extra["n"], [6, 7])
        assert scaled.words.to_list() == [[[2], [4, 6]], [[8]]] and backwards.to_list() == [[[2, 3], [1]], [[4]]]
    same(tf.vectorized_map(lambda row: Masked(row.values + 1, row.mask), x).values, [[2, 3], [4, 5]])


@program
def own_batch_encoder(tf):
    class Encoder(tf.experimental.ExtensionTypeBatchEncoder):
        def batch(self, spec, batch_size):
            return Point.Spec(*[tf.TensorSpec([batch_size, *spec.x.shape])] * 2)

        def unbatch(self, spec):
            return Point.Spec(*[tf.TensorSpec(spec.x.shape[1:])] * 2)

        def encode(self, spec, value, minimum_rank=0):
            return {"xy": tf.stack([value.x, value.y], -1)}

        def decode(self, spec, encoded_value):
            return Point(*tf.unstack(encoded_value["xy"], axis=-1))

        def encoding_specs(self, spec):
            return {"xy": tf.TensorSpec([*spec.x.shape, 2])}

    class Point(tf.experimental.BatchableExtensionType):
        __batch_encoder__ = Encoder()
        x: tf.Tensor
        y: tf.Tensor

    same(tf.map_fn(lambda p: Point(p.y, p.x), Point([1.0, 2.0, 3.0], [4.0, 5.0, 6.0])).x, [4, 5, 6])


@program
def gradients(tf):
    Masked = masked_class(tf)

    class OfValues:
        def get_gradient_components(self, value):
            return value.values

        def replace_gradient_components(self, value, gradient):
            return Differentiable(gradient, value.mask)

    class Differentiable(Masked):
        __composite_gradient__ = OfValues()

    squared = tf.function(lambda x: type(x)(x.values**2, x.mask))
    x, z = Masked([1.0, 2.0], [True, False]), Differentiable([3.0], [True])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x.values, z.values])
        y, w = tf.map_fn(squared, x), squared(z)
        stopped, copied = tf.stop_gradient(x), tf.identity(x)
    assert tape.gradient(stopped.values, x.values) is None and copied == x
    same(tape.gradient(y.values, x.values), [2, 4])
    same(tape.gradient(w, {"z": z})["z"].values, [6])
    assert tape.gradient(y.values, z) is None
    with pytest.raises(ValueError):
        tape.gradient(y.values, x)


@program
def dispatching(tf):
    Masked = masked_class(tf)

    @tf.experimental.dispatch_for_binary_elementwise_apis(Masked, Masked)
    def binary(function, x, y):
        return Masked(function(x.values, y.values), x.mask & y.mask)

    @tf.experimental.dispatch_for_api(tf.stack)
    def stack(values: list[Masked], axis=0):
        return Masked(tf.stack([x.values for x in values], axis), tf.stack([x.mask for x in values], axis))

    x = Masked([1.0, 2.0], [True, False])
    try:
        same(tf.function(lambda x: tf.stack([tf.add(x, x), x]))(x).values, [[2, 4], [1, 2]])
    finally:
        for target in binary, stack:
            tf.experimental.unregister_dispatch_for(target)
    with pytest.raises((TypeError, ValueError)):
        tf.add(x, x)


@program
def datasets(tf):
    Masked, Bag = masked_class(tf), bag_class(tf)
    rows = tf.data.Dataset.from_tensor_slices(Masked([1.0, 2.0, 3.0], [True, False, True]))
    batches = rows.map(lambda x: Masked(x.values * 2, x.mask)).batch(2)
    assert rows.element_spec == Masked.Spec([]) and batches.element_spec == Masked.Spec([None])
    assert [x.values.numpy().tolist() for x in batches] == [[2, 4], [6]]
    assert [float(x.values) for x in batches.unbatch()] == [2, 4, 6]
    words = tf.ragged.constant([[1, 2], [3]])
    (bag,) = tf.data.Dataset.from_tensor_slices(Bag(words, words.to_sparse(), {"n": [5, 6]})).batch(2)
    assert bag.words.to_list() == [[1, 2], [3]]
    same(tf.sparse.to_dense(bag.counts), [[1, 2], [3, 0]])
    records = [{"a": 1, "b": [1, 2]}, {"a": 2, "b": []}, {"a": 3, "b": [4]}]
    structured = tf.data.Dataset.from_tensor_slices(tf.experimental.StructuredTensor.from_pyval(records))
    assert [x.to_pyval() for x in structured.batch(2)] == [records[:2], records[2:]]
