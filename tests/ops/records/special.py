import numpy as np

from tests.ops.record import Call, Record

SINGLE = ("float32", "float64")
NAN, INF = np.nan, np.inf


def unary(name, low, high, edges=(NAN,), **options):
    return Record(name, lambda a: [Call(a(35, low=low, high=high))], SINGLE, lambda a: [Call(a.of(edges))], **options)


def shapes_and_limits(a):
    return [Call(a(35, low=0.2, high=9), a(35, low=0.1, high=15)), Call(a(3, 1, low=1, high=5), a(4, low=1))]


def gamma_edges(a):
    return [Call(a.of([2, 1.5, -1, 2, NAN]), a.of([0, 0, 1, -1, 1]))]


def with_constants(name, *constants):
    """For ops that have a gradient only at their last operand."""

    def call(tf, x):
        return getattr(tf.math, name)(*(tf.constant(value, x.dtype) for value in constants), x)

    return Record(
        f"slope of {name}", lambda a: [Call(a(17, low=0.1, high=0.9))], SINGLE, function=call, looped=name == "betainc"
    )


ON_HOST = {"dtypes": SINGLE, "differentiable": False}
RECORDS = [
    unary("Lgamma", -0.9, 9, (NAN, 1, 2, -2.5, 100)),
    unary("Digamma", 0.2, 9, (NAN, 1, -2.5, 100)),
    unary("Erfinv", -0.99, 0.99, (NAN, 0, 1, -1, 2)),
    unary("Ndtri", 0.01, 0.99, (NAN, 0, 1, 2)),
    unary("math.erfcinv", 0.01, 1.9),
    *(unary(f"Bessel{kind}", -12, 12, (NAN, 0)) for kind in ("I0", "I1", "I0e", "I1e", "J0", "J1")),
    *(unary(f"Bessel{kind}", 0.1, 12) for kind in ("K0", "K1", "K0e", "K1e", "Y0", "Y1")),
    *(unary(name, -5, 5, (NAN, 0)) for name in ("Dawsn", "FresnelCos", "FresnelSin")),
    unary("Expint", 0.1, 5, (NAN, -1, 30)),
    unary("Spence", 0.1, 5, (NAN, 1, -1)),
    *(
        Record(name, shapes_and_limits, SINGLE, gamma_edges, lambda a: [Call(a(2), a(3))])
        for name in ("Igamma", "Igammac")
    ),
    Record(
        "IgammaGradA",
        shapes_and_limits,
        edges=lambda a: [*gamma_edges(a), Call(a.of([1, 3]), a.of([9, 5]))],
        slack=10,
        **ON_HOST,
    ),
    Record(
        "Zeta",
        lambda a: [Call(a(35, low=1.5, high=6), a(35, low=0.5, high=9))],
        edges=lambda a: [Call(a.of([1, 0.5, 2, 3, 2.5, 2, 2]), a.of([1, 1, -1, -1, 0, INF, -1.5]))],
        **ON_HOST,
    ),
    Record(
        "Polygamma",
        lambda a: [Call(a(35, low=0, high=4).round(), a(35, low=0.5, high=9))],
        edges=lambda a: [Call(a.of([1.5, 1, 2, 1]), a.of([1, -1, -1, -1.5]))],
        **ON_HOST,
    ),
    Record(
        "Betainc",
        lambda a: [Call(a(35, low=0.5, high=5), a(35, low=0.5, high=5), a(35, low=0, high=1))],
        edges=lambda a: [Call(a.of([1, 1, 1, -1]), a.of(2), a.of([0, 1, 2, 0.5]))],
        bad=lambda a: [Call(a(2, 1), a(2), a())],
        looped=True,
        **ON_HOST,
    ),
    with_constants("zeta", 3),
    with_constants("polygamma", 2),
    with_constants("betainc", 2, 1.5),
    Record("math.lbeta", lambda a: [Call(a(4, 3, low=0.2))], SINGLE, lambda a: [Call(a(2, 0))]),
    Record(
        "SobolSample",
        lambda a: [Call(40, 9, 100, dtype=a.dtype)],
        SINGLE,
        bad=lambda a: [Call(0, 1, 0), Call(1, 0, 0), Call(1, 1, -1), Call(10**5, 1, 0)],
        differentiable=False,
        large=lambda a: Call(64, 2**14, 0),
    ),
]
