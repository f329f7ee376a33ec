"""Seeded random Python programs over small integers, and a comparison of each with its converted form.

Run as a script, with a first and a last seed, it checks many more of them than the tests do.
"""

import contextlib
import linecache
import random
import sys
import types

import thalweg as tf

HEADER = """\
def program(a, b, xs, log):
    c, box, table = 1, Box(n=2), {"k": 3}
    def bump():
        nonlocal c
        if c > 4:
            c -= 3
        c += 1
"""
PLACES = ["a", "b", "c", "box.n", "table['k']"]


def fold(x):
    if x > 5:
        return x - 7
    return x


class Writer:
    """With `effects`, a program logs what it evaluates and raises exceptions, which only Python values allow."""

    def __init__(self, seed, effects):
        self.random, self.effects, self.count = random.Random(seed), effects, 0

    def pick(self, *makers):
        return self.random.choice(makers)()

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def number(self, names, depth=2):
        def sub():
            return self.number(names, depth - 1)

        if depth <= 0 or self.random.random() < 0.4:
            leaf = self.random.choice([*PLACES, *names, *names, str(self.random.randrange(7))])
            return f"log({leaf})" if self.effects else leaf
        return self.pick(
            lambda: f"({sub()} + {sub()}) % 11",
            lambda: f"({sub()} * 3 - {sub()}) % 7",
            lambda: f"({sub()} if {self.test(names, depth - 1)} else {sub()})",
            lambda: f"({sub()} {self.random.choice(['and', 'or'])} {sub()})",
            lambda: f"{self.random.choice(['min', 'max'])}({sub()}, {sub()})",
            lambda: f"abs(fold({sub()}))",
        )

    def test(self, names, depth=2):
        def number():
            return self.number(names, depth - 1)

        def sub():
            return self.test(names, depth - 1)

        if depth <= 0 or self.random.random() < 0.5:
            return f"{number()} {self.random.choice(['<', '>', '==', '!=', '<='])} {number()}"
        return self.pick(
            lambda: f"({sub()} and {sub()})",
            lambda: f"({sub()} or {sub()})",
            lambda: f"not ({sub()})",
            lambda: f"{number()} < {number()} <= {number()}",
            number,
        )

    def block(self, names, depth, in_loop):
        lines, names = [], list(names)
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth, in_loop)
        return [f"    {line}" for line in lines]

    def jump(self, names, in_loop):
        result = f"return {self.number(names, 1)}, a, box.n"
        extra = ["raise KeyError(c)"] * self.effects + ["break", "continue"] * 2 * in_loop
        return self.random.choice([result, *extra])

    def statement(self, names, depth, in_loop):
        def block(*more, loop=in_loop):
            return self.block([*names, *more], depth - 1, loop)

        def maybe(head, chance=0.4):
            return [head, *block()] if self.random.random() < chance else []

        def temporary():
            line = f"{(name := self.fresh('t'))} = {self.number(names)}"
            names.append(name)
            return [line]

        def defined_in_branches():
            name = self.fresh("t")
            other = self.pick(lambda: f"{name} = {self.number(names)}", lambda: self.jump(names, in_loop))
            lines = [f"if {self.test(names)}:", f"    {name} = {self.number(names)}", "else:", f"    {other}"]
            names.append(name)
            return self.pick(lambda: lines, lambda: ["with nothing():", *(f"    {line}" for line in lines)])

        def for_loop():
            i, j = self.fresh("i"), self.fresh("j")
            head, *bound = self.pick(
                lambda: (f"{i} in range({self.number(names, 1)} % 4)", i),
                lambda: (f"{i} in range(3, {self.number(names, 1)} % 6, -1)", i),
                lambda: (f"{i} in xs", i),
                lambda: (f"{i} in (2, 5)", i),
                lambda: (f"{i}, {j} in enumerate(xs)", i, j),
                lambda: (f"{i}, {j} in zip(xs, xs[1:])", i, j),
            )
            return [f"for {head}:", *block(*bound, loop=True), *maybe("else:")]

        def while_loop():
            n, step = self.fresh("n"), self.fresh("w")
            head = self.pick(
                lambda: [f"while {n} < {self.number(names, 0)} % 3:", f"    {n} += 1"],
                lambda: [f"while {n} < 2 and {self.test(names, 1)}:", f"    {n} += 1"],
                lambda: [f"while ({step} := {n} + 1) < 3 - a % 2:", f"    {n} = {step}"],
                lambda: ["while True:", f"    {n} += 1", f"    if {n} > a % 2 + 1:", "        break"],
            )
            return [f"{n} = 0", *head, *block(n, loop=True), *maybe("else:")]

        def try_statement():
            handler = ["except KeyError:", *block(), *maybe("else:")] if self.random.random() < 0.5 else []
            final = maybe("finally:", 0.4 if handler else 1)
            while not self.effects and any(line.split()[0] in ("return", "break", "continue") for line in final):
                final = maybe("finally:", 1)  # a tensor can't decide on a jump out of one
            return ["try:", *block(), *handler, *final]

        simple = [
            lambda: [f"{self.random.choice(PLACES)} = {self.number(names)}"],
            lambda: [f"{self.random.choice(PLACES)} += 1"],
            lambda: ["bump()"],
            lambda: [f"if {self.test(names)}:", f"    {self.jump(names, in_loop)}"],
            temporary,
            defined_in_branches,
        ]
        compound = [
            lambda: [f"if {self.test(names)}:", *block(), *maybe(f"elif {self.test(names)}:"), *maybe("else:")],
            lambda: [f"if {self.test(names)}:", *block(), f"    {self.jump(names, in_loop)}", *maybe("else:")],
            lambda: ["with nothing():", *block()],
            lambda: ["match len(xs):", "    case 3:", *(f"    {line}" for line in block())],
            for_loop,
            for_loop,
            while_loop,
            while_loop,
            try_statement,
        ]
        return self.pick(*simple, *(compound if depth else ()))


