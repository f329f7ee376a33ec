"""WAV files made byte by byte."""

import struct

import numpy as np

SAMPLES = np.array([[0, 256], [-32768, 32512], [1024, -512]], "<i2")


def chunk(name, body, size=None, padding=b"\0"):
    return name + struct.pack("<I", len(body) if size is None else size) + body + padding * (len(body) % 2)


def fmt(tag=1, channels=2, rate=8000, bits=16, block=None, tail=b""):
    block = channels * bits // 8 if block is None else block
    return chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, rate, rate * block % 2**32, block, bits) + tail)


def extensible(tag, bits):
    guid = struct.pack("<IHH", tag, 0, 0x10) + bytes.fromhex("800000aa00389b71")
    return fmt(0xFFFE, bits=bits, tail=struct.pack("<HHI", 22, bits, 3) + guid)


def data(samples=SAMPLES, size=None):
    return chunk(b"data", samples.tobytes(), size)


def riff(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), padding=b"")
