"""What reads all of a dataset before it has a result: reductions by key, and the filling of tables."""

from __future__ import annotations

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import registry
from thalweg._engine.core.graph import FuncGraph
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.rules import no_work
from thalweg._engine.pipelines.block import Block, Element
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.nesting import integer_result
from thalweg._engine.pipelines.running import opened
from thalweg._engine.pipelines.stage import Stage, State, Transform, dataset_in, dataset_op
from thalweg._engine.primitives import Value


class GroupByReducer(Transform):
    """Gives a result for each key, in their order."""

    def __init__(
        self,
        input: Stage,
        for_key: list[Array],
        for_init: list[Array],
        for_reduce: list[Array],
        for_finalize: list[Array],
        *,
        key_func: FuncGraph,
        init_func: FuncGraph,
        reduce_func: FuncGraph,
        finalize_func: FuncGraph,
    ) -> None:
        self.input, self.key_of, self.first = input, Callback(key_func, for_key), Callback(init_func, for_init)
        self.step, self.finish = Callback(reduce_func, for_reduce), Callback(finalize_func, for_finalize)

    def start(self) -> None:
        self._states: dict[int, Element] = {}
        self._is_sorted = False

    def produce(self) -> Block | None:
        states, run = self._states, self.run
        while (element := self.upstream.element()) is not None:
            key = integer_result(self.key_of(element, run), "key_func")
            state = states[key] if key in states else self.first([np.array(key, np.int64)], run)
            states[key] = self.step([*state, *element], run)
        if not self._is_sorted:
            self._states, self._is_sorted = {key: states[key] for key in sorted(states, reverse=True)}, True
        return Block.of(self.finish(self._states.popitem()[1], run)) if self._states else None

    def save(self) -> State:
        return super().save() | {"states": list(self._states.items())}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._states = dict(state["states"])


_CAPTURES = ", ".join(
    f"{x}_func_other_arguments: *T{x}_func_other_arguments" for x in ("key", "init", "reduce", "finalize")
)
for _name in ("GroupByReducerDataset", "ExperimentalGroupByReducerDataset"):
    dataset_op(f"{_name}(input_dataset: variant, {_CAPTURES})", without="metadata")(GroupByReducer)


@raw_op("InitializeTableFromDataset(table_handle: resource, dataset: variant)", work=no_work, differentiable=False)
def initialize_table(table_handle: Value, dataset: Value) -> None:
    p.require_eager()
    source = dataset_in(dataset)
    entries = opened(source).gather(2**62)
    columns = entries.stacked().columns if entries else [np.empty(0, dtype.numpy) for dtype in source.output_types]
    if len(columns) != 2 or any(isinstance(column, list) or column.ndim != 1 for column in columns):
        raise BadOperand("each element must be a scalar key and a scalar value")
    registry.op("InitializeTableV2").meaning(table_handle, *columns)
