"""Callbacks that record Keras's `fit` in a run. Importing this imports Keras, as `tf.keras` does."""

from __future__ import annotations

from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.formats import artifacts
from thalweg._listing import listing
from thalweg.runs._run import Run

__dir__ = listing(__name__)
_callbacks: Any = tf.keras.callbacks  # type: ignore[attr-defined]


class Metrics(_callbacks.Callback):
    """Logs each epoch's metrics, with the number of the epoch, from 1, as the step.

    With `every`, it also logs them as `batch/NAME` once in so many batches, with the optimiser's count as the step.
    """

    def __init__(self, run: Run, every: int | None = None) -> None:
        super().__init__()
        if every is not None and every < 1:
            raise ValueError(f"every must be a positive number of batches, or None, not {every}.")
        self._run, self._every, self._logged_at = run, every, 0
        if every:  # Keras runs faster when no callback has this method
            self.on_train_batch_end = self._after_batch

    def on_train_begin(self, logs: Any = None) -> None:
        self._logged_at = int(self.model.optimizer.iterations) if self._every else 0

    def _after_batch(self, batch: int, logs: Any = None) -> None:
        if (step := int(self.model.optimizer.iterations)) - self._logged_at >= (self._every or 0):
            self._logged_at = step
            self._log("batch/", logs, step)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._log("", logs, epoch + 1)

    def _log(self, prefix: str, logs: Any, step: int) -> None:
        for name, value in (logs or {}).items():
            if isinstance(value, dict):
                self._log(f"{prefix}{name}/", value, step)
            elif np.ndim(value) == 0 and not isinstance(value, str):
                self._run.log({prefix + name: value}, step)
            else:  # such as a score for each class
                with self._run.as_default():
                    tf.summary.write(prefix + name, value, step)


class _Reporting:
    """A model whose saves are reported."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._model, name)
        if name not in ("save", "save_weights"):
            return member

        def save(path: Any, *arguments: Any, **options: Any) -> None:
            member(path, *arguments, **options)
            artifacts.report(artifacts.MADE, path)

        return save


class ModelCheckpoint(_callbacks.ModelCheckpoint):
    """Keras's callback of this name, whose files are linked to the open run."""

    def set_model(self, model: Any) -> None:
        super().set_model(_Reporting(model))
