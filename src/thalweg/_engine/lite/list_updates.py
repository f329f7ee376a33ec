"""Finds where a loop's body sets a row of a TensorList.

TensorFlow's converter writes that as `concat([x[:i], row, x[i + 1:]])`. The shapes of those slices depend on `i`, which
would keep the loop out of native code. As a scatter it has fixed shapes, and works in place.
"""

from collections import Counter
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.formats.tflite import Operator, Subgraph
from thalweg._engine.lite.rules import Op, builtin, is_quantised, raw
from thalweg._engine.primitives import Value

_SET_ROW = "setting a list's row"


@builtin(_SET_ROW)
def set_row(op: Op, x: Value, index: Value, row: Value) -> Value:
    return raw("TensorScatterUpdate", x, raw("Reshape", index, p.constant([1, 1], np.int32)), row)


def with_list_updates(body: Subgraph) -> dict[int, Operator]:
    """The body's operators by their numbers in the file, with each such concatenation replaced and its slices gone."""
    operators = dict(enumerate(body.operators))
    maker = {index: number for number, x in operators.items() if len(x.outputs) == 1 for index in x.outputs}
    uses = Counter([*body.outputs, *(index for x in body.operators for index in x.inputs)])

    def matches(index: int, pattern: Any, names: dict[str, int]) -> bool:
        """A pattern is a name for a tensor, a number that fills a constant, or (codes, *patterns of the inputs)."""
        if isinstance(pattern, str):
            return names.setdefault(pattern, index) == index
        if isinstance(pattern, int):
            data = body.tensors[index].data
            return data is not None and data.dtype.kind == "i" and bool((data == pattern).all())
        if index not in maker:
            return False
        x, (codes, *inputs) = body.operators[maker[index]], pattern
        plain = not x.options.get("axis") and x.options.get("fused_activation_function", "NONE") == "NONE"
        fits = plain and x.code in codes.split() and len(x.inputs) == len(inputs)
        return fits and all(matches(i, part, names) for i, part in zip(x.inputs, inputs))

    head = ("SLICE", "x", 0, ("CONCATENATION", ("RESHAPE EXPAND_DIMS", "i", "shape of i"), -1))
    tail = ("SLICE", "x", ("CONCATENATION", ("RESHAPE EXPAND_DIMS", ("ADD", "i", 1), "shape of i + 1"), 0), -1)
    for index, number in maker.items():
        names: dict[str, int] = {}
        if matches(index, ("CONCATENATION", head, "row", tail), names):
            before, _, after = body.operators[number].inputs
            row = body.tensors[names["row"]]
            is_one_row = (row.shape_signature or row.shape)[:1] == (1,) and not is_quantised(row)
            if is_one_row and uses[before] == uses[after] == 1:
                operators[number] = Operator(_SET_ROW, [names["x"], names["i"], names["row"]], [index])
                del operators[maker[before]], operators[maker[after]]
    return operators
