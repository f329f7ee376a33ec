from tests.ops.record import EVERY_KIND, Call, Record

RECORDS = [
    Record(
        "Shape", lambda a: [Call(a(2, 3)), Call(a()), Call(a(0, 4), out_type="int64")], EVERY_KIND, differentiable=False
    ),
    Record(
        "Reshape",
        lambda a: [Call(a(2, 6), [3, -1]), Call(a(1), []), Call(a(0, 3), [-1, 1]), Call(a(5, 7), [7, 5])],
        EVERY_KIND,
        bad=lambda a: [Call(a(2, 3), [4, -1]), Call(a(4), [-1, -1]), Call(a(4), [5])],
    ),
]
