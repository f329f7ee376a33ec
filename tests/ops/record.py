"""One record for each op or function. `test_records.py` and `conformance/test_records.py` derive all checks from it."""

import dataclasses
import functools
import importlib
import os
import pkgutil
from collections.abc import Callable, Sequence

import numpy as np

from thalweg import raw_ops
from thalweg._engine.base import nest
from thalweg._engine.base.dtypes import as_dtype

FLOATS = ("float32", "float64", "float16")
INTEGERS = ("int32", "int64", "uint8")
REALS = FLOATS + INTEGERS
EVERY_KIND = ("float32", "float64", "int64", "uint8", "bool", "string")

# Relative to the largest expected element.
TOLERANCE = {
    "float64": 1e-12,
    "complex128": 1e-12,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float16": 4e-3,
    "bfloat16": 3e-2,
}


class Call:
    """Arguments. NumPy arrays among them are fed as tensors; everything else stays a Python constant."""

    def __init__(self, *args, **kwargs):
        self.leaves, self.structure = nest.split((args, kwargs))
        self.arrays = [leaf for leaf in self.leaves if isinstance(leaf, np.ndarray)]

    def filled(self, tensors):
        tensors = iter(tensors)
        return nest.join(self.structure, [next(tensors) if isinstance(x, np.ndarray) else x for x in self.leaves])

    def __repr__(self):
        return repr(self.filled(f"{x.dtype}{list(x.shape)}" for x in self.arrays))


class Maker:
    """Makes seeded arrays of one dtype: `a(2, 3)`, `a(5, low=0.1)` or `a.of([1, 2])`."""

    def __init__(self, dtype):
        self.dtype, self._type, self._random = dtype, as_dtype(dtype), np.random.default_rng(0)

    def __call__(self, *shape, low=-2, high=2):
        if self._type.kind == "S":
            return np.array(np.char.encode(self._random.integers(0, 99, shape).astype(str)), object)
        if self._type.kind in "biu":
            low, high = (0, 1) if self._type.is_bool else (max(low, 0) if self._type.is_unsigned else low, high)
            return self.of(self._random.integers(int(np.ceil(low)), int(high), shape, endpoint=True))
        real, imaginary = self._random.uniform(low, high, (2, *shape))
        return self.of(real + 1j * imaginary if self._type.is_complex else real)

    def of(self, values):
        return np.asarray(values).astype(self._type.numpy)


@dataclasses.dataclass(frozen=True)
class Record:
    """What to call, and with what.

    Attributes:
        name: a raw op, whose inputs are then given by position; or a path under `tf`, such as `nn.relu`.
        samples: given a Maker, the calls that must work.
        dtypes: the Maker's dtypes. With float64, gradients are checked against finite differences.
        edges: like `samples`, for points with no derivative (ties, NaN, infinity), where convention decides.
        bad: given a Maker of the first dtype, the calls that must be refused.
        function: `function(tf, *args)` to call in place of looking up the name, as for an operator.
        slack: multiplies the tolerance.
        differentiable: false if gradients stop at this op, or it has none.
        differs: why TensorFlow is not compared, as docs/differences.md explains.
        setup: `setup(tf, call)` makes what must outlive a trace, such as a table. `function` gets it after `tf`.
        looped: true if `vectorized_map` has no rule for it, and runs it in a loop.
        seeded: true if its op has a random stream, which each eager run then starts again.
        session: true if it works only in a Graph. Checks that need eager calls or `tf.function` then skip it.
        large: given a Maker of the first dtype, a call of typical shape on about a million elements, for the benchmark.
            By default it is the first sample, repeated along its leading axis. It gives None for an op with no size.
    """

    name: str
    samples: Callable[[Maker], Sequence[Call]]
    dtypes: Sequence[str] = FLOATS
    edges: Callable[[Maker], Sequence[Call]] = lambda a: ()
    bad: Callable[[Maker], Sequence[Call]] = lambda a: ()
    function: Callable | None = None
    slack: float = 1
    differentiable: bool = True
    differs: str = ""
    setup: Callable | None = None
    looped: bool = False
    seeded: bool = False
    session: bool = False
    large: Callable[[Maker], Call] | None = None

    def calls(self, dtype):
        maker = Maker(dtype)
        return [*self.samples(maker), *(self.edges(maker) if dtype in ("float32", "float64") else ())]

    def bind(self, tf, call):
        """A function from the call's tensors to a flat list of results, on Thalweg or TensorFlow."""
        if self.session:
            return lambda *tensors: [tf.constant(value) for value in session_run(tf, self, call, tensors)()]
        function = self.callable(tf, call)

        def run(*tensors):
            if self.seeded and tf.executing_eagerly():
                tf.random.set_seed(None)
            args, kwargs = call.filled(tensors)
            results = tf.nest.flatten(function(*args, **kwargs), expand_composites=True)
            return [x for x in results if isinstance(x, tf.Tensor)]

        return run

    def callable(self, tf, call):
        """What the call's arguments are given to."""
        if self.function:
            return functools.partial(self.function, tf, *([self.setup(tf, call)] if self.setup else []))
        if self.name[0].isupper():
            return by_position(tf, self.name)
        return functools.reduce(getattr, self.name.split("."), tf)


