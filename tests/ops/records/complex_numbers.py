import numpy as np

from tests.ops.record import Call, Record

COMPLEX = ("complex64", "complex128")
PARTS = {"complex64": "float32", "complex128": "float64"}
ANALYTIC = (
    "Square Sqrt Rsqrt Reciprocal Exp Expm1 Log Log1p Sigmoid Sin Cos Tan Asin Acos Atan "
    "Sinh Cosh Tanh Asinh Acosh Atanh"
)


def one(a):
    return [Call(a(17, low=0.2, high=0.9) * a.of([1, 1j, -1, -1j, 1] * 4)[:17])]


def two(a):
    return [Call(a(3, 5, low=0.5), a(5, low=0.5))]


def measure(name):
    return Record(name, lambda a: [Call(a(17), Tout=PARTS[a.dtype])], COMPLEX)


def each_op(names, *keywords):
    return lambda tf, *inputs: [getattr(tf.raw_ops, name)(**dict(zip(keywords, inputs))) for name in names.split()]


def products(tf, a, b):
    ways = ({}, {"transpose_a": True}, {"adjoint_a": True, "transpose_b": True}, {"adjoint_b": True})
    return [tf.matmul(a, b, **way) for way in ways]


def reductions(tf, x):
    ways = (tf.reduce_mean, tf.reduce_prod, tf.math.reduce_variance, tf.math.reduce_std, tf.math.l2_normalize)
    return [reduce(x, 1) for reduce in ways]


def parts(tf, x):
    return [tf.math.real(x), tf.math.imag(x), tf.math.conj(x), tf.math.angle(x), tf.abs(x), abs(x)]


RECORDS = [
    Record(
        "Complex",
        lambda a: [Call(a(3, 5), a(5), Tout=f"complex{16 * a().itemsize}")],
        list(PARTS.values()),
        edges=lambda a: [Call(a.of([1, np.inf]), a.of([np.inf, 1]), Tout=f"complex{16 * a().itemsize}")],
    ),
    Record("complex", lambda a: [Call(a(5), a(5))], ["float64"], bad=lambda a: [Call(a(2), np.arange(2))]),
    *map(measure, ("Real", "Imag", "Angle", "ComplexAbs")),
    Record("Conj", one, COMPLEX),
    Record(
        "ConjugateTranspose",
        lambda a: [Call(a(2, 3, 4), [2, 0, 1])],
        COMPLEX,
        large=lambda a: Call(a(1024, 1024), [1, 0]),
    ),
    Record("parts of numbers", lambda a: [Call(a(17))], ["complex64", "float32"], function=parts),
    Record(
        "complex sign",
        lambda a: [Call(a.of([3 - 4j, 0]))],
        COMPLEX,
        function=each_op("Sign", "x"),
        differentiable=False,
    ),
    Record("complex functions", one, COMPLEX, function=each_op(ANALYTIC, "x")),
    Record("complex arithmetic", two, COMPLEX, function=each_op("Mul RealDiv Div DivNoNan Pow", "x", "y")),
    Record(
        "guarded complex arithmetic",
        two,
        ["complex128"],
        function=each_op("MulNoNan Xlogy Xlog1py Xdivy SquaredDifference", "x", "y"),
        differs="TensorFlow's gradients of these forget to conjugate",
    ),
    Record(
        "complex second derivatives",
        lambda a: [Call(a(5, low=0.5), a(5))],
        ["complex128"],
        function=each_op("SqrtGrad RsqrtGrad ReciprocalGrad TanhGrad SigmoidGrad", "y", "dy"),
        differs="TensorFlow's gradients of these conjugate the wrong factors",
    ),
    Record("complex reductions", lambda a: [Call(a(3, 5))], COMPLEX, function=reductions),
    Record(
        "complex products",
        lambda a: [Call(a(3, 3), a(3, 3)), Call(a(2, 3, 3), a(3, 3))],
        COMPLEX,
        function=products,
        large=lambda a: Call(a(256, 256), a(256, 256)),
    ),
    Record(
        "complex einsum",
        lambda a: [Call(a(2, 3, 4), a(4, 5))],
        COMPLEX,
        function=lambda tf, x, y: tf.einsum("bij,jk->kb", x, y),
    ),
]
