import contextlib
import struct

import numpy as np
import pytest
from PIL import Image, ImageFile

import thalweg as tf
from tests.image.files import noise, picture, png, saved

FORMATS = ["JPEG", "PNG", "GIF", "BMP", "WEBP"]
Invalid = tf.errors.InvalidArgumentError


@pytest.mark.parametrize("format", FORMATS)
def test_the_contents_choose_the_codec(format):
    data = saved(format)
    want = tf.io.decode_image(data, 3, expand_animations=False)
    assert np.abs(want.numpy().astype(int) - picture()).mean() < 8
    for decode in (tf.io.decode_jpeg, tf.io.decode_png, tf.io.decode_bmp):
        np.testing.assert_array_equal(decode(data, 3), want)
    for decode in (tf.io.decode_gif, tf.io.decode_webp):
        np.testing.assert_array_equal(decode(data), want[None])


@pytest.mark.parametrize("format", FORMATS)
def test_truncation_is_reported_whatever_pillows_settings(format, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = saved(format)
    for length in (*range(12, 60, 5), len(data) // 2, len(data) - 3):
        with pytest.raises(Invalid, match="truncated"):
            tf.io.decode_image(data[:length])


@pytest.mark.parametrize("format", FORMATS)
def test_a_changed_byte_gives_an_image_or_the_usual_error(format):
    data, refused = saved(format, picture(5, 6)), 0
    for position in range(0, len(data), 1 + len(data) // 150):
        try:
            tf.io.decode_image(data[:position] + bytes([data[position] ^ 0x11]) + data[position + 1 :])
        except Invalid:
            refused += 1
    assert refused


def patched(data, position, replacement):
    return data[:position] + replacement + data[position + len(replacement) :]


def test_a_huge_header_is_refused():
    jpeg, gif, side = saved("JPEG"), saved("GIF", np.zeros((2, 2), np.uint8)), 60000
    for data in (
        png(noise(8, 3), 8, 2, size=(side, side)),
        patched(jpeg, jpeg.index(b"\xff\xc0") + 5, struct.pack(">HH", side, side)),
        patched(gif, gif.index(b",\0\0\0\0") + 5, struct.pack("<HH", side, side)),
        patched(saved("BMP"), 18, struct.pack("<ii", side, side)),
        patched(saved("WEBP", picture(channels=4)), 24, side.to_bytes(3, "little") * 2),
    ):
        with pytest.raises(Invalid, match="over the limit of 268435456 pixels"):
            tf.io.decode_image(data)


@pytest.mark.parametrize("format", FORMATS)
def test_pillows_own_limit_binds_only_webp(format, monkeypatch):
    data = saved(format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    with pytest.raises(Invalid, match="MAX_IMAGE_PIXELS") if format == "WEBP" else contextlib.nullcontext():
        assert tf.io.decode_png(data).shape == (21, 30, 3)


def test_damage_is_named():
    with pytest.raises(Invalid, match="checksum of the IDAT"):
        tf.io.decode_png(patched(saved("PNG"), 99, b"damage"))
    with pytest.raises(Invalid, match="palette has 2"):
        tf.io.decode_png(png(noise(4, 1), 4, 3, PLTE=bytes(6)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_loses_nothing(dtype, channels):
    pixels = picture(channels=channels) * dtype(1 if dtype is np.uint8 else 251)
    np.testing.assert_array_equal(tf.io.decode_png(tf.io.encode_png(pixels), dtype=dtype), pixels, strict=True)


def test_a_bmp_palette_is_applied():
    pixels = picture() // 64 * 51  # colours of Pillow's default palette
    np.testing.assert_array_equal(tf.io.decode_bmp(saved("BMP", pixels, "P")), pixels)


def test_noise_that_overflows_a_progressive_encoding_is_reported():
    pixels = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    with pytest.raises(tf.errors.UnimplementedError, match="progressive"):
        tf.io.encode_jpeg(pixels, quality=94, progressive=True, chroma_downsampling=False)


def test_a_traced_input_pipeline(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def load(path):
        image = tf.image.resize_with_pad(tf.io.decode_image(tf.io.read_file(path), 3), 8, 8)
        assert image.shape.as_list() == [8, 8, None]
        return image

    for height in (21, 40):
        tf.io.write_file(path := str(tmp_path / "picture.jpg"), tf.io.encode_png(picture(height)))
        np.testing.assert_allclose(load(path), tf.image.resize_with_pad(picture(height), 8, 8), rtol=1e-6)
