import numpy as np

from tests.ops.record import EVERY_KIND, FLOATS, REALS, Call, Record, by_position
from tests.summary.programs import unpack_images

ABOUT = b"\n\x06\n\x04text"  # a SummaryMetadata that names a plug-in
PIXELS = ("float32", "float64", "float16", "uint8")


def strings(*items):
    return np.array(items, object)


def tagged(tag):
    """A serialised Summary with one value, which has only a tag."""
    return bytes([10, len(tag) + 2, 10, len(tag)]) + tag


def record(name, samples, dtypes, **options):
    return Record(name, samples, dtypes, differentiable=False, looped=True, **{"large": lambda a: None} | options)


def image_summary(tf, *inputs, **attrs):
    def unpack(data):
        return unpack_images(tf.compat.v1.Summary.FromString(bytes(data))).SerializeToString()

    return tf.numpy_function(unpack, [by_position(tf, "ImageSummary")(*inputs, **attrs)], tf.string)


def spoilt_image(a):
    image = a(1, 3, 4, 3)
    image[0, 1, 2, 0], image[0, 0, 0] = np.nan, (np.inf, 100, 0)
    return image


RECORDS = [
    record(
        "ScalarSummary",
        lambda a: [Call("x", a()), Call(strings(b"x", b"y"), a(2))],
        REALS,
        bad=lambda a: [Call("x", a(2))],
    ),
    record(
        "HistogramSummary",
        lambda a: [Call("x", a(20, 3)), Call("x", a()), Call("x", a(0))],
        REALS,
        edges=lambda a: [Call("x", a.of([0, 1e-12, -1e-12, 1e30, -1e30]))],
        bad=lambda a: [Call("x", a.of([1, np.nan])), Call("x", a.of([np.inf])), Call(strings(b"x"), a(2))],
        large=lambda a: Call("x", a(2**20)),
    ),
    record(
        "ImageSummary",
        lambda a: [Call("x", a(4, 3, 5, 3)), Call("x", a(2, 3, 2, 1, low=0), max_images=1), Call("x", a(0, 2, 2, 4))],
        PIXELS,
        edges=lambda a: [Call("x", spoilt_image(a)), Call("x", 1e-8 * a(1, 2, 2, 4))],
        bad=lambda a: [Call("x", a(1, 2, 2, 2)), Call("x", a(2, 2, 3))],
        function=image_summary,
        session=True,
        large=lambda a: Call("x", a(3, 2**9, 2**8, 3)),
    ),
    record(
        "AudioSummaryV2",
        lambda a: [Call("x", a(4, 9, 2), 8000.0), Call("x", a(2, 5), 44100.4, max_outputs=1)],
        FLOATS[:1],
        bad=lambda a: [Call("x", a(4), 8000.0), Call("x", a(1, 4), 0.0)],
        large=lambda a: Call("x", a(3, 2**17, 2), 8000.0),
    ),
    record("TensorSummaryV2", lambda a: [Call("x", a(2, 3), ABOUT), Call("x", a(), b"")], EVERY_KIND),
    record(
        "MergeSummary",
        lambda a: [Call([strings(tagged(b"x"), tagged(b"y")), strings(b"", tagged(b"z"))])],
        ("string",),
        bad=lambda a: [Call([strings(tagged(b"x"), tagged(b"x"))]), Call([strings(b"nonsense")])],
    ),
]
