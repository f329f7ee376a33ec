"""Opens a text file of data."""

import re
from pathlib import Path
from typing import TextIO

_UNDECODED = re.compile("[\0\udc80-\udcff]")


def open_text(path: Path, encoding: str) -> TextIO:
    """Pass what is read to `check_decoded`, which can then say where a bad byte is."""
    return path.open(encoding=encoding, errors="surrogateescape", newline="")


def check_decoded(text: str, path: Path, line: int = 1) -> str:
    """The text, which starts on this line, unless it holds bytes that are foreign to its encoding."""
    if ("\0" in text or not text.isascii()) and (bad := _UNDECODED.search(text)):
        line += text.count("\n", 0, bad.start())
        raise ValueError(
            f"{path}, line {line}: the byte 0x{ord(bad[0]) & 0xFF:02X} is not text here. Save the file as CSV or "
            "JSON in UTF-8, or pass --encoding, such as cp1252 or utf-16."
        )
    return text
