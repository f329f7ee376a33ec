"""Turns a small graph into a Python function with one line for each NumPy call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.primitives import views
from thalweg._engine.primitives.graph import CONSTANT, Graph


class Names(dict[str, Any]):
    """The globals of generated code. Values reach the code only through these, never as text."""

    def of(self, value: Any) -> str:
        """A new name for the value."""
        self[name := f"k{len(self)}"] = value
        return name

    def define(self, source: str) -> Callable[..., Any]:
        """The function, called `function`, that the source defines."""
        exec(compile(source, f"{__file__} (generated)", "exec"), self)
        return self.pop("function")


def straight_line(graph: Graph, names: Names, wrap: Callable[[int, str], str]) -> Callable[..., Any]:
    """A function from the inputs' arrays to the outputs, each as `wrap(index, code)` spells it. It has no branches."""
    values = {node: f"a{i}" for i, node in enumerate(graph.inputs)}
    lines = [f"def function({', '.join(values.values())}):"]
    for node in graph.nodes:
        if node.primitive is CONSTANT:
            values[node] = names.of(node.known)
        elif node.primitive in (views.RESHAPE, views.BROADCAST) and node.shape == node.operands[0].shape:
            values[node] = values[node.operands[0]]
        else:
            arguments = [values[x] for x in node.operands] + [f"{k}={names.of(v)}" for k, v in node.params.items()]
            values[node] = f"v{len(lines)}"
            lines.append(f"    {values[node]} = {names.of(node.primitive.numpy)}({', '.join(arguments)})")
    # NumPy gives a scalar where a tensor needs an array of rank 0.
    arrays = [
        values[y] if y.shape else f"{names.of(np.asarray)}({values[y]}, {names.of(y.dtype)})" for y in graph.outputs
    ]
    lines.append(f"    return ({', '.join(wrap(i, code) for i, code in enumerate(arrays))})")
    return names.define("\n".join(lines))
