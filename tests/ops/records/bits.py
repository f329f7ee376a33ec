from tests.ops.record import Call, Record

WIDTHS = ("int32", "uint8", "int64")


def shifts(a):
    return [Call(a(35, low=-100, high=100), a(35, low=-2, high=70))]


RECORDS = [
    *(Record(name, shifts, WIDTHS, differentiable=False) for name in ("LeftShift", "RightShift")),
    Record("PopulationCount", lambda a: [Call(a(35, low=-200, high=200))], WIDTHS, differentiable=False),
]
