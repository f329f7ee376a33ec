"""Calls of every function of tf.experimental.numpy, which are checked against NumPy and against TensorFlow."""

import numpy as np

from tests.ops.record import Call as C, Maker

NAN, INF = np.nan, np.inf
INTEGERS = ("int32", "int64", "int8", "uint8", "uint32")
FLOATS = ("float32", "float64", "float16")
REALS = FLOATS + INTEGERS
NUMBERS = (*REALS, "complex64")
ORDERED = (*REALS, "bool")
ALL = (*NUMBERS, "bool")
SOME = ("float32", "int64", "complex64", "bool")  # for functions that only move elements
ONE = ("float32",)
TABLE = {}


def row(names, dtypes, calls, edges=lambda a: []):
    """Adds calls for some functions. `edges` have no derivative, and are made only in float32."""
    for name in names.split():
        TABLE.setdefault(name, []).append((dtypes, calls, edges))


def cases(name):
    """For each call: its dtype, the call, and whether it is smooth enough for a gradient."""
    for dtypes, calls, edges in TABLE[name]:
        yield from ((dtype, call, True) for dtype in dtypes for call in calls(Maker(dtype)))
        yield from (("float32", call, False) for call in edges(Maker("float32")))


def ints(*values):
    return np.array(values, np.int32)


def mask(*values):
    return np.array(values, bool)


def odd(a):
    return a.of([NAN, INF, -INF, 0.0, -0.0, 0.5, -1.5, 2.5])


def unary(low=-2, high=2):
    return lambda a: [C(a(2, 3, low=low, high=high)), C(a(low=low, high=high)), C(a(0, 2))]


def binary(low=-2):
    def calls(a):
        x, y = a(2, 1, low=low, high=5), a(3, low=low, high=5)
        return [C(x, y), C(x, 2), C(3, y), C(x, ints(1, 2)), C(a(0, 3), y)]

    return calls


def odd_one(a):
    return [C(odd(a))]


def odd_pairs(a):
    return [C(odd(a)[:, None], odd(a))]


def python_values(a):
    return [C(1), C(0.5), C([[1, 0.25]])]


row("sin cos tan sinh cosh tanh arcsinh arctan exp exp2 expm1 sinc", NUMBERS, unary(-1, 1), odd_one)
row("arcsin arccos arctanh", REALS, unary(-0.9, 0.9), odd_one)
row("log log2 log10 log1p sqrt arccosh reciprocal", NUMBERS, unary(1.5, 9), odd_one)
row("deg2rad rad2deg cbrt fabs floor ceil fix signbit isposinf isneginf", REALS, unary(), odd_one)
row("positive negative sign", NUMBERS, unary(), odd_one)
row("abs absolute square conj conjugate real imag angle logical_not", ALL, unary(), odd_one)
row("isnan isinf isfinite iscomplex isreal iscomplexobj isrealobj", ALL, unary(), odd_one)
row("sin sqrt negative abs floor isnan sign array asarray copy zeros_like sum mean ravel", ONE, python_values)
row("bitwise_not", (*INTEGERS, "bool"), unary())
row("angle", ("complex128",), lambda a: [C(a(3), deg=True)])
row("cbrt", ("float64",), lambda a: [C(a.of([64, -1e30]))])

row("add multiply equal not_equal logical_and logical_or logical_xor", ALL, binary(), odd_pairs)
row("subtract", NUMBERS, binary(), odd_pairs)
row("divide true_divide", NUMBERS, binary(1), odd_pairs)
row("power float_power", NUMBERS, binary(1))
row("floor_divide mod remainder divmod", REALS, lambda a: [*binary(1)(a), C(a(5), a(5, low=1))])
row("less less_equal greater greater_equal maximum minimum", ORDERED, binary(), odd_pairs)
row("arctan2 hypot logaddexp logaddexp2", REALS, binary(1), odd_pairs)
row("heaviside", REALS, binary(), odd_pairs)
row("nextafter", ("float32", "float64"), lambda a: [C(a(2, 1), a(3))])
row("bitwise_and bitwise_or bitwise_xor", (*INTEGERS, "bool"), binary())
row("gcd lcm", INTEGERS, lambda a: [C(a(9, 1, low=-11, high=11), a(7, low=-11, high=11)), C(a(3), 0), C(a(0), 4)])
row("add less divide", ("float32", "int32"), lambda a: [C(a(2), 1.5), C(a(2), np.array([1.0, 2.0]))])
row("logaddexp", ONE, lambda a: [C(a.of([1, 200]), a.of([1, 200]))])
row("hypot", ONE, lambda a: [C(a.of(3e30), a.of(4e30))])
row("around round", NUMBERS, lambda a: [C(a(5, high=99), n) for n in (0, 1, -1)], odd_one)
row("clip", REALS, lambda a: [C(a(6), 0, 1), C(a(6), None, 0.5), C(a(2, 3), a(3), None), C(a(3), 2, 1)])
row(
    "isclose allclose",
    NUMBERS,
    lambda a: [C(a(2, 1), a(3), 0.1, 0.5), C(a.of([1, 2]), [1, 2]), C(a(0), 1)],
    lambda a: [*odd_pairs(a), C(odd(a), odd(a), equal_nan=True)],
)
row(
    "array_equal",
    SOME,
    lambda a: [C(a.of([1, 1]), a.of(x)) for x in ([1, 1], [1, 0], [1], 1, [[1, 1]], [1, 1, 1], [[1, 1], [1, 1]])],
)


