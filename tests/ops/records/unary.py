import numpy as np

from tests.ops.record import FLOATS, Call, Record

SINGLE = ("float32", "float64")
SPECIAL = [np.nan, np.inf, -np.inf, 0, 1, -1]


def record(name, dtypes=SINGLE, special=SPECIAL, low=-3, high=3, **options):
    return Record(name, lambda a: [Call(a(35, low=low, high=high))], dtypes, lambda a: [Call(a.of(special))], **options)


def derivative(name):
    return Record(
        name,
        lambda a: [Call(a(17, low=0.5), a(17))],
        SINGLE,
        bad=lambda a: [Call(a(3), a(2))],
    )


def slope_of_zero_times(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = 0 * (tf.sqrt(x) + tf.math.rsqrt(x) + tf.math.reciprocal(x))
    return tape.gradient(y, x)


SIGNED = (*SINGLE, "int32")
HALVES = [*SPECIAL, 0.5, 1.5, 2.5, -0.5, -1.5]
RECORDS = [
    *(record(name, SIGNED) for name in ("Neg", "Abs", "Square")),
    *(record(name) for name in ("Tan", "Atan", "Sinh", "Cosh")),
    record("Asinh", special=[np.nan, 0, -1]),
    *(record(name, special=[np.nan, 0, 2], low=-0.9, high=0.9) for name in ("Asin", "Acos", "Atanh")),
    record("Acosh", special=[np.nan, np.inf], low=1.1),
    record("Inv", low=0.1),
    record("math.reciprocal_no_nan", special=[0, np.inf], low=0.1),
    record("math.log_sigmoid", special=[-200, 200]),
    record("Sign", (*SIGNED, "bfloat16")),
    *(record(name, low=0.1) for name in ("Sqrt", "Rsqrt", "Reciprocal", "Log", "Log1p")),
    *(record(name) for name in ("Exp", "Expm1", "Tanh", "Erfc", "Sin", "Cos")),
    record("Erf", special=[np.nan, 0, 30, -30]),
    record("math.erf", ["float64"], differs="TensorFlow's float64 erf is NaN at infinity"),
    record("Sigmoid", (*FLOATS, "bfloat16"), bad=lambda a: [Call(np.arange(3))]),
    *(record(name, special=HALVES, differentiable=False) for name in ("Floor", "Ceil", "Rint")),
    record("Round", SIGNED, HALVES, differentiable=False),
    record("math.round", ("float32", "uint8"), HALVES, differentiable=False),
    *map(derivative, ("SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad", "TanhGrad", "SigmoidGrad")),
    # The logarithm shows the relative error of tiny results.
    Record(
        "sigmoid tail",
        lambda a: [Call(a(17, low=-80, high=-10))],
        ["float32"],
        function=lambda tf, x: tf.math.log(tf.sigmoid(x)),
    ),
    Record(
        "unused poles", lambda a: [Call(a.of([0, 1]))], ["float32"], function=slope_of_zero_times, differentiable=False
    ),
]
