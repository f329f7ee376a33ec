"""WAV files."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg._listing import listing

__dir__ = listing(__name__)


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Reads an uncompressed WAV file as `audio`, float32 [samples, channels] of full scale 1, and its `sample_rate`.

    Missing channels repeat the last, and missing samples are silent. Those beyond the desired numbers are dropped.
    """
    return raw.DecodeWav(contents, desired_channels=desired_channels, desired_samples=desired_samples, name=name)


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    """Writes float32 [samples, channels] as a 16-bit WAV file, clipping to [-1, 1]."""
    return raw.EncodeWav(audio, sample_rate, name=name)
