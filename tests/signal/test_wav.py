"""WAV files as programs write them, and as accidents leave them."""

import io
import wave

import numpy as np
import pytest

import thalweg as tf
from tests.signal.files import SAMPLES, chunk, data, extensible, fmt, riff

SCALED = SAMPLES / 2**15
WIDE = SAMPLES.astype("<i4") << 16
READABLE = {
    "tags first": riff(chunk(b"JUNK", bytes(28)), fmt(), chunk(b"LIST", b"INFOISFT"), data()),
    "odd chunk": riff(fmt(), chunk(b"iXML", b"<a>"), data()),
    "odd chunk, not padded": riff(fmt(), chunk(b"iXML", b"<a>", padding=b""), data()),
    "rubbish after the samples": riff(fmt(), data()) + b"TAG" + b"\xff" * 20,
    "format last": riff(data(), fmt()),
    "long format": riff(fmt(tail=b"\0\0"), data()),
    "from a pipe": riff(fmt(), data(size=2**32 - 1)) + b"\1",
    "extensible": riff(extensible(1, 16), data()),
    "8 bits": riff(fmt(bits=8), data((SAMPLES // 256 + 128).astype(np.uint8))),
    "24 bits": riff(extensible(1, 24), data(WIDE.view(np.uint8).reshape(-1, 4)[:, 1:])),
    "32 bits": riff(fmt(bits=32), data(WIDE)),
    "floats": riff(extensible(3, 32), chunk(b"fact", b"\3\0\0\0"), data(SCALED.astype("<f4"))),
    "doubles": riff(fmt(3, bits=64), data(SCALED.astype("<f8"))),
}
DAMAGED = {
    "not a WAV file": b"ID3\4 is how an MP3 begins",
    "claims 4000000000 bytes, but has 12": riff(fmt(), data(size=4 * 10**9)),
    "b'LIST' claims 99 bytes": riff(fmt(), chunk(b"LIST", b"", 99), data()),
    "without a 'data' chunk": riff(fmt()),
    "without a 'fmt ' chunk": riff(data()),
    "has 4 bytes, but needs 16": riff(chunk(b"fmt ", bytes(4)), data()),
    "compressed, with format 0x55": riff(fmt(0x55), data()),
    "unknown subformat": riff(fmt(0xFFFE), data()),
    "12 bits": riff(fmt(bits=12), data()),
    "0 channels": riff(fmt(channels=0), data()),
    "blocks of 3 bytes": riff(fmt(block=3), data()),
    "sample rate of 0": riff(fmt(rate=0), data()),
}


@pytest.mark.parametrize("kind", READABLE)
def test_layouts_and_encodings(kind):
    decoded = tf.audio.decode_wav(READABLE[kind])
    np.testing.assert_array_equal(decoded.audio, SCALED.astype(np.float32), strict=True)
    assert decoded.sample_rate == 8000
    assert tf.audio.decode_wav(READABLE[kind], desired_samples=0).audio.shape == (0, 2)


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_named(cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        tf.audio.decode_wav(DAMAGED[cause])


def test_every_truncation_is_refused():
    whole = READABLE["floats"]
    for size in range(len(whole)):
        with pytest.raises(tf.errors.InvalidArgumentError, match="WAV file"):
            tf.audio.decode_wav(whole[:size])


def test_python_reads_what_is_written():
    with wave.open(io.BytesIO(tf.audio.encode_wav(SCALED.astype(np.float32), 44100).numpy())) as file:
        assert (file.getnchannels(), file.getframerate(), file.readframes(9)) == (2, 44100, SAMPLES.tobytes())
