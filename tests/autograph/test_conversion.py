"""What gets converted, from which source, and that Python's own features survive."""

import contextlib
import functools
import gc
import importlib.util
import linecache
import sys
import traceback
import weakref

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.functional.autograph import source

NotAllowed = tf.errors.OperatorNotAllowedInGraphError


def magnitude(x, scale=1, *, shift=0):
    if x < 0:
        x = -x
    return x * scale + shift


def run(function):
    return int(tf.function(function)(tf.constant(-2)))


class Base:
    def __call__(self, x):
        return x if x > 0 else -x

    @classmethod
    def of_class(cls, x):
        return magnitude(x)

    @staticmethod
    def static(x):
        return magnitude(x)


class Derived(Base):
    __scale = 1

    def __call__(self, x):
        def scaled(y):
            return y * self.__scale if y > 0 else y

        if x < 0 and isinstance(self, Derived):  # noqa: SIM108
            __result = super().__call__(x)
        else:
            __result = x
        return scaled(__result)


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


# fmt: off
PAIR = lambda x: x if x > 0 else -x, lambda x: 7 if x > 0 else 2
CURRIED = lambda y: (lambda x: y if x < 0  # noqa: E731
                     else 0)
# fmt: on


@pytest.mark.parametrize(
    "callee",
    [
        magnitude,
        Base(),
        Derived(),
        Base.of_class,
        Base().static,
        functools.partial(magnitude, shift=0),
        *PAIR,
        decorated(magnitude),
        CURRIED(2),
        tf.function(magnitude),
    ],
)
def test_kinds_of_callee(callee):
    assert run(callee) == run(lambda x: callee(x)) == run(lambda x: next(map(callee, [x]))) == 2


def test_python_features():
    def features(items, *rest, key=3, **options):
        def numbers():
            for item in items:
                if item == 2:
                    continue
                sent = yield item
                if sent:
                    return sent
            yield from rest

        class Local:
            value = key + 1

        steps, log = [], []
        for factor in (2, 3):
            steps.append(lambda: factor)  # noqa: B023
        with contextlib.suppress(KeyError):
            if items:
                log.append(options["absent"])
        try:
            del key
            if not items:
                key = 1
            log.append(key)
        except UnboundLocalError:
            log.append("unbound")
        match items:
            case [first, *others] if first and others:
                log.append((first, others))
        log.append([y for x in items if (y := x * 2) > 2 or None])
        names = numbers.__qualname__, Local.__qualname__, steps[0].__name__, sorted(locals())
        return list(numbers()), Local.value, [step() for step in steps], log, y, names, f"{len(items):{len(rest)}}"

    with tf.Graph().as_default():
        assert tf.autograph.to_graph(features)([1, 2, 3], 8, 9) == features([1, 2, 3], 8, 9)


def test_truth_is_asked_for_once():
    class Counted:
        asked = 0

        def __bool__(self):
            self.asked += 1
            return False

    def function(a, b):
        if (a and 1) or not (b or 0):
            return 1

    a, b = Counted(), Counted()
    with tf.Graph().as_default():
        assert tf.autograph.to_graph(function)(a, b) == 1
    assert (a.asked, b.asked) == (1, 1)


def test_long_chains_and_recursion():
    lines = [
        "def chain(x):",
        " if x == 0: return 0",
        *(f" elif x == -{i}: return {i}" for i in range(1, 40)),
        " return 0",
    ]
    assert run(cell("\n".join(lines) + "\n", "<chain>")["chain"]) == 2

    def depth(n):
        return 1 + depth(n - 1) if n else 0

    assert run(lambda x: depth(600)) == 600


def test_lines_are_the_users():
    lines = []

    def function(x):
        while x < 0:
            x += 1
            if x > 0:
                lines.append((sys._getframe().f_lineno, (x * x).op.origin))
                x = 1 // 0

    with pytest.raises(ZeroDivisionError) as caught:
        run(function)
    ((line, origin),) = lines
    last = traceback.extract_tb(caught.tb)[-1]
    assert origin == f"{__file__}:{line}"
    assert (last.filename, last.name, last.lineno) == (__file__, "function", line + 1)


def cell(text, name):
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), namespace := {})
    return namespace


SOURCE = "def f(x):\n    if x < 0:\n        x = -x\n        x += 0\n    return x\n"


def test_notebook_cell():
    assert run(cell(SOURCE, "<cell 1>")["f"]) == 2


def test_without_source():
    exec(SOURCE, namespace := {})
    assert int(tf.function(namespace["f"])(-2)) == 2
    with pytest.raises(NotAllowed, match="could not convert f, because its source code is not available"):
        run(lambda x: namespace["f"](x))


@pytest.mark.parametrize("edit", [("+= 0", "+= 5"), ("        x += 0", "    x += 0"), ("def", "\ndef"), ("):", ")")])
def test_edited_source(tmp_path, monkeypatch, edit):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (path := tmp_path / "edited.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text(SOURCE.replace(*edit))
    with pytest.raises(NotAllowed, match="no longer matches the source"):
        run(module.f)
    path.write_text(SOURCE.replace("+= 0", "+= 100"))
    spec.loader.exec_module(module)
    assert run(module.f) == 102


def test_source_is_read_only_where_needed(monkeypatch):
    def plain(x):
        y = tf.math.abs(x, name="y") * np.int32(1)
        return tf.add(*[y, 0])

    def caller(x):
        return plain(x) + plain(tf.constant(np.zeros([], np.int32)))

    read, definition = [], source.definition
    monkeypatch.setattr(source, "definition", lambda code, names: read.append(code.co_name) or definition(code, names))
    assert run(plain) == run(caller) == run(caller) == 2
    assert read == ["caller"]


def test_nothing_is_kept_alive():
    function = cell(SOURCE, "<cell 2>").pop("f")
    assert run(function) == 2
    code = weakref.ref(function.__code__)
    del function
    gc.collect()
    assert code() is None


def test_opting_out():
    def nested(x):
        @tf.autograph.experimental.do_not_convert
        def inner(x):
            return x if x > 0 else -x

        return inner(x)

    def shallow(x):
        return magnitude(x)

    shallow = tf.autograph.to_graph(shallow, recursive=False)
    for function in (tf.function(magnitude, autograph=False), tf.function(nested), tf.function(shallow)):
        with pytest.raises(NotAllowed):
            function(tf.constant(1))
    assert int(tf.function(tf.autograph.to_graph(magnitude), autograph=False)(tf.constant(-2))) == 2


def test_to_code():
    assert "flow__.branch(0, x < 0)" in tf.autograph.to_code(magnitude)
    with pytest.raises(ValueError, match="Python functions"):
        tf.autograph.to_code(len)
    with pytest.raises(NotImplementedError, match="LISTS"):
        tf.autograph.to_graph(magnitude, experimental_optional_features="LISTS")