def reduced(a):
    x = a(2, 3, 4)
    return [C(x), C(x, -1), C(x, (0, 2), keepdims=True), C(a()), C(a(0, 3), 1)]


def with_nan(a):
    return [C(a.of([[1, NAN, 3], [4, 5, 6], [NAN, NAN, NAN]]), 1)]


def one_axis(a):
    return [C(a(2, 3)), C(a(2, 3), 0), C(a(2, 3, 4), -2), C(a(2, 3), None), C(a(0, 3), 1)]


row("sum prod nansum nanprod mean nanmean var std all any", ALL, reduced, with_nan)
row("max min amax amin", ORDERED, reduced, with_nan)
row("ptp", REALS, reduced, with_nan)
row("sum prod nansum all any cumsum count_nonzero", SOME, lambda a: [C(a(0, 3), 0), C(a(0))])
row("sum prod cumsum cumprod nansum", ("int32",), lambda a: [C(a(2, 3), 0, dtype) for dtype in (float, bool, np.int8)])
row("mean nanmean var", ("float32", "int32"), lambda a: [C(a(2, 3), 0, np.float64)])
row("var", ("float32", "complex64"), lambda a: [C(a(3, 4), axis, ddof=1) for axis in (None, -1, (0, 1))])
row("count_nonzero cumsum cumprod", ALL, one_axis)
row("argmax argmin sort", ORDERED, one_axis, with_nan)
row("argsort", ORDERED, lambda a: [C(a(3, 9), axis, "stable") for axis in (0, -1, None)], with_nan)
row("diff", ALL, lambda a: [C(a(2, 5)), C(a(4, 2), 2, 0), C(a(3), 0), C(a(2), 3)])
row(
    "average",
    ("float32", "int32"),
    lambda a: [
        C(a(2, 3)),
        C(a(2, 3), -1, returned=True),
        C(a(2, 3), None, a(2, 3, low=1)),
        C(a(2, 3, 4), 1, a(3, low=1), True),
    ],
)

row("array asarray asanyarray ascontiguousarray", SOME, lambda a: [C(a(2, 3)), C(a()), C([a(2), a(2)]), C(a(2), bool)])
row("array", ONE, lambda a: [C(a(2), ndmin=3), C([a(2), ints(1, 2)]), C([1.5], int), C([]), C(1j), C(2**63)])
row("copy zeros_like ones_like", SOME, unary())
row("zeros_like ones_like", ONE, lambda a: [C(a(2), int)])
row("zeros ones", ONE, lambda a: [C(2), C((2, 0), int), C((), bool), C(ints(2, 3), np.float32), C([np.array(2), 1])])
row("empty", ONE, lambda a: [C((2, 0), int)])
row("empty_like", ONE, lambda a: [C(a(0, 2))])
row("full", SOME, lambda a: [C((2, 3), a(3)), C(2, a(), float), C((), 1), C(ints(2), 1.5)])
row("full_like", SOME, lambda a: [C(a(2, 3), 2.5), C(a(2), 1, int)])
row("eye tri", ONE, lambda a: [C(3), C(2, 4, 1, int), C(4, 2, -1, bool), C(0), C(2, 2, 5), C(np.array(2))])
row("identity", ONE, lambda a: [C(3), C(2, np.int8)])
row("tril triu", SOME, lambda a: [C(a(3, 4)), C(a(2, 4, 3), -1), C(a(3, 3), 1), C(a(0, 2))])
row(
    "arange",
    ONE,
    lambda a: [
        C(4),
        C(3.5),
        C(1, 8, 3),
        C(5, 0, -2),
        C(5, 0),
        C(0, 1, 0.3),
        C(3, dtype=float),
        C(np.array(3)),
        C(np.array(7), 0, -3),
        C(np.array(-1)),
    ],
)
row(
    "linspace logspace geomspace",
    ("float64",),
    lambda a: [
        C(1, 3, 5),
        C(a(low=1), a(low=1), 4, False),
        C(a(2, 1, low=1), a(3, low=1), 4, axis=-1),
        *(C(2, 4, num) for num in (0, 1)),
        C(-1, -3, 3, dtype=np.float32),
    ],
)
row("linspace", ONE, lambda a: [C(0, 1, 5, retstep=True), C(0, 1, 1, retstep=True), C(-3, 4, 4, dtype=int), C(0, 1j)])
row("logspace", ONE, lambda a: [C(0, 3, 4, base=2)])
row(
    "meshgrid",
    SOME,
    lambda a: [C(a(2), a(3)), C(a(2), a(3), a(4), indexing="ij"), C(a(2), a(3), sparse=True), C(a(2)), C()],
)
row("vander", ("float32", "int64"), lambda a: [C(a(3)), C(a(3), 4, True), C(a(2), 0), C(a.of([0, 2]), 3)])

