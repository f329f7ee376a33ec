import numpy as np

from tests.ops.record import Call, Record

REAL = ("float32", "float64")


def fed(value):
    return np.array(value, np.int32)


def window(name, *others):
    return Record(
        f"signal.{name}",
        lambda a: [Call(8, dtype=a.dtype), Call(fed(7), dtype=a.dtype), *(Call(6, x, dtype=a.dtype) for x in others)],
        REAL,
        bad=lambda a: [Call([4], dtype=a.dtype), Call(4, dtype="int32")],
        function=lambda tf, *args, dtype: getattr(tf.signal, name)(*args, dtype=tf.as_dtype(dtype)),
        differentiable=False,
        looped=True,
        large=lambda a: Call(2**20, dtype=a.dtype),
    )


RECORDS = [
    Record(
        "signal.frame",
        lambda a: [Call(a(2, 20), 5, 3), Call(a(2, 7, 3), 2, 3, True, axis=1, pad_value=a().item())],
        ("float32", "float64", "string"),
        edges=lambda a: [Call(a(2, 3), 5, 2), Call(a(9), fed(4), fed(2), True), Call(a(0, 6), 2, 2)],
        bad=lambda a: [Call(a(), 1, 1), Call(a(4), [2], 1), Call(a(4), 2, 1, axis=1)],
        large=lambda a: Call(a(32, 16000), 255, 128),
    ),
    Record(
        "signal.overlap_and_add",
        lambda a: [Call(a(2, 4, 5), 2), Call(a(3, 2), fed(3))],
        (*REAL, "int32"),
        bad=lambda a: [Call(a(4), 2), Call(a(2, 4), 2.0)],
        large=lambda a: Call(a(32, 124, 255), 128),
    ),
    Record(
        "signal.stft",
        lambda a: [Call(a(2, 20), 6, 3), Call(a(11), 5, 2, 12, None, True)],
        REAL,
        edges=lambda a: [Call(a(20), fed(8), fed(5))],
        bad=lambda a: [Call(a(9), 0, 1), Call(a(9), 4, 1, 0)],
        large=lambda a: Call(a(32, 16000), 255, 128),
    ),
    Record(
        "signal.inverse_stft",
        lambda a: [Call(a(2, 3, 5), 6, 3), Call(a(3, 3), 6, 2, 4, None)],
        ("complex64", "complex128"),
        bad=lambda a: [Call(a(5), 8, 4)],
        large=lambda a: Call(a(32, 124, 129), 255, 128),
    ),
    Record(
        "signal.inverse_stft_window_fn",
        lambda a: [Call(7, 3), Call(fed(4), fed(4))],
        ["float32"],
        function=lambda tf, length, step: tf.signal.inverse_stft_window_fn(step)(length, tf.float32),
        differentiable=False,
        looped=True,
        large=lambda a: None,
    ),
    Record(
        "signal.dct",
        lambda a: [Call(a(2, 6)), Call(a(5), 1), Call(a(2, 5), 4, 3, norm="ortho")],
        REAL,
        bad=lambda a: [Call(a()), Call(a(1), 1), Call(a(4), 5), Call(a(4), 1, norm="ortho"), Call(a(4), n=0)],
        large=lambda a: Call(a(1024, 1024)),
    ),
    Record(
        "signal.idct",
        lambda a: [Call(a(2, 6)), Call(a(4), 2, 7, norm="ortho")],
        REAL,
        large=lambda a: Call(a(1024, 1024)),
    ),
    Record(
        "signal.mdct",
        lambda a: [Call(a(2, 20), 8), Call(a(9), 4, None, True, "ortho")],
        REAL,
        bad=lambda a: [Call(a(12), 6)],
        large=lambda a: Call(a(32, 16000), 2048),
    ),
    Record(
        "signal.inverse_mdct",
        lambda a: [Call(a(2, 3, 4)), Call(a(3, 2), None, "ortho")],
        REAL,
        differs="TensorFlow's needs a static last size; conformance/test_signal.py compares the values",
        large=lambda a: Call(a(32, 32, 1024)),
    ),
    Record(
        "signal.linear_to_mel_weight_matrix",
        lambda a: [Call(), Call(4, fed(17), fed(16000), 0.0, 8000.0)],
        ["float32"],
        bad=lambda a: [Call(0), Call(sample_rate=4000), Call(lower_edge_hertz=-1.0), Call(lower_edge_hertz=3800.0)],
        differentiable=False,
        looped=True,
        large=lambda a: None,
    ),
    Record(
        "signal.mfccs_from_log_mel_spectrograms", lambda a: [Call(a(2, 3, 40))], REAL, bad=lambda a: [Call(a(2, 0))]
    ),
    window("hann_window", False),
    window("hamming_window"),
    window("kaiser_window", 3.0),
    window("kaiser_bessel_derived_window"),
    window("vorbis_window"),
]
