"""Reads images, a batch at a time. docs/command-line.md states the rules."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from thalweg._cli._models.model import Port
from thalweg._cli._terminal import note
from thalweg._engine.base.arrays import Array

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # by the number of channels
_BYTE_RANGES = {"uint8": (0, 255), "int8": (-128, 127)}
_FEWEST_STEPS = 16  # between black and white. Fewer suggest that the limits were meant for real numbers


def _axes(name: str, port: Port) -> tuple[str, dict[str, int | None]]:
    """The order of one image's axes, such as "HWC", and their sizes."""
    sizes: Any = port.shape._dims or ()
    if len(sizes) in (3, 4) and sizes[-1] in _MODES:
        order = "HWC"
    elif len(sizes) == 4 and sizes[1] in _MODES:
        order = "CHW"
    elif (len(sizes) == 2 and None not in sizes and min(sizes) > 1) or (len(sizes) == 3 and sizes[0] in (None, 1)):
        order = "HW"
    else:
        advice = (
            f"If it does, say how with --shape {name}=1,HEIGHT,WIDTH,CHANNELS" if None in sizes or not sizes else ""
        )
        raise ValueError(f"The input {name!r} is {port}, so it doesn't seem to take images. {advice}".rstrip())
    return order, dict(zip(order, sizes[-len(order) :]))


class Encoded:
    """The files' own bytes, for a model that decodes them itself."""

    def __init__(self, paths: Sequence[Path], port: Port) -> None:
        self._paths, self.shape = paths, (len(paths), 1) if port.shape.rank == 2 else (len(paths),)

    def __getitem__(self, rows: slice) -> Array:
        return np.array([path.read_bytes() for path in self._paths[rows]], object).reshape(-1, *self.shape[1:])


class Pixels:
    """Images as the rows of an array that is never whole in memory. A size that the input leaves open is None."""

    def __init__(self, paths: Sequence[Path], name: str, port: Port, options: argparse.Namespace) -> None:
        self._paths, self._name, self._port, self._resize = paths, name, port, options.resize
        self._order, self._sizes = _axes(name, port)
        self.shape = (len(paths), *self._sizes.values())
        if (limits := options.pixels or _BYTE_RANGES.get(port.dtype.name)) is None:
            raise ValueError(
                f"The input {name!r} is {port}, and the model doesn't say how it scales pixels. Give the values of "
                "black and white that it was trained on: usually --pixels 0 1, --pixels -1 1 or --pixels 0 255."
            )
        self._black, self._white = map(float, limits)
        if port.dtype.is_integer and abs(self._white - self._black) < _FEWEST_STEPS:
            loss = f"The input {name!r} is {port}, so --pixels {self._black:g} {self._white:g} rounds away the greys"
            if port.quantization:
                raise ValueError(f"{loss}. If those are real numbers, pass --quantise too.")
            note(f"{loss}.")

    def __getitem__(self, rows: slice) -> Array:
        return np.stack(list(map(self._read, self._paths[rows])))

    def _read(self, path: Path) -> Array:
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as stored:
                levels, white = self._levels(ImageOps.exif_transpose(stored), stored.format)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as cause:
            raise ValueError(f"{path} can't be used as an image: {str(cause).removesuffix('.')}.") from None
        values = levels.astype(np.float64) * (self._white - self._black) / white + self._black
        values = np.rint(values) if self._port.dtype.is_integer else values
        return values[..., 0] if self._order == "HW" else np.moveaxis(values, -1, self._order.index("C"))

    def _levels(self, image: Image.Image, kind: str | None) -> tuple[Array, int]:
        """The pixels, with the channels last, and the level of white."""
        channels = self._sizes.get("C") or 1
        if not (image.mode.startswith("I;16") or (image.mode, kind) == ("I", "PPM")):
            if image.mode in ("I", "F"):
                raise ValueError("its 32-bit pixels have no fixed white. Save them in a .npy file")
            return np.atleast_3d(np.asarray(self._sized(image.convert(_MODES[channels])))), 255
        # Pillow would clip 16-bit grey to 255 in any other mode.
        grey = np.asarray(self._sized(Image.fromarray(np.asarray(image, np.float32))))
        return np.dstack([grey, grey, grey, np.full_like(grey, 65535)][:channels]), 65535

    def _sized(self, image: Image.Image) -> Image.Image:
        size = self._sizes["W"] or image.width, self._sizes["H"] or image.height
        if size != image.size and not self._resize:
            wanted = f"the input {self._name!r} takes {size[0]} by {size[1]}"
            raise ValueError(
                f"it is {image.width} wide by {image.height} high, but {wanted}. To stretch it, pass --resize"
            )
        return image.resize(size, Image.Resampling.BILINEAR)