row("ndim size shape ravel transpose flip squeeze", SOME, lambda a: [C(a(2, 1, 3)), C(a()), C(a(0, 2))])
row("size", ONE, lambda a: [C(a(2, 3), -1)])
row("isscalar", ONE, lambda a: [C(1.5), C([1]), C(a(2))])
row("reshape", SOME, lambda a: [C(a(2, 3), -1), C(a(2, 6), (3, -1), "F"), C(a(1), ()), C(a(6), ints(3, 2))])
row("flatten", SOME, lambda a: [C(a(2, 3)), C(a(2, 3), "F")])
row("squeeze expand_dims", SOME, lambda a: [C(a(1, 3, 1), axis) for axis in (0, -1, (0, -1), ())])
row("transpose", SOME, lambda a: [C(a(2, 3, 4), (1, -1, 0))])
row("swapaxes moveaxis", SOME, lambda a: [C(a(2, 3, 4), 0, -1), C(a(2, 3), 1, 1)])
row("moveaxis", ONE, lambda a: [C(a(2, 3, 4, 5), [0, -1], [2, 1])])
row("atleast_1d atleast_2d atleast_3d", SOME, lambda a: [C(a()), C(a(2), a(2, 3), a(1, 2, 3, 4))])
row("broadcast_to", SOME, lambda a: [C(a(3), (2, 3)), C(a(), 2), C(a(1), (0,))])
row("broadcast_arrays", SOME, lambda a: [C(a(2, 1), ints(1, 2, 3), a()), C(a(2))])
row("flip", SOME, lambda a: [C(a(2, 3, 4), -1), C(a(2, 3, 4), (0, 2))])
row("fliplr flipud", SOME, lambda a: [C(a(2, 3, 2))])
row("rot90", SOME, lambda a: [*(C(a(2, 3), k) for k in range(-1, 4)), C(a(2, 3, 4), 1, (-1, 0))])
row("roll", SOME, lambda a: [C(a(2, 3), 4), C(a(2, 3), -1, -1), C(a(3, 4), (1, 2), (0, 1)), C(a(3, 4), 1, (0, 1))])
row("concatenate", SOME, lambda a: [C([a(2, 3), a(0, 3)]), C([a(2, 1), a(2, 3)], -1), C([a(2, 2), ints(1)], None)])
row("append", SOME, lambda a: [C(a(2, 2), 1), C(a(2, 2), a(2, 1), -1)])
row("stack", SOME, lambda a: [C([a(2), a(2)], -1), C([a(2), ints(1, 2)]), C(a(2, 3), 1), C([a(), a()])])
row("hstack vstack dstack", SOME, lambda a: [C([a(*shape), a(*shape)]) for shape in ((), (2,), (2, 3), (2, 3, 4))])
row("split hsplit vsplit dsplit", SOME, lambda a: [C(a(4, 4, 4), cuts) for cuts in (2, [1, 3], [3, -2, 9], [])])
row("split", ONE, lambda a: [C(a(2, 6), 3, -1)])
row("hsplit", ONE, lambda a: [C(a(6), 3)])
row("repeat", SOME, lambda a: [C(a(2, 2), 2), C(a(2, 3), [1, 0, 2], -1), C(a(), 3), C(a(2, 2), ints(2, 1), 0)])
row("tile", SOME, lambda a: [C(a(2, 3), 2), C(a(2), (2, 1, 2)), C(a(), 0), C(a(), ())])
row(
    "pad",
    SOME,
    lambda a: [
        *(C(a(3, 4), [[1, 2], [0, 3]], mode) for mode in ("constant", "reflect", "symmetric", "edge", "wrap")),
        *(C(a(3, 1), 7, mode) for mode in ("reflect", "symmetric", "wrap")),
        C(a(2, 2), (1, 0), "constant", constant_values=1),
    ],
)

