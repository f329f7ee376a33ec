"""When tf.function traces, and what it accepts. Tests that take `tf` also run on TensorFlow, in conformance/."""

import collections
import copy
import dataclasses
import functools
import gc
import inspect
import pickle
import threading
import time
import weakref

import numpy as np
import pytest

import thalweg

Point = collections.namedtuple("Point", "x y")


def values(tf, results):
    return tf.nest.map_structure(lambda x: x if x is None else np.asarray(x).tolist(), results)


def test_traces_once_for_each_dtype_shape_and_python_value(tf):
    f = tf.function(lambda x, n=1: x * n)
    for expected, args in [
        (1, [tf.ones([2])]),
        (1, [tf.zeros([2])]),
        (1, [np.ones(2, np.float32)]),
        (1, [tf.ones([2]), 1]),
        (2, [tf.ones([3])]),
        (3, [np.ones(2)]),
        (4, [tf.ones([2]), 2]),
        (5, [np.float32(1)]),
        (5, [tf.constant(1.0)]),
    ]:
        f(*args)
        assert f.experimental_get_tracing_count() == expected


def test_every_spelling_of_a_call_gives_each_tensor_its_place(tf):
    @tf.function
    def f(a, b=None, c=None, *rest, k=None, **more):
        return a, b, c, rest, k, more

    one, two, three, four = map(tf.constant, (1, 2, 3, 4))
    for _ in range(3):
        assert values(tf, f(c=[three, four], a=one)) == (1, None, [3, 4], (), None, {})
        assert values(tf, f(one, z=two, k=three, w=four)) == (1, None, None, (), 3, {"z": 2, "w": 4})
        assert values(tf, f({"y": one, "x": two}, three, None, four)) == ({"y": 1, "x": 2}, 3, None, (4,), None, {})
        assert values(tf, f(b=Point(one, np.int32(2)), a=three)) == (3, Point(1, 2), None, (), None, {})
    assert f.experimental_get_tracing_count() == 4


def test_defaults_may_be_tensors(tf):
    default = tf.constant(10)
    f = tf.function(lambda x, y=default: x - y)
    assert [int(f(tf.constant(1))) for _ in range(2)] == [-9, -9]
    assert int(f(tf.constant(1), tf.constant(3))) == -2


def test_arrays_are_copied(tf):
    f, array = tf.function(lambda x: x), np.zeros(3)
    results = [f(array), f(array)]
    array += 1
    assert values(tf, results) == [[0, 0, 0]] * 2


def test_results(tf):
    v = tf.Variable(2)
    result = tf.function(lambda: {"a": v, "b": None, "c": [3, "s"], "d": ()})()
    assert values(tf, result) == {"a": 2, "b": None, "c": [3, b"s"], "d": ()}
    with pytest.raises(TypeError):
        tf.function(lambda: object())()


def test_a_list_that_changes_between_calls_is_traced_again(tf):
    f, items = tf.function(lambda xs: tf.constant(sum(xs))), [1]
    assert int(f(items)) == int(f(items)) == 1
    items.append(2)
    assert int(f(items)) == 3


@pytest.mark.parametrize("change", [lambda x: x["a"].append(1), lambda x: x.update(b=2), lambda x: x.update(a=[5])])
def test_changing_an_argument_is_an_error(tf, change):
    with pytest.raises(ValueError, match="x"):
        tf.function(change, autograph=False)({"a": [0]})


def test_bad_arguments(tf):
    f = tf.function(lambda x: 0)
    for args, error in [(({1},), TypeError), ((), TypeError), ((1, 2), TypeError), ((tf.TensorSpec([]),), ValueError)]:
        with pytest.raises(error):
            f(*args)


def test_python_values_of_different_types_or_signs_are_told_apart():
    f = thalweg.function(lambda x: repr(x))
    for x in (1, 1.0, True, 0.0, -0.0, float("nan"), float("nan"), (1,), [1]):
        assert f(x).numpy().decode() == repr(x)
    assert f.experimental_get_tracing_count() == 8


def test_an_argument_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        thalweg.function(lambda x: 0)(loop)


class Holder:
    def __init__(self, value):
        self.value = value

    def get(self):
        return self.value


@dataclasses.dataclass(frozen=True)
class Config:
    value: int


def test_objects_are_compared_by_their_own_equality(tf):
    f, first = tf.function(lambda x: tf.constant(x.value)), Config(1)
    assert [int(f(x)) for x in (first, Config(1), Config(2))] == [1, 1, 2]
    assert f.experimental_get_tracing_count() == 2


def test_a_new_object_never_gets_a_dead_ones_trace():
    f = thalweg.function(lambda x: x.value)
    assert [int(f(Holder(i))) for i in range(20)] == list(range(20))


