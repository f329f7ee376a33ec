import numpy as np

from tests.ops.record import Call, Record

MOVES = {"mode": "REFLECT", "strides": [1, 2, 2, 1], "padding": "SAME"}
BORDER = [[0, 0], [1, 2], [2, 1], [0, 0]]
NO_GRADIENT = {"dtypes": ["float32"], "differentiable": False, "looped": True}


def normalised(a, channels=3, **attrs):
    return Call(a(2, 2, 2, 3), a(channels), a(3, low=0.5), a(3), a(3), variance_epsilon=2**-6, **attrs)


RECORDS = [
    *(
        Record(name, lambda a: [Call(a(2, 3))], ["float32"], differentiable=False)
        for name in ("DebugGradientIdentity", "DebugIdentityV2")
    ),
    *(
        Record(name, lambda a: [Call(a(2, 3), tensor_name="x:0")], ["float32"], differentiable=False)
        for name in ("DebugIdentity", "DebugIdentityV3")
    ),
    Record(
        "DebugNumericSummaryV2",
        lambda a: [Call(a(2, 1, 2, 1, 1, 2, 3), tensor_debug_mode=5), Call(a(0), tensor_debug_mode=2)],
        edges=lambda a: [
            Call(a.of([np.nan, np.inf, np.inf, -np.inf, -1, 0, 0, 2]), tensor_debug_mode=mode, tensor_id=7)
            for mode in (2, 3, 4, 5, 8)
        ],
        bad=lambda a: [Call(a(2), tensor_debug_mode=7), Call(a(2), tensor_debug_mode=2, tensor_id=2**30)],
        **NO_GRADIENT,
    ),
    Record("RefIdentity", lambda a: [Call(a(2, 3))], ["float64"], differs="TensorFlow's needs a V1 variable"),
    Record("Print", lambda a: [Call(a(2, 3), [a(2)], first_n=0)], ["float32", "float64"], looped=True),
    Record(
        "ToBool",
        lambda a: [Call(a(2, 3)), Call(a(0)), Call(a.of(b"" if a.dtype == "string" else 0)), Call(a(low=1))],
        ["float32", "string"],
        differentiable=False,
        looped=True,
    ),
    Record(
        "DeviceIndex",
        lambda a: [Call(device_names=["GPU", "CPU"]), Call(device_names=["GPU", "TPU"])],
        large=lambda a: None,
        **NO_GRADIENT,
    ),
    Record(
        "BatchNormWithGlobalNormalization",
        lambda a: [normalised(a, scale_after_normalization=is_scaled) for is_scaled in (True, False)],
        ["float32", "float64"],
        bad=lambda a: [normalised(a, 2, scale_after_normalization=True)],
        differs="TensorFlow runs it only in old graphs, as conformance/test_leftovers.py does",
        looped=True,
    ),
    # With more than one image, TensorFlow repeats the first one's result.
    Record(
        "FusedPadConv2D",
        lambda a: [Call(a(1, 4, 5, 3), BORDER, a(3, 3, 3, 2), **MOVES)],
        bad=lambda a: [Call(a(2, 4, 5, 3), BORDER, a(3, 3, 2, 2), **MOVES)],
        large=lambda a: Call(a(1, 256, 256, 16), BORDER, a(3, 3, 16, 16), **MOVES),
        **NO_GRADIENT,
    ),
    Record(
        "FusedResizeAndPadConv2D",
        lambda a: [
            Call(a(1, 4, 5, 3), [6, 7], BORDER, a(3, 3, 3, 2), resize_align_corners=is_aligned, **MOVES)
            for is_aligned in (False, True)
        ],
        large=lambda a: Call(a(1, 128, 128, 16), [256, 256], BORDER, a(3, 3, 16, 16), **MOVES),
        **NO_GRADIENT,
    ),
]
