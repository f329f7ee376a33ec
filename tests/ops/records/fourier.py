from tests.ops.record import Call, Record

REAL, COMPLEX = ("float32", "float64"), ("complex64", "complex128")
NO_GRADIENT = "TensorFlow has no gradient where the input is cropped, nor in three dimensions"
NO_KERNEL = "TensorFlow has no CPU kernel for it"


def to_complex(a):
    return {"Tcomplex": "complex64" if a.dtype == "float32" else "complex128"}


def to_real(a):
    return {"Treal": "float32" if a.dtype == "complex64" else "float64"}


def of_rank(suffix, shape, cropped):
    def real(name, dtypes, attrs, whole):
        def call(a, lengths):
            return Call(a(*shape), list(lengths), **attrs(a))

        return [
            Record(
                name,
                lambda a: [call(a, whole), call(a, cropped)],
                dtypes[:1],
                bad=lambda a: [call(a, [99] * len(whole)), call(a, [*whole, 1])],
                differentiable=False,
            ),
            Record(name, lambda a: [call(a, whole), call(a, cropped)], dtypes[1:], differs=NO_GRADIENT),
        ]

    return [
        *(
            Record(kind + suffix, lambda a: [Call(a(*shape))], COMPLEX, bad=lambda a: [Call(a(*shape[2:]))])
            for kind in ("FFT", "IFFT")
        ),
        *real("RFFT" + suffix, REAL, to_complex, shape[1:]),
        *real("IRFFT" + suffix, COMPLEX, to_real, [*shape[1:-1], 2 * shape[-1] - 2]),
    ]


def any_axes(name, dtypes, attrs=lambda a: {}):
    return Record(
        name,
        lambda a: [Call(a(2, 3, 4), [3, 4], [-2, -1], **attrs(a)), Call(a(3, 2, 4), [3, 7], [2, 0], **attrs(a))],
        dtypes,
        bad=lambda a: [
            Call(a(2), [2], [1]),
            Call(a(2, 2), [2, 2], [0, 0]),
            Call(a(2), [-1], [0]),
            Call(a(2), [2, 2], [0]),
        ],
        differs=NO_KERNEL,
        looped=True,
    )


RECORDS = [
    *of_rank("", (2, 16), [7]),
    *of_rank("2D", (2, 4, 6), [3, 5]),
    *of_rank("3D", (2, 2, 3, 4), [2, 2, 3]),
    any_axes("FFTND", COMPLEX),
    any_axes("IFFTND", COMPLEX),
    any_axes("RFFTND", REAL, to_complex),
    any_axes("IRFFTND", COMPLEX, to_real),
    Record("signal.rfft", lambda a: [Call(a(2, 16)), Call(a(2, 5), [8])], REAL, bad=lambda a: [Call(a())]),
    Record("signal.irfft2d", lambda a: [Call(a(2, 3, 4)), Call(a(2, 3), [3, 8])], COMPLEX),
    Record("signal.fftshift", lambda a: [Call(a(3, 4)), Call(a(3, 5), -1)], ["float32"], looped=True),
    Record("signal.ifftshift", lambda a: [Call(a(3, 5), [0, 1])], ["float32"], looped=True),
]