def session_run(tf, record, call, tensors):
    """A function that feeds the tensors to a new graph: to each op that has no outputs, in order, then for results."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(x.dtype) for x in tensors]
        outputs = dataclasses.replace(record, session=False).bind(tf, call)(*inputs)
    session, feeds = tf.compat.v1.Session(graph=graph), {x: tensor.numpy() for x, tensor in zip(inputs, tensors)}
    steps = [operation for operation in graph.get_operations() if not operation.outputs]
    return lambda: [session.run(fetches, feeds) for fetches in (*steps, outputs)][-1]


def by_position(tf, name):
    """A raw op that takes its inputs by position."""
    return lambda *inputs, **attrs: getattr(tf.raw_ops, name)(**by_keyword(name, inputs), **attrs)


def by_keyword(name, inputs):
    return dict(zip(getattr(raw_ops, name).__signature__.parameters, inputs))


def all_records(session=False, without=()):
    """The records that need a Session, or the others: of all families, or those that the variable RECORDS lists."""
    package = importlib.import_module("tests.ops.records")
    names = os.environ.get("RECORDS", "").split() or [module.name for module in pkgutil.iter_modules(package.__path__)]
    modules = [importlib.import_module(f"{package.__name__}.{name}") for name in names if name not in without]
    return [record for module in modules for record in module.RECORDS if record.session == session]


def constants(tf, call):
    return [tf.constant(array) for array in call.arrays]


def loosened_specs(tf, call):
    """The call's TensorSpecs: exact, with no leading size, with no sizes, and with no ranks."""
    for loosen in (list, lambda s: [None, *s[1:]][: len(s)], lambda s: [None] * len(s), lambda s: None):
        yield [tf.TensorSpec(loosen(x.shape), as_dtype(x.dtype).name) for x in call.arrays]


def weights_for(outputs):
    parts = [np.random.default_rng(1).uniform(0.5, 1.5, (2, *y.shape)) for y in outputs]
    return [np.asarray(real + 1j * imag if y.dtype.is_complex else real) for y, (real, imag) in zip(outputs, parts)]


def is_inexact(x):
    return x.dtype.is_floating or x.dtype.is_complex


def gradient_of(tf, run, weights):
    """A function that gives the gradient of a weighted sum of `run`'s results at each float or complex argument."""

    def gradient(*tensors):
        sources = [x for x in tensors if is_inexact(x)]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            pairs = [(y, tf.constant(w, y.dtype)) for y, w in zip(run(*tensors), weights) if is_inexact(y)]
        targets, seeds = [y for y, _ in pairs], [w for _, w in pairs]
        return [tf.convert_to_tensor(g) for g in tape.gradient(targets, sources, seeds, "zero")]

    return gradient


def assert_same(got, want, context, slack=1):
    assert len(got) == len(want), context
    for x, y in zip(got, want):
        assert (x.dtype.name, tuple(x.shape)) == (y.dtype.name, tuple(y.shape)), context
        if x.dtype.name in TOLERANCE:
            kind = complex if x.dtype.is_complex else float
            tolerance, x, y = slack * TOLERANCE[x.dtype.name], np.asarray(x).astype(kind), np.asarray(y).astype(kind)
            scale = np.abs(y[np.isfinite(y)]).max(initial=1e-30)
            np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * scale, err_msg=repr(context))
        else:
            np.testing.assert_array_equal(np.asarray(x), np.asarray(y), err_msg=repr(context))
