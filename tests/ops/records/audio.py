import numpy as np

from tests.ops.record import Call, Record
from tests.signal.files import chunk, data, fmt, riff

ONLY = {"dtypes": ["float32"], "differentiable": False, "looped": True}


def wav(*chunks):
    return np.array(riff(*chunks), object)


def powers(a, *shape):
    return a(*shape, low=0, high=9)


RECORDS = [
    Record(
        "DecodeWav",
        lambda a: [
            Call(wav(fmt(), chunk(b"LIST", b"INFO"), data())),
            Call(wav(fmt(), data()), desired_channels=3, desired_samples=5),
            Call(wav(fmt(), data()), desired_channels=1, desired_samples=2),
            Call(wav(fmt(), data(np.zeros(0, "<i2")))),
        ],
        bad=lambda a: [Call(wav(fmt(), data(size=99))), Call(wav(fmt(), data()), desired_samples=-2)],
        large=lambda a: Call(wav(fmt(), data(np.arange(2**20).astype("<i2")))),
        **ONLY,
    ),
    Record(
        "EncodeWav",
        lambda a: [Call(a(9, 2), 8000)],
        edges=lambda a: [Call(a.of([[np.nan, np.inf, -np.inf, 2**-16, -5 * 2**-16]]), 1), Call(a(0, 1), 8000)],
        bad=lambda a: [Call(a(2, 0), 8000), Call(a(2, 1), 0), Call(a(2), 8000)],
        **ONLY,
    ),
    Record(
        "AudioSpectrogram",
        lambda a: [
            Call(a(20, 2), window_size=5, stride=2),
            Call(a(12, 1), window_size=4, stride=7, magnitude_squared=True),
        ],
        edges=lambda a: [Call(a(3, 1), window_size=8, stride=1)],
        bad=lambda a: [Call(a(9, 1), window_size=1, stride=1), Call(a(9, 1), window_size=4, stride=0)],
        large=lambda a: Call(a(2**18, 1), window_size=480, stride=160),
        **ONLY,
    ),
    Record(
        "Mfcc",
        lambda a: [
            Call(powers(a, 2, 3, 257), 16000),
            Call(
                powers(a, 1, 2, 17), np.array(8000, np.int32), lower_frequency_limit=380, upper_frequency_limit=3100,
                filterbank_channel_count=4, dct_coefficient_count=4,
            ),
        ],
        edges=lambda a: [Call(a.of([[[np.nan] + [1] * 128, [0] * 129]]), 8000), Call(a(1, 0, 129), 8000)],
        bad=lambda a: [
            Call(a(1, 1, 9), 0),
            Call(a(1, 1, 1), 8000),
            Call(a(1, 1, 9), 8000, dct_coefficient_count=41),
            Call(a(1, 1, 9), 8000, lower_frequency_limit=5000),
        ],
        large=lambda a: Call(powers(a, 1, 4000, 257), 16000),
        **ONLY,
    ),
]  # fmt: skip
