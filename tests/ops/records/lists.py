import numpy as np

from tests.ops.record import Call, Record, by_position

CHOSEN = np.array([2, 0], np.int32)


def ops(tf, dtype):
    """The TensorList ops by their short names, with `element_dtype` filled in for those that ask for it."""
    typed = {"Reserve", "GetItem", "PopBack", "Stack", "Gather", "Concat", "ConcatV2"}

    def call(name, *inputs, **attrs):
        return by_position(tf, f"TensorList{name}")(
            *inputs, **attrs, **({"element_dtype": dtype} if name in typed else {})
        )

    return call


def on_list(name, body, samples=lambda a: [Call(a(3, 2))], gives_list=True, dtypes=("float32", "float64"), **options):
    """A record whose `body(op, a list of the first tensor's rows, *tensors)` gives tensors, or a list to stack."""

    def function(tf, rows, *rest):
        op = ops(tf, rows.dtype)
        result = body(op, op("FromTensor", rows, -1), rows, *rest)
        return op("Stack", result, [2]) if gives_list else result

    options.setdefault("large", lambda a: None)
    return Record(f"TensorList{name}", samples, dtypes, function=function, looped=True, **options)


def grown(tf, x):
    empty = tf.raw_ops.EmptyTensorList(element_shape=[2], max_num_elements=-1, element_dtype=x.dtype)
    op = ops(tf, x.dtype)
    return op("Stack", op("PushBack", empty, x), [2])


def popped(op, items, rows):
    rest, last = op("PopBack", items, [2])
    return op("Stack", rest, [2]), last


def rows_and_one(a):
    return [Call(a(3, 2), a(2))]


def placed(a):
    return [Call(a(2, 2), CHOSEN)]


FIXED = {"gives_list": False, "differentiable": False, "dtypes": ("float32",)}
RECORDS = [
    Record("EmptyTensorList", lambda a: [Call(a(2))], ("float32",), function=grown, looped=True, large=lambda a: None),
    on_list("FromTensor", lambda op, items, rows: items, dtypes=("float32", "string")),
    on_list("Stack", lambda op, items, rows: op("Stack", items, [2], num_elements=3), gives_list=False),
    on_list("Reserve", lambda op, items, rows, x: op("SetItem", op("Reserve", [2], 3), 1, x), rows_and_one),
    on_list("Length", lambda op, items, rows: op("Length", items), **FIXED),
    on_list(
        "ElementShape",
        lambda op, items, rows: op("ElementShape", op("Reserve", [-1, 2], 3), shape_type="int64"),
        **FIXED,
    ),
    on_list(
        "GetItem",
        lambda op, items, rows, at: op("GetItem", items, at, [2]),
        lambda a: [Call(a(3, 2), np.array(1, np.int32))],
        gives_list=False,
        bad=lambda a: [Call(a(3, 2), np.array(3, np.int32))],
    ),
    on_list("SetItem", lambda op, items, rows, x: op("SetItem", items, 1, x), rows_and_one),
    on_list("PushBack", lambda op, items, rows, x: op("PushBack", items, x), rows_and_one),
    on_list("PopBack", popped, gives_list=False),
    on_list("Resize", lambda op, items, rows: op("Resize", items, 2)),
    on_list(
        "Gather",
        lambda op, items, rows, at: op("Gather", items, at, [2]),
        lambda a: [Call(a(3, 2), CHOSEN)],
        gives_list=False,
    ),
    on_list("Scatter", lambda op, items, rows, at: op("Scatter", rows, at, [2]), placed),
    on_list("ScatterV2", lambda op, items, rows, at: op("ScatterV2", rows, at, [2], 4), placed),
    on_list(
        "ScatterIntoExistingList",
        lambda op, items, rows, new, at: op("ScatterIntoExistingList", items, new, at),
        lambda a: [Call(a(3, 2), a(2, 2), CHOSEN)],
    ),
    on_list("Concat", lambda op, items, rows: op("Concat", items), gives_list=False),
    on_list("ConcatV2", lambda op, items, rows: op("ConcatV2", items, [2], np.zeros(0, np.int64)), gives_list=False),
    on_list("Split", lambda op, items, rows: op("Split", rows, [2], [2, 2]), lambda a: [Call(a(4))]),
]
