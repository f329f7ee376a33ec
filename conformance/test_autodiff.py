"""Checks that tapes, accumulators, custom gradients and graph gradients agree with TensorFlow's."""

import pytest
import tensorflow

import thalweg
from tests.autodiff import programs

# Where TensorFlow fails or is wrong. `tests/autodiff` still checks these against closed forms.
WITH_CALLS = {
    "recursive_custom_gradient",  # it leaks a tensor from the trace
    "forward_mode",  # in a graph, a variable's tangent doesn't enter a call
    "forward_mode_nests",  # a tape doesn't hear the tangents of a call
    "graph_gradients",  # stop_gradients is ignored at a call's output
}
TRACED = {"forward_mode_through_gathers_products_and_custom_gradients"}  # it gives zeros, or trips on IndexedSlices
ALWAYS = {"forward_mode_in_control_flow"}  # it fails on the ops, and eagerly it passes over the custom gradient
CASES = [
    (name, mode, calls)
    for name, mode, calls in programs.cases()
    if name not in ALWAYS and not (calls and name in WITH_CALLS) and not (mode == "traced" and name in TRACED)
]


@pytest.mark.parametrize(("name", "mode", "calls"), CASES)
def test_program(name, mode, calls):
    programs.assert_close(programs.run(thalweg, name, mode, calls), programs.run(tensorflow, name, mode, calls))