row(
    "take",
    SOME,
    lambda a: [
        C(a(2, 3), [[5, 0]]),
        C(a(2, 3), 1, -1),
        C(a(2, 3), [], 0),
        *(C(a(2, 3), ints(-1, 7), 1, mode=mode) for mode in ("clip", "wrap")),
        C(a(2, 3), ints(-1, 2), 1, mode="raise"),
    ],
)
row(
    "take_along_axis",
    SOME,
    lambda a: [C(a(2, 3), ints([0, -1], [2, 2]), -1), C(a(2, 3), ints([1]), 0), C(a(2, 3), ints(5, 0), None)],
)
row("nonzero where", SOME, lambda a: [C(a.of([[0, 1, 1], [1, 0, 0]])), C(a(0))])
row("where", SOME, lambda a: [C(mask([1], [0]), a(3), 0), C(ints(0, 2), a(), a(2)), C(mask(1, 0), 1, 2.5)])
row("select", SOME, lambda a: [C([mask(1, 0, 0), mask(1, 1, 0)], [a(3), a()]), C([mask(0, 1)], [a(2)], 1.5)])
row("compress", SOME, lambda a: [C(mask(0, 1, 1), a(2, 3)), C(mask(1, 0, 1), a(2, 3), -1), C([0, 2], a(3, 2), 0)])
row("ix_", ONE, lambda a: [C([0, 1], ints(2, 0, 1)), C(mask(1, 0, 1), [])])
row("diag_indices", ONE, lambda a: [C(3), C(0, 3)])
row("diag diagflat diagonal", SOME, lambda a: [*(C(a(3, 4), k) for k in (0, 2, -1, 5)), C(a(0, 2))])
row("diag", SOME, lambda a: [C(a(3), k) for k in (0, 2, -1)])
row("diagonal trace", SOME, lambda a: [C(a(3, 3)), C(a(3, 2, 4), 1, -1, 0)])
row("trace", ONE, lambda a: [C(a(3, 3), dtype=float)])


def paired(*shapes):
    return lambda a: [C(a(*x), a(*y)) for x, y in shapes]


row("matmul dot", ALL, paired(((2, 3), (3, 4)), ((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 0), (0, 3))))
row("matmul dot", ONE, lambda a: [C(a(5, 1, 2, 3), a(4, 3, 2)), C(a(2, 2), ints(1, 2))])
row("dot inner outer kron", ALL, paired(((), (2, 3)), ((2,), ()), ((), ()), ((2, 3, 3), (3, 3))))
row("vdot", ALL, paired(((2, 3), (6,)), ((), ())))
row("tensordot", SOME, lambda a: [C(a(2, 3, 4), a(3, 4)), C(a(2, 3), a(3, 2), ([0, -1], [1, 0])), C(a(2), a(3), 0)])
row("einsum", SOME, lambda a: [C("ij,jk", a(2, 3), a(3, 4)), C("...i,i->...", a(2, 2), ints(1, 2)), C("ii", a(2, 2))])
row("einsum", ONE, lambda a: [C("i,i", a(2), a(2), dtype=float, optimize=True)])
row("cross", ("float32", "int32"), paired(((3,), (3,)), ((4, 2), (3,)), ((4, 2), (1, 2))))
row("cross", ONE, lambda a: [C(a(3, 4), a(3, 4), axis=0), C(a(3, 4), a(4, 3), 0, 1, 0)])
row("polyval", ("float32", "int32", "complex64"), paired(((3,), (2, 2)), ((1,), ()), ((0,), (2,)), ((3, 2), ())))

# Indices of a tensor of shape (4, 3, 5, 2), once NumPy's behaviour is on.
s_ = np.s_
KEYS = [
    *(s_[1, ::-1], s_[[0, -1, 0]], s_[ints([1], [2])], s_[:, [2, 0]], s_[..., ints(1)], s_[[]], s_[range(2)]),
    *(s_[[0, 1], [2, 0]], s_[:, ints([0], [1]), [1, 2, -1]], s_[[0, 1], :, [4, 3]], s_[1, :, [4, 3]], s_[:, 1, [4, 3]]),
    *(s_[None, [1], 1:, None, [2]], s_[:, [0], None, [1]], s_[:, :, [0, 1], ..., [1, 0]], s_[1:, ..., [0], [1]]),
    *(s_[mask(1, 0, 1, 0)], s_[:, [True, False, True]], s_[:, np.eye(3, 5, dtype=bool), 1]),
    *(s_[mask(1, 0, 0, 1), :, [0, 2]], s_[True], s_[:, False], s_[np.array(1), [0, 1]], s_[(0, 1), (1, 2)]),
]
