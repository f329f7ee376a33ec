import numpy as np

from tests.ops.record import Call, Record, by_position
from thalweg._engine.core import registry

EFFECT = {"differentiable": False, "looped": True}


def holding(count):
    """A setup that makes a variable like each of the call's first arrays."""
    return lambda tf, call: [tf.Variable(x) for x in call.arrays[:count]]


def reference(tf, value, op="VariableV2"):
    """A reference variable, once it has been given a value."""
    variable = getattr(tf.raw_ops, op)(shape=tf.TensorShape(None), dtype=value.dtype)
    return tf.raw_ops.Assign(ref=variable, value=value, validate_shape=False)


def changing(name, samples, dtypes=("float32",), bad=lambda a: (), count=1, **options):
    """The records of an op whose first inputs are variables, and of its form for references if it has one.

    The calls give the variables' first values in their place. The results are the op's, and then their last values.
    """

    def by_handle(tf, variables, *args, **attrs):
        for variable, value in zip(variables, args):
            variable.assign(value)
        result = by_position(tf, name)(*(variable.handle for variable in variables), *args[count:], **attrs)
        return result, [variable.read_value() for variable in variables]

    def by_reference(tf, *args, **attrs):
        variables = [reference(tf, value) for value in args[:count]]
        result = by_position(tf, old)(*variables, *args[count:], **{k: v for k, v in attrs.items() if k != "T"})
        with tf.control_dependencies([result]):
            return tf.identity(result), [tf.identity(variable) for variable in variables]

    records = [Record(name, samples, dtypes, bad=bad, function=by_handle, setup=holding(count), **EFFECT, **options)]
    old = name.removeprefix("Resource").removesuffix("VariableOp")
    registry.load()
    if old in registry.OPS:
        first = {"samples": lambda a: samples(a)[-1:], "slack": options.get("slack", 1)}
        records.append(Record(old, dtypes=dtypes[:1], function=by_reference, session=True, **first, **EFFECT))
    return records


def reading(name, samples, bad=lambda a: (), dtypes=("float32",), large=None, typed=True):
    """The record of an op that reads a variable. The gradient is tested elsewhere, since it goes to no tensor."""

    def function(tf, variables, value, *args, **attrs):
        variables[0].assign(value)
        return by_position(tf, name)(variables[0].handle, *args, **({"dtype": value.dtype} if typed else {}), **attrs)

    return Record(name, samples, dtypes, bad=bad, function=function, setup=holding(1), large=large, **EFFECT)


def many_rows(count=2**13):
    return np.random.default_rng(0).integers(0, 2**14, count)


def sizeless(a):
    return None


def declared(tf, value):
    handle = tf.raw_ops.VarHandleOp(dtype=value.dtype, shape=[2], shared_name="declared")
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
    return handle


def destroyed(tf, value):
    tf.raw_ops.DestroyResourceOp(resource=(handle := declared(tf, value)))
    return tf.raw_ops.VarIsInitializedOp(resource=handle)


def declaring(name, function, **options):
    return Record(name, lambda a: [Call(a(2))], ("float32",), function=function, large=sizeless, **EFFECT, **options)


def never_copying(tf, value):
    tf.raw_ops.DisableCopyOnRead(resource=(handle := declared(tf, value)))
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=value.dtype)


def initialised(tf, value):
    blank = tf.raw_ops.VariableV2(shape=[2], dtype=value.dtype)
    return [tf.raw_ops.IsVariableInitialized(ref=ref) for ref in (blank, reference(tf, value))]


ROWS, POINTS = np.array([3, 0, 3]), np.array([[3, 1], [0, 0], [3, 1]], np.int32)
RECORDS = [
    *changing("AssignVariableOp", lambda a: [Call(a(2, 3), -a(2, 3))]),
    *changing(
        "ResourceStridedSliceAssign",
        lambda a: [Call(a(4, 3), [3, 1], [0, 2], [-2, 1], a(2), shrink_axis_mask=2)],
        large=lambda a: Call(a(1024, 1024), [0], [1024], [2], a(512, 1024)),
    ),
    *changing(
        "ResourceCountUpTo",
        lambda a: [Call(a.of(2), limit=3, T=a.dtype)],
        ("int32", "int64"),
        lambda a: [Call(a.of([2]), limit=3, T="int32")],
        large=sizeless,
    ),
    reading("ReadVariableOp", lambda a: [Call(a(2, 3))], dtypes=("float32", "string")),
    reading("VariableShape", lambda a: [Call(a(2, 3), out_type="int64")], typed=False),
    reading(
        "ResourceGather",
        lambda a: [Call(a(4, 2), ROWS), Call(a(3, 4), POINTS, batch_dims=1)],
        lambda a: [Call(a(3, 2), ROWS)],
        large=lambda a: Call(a(2**14, 64), many_rows()),
    ),
    reading(
        "ResourceGatherNd",
        lambda a: [Call(a(4, 2, 2), POINTS)],
        lambda a: [Call(a(3, 2), POINTS)],
        large=lambda a: Call(a(2**14, 64), many_rows()[:, None]),
    ),
    declaring("VarHandleOp", lambda tf, x: tf.raw_ops.ReadVariableOp(resource=declared(tf, x), dtype=x.dtype)),
    declaring("VarIsInitializedOp", lambda tf, x: tf.raw_ops.VarIsInitializedOp(resource=declared(tf, x))),
    declaring("DestroyResourceOp", destroyed),
    declaring("DisableCopyOnRead", never_copying),
    declaring("Variable", lambda tf, x: reference(tf, x, "Variable"), session=True),
    declaring("VariableV2", reference, session=True),
    declaring("IsVariableInitialized", initialised, session=True),
]

for name in ("Add", "Sub"):
    RECORDS += changing(
        f"Assign{name}VariableOp",
        lambda a: [Call(a(2, 3), a(2, 3))],
        ("float32", "int64"),
        lambda a: [Call(a(2, 3), a(3))],
    )

for name in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max"):
    RECORDS += changing(
        f"ResourceScatter{name}",
        lambda a: [Call(a(4, 2, low=-99, high=99), ROWS, a(3, 2, low=2, high=4))],
        ("float32", "int32"),
        lambda a: [Call(a(3, 2), ROWS, a(3, 2)), Call(a(4, 2), ROWS, a(2, 2))],
        edges=lambda a: [Call(a(4), POINTS, a.of(0.5)), Call(a(4, 2), ROWS[:0], a(0, 2))],
        large=lambda a: Call(a(2**14, 64), np.unique(rows := many_rows()), a(len(set(rows)), 64, low=1)),
    )

for name in ("Update", "Add", "Sub", "Min", "Max"):
    RECORDS += changing(
        f"ResourceScatterNd{name}",
        lambda a: [Call(a(4, 2, 2), POINTS, a(3, 2))],
        bad=lambda a: [Call(a(3, 2), POINTS, a(3)), Call(a(4, 2), POINTS, a(2))],
        edges=lambda a: [Call(a(3, 2), POINTS, a(3), bad_indices_policy="IGNORE")],
        large=lambda a: Call(a(2**14, 64), np.unique(rows := many_rows())[:, None], a(len(set(rows)), 64)),
    )
