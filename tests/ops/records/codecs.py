import functools

import numpy as np

from tests.image.files import noise, picture, png, saved
from tests.ops.record import Call, Record

Codec = functools.partial(Record, dtypes=("uint8",), looped=True, differentiable=False)


def text(data):
    return np.array(data, object)


def file(format, *args, **options):
    return text(saved(format, *args, **options))


def animation(format, **options):
    return file(format, frames=[picture(seed=1)], **options)


def big(format):
    return lambda a: Call(file(format, picture(480, 640)))


def round_trip(tf, image, **attrs):
    """Compressors may choose other bytes for the same pixels."""
    files = tf.reshape(tf.raw_ops.EncodePng(image=image, **attrs), [-1])
    return tf.raw_ops.DecodePng(contents=files[-1], dtype=image.dtype)


RECORDS = [
    Codec(
        "DecodeJpeg",
        lambda a: [Call(file("JPEG")), Call(file("JPEG"), channels=1, ratio=2), Call(file("PNG"), channels=3)],
        bad=lambda a: [
            Call(text(b"")),
            Call(text(saved("JPEG")[:-90])),
            Call(file("JPEG"), ratio=3),
            Call(animation("GIF")),
        ],
        large=big("JPEG"),
    ),
    Codec(
        "DecodeAndCropJpeg",
        lambda a: [Call(file("JPEG", subsampling=0), [3, 9, 11, 14], channels=3)],
        bad=lambda a: [Call(file("JPEG"), [20, 0, 2, 2]), Call(file("JPEG"), [0, 0, 2])],
        large=lambda a: Call(file("JPEG", picture(480, 640), subsampling=0), [40, 40, 400, 400]),
    ),
    Codec("ExtractJpegShape", lambda a: [Call(file("JPEG"))], bad=lambda a: [Call(file("PNG"))], large=lambda a: None),
    Codec(
        "DecodePng",
        lambda a: [Call(file("PNG")), Call(text(png(noise(16, 4), 16, 6)), channels=3, dtype="uint16")],
        bad=lambda a: [Call(text(saved("PNG")[:-90]))],
        large=big("PNG"),
    ),
    Codec("DecodeGif", lambda a: [Call(animation("GIF")), Call(file("PNG"))], large=big("GIF")),
    Codec("DecodeBmp", lambda a: [Call(file("BMP"))], bad=lambda a: [Call(text(saved("BMP")[:-9]))], large=big("BMP")),
    Codec("DecodeWebP", lambda a: [Call(file("WEBP")), Call(animation("WEBP", lossless=True))], large=big("WEBP")),
    Codec(
        "DecodeImage",
        lambda a: [Call(file("JPEG"), dtype="float32"), Call(animation("GIF"), channels=3, expand_animations=False)],
        bad=lambda a: [Call(text(b"plain text")), Call(text([saved("PNG")]))],
        large=big("JPEG"),
    ),
    Codec("io.decode_image", lambda a: [Call(file("PNG"), dtype="float64")], large=big("PNG")),
    Codec("io.is_jpeg", lambda a: [Call(file("JPEG")), Call(file("PNG"))], large=lambda a: None),
    Codec(
        "EncodeJpeg",
        lambda a: [
            Call(picture()),
            Call(
                picture(channels=1), quality=0, optimize_size=True, density_unit="cm", x_density=7, xmp_metadata="<x/>"
            ),
            Call(picture(), progressive=True, chroma_downsampling=False),
        ],
        bad=lambda a: [Call(picture(channels=2)), Call(picture(), quality=101), Call(picture(), format="grayscale")],
        large=lambda a: Call(picture(480, 640)),
    ),
    Codec("EncodeJpegVariableQuality", lambda a: [Call(picture(), 40)], large=lambda a: Call(picture(480, 640), 75)),
    Codec(
        "EncodePng",
        lambda a: [Call(a.of(picture())), Call(a(2, 3, 4, 2, high=250) * 199, compression=9)],
        dtypes=("uint8", "uint16"),
        function=round_trip,
        large=lambda a: Call(picture(480, 640)),
    ),
]
