"""Opens a dataset as its options ask."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

from thalweg._engine.base import settings
from thalweg._engine.pipelines.block import Block
from thalweg._engine.pipelines.callback import Callback
from thalweg._engine.pipelines.stage import Misfit, Relay, Run, Stage, State, dataset_op, stages_in

_BUFFER_BYTES = 2**25


@dataset_op("OptionsDataset(input_dataset: variant)")
class WithOptions(Relay):
    def __init__(self, input: Stage, *, serialized_options: bytes) -> None:
        self.input, self.options = input, (serialized_options,)

    def whole(self) -> Block | None:
        return self.input.whole()

    def open(self, run: Run) -> Any:
        return self.input.open(run)


def options_of(dataset: Stage) -> Any:
    """The message Options. Serialised messages merge by being joined."""
    schemas = importlib.import_module("thalweg._engine.formats.schemas")  # most pipelines never need protobuf
    return schemas.message("data.Options").FromString(b"".join(dataset.options))


def run_for(dataset: Stage) -> Run:
    """What the stages of a new iterator share."""
    if not any(dataset.options):
        return Run(settings.cores(), settings.MOST_THREADS, _BUFFER_BYTES, True, True, True, True, True)
    options = options_of(dataset)
    tuning, optimisation = options.autotune_options, options.optimization_options

    def unless_refused(message: Any, field: str) -> bool:
        return getattr(message, field) or not message.HasField(field)

    return Run(
        cores=max(tuning.cpu_budget or settings.cores(), tuning.min_parallelism, tuning.initial_parallelism, 1),
        most_threads=max(options.threading_options.private_threadpool_size, 0) or settings.MOST_THREADS,
        buffer_bytes=max(tuning.ram_budget, 0) or _BUFFER_BYTES,
        deterministic=unless_refused(options, "deterministic") or settings.PROCESS.require_seeds,
        autotune=unless_refused(tuning, "enabled"),
        vectorise=unless_refused(optimisation, "apply_default_optimizations"),
        parallelise=all(
            unless_refused(optimisation, x) for x in ("apply_default_optimizations", "map_parallelization")
        ),
        splits_ops=options.threading_options.max_intra_op_parallelism != 1,
    )


def opened(dataset: Stage) -> Stage:
    """A dataset's first stage, for an op that reads it by itself."""
    return dataset.open(run_for(dataset))


def family_of(dataset: Stage) -> list[Stage]:
    """A description and all that it holds, once each, in a fixed order."""
    found, waiting = {}, [dataset]
    while waiting:
        if id(stage := waiting.pop()) not in found:
            found[id(stage)] = stage
            waiting += stages_in(list(vars(stage).values()))
    return list(found.values())


def functions_of(dataset: Stage) -> Iterator[Callback]:
    """The functions of a description and of all that it holds."""
    return (x for stage in family_of(dataset) for x in vars(stage).values() if isinstance(x, Callback))


class Traversal:
    """An open dataset that can be saved by itself: an iterator's, or one that a function returned."""

    def __init__(self, dataset: Stage, run: Run) -> None:
        self.dataset, self.stage = dataset, dataset.open(run)

    def _lasting(self) -> list[Any]:
        return list({id(x.lasting): x.lasting for x in family_of(self.dataset) if x.lasting is not None}.values())

    def save(self) -> State:
        stage = self.stage.save()  # first, since it stops the threads
        draws = [function.draws(self.stage.run) for function in functions_of(self.dataset)]
        return {"stage": stage, "lasting": [x.save() for x in self._lasting()], "draws": draws}

    def restore(self, state: State) -> None:
        self.stage.restore(state["stage"])  # first, since opening stages draws seeds
        lasting, functions = self._lasting(), list(functions_of(self.dataset))
        if len(lasting) != len(state["lasting"]):
            raise Misfit("the pipeline has a different number of shuffles and caches")
        if [len(function.facts.streams) for function in functions] != list(map(len, state["draws"])):
            raise Misfit("the pipeline's functions are different in number, or in their random ops")
        for function, draws in zip(functions, state["draws"]):
            function.set_draws(self.stage.run, draws)
        for own, saved in zip(lasting, state["lasting"]):
            own.restore(saved)
