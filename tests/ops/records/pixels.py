"""Colour, and the functions of `tf.image` that are made of other families' ops."""

from tests.ops.record import Call, Record
from tests.ops.records.images import Flat, Looped, photos
from tests.ops.records.selection import ints


def colours(a, *shape):
    return a(*shape, 3, low=0, high=1 if "float" in a.dtype else 255)


def special(a):
    """Black, grey, and colours with two equal channels."""
    return a.of([[[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 0, 0]]])


def adjusting(name, *settings, dtypes=("float32",), bad=(), make=Flat):
    return make(
        name,
        lambda a: [Call(colours(a, 5, 7), *settings)],
        dtypes=dtypes,
        bad=lambda a: [Call(colours(a, 5, 7), *wrong) for wrong in bad],
        large=lambda a: Call(a(512, 640, 3, low=0, high=1), *settings),
    )


def hsv_op(name, *settings):
    return Flat(
        name,
        lambda a: [Call(colours(a, 2, 5, 7), setting) for setting in settings],
        edges=lambda a: [Call(special(a), settings[0]), Call(colours(a, 0, 2), settings[0])],
        bad=lambda a: [
            Call(a(2, 3), 0.5),
            Call(a(2, 2, 3), [0.5]),
            *([Call(a(2, 2, 4), 0.5)] * (name != "AdjustContrastv2")),
        ],
        large=lambda a: Call(photos(a), settings[0]),
    )


def pair(a, *shape):
    first = colours(a, *shape)
    return first, a.of(first * 0.8 + colours(a, *shape) * 0.2)


