import numpy as np

from tests.ops.record import EVERY_KIND, Call, Record

RECORDS = [
    Record(
        "Const",
        lambda a: [Call([[1, 2]]), Call(7, shape=[2, 3])],
        ["int32"],
        function=lambda tf, *a, **k: tf.constant(*a, **k),
        large=lambda a: None,
    ),
    Record("Identity", lambda a: [Call(a(2, 3)), Call(a())], EVERY_KIND),
    Record("Snapshot", lambda a: [Call(a(2, 35)), Call(a())], ["float32", "int64", "uint8"], differentiable=False),
    Record(
        "Snapshot",
        lambda a: [Call(a(2, 35))],
        EVERY_KIND,
        differs="TensorFlow's has no gradient, and takes only numbers",
    ),
    Record("IdentityN", lambda a: [Call([a(2, 3), np.arange(3), a()])], EVERY_KIND),
    Record(
        "EnsureShape",
        lambda a: [Call(a(2, 3), shape=[None, 3]), Call(a(), shape=[])],
        ["float64", "string"],
        bad=lambda a: [Call(a(2, 3), shape=[2, 4]), Call(a(2, 3), shape=[2])],
    ),
    Record(
        "StringFormat",
        lambda a: [Call([a(7, 2, 9), a()], template="%s and %s"), Call([a(3, 4)], summarize=1), Call([], template="")],
        EVERY_KIND,
        bad=lambda a: [Call([a(2)], template="%s %s")],
        differentiable=False,
    ),
    Record("PlaceholderWithDefault", lambda a: [Call(a(2, 3), shape=[None, 3])]),
    Record("StopGradient", lambda a: [Call(a(2, 3))], differentiable=False),
    Record(
        "Assert",
        lambda a: [Call(np.array(True), [a(4)])],
        ["int32"],
        bad=lambda a: [Call(np.array(False), ["why", a(5)])],
        large=lambda a: None,
    ),
    *(
        Record(name, lambda a: [Call(a(2, 3))], ["float32"], differentiable=False)
        for name in ("DeepCopy", "GuaranteeConst", "PreventGradient")
    ),
]
