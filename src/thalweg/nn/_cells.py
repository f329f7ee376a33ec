"""Wrappers that add something to each step of a recurrent cell.

A cell is any object with `state_size` and `output_size` that maps `(inputs, state)` to `(outputs, new_state)`, such as
one of Keras's. The wrappers are modules with the members that a recurrent layer asks of its cell. They are not Keras
layers, as in TensorFlow, so a Keras model can run one but doesn't train or save the weights inside it.
"""

import numbers
import zlib
from collections.abc import Callable, Mapping
from typing import Any, Self

from thalweg._engine.base import dtypes, nest
from thalweg._engine.base.shapes import as_shape
from thalweg._engine.core import raw
from thalweg._engine.core.module import Module
from thalweg._engine.ops.shapes import shape_of
from thalweg._top.creation import zeros
from thalweg._top.scopes import device as device_scope
from thalweg.nn._dropout import general_dropout
from thalweg.random import uniform


def _shapes(batch_size: Any, size: Any) -> list[list[Any]]:
    return [[batch_size, *as_shape(leaf).as_list()] for leaf in nest.flatten(size)]


class _Wrapper(Module):
    def __init__(self, cell: Any, name: str | None, **options: Any) -> None:
        super().__init__(name)
        if not (callable(cell) and hasattr(cell, "state_size")):
            raise TypeError(f"A cell must be callable and have a state_size, unlike {cell!r}.")
        self.cell, self._options = cell, options

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        return self.cell.output_size

    @property
    def compute_dtype(self) -> str:
        return getattr(self.cell, "compute_dtype", "float32")

    @property
    def built(self) -> bool:
        return getattr(self.cell, "built", True)

    def build(self, inputs_shape: Any) -> None:
        """Makes the cell's weights, unless it has them already."""
        if not self.built:
            self.cell.build(inputs_shape)

    @property
    def variables(self) -> tuple[Any, ...]:
        """Those that the cell lists, which need not be `tf.Variable`s, or else those in its attributes."""
        return tuple(self.cell.variables) if hasattr(self.cell, "variables") else super().variables

    def get_config(self) -> dict[str, Any]:
        """The arguments that made this wrapper, with the cell as its class's name and its own config."""
        cell = {"class_name": type(self.cell).__name__, "config": self.cell.get_config()}
        return {"name": self.name, "cell": cell, **self._options}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        """A wrapper around a new cell, from `get_config()`. `custom_objects` gives the cell's class by its name."""
        kind, cell_config = config["cell"]["class_name"], config["cell"]["config"]
        classes = {wrapper.__name__: wrapper for wrapper in _Wrapper.__subclasses__()} | dict(custom_objects or {})
        if kind not in classes:
            raise ValueError(f"The cell's class is unknown. Pass custom_objects={{{kind!r}: the class}}.")
        inner = (custom_objects,) if issubclass(classes[kind], _Wrapper) else ()
        return cls(**{**config, "cell": classes[kind].from_config(cell_config, *inner)})

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """The cell's own zero state, or else zeros in the structure of `state_size`."""
        if hasattr(self.cell, "zero_state"):
            return self.cell.zero_state(batch_size, dtype)
        return nest.pack_sequence_as(self.state_size, [zeros(s, dtype) for s in _shapes(batch_size, self.state_size)])

    def get_initial_state(self, inputs: Any = None, batch_size: Any = None, dtype: Any = None) -> Any:
        """`zero_state`, with the batch size and dtype of the inputs if they are given."""
        if inputs is not None:
            batch_size, dtype = shape_of(inputs)[0], inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError(
                "An initial state needs inputs, or both batch_size and dtype. Keras's RNN layer gives no dtype, so "
                "pass it an initial_state, and note that a Keras model doesn't train or save a wrapped cell's weights."
            )
        return self.zero_state(batch_size, dtype)

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        """One step: the outputs and the new state."""
        return self.cell(inputs, state, **kwargs)

    def __call__(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        return self.call(inputs, state, **kwargs)


class RNNCellResidualWrapper(_Wrapper):
    """Adds the inputs to the outputs, or combines them with `residual_fn(inputs, outputs)`."""

    def __init__(
        self, cell: Any, residual_fn: Callable[[Any, Any], Any] | None = None, name: str | None = None
    ) -> None:
        super().__init__(cell, name, residual_fn=residual_fn)
        self._combine = residual_fn or (lambda inputs, outputs: nest.map_structure(raw.AddV2, inputs, outputs))

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        outputs, state = super().call(inputs, state, **kwargs)
        return self._combine(inputs, outputs), state


class RNNCellDeviceWrapper(_Wrapper):
    """Runs the cell under `tf.device(device)`."""

    def __init__(self, cell: Any, device: str, name: str | None = None) -> None:
        super().__init__(cell, name, device=device)

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        with device_scope(self._options["device"]):
            return super().call(inputs, state, **kwargs)


def _all_but_lstm_memory(state: Any) -> Any:
    return state._replace(c=False, h=True) if getattr(state, "_fields", ()) == ("c", "h") else True


class RNNCellDropoutWrapper(_Wrapper):
    """Applies dropout to the inputs, the outputs and the new state, always: not only in training.

    With `variational_recurrent`, each has one mask, drawn now, for all steps and examples; that needs `dtype`, and
    `input_size` for the inputs. `dropout_state_filter_visitor(state)` says which parts of the state to drop from: a
    bool, or a bool for each item. By default that is all but the `c` of a `(c, h)` named tuple.
    """

    def __init__(
        self, cell: Any, input_keep_prob: Any = 1.0, output_keep_prob: Any = 1.0, state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False, input_size: Any = None, dtype: Any = None, seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None, name: str | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            cell, name, input_keep_prob=input_keep_prob, output_keep_prob=output_keep_prob,
            state_keep_prob=state_keep_prob, variational_recurrent=variational_recurrent, input_size=input_size,
            dtype=dtype and dtypes.as_dtype(dtype).name, seed=seed,
            dropout_state_filter_visitor=dropout_state_filter_visitor,
        )  # fmt: skip
        kept = {"input": input_keep_prob, "output": output_keep_prob, "state": state_keep_prob}
        if any(isinstance(chance, numbers.Real) and not 0 < float(chance) <= 1 for chance in kept.values()):
            raise ValueError(f"The probabilities of keeping must lie in (0, 1], but are {kept}.")
        self._rates = {part: 1 - x for part, x in kept.items() if not (isinstance(x, numbers.Real) and x == 1)}
        self._seed, self._visit, self._noise = seed, dropout_state_filter_visitor or _all_but_lstm_memory, {}
        if variational_recurrent and (dtype is None or ("input" in self._rates and input_size is None)):
            raise ValueError("variational_recurrent needs a dtype, and an input_size if inputs are dropped.")
        for part in self._rates if variational_recurrent else ():
            shapes = _shapes(1, input_size if part == "input" else getattr(cell, f"{part}_size"))
            self._noise[part] = [self._draw(part, i, shape, dtype) for i, shape in enumerate(shapes)]

    @property
    def wrapped_cell(self) -> Any:
        return self.cell

    def _draw(self, part: str, index: int, shape: Any, dtype: Any) -> Any:
        seed = None if self._seed is None else zlib.crc32(f"{self._seed} {part} {index}".encode())
        return uniform(shape, dtype=dtype, seed=seed)

    def _chosen(self, state: Any) -> list[bool]:
        """For each tensor of the state, whether to drop from it."""
        verdict = self._visit(state)
        if not nest.is_nested(state) or not (verdict or nest.is_nested(verdict)):
            return [bool(verdict)] * len(nest.flatten(state))
        items = [state[key] for key in sorted(state)] if isinstance(state, dict) else state
        verdicts = nest.flatten(verdict) if nest.is_nested(verdict) else [True] * len(items)
        return [bool(wanted and x) for item, wanted in zip(items, verdicts, strict=True) for x in self._chosen(item)]

    def _dropped(self, part: str, values: Any) -> Any:
        if part not in self._rates:
            return values
        leaves = nest.flatten(values)
        for i, chosen in enumerate(self._chosen(values) if part == "state" else [True] * len(leaves)):
            if chosen:
                noise = (
                    self._noise[part][i] if self._noise else self._draw(part, i, shape_of(leaves[i]), leaves[i].dtype)
                )
                leaves[i] = general_dropout(leaves[i], self._rates[part], lambda noise=noise, **_: noise)
        return nest.pack_sequence_as(values, leaves)

    def call(self, inputs: Any, state: Any, **kwargs: Any) -> Any:
        outputs, state = super().call(self._dropped("input", inputs), state, **kwargs)
        return self._dropped("output", outputs), self._dropped("state", state)