def test_bound_methods_as_arguments_share_a_trace():
    f, holder, model = thalweg.function(lambda get: get()), Holder(3), Scaler(2.0)
    assert [int(f(holder.get)) for _ in range(3)] == [3] * 3
    assert [float(f(model.get)) for _ in range(3)] == [2] * 3
    assert f.experimental_get_tracing_count() == 2


@pytest.mark.parametrize("spell", [lambda x: x, lambda x: {"a": [x]}, lambda x: x.get])
def test_arguments_are_not_kept_alive(spell):
    f, holder = thalweg.function(lambda x: 1), Holder(1)
    f(spell(holder)), f(spell(holder))
    concrete, reference = f.get_concrete_function(spell(holder)), weakref.ref(holder)
    del holder
    gc.collect()
    assert reference() is None and int(concrete()) == 1
    assert f.pretty_printed_concrete_signatures() == ""


def test_a_variable_argument_and_its_buffer_are_not_kept_alive():
    f, v = thalweg.function(lambda v: v.assign_add(1.0)), thalweg.Variable(1.0)
    assert [float(f(v)), float(f(v))] == [2, 3]
    references = weakref.ref(v), weakref.ref(v._storage)
    del v
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_variable_arguments_may_alias(tf):
    @tf.function
    def f(a, b):
        a.assign_add(1)
        return b + 0

    v, w = tf.Variable(0), tf.Variable(10)
    assert [int(f(v, w)), int(f(v, v)), int(f(w, v)), int(w)] == [10, 2, 2, 11]


def test_methods(tf):
    class Model:
        factor = 5

        def __init__(self, factor):
            self.factor = factor

        @tf.function
        def __call__(self, x):
            return x * self.factor

        @staticmethod
        @tf.function
        def double(x):
            return x * 2

        @classmethod
        @tf.function
        def by_class(cls, x):
            return x * cls.factor

    class Child(Model):
        @tf.function
        def __call__(self, x):
            return super().__call__(x) + 1

    x, a = tf.constant(1), Model(3)
    results = a(x), Model(4)(x), a(x=x), Child(7)(x), a.double(x), Model.double(x), a.by_class(x), Model.__call__(a, x)
    assert values(tf, results) == (3, 4, 3, 8, 2, 2, 5, 3)
    assert a.__call__.experimental_get_tracing_count() == 1
    assert a.__call__.python_function(2) == 6


def test_function_over_static_and_class_methods():
    class Model:
        factor = 5
        double = thalweg.function(staticmethod(lambda x: x * 2))
        scale = thalweg.function(classmethod(lambda cls, x: x * cls.factor))

    assert [int(f(1)) for f in (Model.double, Model().double, Model.scale, Model().scale)] == [2, 2, 5, 5]


class Scaler:
    def __init__(self, factor):
        self.factor = thalweg.Variable(factor)
        self.wrapped, self.alias = thalweg.function(self.plain), self.scale

    def plain(self, x):
        return x * self.factor

    @thalweg.function(input_signature=[thalweg.TensorSpec([])])
    def scale(self, x):
        return x * self.factor

    @thalweg.function
    def get(self):
        return self.factor


@thalweg.function
def halve(x):
    return x / 2


def test_a_methods_traces_do_not_keep_its_instance_alive():
    model = Scaler(2.0)
    assert float(model.scale(1.0)) == 2
    assert model.scale == model.scale and list(inspect.signature(model.scale).parameters) == ["x"]
    references = weakref.ref(model), weakref.ref(model.factor._storage)
    del model
    gc.collect(), gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_use_their_own_variables(clone):
    model = Scaler(2.0)
    model.scale(1.0), model.wrapped(1.0)
    other = clone(model)
    other.factor.assign(3.0)
    assert [float(f(1.0)) for f in (other.scale, other.wrapped, other.alias)] == [3, 3, 3]
    assert [float(f(1.0)) for f in (model.scale, model.wrapped, model.alias)] == [2, 2, 2]
    assert clone(halve) is halve


def test_other_callables(tf):
    class Adder:
        def __call__(self, x, y=1):
            return x + y

    x = tf.constant(10)
    callables = Adder(), functools.partial(Adder(), y=2), functools.partial(Adder(), 3), tf.function(Adder()), abs
    assert [int(tf.function(f)(x)) for f in callables] == [11, 12, 13, 11, 10]


def test_a_wrapper_may_take_other_arguments_than_what_it_wraps():
    wrapper = functools.wraps(lambda x, y: None)(lambda self: self + 5)
    assert int(thalweg.function(wrapper)(self=1)) == 6


def test_reduce_retracing(tf):
    seen = []
    f = tf.function(lambda x: seen.append(x.shape), reduce_retracing=True)
    for shape in [2, 3], [3, 3], [4, 3], [4, 4], [9, 9], [5], [1, 1, 1]:
        f(tf.ones(shape))
    assert [shape.as_list() if shape.rank else None for shape in seen] == [[2, 3], [None, 3], [None, None], None]


