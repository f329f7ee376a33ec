import numpy as np

from tests.ops.record import Call, Record

WIDE = ("float32", "float64")
SPARSE = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": "SAME"}
DENSE = {"strides": [1] * 4, "rates": [1] * 4, "padding": "VALID"}


def dilation_gradient(name):
    return Record(
        name,
        lambda a: [Call(a(2, 5, 6, 3), a(3, 2, 3), a(2, 3, 6, 3), **SPARSE)],
        ["float32", "int32"],
        bad=lambda a: [Call(a(2, 5, 6, 3), a(3, 2, 3), a(2, 4, 6, 3), **SPARSE)],
        differentiable=False,
        looped=True,
        large=lambda a: Call(a(8, 64, 64, 32), a(3, 3, 32), a(8, 62, 62, 32), **DENSE),
    )


RECORDS = [
    Record(
        "ExtractImagePatches",
        lambda a: [
            Call(a(2, 5, 6, 3), ksizes=[1, 3, 2, 1], **SPARSE),
            Call(a(1, 4, 4, 1), ksizes=[1, 2, 3, 1], **DENSE),
        ],
        (*WIDE, "uint8"),
        bad=lambda a: [Call(a(4, 4, 1), ksizes=[1, 2, 2, 1], **DENSE)],
        large=lambda a: Call(a(8, 64, 64, 8), ksizes=[1, 3, 3, 1], **DENSE),
    ),
    Record(
        "ExtractVolumePatches",
        lambda a: [Call(a(2, 3, 4, 5, 2), ksizes=[1, 2, 3, 2, 1], strides=[1, 1, 2, 3, 1], padding="SAME")],
        WIDE,
        # Flattened, since TensorFlow infers the wrong rank where sizes are unknown.
        function=lambda tf, x, **attrs: tf.reshape(tf.extract_volume_patches(x, **attrs), [-1]),
        large=lambda a: Call(a(4, 32, 32, 32, 8), ksizes=[1, 2, 2, 2, 1], strides=[1, 2, 2, 2, 1], padding="VALID"),
    ),
    Record(
        "Dilation2D",
        lambda a: [Call(a(2, 5, 6, 3), a(3, 2, 3), **SPARSE), Call(a(1, 4, 4, 2), a(2, 2, 2), **DENSE)],
        (*WIDE, "int32"),
        edges=lambda a: [Call(a(2, 5, 6, 3).round(), a(3, 2, 3).round(), **SPARSE)],
        bad=lambda a: [Call(a(1, 4, 4, 2), a(2, 2, 3), **DENSE)],
        looped=True,
        large=lambda a: Call(a(8, 64, 64, 32), a(3, 3, 32), **DENSE),
    ),
    dilation_gradient("Dilation2DBackpropInput"),
    dilation_gradient("Dilation2DBackpropFilter"),
    Record(
        "nn.erosion2d",
        lambda a: [Call(a(1, 5, 4, 2), a(3, 2, 2), [1] * 4, "SAME", "NHWC", [1] * 4)],
        ["float32"],
        bad=lambda a: [Call(a(1, 5, 4, 2), a(3, 2, 2), [1] * 4, "SAME", "NCHW", [1] * 4)],
        looped=True,
        large=lambda a: Call(a(8, 64, 64, 32), a(3, 3, 32), [1] * 4, "SAME", "NHWC", [1] * 4),
    ),
    Record(
        "DataFormatDimMap",
        lambda a: [Call(a(9, low=-4, high=3)), Call(a.of(4), src_format="NDHWC", dst_format="NCDHW")],
        ["int32", "int64"],
        bad=lambda a: [Call(a.of(0), src_format="NHWW")],
    ),
    Record(
        "DataFormatVecPermute",
        lambda a: [Call(a.of([1, 2, 3, 4])), Call(a.of([[1, 2], [3, 4]]), dst_format="CWNH")],
        ["int32", "int64"],
        bad=lambda a: [Call(np.arange(3))],
        looped=True,
        large=lambda a: None,
    ),
]
