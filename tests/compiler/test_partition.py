"""Where work goes when a program calls the host."""

import numpy as np
import pytest

from thalweg._engine import primitives as p
from thalweg._engine.compiler.partition import Launch
from thalweg._engine.primitives.graph import Graph
from thalweg._engine.runtime.program import Program
from thalweg._engine.runtime.prologue import Prologues

TYPE = np.dtype(np.float32), (4,)


def program_of(function):
    with Graph().building() as graph:
        graph.outputs = function(graph.input(*TYPE))
    graph.prune()
    return Program(graph, "test", True, Prologues())


def native_work(program):
    stages = [stage for stage, _ in program.stages if stage.native]
    return [[str(node.primitive) for node in stage.nodes if node.operands] for stage in stages]


def on_host(x, kind=lambda function: function):
    return p.host_call(kind(lambda array: [array + 1]), [x], [TYPE])[0]


def test_a_launch_waits_only_for_what_it_needs():
    def function(x):
        last = p.tanh(middle := p.sin(first := p.exp(x)))
        return [on_host(value, Launch) for value in (first, middle, last)]

    assert native_work(program_of(function)) == [["exp"], ["sin"], ["tanh"]]


def test_an_update_after_a_host_call_is_one_stage_with_no_copy():
    average = p.Storage(np.ones(4, np.float32), (4,))

    def function(x):
        p.write(average, p.read(average) * 0.5 + on_host(p.exp(x)))
        return []

    program = program_of(function)
    assert native_work(program) == [["exp"], ["multiply", "add", "write"]] and len(program.stages[0][0].outputs) == 1


@pytest.mark.parametrize("seed", [*range(11), 184])  # the last has a launch between two assignments
def test_launches_calls_and_assignments_in_any_order(seed):
    def run(compiled):
        rng, called = np.random.default_rng(seed), []
        variables = [p.Storage(np.full(4, number, np.float32), (4,)) for number in range(2)]

        def function(x):
            values = [x]
            for number in range(30):
                a, b = (values[i] for i in rng.integers(len(values), size=2))
                variable, choice = variables[rng.integers(2)], rng.integers(6)
                if choice == 0:
                    p.write(variable, a)
                elif choice == 1:
                    values.append(p.read(variable))
                elif choice < 4:
                    values.append(a * 0.5 - b)
                else:
                    call = lambda array, number=number: called.append(number) or [array + 1]  # noqa: E731
                    values += p.host_call(Launch(call) if choice == 4 else call, [a], [TYPE])
            return values[-4:]

        x = np.arange(4, dtype=np.float32)
        results = program_of(function).bind([])([x]) if compiled else function(x)
        return called, np.array([*results, *(variable.read() for variable in variables)]).tolist()

    assert run(compiled=True) == run(compiled=False)