def test_a_general_trace_serves_calls_that_fit_it(tf):
    f = tf.function(lambda x: x.shape[0] is None)
    assert not f(tf.ones([2]))
    f.get_concrete_function(tf.TensorSpec([None]))
    assert f(tf.ones([3])) and not f(tf.ones([2]))


def test_recursion_may_depend_on_python_values(tf):
    @tf.function
    def power(x, n):
        return x * power(x, n - 1) if n else tf.ones_like(x)

    assert int(power(tf.constant(2), 5)) == 32


def test_endless_recursion_is_explained():
    f = thalweg.function(lambda x: f(x + 1))
    with pytest.raises(RecursionError, match="calls itself"):
        f(thalweg.constant(1))


def test_run_functions_eagerly(tf):
    f = tf.function(lambda: tf.constant(tf.executing_eagerly()))
    assert not f() and not tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        assert f() and tf.config.functions_run_eagerly()
    finally:
        tf.config.run_functions_eagerly(False)


@pytest.mark.parametrize("option", ["implements", "attributes", "follow_type_hints"])
def test_unsupported_options_are_named(option):
    with pytest.raises(thalweg.errors.UnimplementedError, match=option):
        thalweg.function(**{f"experimental_{option}": "x"})


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (lambda i: thalweg.ones([i]), "b['k'] changed shape from (3,) to (4,). Pass reduce_retracing"),
        (lambda i: i, "b['k'] changed from 3 to 4. Each Python value"),
        (Holder, "b['k'] is another object"),
        (lambda i: [0] * i, "b['k'][3] is new"),
    ],
)
def test_frequent_retracing_names_the_argument(caplog, argument, expected):
    f = thalweg.function(lambda a, b: 0)
    for i in range(8):
        f(thalweg.ones([]), {"k": argument(i), "same": 1})
    (record,) = caplog.records
    heading, change = record.getMessage().split("\n  ")
    assert __file__ in heading and change.startswith(expected)


LEAK_USES = {
    "op": lambda tf, x: x + 1,
    "argument": lambda tf, x: tf.function(lambda y: y)(x),
    "capture": lambda tf, x: tf.function(lambda: x + 1)(),
    "result": lambda tf, x: tf.function(lambda: x)(),
    "assignment": lambda tf, x: tf.Variable(0.0).assign(x),
    "variable": lambda tf, x: tf.Variable(x),
    "numpy": lambda tf, x: x.numpy(),
    "array": lambda tf, x: np.array(x),
    "bool": lambda tf, x: bool(x),
    "print": lambda tf, x: tf.print(x),
    "py_function": lambda tf, x: tf.py_function(lambda y: 1.0, [x], tf.float32),
    "numpy_function": lambda tf, x: tf.numpy_function(abs, [x], tf.float32),
}


@pytest.mark.parametrize("use", LEAK_USES)
def test_a_leaked_tensor_says_what_to_change(use):
    leaked, problem = [], AttributeError if use == "numpy" else TypeError
    thalweg.function(lambda x: leaked.append(x + 1))(thalweg.constant(1.0))
    with pytest.raises(problem, match=r"made at .*test_function.py.*Return it from"):
        LEAK_USES[use](thalweg, leaked[0])


def test_concurrent_first_calls_trace_once():
    barrier, traces, results = threading.Barrier(4), [], []

    @thalweg.function
    def f(x):
        traces.append(time.sleep(0.02))
        return x + 1

    def call():
        barrier.wait()
        results.append(int(f(thalweg.constant(1))))

    threads = [threading.Thread(target=call) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(traces) == 1 and results == [2] * 4


def test_a_chain_far_deeper_than_the_recursion_limit():
    def chain(x):
        for _ in range(3000):
            x = -x
        return x

    f = thalweg.function(chain)
    assert int(f(thalweg.constant(1))) == 1
    graph = weakref.ref(f.get_concrete_function(thalweg.constant(1)).graph)
    del f
    gc.collect()
    assert graph() is None


def test_has_the_public_attributes_of_what_it_wraps():
    class Scale:
        def __init__(self):
            self.factor, self.get_concrete_function = thalweg.Variable(2.0), None

        def __call__(self, x):
            return x * self.factor

    function = thalweg.function(scale := Scale())
    assert function.factor is scale.factor
    assert function.get_concrete_function(thalweg.TensorSpec([]))(thalweg.constant(3.0)) == 6


def test_refuses_attributes_that_are_not_hints():
    with pytest.raises(thalweg.errors.UnimplementedError, match="_implements"):
        thalweg.function(abs, experimental_attributes={"api_implements": "abs", "_implements": "abs"})


def test_a_method_passes_for_a_function(tf):
    class Model:
        f = tf.function(lambda self: 1)

    assert isinstance(Model().f, type(Model.f))
