import numpy as np

from tests.ops.record import FLOATS, Call, Record

WIDE = FLOATS[:2]
CORNERS = [0, 6, -100, 100]
NOT_FINITE = [np.nan, np.inf, -np.inf]


def activation(name, dtypes=FLOATS, **attrs):
    """Records for an activation and its gradient op."""
    return [
        Record(
            name,
            lambda a: [Call(a(2, 35, low=-8, high=8), **attrs), Call(a(0), **attrs)],
            dtypes,
            edges=lambda a: [Call(a.of(CORNERS + NOT_FINITE), **attrs)],
        ),
        Record(
            f"{name}Grad",
            lambda a: [Call(a(2, 17), a(2, 17, low=-1, high=8), **attrs)],
            dtypes,
            edges=lambda a: [Call(a(4), a.of(CORNERS), **attrs)],
            bad=lambda a: [Call(a(3), a(1), **attrs)],
        ),
    ]


def softmax(name):
    return Record(
        name,
        lambda a: [Call(a(3, 35)), Call(a(2, 3, 10)), Call(a(1)), Call(a(0, 3))],
        edges=lambda a: [Call(a.of([[1000, 999, -np.inf], [-1000, -1001, -1002]]))],
        large=lambda a: Call(a(1024, 1000)),
        bad=lambda a: [Call(a())] * (name == "LogSoftmax"),  # for Softmax, the class depends on TensorFlow's build
    )


def along_axis(name):
    return Record(
        name,
        lambda a: [Call(a(2, 5)), Call(a(2, 3, 4), 0), Call(a(2, 3, 4), axis=-2)],
        WIDE,
        bad=lambda a: [Call(a(2, 3), 2)],
        large=lambda a: Call(a(1024, 1000)),
    )


def gelus(a):
    return [Call(a(35, low=-6, high=6)), Call(a(35, low=-6, high=6), approximate=True)]


RECORDS = [
    *activation("Relu", (*FLOATS, "int32")),
    *activation("Relu6", (*FLOATS, "uint8")),
    *activation("LeakyRelu", alpha=0.3),
    *activation("Elu"),
    *activation("Selu"),
    *activation("Softplus"),
    *activation("Softsign"),
    Record("nn.crelu", lambda a: [Call(a(3, 5)), Call(a(3, 5), axis=0)], WIDE),
    Record("BiasAddV1", lambda a: [Call(a(3, 17), a(17))], WIDE, bad=lambda a: [Call(a(2, 3), a(2))], looped=True),
    softmax("Softmax"),
    softmax("LogSoftmax"),
    Record(
        "BiasAdd",
        lambda a: [Call(a(3, 17), a(17)), Call(a(2, 3, 4, 5), a(3), data_format="NCHW"), Call(a(0, 2, 3), a(3))],
        (*FLOATS, "int32"),
        bad=lambda a: [Call(a(2, 3), a(1)), Call(a(2, 3), a(1, 3))],
        large=lambda a: Call(a(4096, 256), a(256)),
    ),
    Record(
        "BiasAddGrad",
        lambda a: [Call(a(3, 2, 17)), Call(a(2, 3, 4, 5), data_format="NCHW"), Call(a(0, 3))],
        large=lambda a: Call(a(4096, 256)),
    ),
    along_axis("nn.softmax"),
    along_axis("nn.log_softmax"),
    Record("nn.leaky_relu", lambda a: [Call(a(9)), Call(a(9), 0.5)], ["float32", "int32"]),
    Record("nn.gelu", gelus, ["float32", "float16"], bad=lambda a: [Call(np.arange(3))]),
    Record("nn.gelu", gelus, ["float64"], differs="TensorFlow rounds the constants to float32"),
    Record("nn.silu", lambda a: [Call(a(35)), Call(a(5), beta=0.5), Call(a(5), a())], WIDE),
    Record(
        "nn.bias_add",
        lambda a: [Call(a(2, 3), a(3)), Call(a(2, 3, 4), a(3), "NCW")],
        WIDE,
        bad=lambda a: [Call(a(2, 3), a(3), "CN")],
        large=lambda a: Call(a(4096, 256), a(256)),
    ),
]
