"""Image files of every layout, and seeded augmentation, against real TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.image.files import noise, picture, png, saved


def assert_agree(program):
    np.testing.assert_array_equal(*(np.asarray(program(tf)) for tf in (thalweg, tensorflow)), strict=True)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("colour_type", "count", "depths"),
    [(0, 1, (1, 2, 4, 8, 16)), (2, 3, (8, 16)), (3, 1, (1, 4, 8)), (4, 2, (8, 16)), (6, 4, (8, 16))],
)
def test_png_layouts(colour_type, count, depths, interlaced):
    for depth, transparent in itertools.product(depths, (False, colour_type < 4)):
        samples = noise(depth, count)
        chunks = {"PLTE": picture(1, 2**depth).tobytes()} if colour_type == 3 else {}
        if transparent:
            chunks["tRNS"] = b"\x07\x80" if colour_type == 3 else samples[0, 0].astype(">u2").tobytes()
        data = png(samples, depth, colour_type, interlaced, **chunks)
        # TensorFlow adds an alpha of 2**depth - 1, which is nearly transparent at a low depth.
        wanted = (0, 1, 3, 4) if transparent or depth >= 8 else (0, 1, 3)
        for channels, dtype in itertools.product(wanted, ("uint8", "uint16", "float32")):
            assert_agree(lambda tf: tf.io.decode_image(data, channels, tf.as_dtype(dtype)))  # noqa: B023


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {"mode": "L"}, {"mode": "CMYK"}]
)
@pytest.mark.parametrize(
    "attrs",
    [{}, {"channels": 3, "ratio": 4}, {"ratio": 8}, {"fancy_upscaling": False}, {"dct_method": "INTEGER_ACCURATE"}],
)
def test_jpeg_options(options, attrs):
    assert_agree(lambda tf: tf.io.decode_jpeg(saved("JPEG", picture(45, 67), **options), **attrs))


def test_flawed_jpeg():
    data = saved("JPEG", picture(64, 64))
    assert_agree(lambda tf: tf.io.decode_jpeg(data[:-200], try_recover_truncated=True)[:16])  # the rest is lost
    assert_agree(lambda tf: tf.io.decode_jpeg(data[:-2] + b"stray bytes" * 3 + data[-2:]))
    assert_agree(lambda tf: tf.io.decode_jpeg(data + b"trailer"))


def changed_in_part():
    pixels = picture()
    pixels[4:9, 6:20] = 200
    return pixels


FILES = {
    "jpeg": saved("JPEG"),
    "gif": saved("GIF", interlace=False),
    "animated gif": saved("GIF", frames=[changed_in_part(), picture(seed=2)]),
    "transparent gif": saved("GIF", transparency=3),
    "bmp": saved("BMP"),
    "grey bmp": saved("BMP", mode="L"),
    "bmp with alpha": saved("BMP", picture(channels=4)),
    "webp": saved("WEBP"),
    "webp with alpha": saved("WEBP", picture(channels=4)),
    "animated webp": saved("WEBP", frames=[changed_in_part()]),
}


@pytest.mark.parametrize("name", FILES)
def test_decode_image(name):
    assert_agree(lambda tf: tf.io.decode_image(FILES[name]))
    if "webp" not in name:
        assert_agree(lambda tf: tf.io.decode_image(FILES[name], 3, tf.uint16, expand_animations=False))


@pytest.mark.parametrize(
    "name", ["brightness", "hue", "contrast", "saturation", "crop", "flip_up_down", "jpeg_quality"]
)
def test_seeded_streams(name):
    ranges = {"contrast": (0.5, 2), "saturation": (0.5, 2), "jpeg_quality": (10, 90)}
    arguments = {"brightness": (0.3,), "hue": (0.3,), "crop": ([4, 5, 3],), "flip_up_down": (), **ranges}[name]

    def draws(tf):
        tf.random.set_seed(5)
        augment = getattr(tf.image, f"random_{name}")
        return [augment(picture() / np.float32(255), *arguments, seed=seed) for seed in (None, None, 1, 1, 1)]

    np.testing.assert_allclose(draws(thalweg), draws(tensorflow), atol=2e-6)


@pytest.mark.parametrize("size", [[375, 500, 3], [7, 90, 1], [2, 2, 3]])
def test_distorted_boxes(size):
    def draws(tf):
        tf.random.set_seed(5)
        boxes, image = [[[0.1, 0.2, 0.5, 0.9]]], tf.image
        crops = [image.sample_distorted_bounding_box(size, boxes, 3, 0.6, max_attempts=9) for _ in range(30)]
        crops += [image.stateless_sample_distorted_bounding_box(size, boxes, [i, 1]) for i in range(30)]
        return [np.concatenate([np.ravel(part) for part in crop]) for crop in crops]

    assert_agree(draws)
