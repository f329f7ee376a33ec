import tempfile
from pathlib import Path

import numpy as np

from tests.ops.record import Call, Record, by_position

FOLDER = tempfile.TemporaryDirectory()
PLAIN = {"differentiable": False, "looped": True, "large": lambda a: None}


def traced(*functions, counter=False):
    """A setup that gives concrete functions of one float tensor, or of a counter and one."""

    def setup(tf, call):
        specs = [tf.TensorSpec([], "int32")] * counter + [tf.TensorSpec(call.arrays[-1].shape)]
        return [tf.function(function, autograph=False).get_concrete_function(*specs) for function in functions]

    return setup


def holding_functions(name, samples, setup, attributes):
    """TensorFlow can't differentiate these ops eagerly. `tests/control` has their gradients."""

    def function(tf, functions, first, x):
        inputs = ([first, x],) if "While" in name else (first, [x])
        return by_position(tf, name)(*inputs, **attributes(*functions))

    return Record(name, samples, ("float32",), function=function, setup=setup, differentiable=False, looped=True)


def index(value):
    return np.array(value, np.int32)


def with_fake(tf, branches, choice, x):
    """The branch that isn't taken needn't have a value."""
    return tf.raw_ops.If(cond=choice, input=[x], Tout=[x.dtype], then_branch=branches[0], else_branch=branches[1])


def faking(tf, call):
    return traced(lambda x: -x, lambda x: tf.raw_ops.FakeParam(dtype=x.dtype, shape=[2]))(tf, call)


def after_nothing(tf, x):
    with tf.control_dependencies([tf.raw_ops.NoOp()]):
        return tf.identity(x)


def written(tf, text, end=None):
    path = str(Path(FOLDER.name, "text"))
    tf.raw_ops.WriteFile(filename=path, contents=text)
    if end:
        tf.raw_ops.PrintV2(input=text, output_stream=f"file://{path}", end=end)
    return tf.raw_ops.ReadFile(filename=path)


def text(value):
    return np.array(value, object)


def calling(name, function, **options):
    return Record(name, lambda a: [Call(a(2, 3))], ("float32",), function=function, looped=True, **options)


RECORDS = [
    Record(
        "FakeParam", lambda a: [Call(np.array(True), a(2))], ("float32",), function=with_fake, setup=faking, **PLAIN
    ),
    Record("NoOp", lambda a: [Call(a(2))], ("float32",), function=after_nothing, **PLAIN),
    Record("Placeholder", lambda a: [Call(a(2))], function=lambda tf, x: x, session=True, **PLAIN),
    Record("WriteFile", lambda a: [Call(text(b"one\0"))], ("string",), function=written, **PLAIN),
    Record("ReadFile", lambda a: [Call(text(b"\xff\n")), Call(text(b""))], ("string",), function=written, **PLAIN),
    Record("PrintV2", lambda a: [Call(text(b"one"), "!\n")], ("string",), function=written, **PLAIN),
    calling("EagerPyFunc", lambda tf, x: tf.py_function(lambda x: x * x, [x], x.dtype)),
    calling("PyFunc", lambda tf, x: tf.numpy_function(np.square, [x], x.dtype), differentiable=False),
    calling("PyFuncStateless", lambda tf, x: tf.numpy_function(np.square, [x], x.dtype, False), differentiable=False),
]

for prefix in ("", "Stateless"):
    RECORDS += [
        holding_functions(
            f"{prefix}If",
            lambda a: [Call(np.array(True), a(2, 3)), Call(index(0), a(2))],
            traced(lambda x: x * 2, lambda x: -x),
            lambda first, second: {"Tout": ["float32"], "then_branch": first, "else_branch": second},
        ),
        holding_functions(
            f"{prefix}Case",
            lambda a: [Call(index(1), a(2, 3)), Call(index(-1), a(2))],
            traced(lambda x: x * 2, lambda x: -x, lambda x: x + 1),
            lambda *branches: {"Tout": ["float32"], "branches": list(branches)},
        ),
        holding_functions(
            f"{prefix}While",
            lambda a: [Call(index(0), a(2, 3)), Call(index(3), a(2))],
            traced(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), counter=True),
            lambda cond, body: {"cond": cond, "body": body},
        ),
    ]
