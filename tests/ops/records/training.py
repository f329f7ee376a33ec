import numpy as np

from tests.ops.record import Call
from tests.ops.records.variables import changing, many_rows
from thalweg._engine.core import registry

SETTINGS = {
    "lr": 0.1, "alpha": 0.2, "l1": 0.8, "l2": 0.3, "l2_shrinkage": 0.2, "lr_power": -0.4, "momentum": 0.7, "rho": 0.8,
    "epsilon": 0.01, "beta": 0.6, "beta1": 0.9, "beta2": 0.95, "beta1_power": 0.81, "beta2_power": 0.9, "logbase": 1.2,
    "sign_decay": 0.9,
}  # fmt: skip
SQUARES = {"accum", "accum_update", "gradient_squared_accumulator", "v", "vhat", "ms"}
REPEATING = np.array([3, 0, 3, 3])
MORE_TYPES = {"ResourceApplyAdam": ("float64", "float16"), "ResourceSparseApplyAdagrad": ("float64", "bfloat16")}


def records_of(op):
    names = [argument.name for argument in op.signature.inputs]
    count = sum(getattr(argument.type, "name", "") == "resource" for argument in op.signature.inputs)
    flags = {name: not op.signature.defaults[name] for name in op.signature.parameters}

    def call(a, shape=(5, 3), rows=REPEATING, attrs=None, **given):
        def value(name):
            if name in SETTINGS:
                return a.of(SETTINGS[name])
            if name in ("grad", "delta"):
                return a(*((len(rows), *shape[1:]) if "indices" in names else shape))
            if name in ("indices", "global_step"):
                return rows if name == "indices" else np.array(3)
            return a(*shape, low=4, high=6) if name in SQUARES else a(*shape)

        return Call(*[given[name] if name in given else value(name) for name in names], **attrs or {})

    def bad(a):
        rate = "lr" if "lr" in names else "alpha"
        calls = [call(a, grad=a(4, 2), delta=a(4, 2)), call(a, **{rate: a.of([0.1])})]
        calls += [call(a, rows=np.array([5]))] * ("indices" in names)
        return calls + [call(a, l2=a.of(-1))] * ("SparseApplyFtrl" in op.name or "ProximalAdagrad" in op.name)

    return changing(
        op.name,
        lambda a: [call(a)],
        ("float32", *MORE_TYPES.get(op.name, ())),
        bad,
        count,
        edges=lambda a: [call(a, rows=np.array([1, 4], np.int32), attrs=flags)] * bool(flags),
        large=lambda a: call(a, (2**14, 64), np.unique(many_rows())),
    )


registry.load()
RULES = [op for name, op in registry.OPS.items() if name.startswith(("ResourceApply", "ResourceSparseApply"))]
RECORDS = [record for op in RULES for record in records_of(op)]