SEED = (3, 4)
RECORDS = [
    Record(
        "RGBToHSV",
        lambda a: [Call(colours(a, 2, 3, 7))],
        large=lambda a: Call(photos(a)),
    ),
    Record(
        "HSVToRGB",
        lambda a: [Call(colours(a, 35)), Call(colours(a))],
        edges=lambda a: [Call(special(a))],
        differentiable=False,  # in TensorFlow; the next record checks ours
        slack=2,
        large=lambda a: Call(photos(a)),
    ),
    Record(
        "image.hsv_to_rgb",
        lambda a: [Call(colours(a, 35)), Call(colours(a))],
        differs="its gradient is None in TensorFlow",
        slack=4,
        large=lambda a: Call(photos(a)),
    ),
    hsv_op("AdjustHue", 0.3, -0.9),
    hsv_op("AdjustSaturation", 1.6, 0.4),
    hsv_op("AdjustContrastv2", 1.7),
    Record("AdjustContrastv2", lambda a: [Call(colours(a, 2, 5, 7), a())], ["float32"], slack=4, looped=True),
    Looped(
        "image.convert_image_dtype",
        lambda a: [Call(colours(a, 9), dtype) for dtype in ("uint8", "float64", "int16")],
        dtypes=("float32", "uint8", "uint16"),
        edges=lambda a: [Call(a.of([-1, 0, 1, 2]), "uint8", saturate=True)],
        differentiable=False,
        large=lambda a: Call(photos(a), "uint8"),
    ),
    adjusting("image.adjust_brightness", 0.3, dtypes=("float32", "uint8"), make=Looped),
    adjusting("image.adjust_gamma", 0.7, 1.2, bad=[(-1,)], make=Looped),
    adjusting("image.adjust_hue", 0.21, bad=[(1.5,)]),
    adjusting("image.adjust_jpeg_quality", 60, dtypes=("float32", "uint8")),
    adjusting("image.per_image_standardization", dtypes=("float32", "uint8"), make=Looped),
    adjusting("image.rgb_to_grayscale", dtypes=("float32", "uint8"), make=Looped),
    *(adjusting(f"image.{name}", make=Looped) for name in ("rgb_to_yiq", "yiq_to_rgb", "rgb_to_yuv", "yuv_to_rgb")),
    Looped("image.grayscale_to_rgb", lambda a: [Call(a(4, 5, 1))], bad=lambda a: [Call(a(4, 5, 2))]),
    *(adjusting(f"image.{name}", make=Looped) for name in ("flip_left_right", "flip_up_down", "transpose")),
    Looped(
        "image.rot90",
        lambda a: [Call(a(4, 5, 2)), Call(a(4, 5, 2), ints(-1))],
        edges=lambda a: [Call(a(2, 4, 5, 2), k) for k in (2, 3, 4)],
        large=lambda a: Call(photos(a)),
    ),
    Looped(
        "image.crop_to_bounding_box",
        lambda a: [Call(a(5, 7, 3), 1, 2, 3, 4), Call(a(5, 7, 3), ints(1), 2, 3, 4)],
        bad=lambda a: [Call(a(5, 7, 3), -1, 0, 2, 2), Call(a(5, 7), 0, 0, 2, 2)],
        large=lambda a: Call(photos(a), 9, 9, 100, 100),
    ),
    Looped(
        "image.pad_to_bounding_box",
        lambda a: [Call(a(5, 7, 3), 1, 2, 8, 9)],
        edges=lambda a: [Call(a(2, 5, 7, 3), ints(1), 0, 8, 9)],
        bad=lambda a: [Call(a(5, 7, 3), 1, 3, 8, 9)],
        large=lambda a: Call(photos(a), 4, 4, 136, 136),
    ),
    adjusting("image.central_crop", 0.4, bad=[(0.0,)], make=Looped),
    adjusting("image.resize_with_crop_or_pad", 8, 4, bad=[(0, 4)], make=Looped),
    adjusting("image.resize_with_pad", 9, 6, bad=[(0, 4)], make=Looped),
    adjusting("image.stateless_random_brightness", 0.4, SEED, bad=[(-1, SEED)]),
    adjusting("image.stateless_random_hue", 0.4, SEED, bad=[(0.6, SEED)]),
    adjusting("image.stateless_random_contrast", 0.4, 2, SEED, bad=[(2, 1, SEED)]),
    adjusting("image.stateless_random_saturation", 0.4, 2, SEED),
    adjusting("image.stateless_random_jpeg_quality", 20, 90, SEED, bad=[(20, 101, SEED)]),
    adjusting("image.stateless_random_crop", [3, 4, 3], SEED, bad=[([6, 4, 3], SEED)], make=Looped),
    adjusting("image.stateless_random_flip_up_down", SEED),
    Looped(
        "image.stateless_random_flip_left_right",
        lambda a: [Call(a(9, 2, 3, 1), SEED), Call(a(2, 3, 1), (1, 1))],
        large=lambda a: Call(photos(a), SEED),
    ),
    Looped(
        "image.psnr",
        lambda a: [Call(*pair(a, 2, 5, 7), 1)],
        dtypes=("float32", "uint8"),
        bad=lambda a: [Call(a(2, 2, 3), a(2, 1, 3), 1)],
        large=lambda a: Call(*pair(a, 16, 128, 128), 1),
    ),
    Looped(
        "image.ssim",
        lambda a: [Call(*pair(a, 2, 13, 15), 1)],
        edges=lambda a: [Call(*pair(a, 6, 7), 1, 4, 0.8, return_index_map=True)],
        bad=lambda a: [Call(*pair(a, 9, 20), 1)],
        slack=10,
        large=lambda a: Call(*pair(a, 16, 128, 128), 1),
    ),
    Looped(
        "image.ssim_multiscale",
        lambda a: [Call(*pair(a, 2, 9, 8), 1, (0.4, 0.6), 3)],
        slack=10,
        large=lambda a: Call(*pair(a, 4, 256, 256), 1),
    ),
    adjusting("image.total_variation", make=Looped),
    Looped(
        "image.image_gradients",
        lambda a: [Call(a(2, 4, 5, 3))],
        bad=lambda a: [Call(a(4, 5, 3))],
        large=lambda a: Call(photos(a)),
    ),
    Looped("image.sobel_edges", lambda a: [Call(a(2, 4, 5, 3))], large=lambda a: Call(photos(a))),
    Looped(
        "compat.v1.image.resize",
        lambda a: [Call(a(5, 7, 3), [8, 4], 2, True)],
        dtypes=("float32", "uint8"),
        edges=lambda a: [Call(a(5, 7, 3), [5, 7], 3)],
        large=lambda a: Call(photos(a), [96, 96]),
    ),
]