def make(seed, effects, depth):
    """A program's source, and the function. The source is kept as a notebook keeps a cell's."""
    body = Writer(seed, effects).block([], depth, False)
    text = HEADER + "\n".join([*body, "    return (b + c + table['k']) % 11, a, box.n\n"])
    name = f"<program {seed} {effects}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    namespace = {"Box": types.SimpleNamespace, "fold": fold, "nothing": contextlib.nullcontext}
    exec(compile(text, name, "exec"), namespace)
    return text, namespace["program"]


def inputs(seed):
    chance = random.Random(seed)
    return [(chance.randrange(8), chance.randrange(8), [chance.randrange(8) for _ in range(3)]) for _ in range(5)]


def check_on_python_values(seed, depth=3):
    """The results, the exceptions and the order of evaluation are Python's."""
    text, program = make(seed, True, depth)

    def outcome(function, arguments):
        seen = []
        try:
            return function(*arguments, lambda x: seen.append(x) or x), seen
        except (KeyError, UnboundLocalError) as error:
            return repr(error), seen

    converted = tf.autograph.to_graph(program)
    with tf.Graph().as_default():
        for arguments in inputs(seed):
            assert outcome(converted, arguments) == outcome(program, arguments), f"{arguments}\n{text}"


def check_on_tensors(seed, depth=2):
    """One trace gives Python's results for all inputs. In some programs `b` stays a Python value."""
    text, program = make(seed, False, depth)
    traced = tf.function(program)
    for a, b, xs in inputs(seed):
        b = b if seed % 2 else seed % 8
        try:
            got = traced(tf.constant(a), tf.constant(b) if seed % 2 else b, tf.constant(xs), None)
        except Exception as error:
            error.add_note(text)
            raise
        assert tuple(map(int, got)) == program(a, b, xs, None), f"{a, b, xs}\n{text}"


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:3])):
        check_on_python_values(seed)
        check_on_tensors(seed)
