import numpy as np

from tests.ops.record import EVERY_KIND, Call, Record

RECORDS = [
    Record(
        "Const",
        lambda a: [Call([[1, 2]]), Call(7, shape=[2, 3])],
        ["int32"],
        function=lambda tf, *a, **k: tf.constant(*a, **k),
    ),
    Record("Identity", lambda a: [Call(a(2, 3)), Call(a())], EVERY_KIND),
    Record("IdentityN", lambda a: [Call([a(2, 3), np.arange(3), a()])], EVERY_KIND),
    Record("StopGradient", lambda a: [Call(a(2, 3))], differentiable=False),
    Record(
        "Assert",
        lambda a: [Call(np.array(True), [a(4)])],
        ["int32"],
        bad=lambda a: [Call(np.array(False), ["why", a(5)])],
    ),
]
