"""The optimisers. Each is one formula, which serves for whole variables and for some of their rows."""

from collections.abc import Sequence
from typing import Any

import thalweg as tf
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.compat.v1.train._optimizer import Optimizer


def _number(value: Any, like: Any) -> Tensor:
    """A setting in the dtype of a gradient. It may be a number, a tensor, or a function that gives one."""
    return tf.cast(tf.convert_to_tensor(value() if callable(value) else value), like.dtype)


class _Elementwise(Optimizer):
    """An optimiser that is defined by `_step`."""

    _starts: dict[str, float]  # each slot's name and first value

    def _step(self, grad: Tensor, *slots: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        """What to subtract from the variable, and the slots' new values."""
        raise NotImplementedError

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            for name, value in self._starts.items():
                self._filled_slot(var, value, name, self._name)

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        slots = [self.get_slot(var, name) for name in self._starts]
        delta, values = self._step(grad, *(slot.read_value() for slot in slots))
        updates = [slot.assign(value, read_value=False) for slot, value in zip(slots, values)]
        return tf.group(*updates, var.assign_sub(delta, read_value=False))

    def _apply_sparse(self, grad: tf.IndexedSlices, var: Any) -> Any:
        slots, indices = [self.get_slot(var, name) for name in self._starts], grad.indices
        delta, values = self._step(grad.values, *(slot.sparse_read(indices) for slot in slots))
        changes = zip([*slots, var], [*values, var.sparse_read(indices) - delta])
        return tf.group([raw.ResourceScatterUpdate(target.handle, indices, rows) for target, rows in changes])


class GradientDescentOptimizer(_Elementwise):
    """Subtracts `learning_rate * gradient`."""

    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._starts = learning_rate, {}

    def _step(self, grad: Tensor, *slots: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        return grad * _number(self._learning_rate, grad), ()

    def _apply_sparse_duplicate_indices(self, grad: tf.IndexedSlices, var: Any) -> Any:
        return raw.ResourceScatterSub(var.handle, grad.indices, self._step(grad.values)[0])


class MomentumOptimizer(_Elementwise):
    """Steps along a sum of the gradients so far, which shrinks by the factor `momentum` each time."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._momentum, self._use_nesterov = learning_rate, momentum, use_nesterov
        self._starts = {"momentum": 0}

    def _step(self, grad: Tensor, *slots: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        rate, momentum = _number(self._learning_rate, grad), _number(self._momentum, grad)
        total = slots[0] * momentum + grad
        return (grad + total * momentum if self._use_nesterov else total) * rate, [total]


class AdagradOptimizer(_Elementwise):
    """Divides each gradient by the root of the sum of its squares so far."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(f"initial_accumulator_value must be positive, not {initial_accumulator_value}.")
        super().__init__(use_locking, name)
        self._learning_rate, self._starts = learning_rate, {"accumulator": initial_accumulator_value}

    def _step(self, grad: Tensor, *slots: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        squares = slots[0] + grad * grad
        return grad * _number(self._learning_rate, grad) / tf.sqrt(squares), [squares]


class RMSPropOptimizer(_Elementwise):
    """Divides each gradient by the root of a moving mean of its squares, or of its variance if `centered`."""

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate, self._decay, self._momentum, self._epsilon = learning_rate, decay, momentum, epsilon
        self._starts = {"rms": 1, "mg": 0, "momentum": 0} if centered else {"rms": 1, "momentum": 0}

    def _step(self, grad: Tensor, *slots: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        settings = self._learning_rate, self._decay, self._momentum, self._epsilon
        rate, decay, momentum, epsilon = (_number(value, grad) for value in settings)
        square, *means = (mean + (new - mean) * (1 - decay) for mean, new in zip(slots[:-1], (grad * grad, grad)))
        spread = square - means[0] * means[0] if means else square
        delta = slots[-1] * momentum + grad * rate / tf.sqrt(spread + epsilon)
        return delta, [square, *means, delta]


class AdamOptimizer(_Elementwise):
    """Divides a moving mean of the gradients by the root of one of their squares, correcting both for bias."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon
        self._starts = {"m": 0, "v": 0}

    def _create_slots(self, var_list: list[Any]) -> None:
        betas = {"beta1_power": self._beta1, "beta2_power": self._beta2}
        self._powers = [self._create_non_slot_variable(beta, name, var_list[0]) for name, beta in betas.items()]
        super()._create_slots(var_list)

    def _get_beta_accumulators(self) -> list[Any]:
        return self._powers

    def _prepare(self) -> None:
        self._settings: dict[Any, list[Tensor]] = {}  # by dtype

    def _step(self, grad: Tensor, *slots: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        if grad.dtype not in self._settings:
            given = self._lr, self._beta1, self._beta2, self._epsilon, *(power.read_value() for power in self._powers)
            rate, beta1, beta2, epsilon, power1, power2 = (_number(value, grad) for value in given)
            self._settings[grad.dtype] = [rate * tf.sqrt(1 - power2) / (1 - power1), 1 - beta1, 1 - beta2, epsilon]
        rate, share1, share2, epsilon = self._settings[grad.dtype]
        mean, square = slots[0] + (grad - slots[0]) * share1, slots[1] + (grad * grad - slots[1]) * share2
        return mean * rate / (tf.sqrt(square) + epsilon), [mean, square]

    def _apply_sparse_duplicate_indices(self, grad: tf.IndexedSlices, var: Any) -> Any:
        # The means of the rows without a gradient decay too, and those rows keep moving.
        return self._apply_dense(raw.UnsortedSegmentSum(grad.values, grad.indices, tf.shape(var)[0]), var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        pairs = zip(self._powers, (self._beta1, self._beta2))
        advanced = [power.assign(power.read_value() * _number(beta, power), read_value=False) for power, beta in pairs]
        return super()._finish(update_ops + advanced, name_scope)
