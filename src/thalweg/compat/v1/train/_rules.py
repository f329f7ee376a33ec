"""The optimisers. Each names one of the training ops, its slots and its settings."""

from typing import Any

import thalweg as tf
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core import raw, registry
from thalweg._engine.core.tensor import Tensor
from thalweg.compat.v1.train._optimizer import Optimizer


def _number(value: Any, dtype: DType) -> Tensor:
    """A setting as a tensor. It may be a number, a tensor, or a function that gives one."""
    return tf.cast(tf.convert_to_tensor(value() if callable(value) else value, dtype_hint=dtype), dtype)


def _require(holds: str, **settings: float) -> None:
    for name, value in settings.items():
        if not {"positive": value > 0, "at least 0": value >= 0, "at most 0": value <= 0}[holds]:
            raise ValueError(f"{name} must be {holds}, not {value}.")


class _ByOp(Optimizer):
    """An optimiser whose update is the op `ResourceApply<rule>`, or its sparse form."""

    def _use(self, rule: str, slots: dict[str, float], attrs: dict[str, Any] | None = None, **settings: Any) -> None:
        """`slots` has each one's name and first value, in the op's order. `settings` has the op's scalar inputs."""
        self._rule, self._starts, self._attrs, self._settings = rule, slots, attrs or {}, settings

    def _slot_op_name(self, slot: str) -> str:
        return self._name

    def _create_slots(self, var_list: list[Any]) -> None:
        for var in var_list:
            for name in self._order_of_making():
                self._filled_slot(var, self._starts[name], name, self._slot_op_name(name))

    def _order_of_making(self) -> list[str]:
        """It decides the slots' names in checkpoints."""
        return list(self._starts)

    def _prepare(self) -> None:
        self._tensors: dict[tuple[str, DType], Tensor] = {}

    def _setting(self, name: str, dtype: DType) -> Tensor:
        if (name, dtype) not in self._tensors:
            self._tensors[name, dtype] = _number(self._settings[name], dtype)
        return self._tensors[name, dtype]

    def _run(self, form: str, var: Any, **given: Tensor) -> Any:
        op, variables = registry.op(form + self._rule), [var, *(self.get_slot(var, name) for name in self._starts)]
        for variable in variables:
            variable.note_use()
        rest = [
            given[x.name] if x.name in given else self._setting(x.name, var.dtype if x.type == "T" else x.type)
            for x in op.signature.inputs[len(variables) :]
        ]
        return op(*(variable.handle for variable in variables), *rest, **self._attrs)

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        return self._run("ResourceApply", var, grad=grad, delta=grad)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: Any) -> Any:
        return self._run("ResourceSparseApply", var, grad=grad.values, indices=grad.indices)


class GradientDescentOptimizer(_ByOp):
    """Subtracts `learning_rate * gradient`."""

    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._use("GradientDescent", {}, alpha=learning_rate)

    def _apply_sparse_duplicate_indices(self, grad: tf.IndexedSlices, var: Any) -> Any:
        return raw.ResourceScatterSub(var.handle, grad.indices, grad.values * self._setting("alpha", var.dtype))


class ProximalGradientDescentOptimizer(_ByOp):
    """Gradient descent, after each step of which the variable shrinks as L1 and L2 penalties ask."""

    def __init__(
        self,
        learning_rate: Any,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(use_locking, name)
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        self._use("ProximalGradientDescent", {}, alpha=learning_rate, **penalties)


class MomentumOptimizer(_ByOp):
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
        self._learning_rate = learning_rate
        self._use("Momentum", {"momentum": 0}, {"use_nesterov": use_nesterov}, lr=learning_rate, momentum=momentum)


class AdagradOptimizer(_ByOp):
    """Divides each gradient by the root of the sum of its squares so far."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        _require("positive", initial_accumulator_value=initial_accumulator_value)
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._use("Adagrad", {"accumulator": initial_accumulator_value}, lr=learning_rate)


class ProximalAdagradOptimizer(_ByOp):
    """Adagrad, after each step of which the variable shrinks as L1 and L2 penalties ask."""

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        _require("positive", initial_accumulator_value=initial_accumulator_value)
        super().__init__(use_locking, name)
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        self._use("ProximalAdagrad", {"accumulator": initial_accumulator_value}, lr=learning_rate, **penalties)


class AdagradDAOptimizer(_ByOp):
    """Sets the variable from the sum of all gradients so far (dual averaging), which suits sparse linear models."""

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        _require("positive", initial_gradient_squared_accumulator_value=initial_gradient_squared_accumulator_value)
        super().__init__(use_locking, name)
        slots = {"gradient_accumulator": 0, "gradient_squared_accumulator": initial_gradient_squared_accumulator_value}
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        self._use("AdagradDA", slots, lr=learning_rate, global_step=lambda: global_step + 1, **penalties)


class AdadeltaOptimizer(_ByOp):
    """Scales each gradient by the ratio of the recent sizes of the steps and of the gradients."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._use("Adadelta", {"accum": 0, "accum_update": 0}, lr=learning_rate, rho=rho, epsilon=epsilon)


class FtrlOptimizer(_ByOp):
    """Follows the regularised leader (McMahan and others, 2013), which gives sparse weights."""

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: Any = None,
    ) -> None:
        _require("at most 0", learning_rate_power=learning_rate_power)
        _require(
            "at least 0",
            initial_accumulator_value=initial_accumulator_value,
            l1_regularization_strength=l1_regularization_strength,
            l2_regularization_strength=l2_regularization_strength,
            l2_shrinkage_regularization_strength=l2_shrinkage_regularization_strength,
        )
        super().__init__(use_locking, name)
        self._slot_names = {"accum": accum_name, "linear": linear_name}

        def l2() -> Any:
            rate = learning_rate() if callable(learning_rate) else learning_rate
            return l2_regularization_strength + (0 if beta is None else beta / (2 * rate))

        self._use(
            "FtrlV2",
            {"accum": initial_accumulator_value, "linear": 0},
            lr=learning_rate,
            l1=l1_regularization_strength,
            l2=l2,
            l2_shrinkage=l2_shrinkage_regularization_strength,
            lr_power=learning_rate_power,
        )

    def _slot_op_name(self, slot: str) -> str:
        return self._slot_names[slot] or self._name


class RMSPropOptimizer(_ByOp):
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
        self._learning_rate = learning_rate
        rule, slots = "Centered" * centered + "RMSProp", {"mg": 0.0} if centered else {}
        settings = {"lr": learning_rate, "rho": decay, "momentum": momentum, "epsilon": epsilon}
        self._use(rule, slots | {"rms": 1, "momentum": 0}, **settings)

    def _order_of_making(self) -> list[str]:
        return sorted(self._starts, key=lambda name: name != "rms")


class AdamOptimizer(_ByOp):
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
        self._lr = learning_rate
        self._use("Adam", {"m": 0, "v": 0}, lr=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)

    def _create_slots(self, var_list: list[Any]) -> None:
        self._powers = {
            beta: self._create_non_slot_variable(self._settings[beta], f"{beta}_power", var_list[0])
            for beta in ("beta1", "beta2")
        }
        self._settings |= {f"{beta}_power": power.read_value for beta, power in self._powers.items()}
        super()._create_slots(var_list)

    def _get_beta_accumulators(self) -> list[Any]:
        return list(self._powers.values())

    def _apply_sparse_duplicate_indices(self, grad: tf.IndexedSlices, var: Any) -> Any:
        # The means of the rows without a gradient decay too, and those rows keep moving.
        return self._apply_dense(raw.UnsortedSegmentSum(grad.values, grad.indices, tf.shape(var)[0]), var)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        with tf.control_dependencies(update_ops):
            advanced = [
                power.assign(power.read_value() * self._setting(beta, power.dtype), read_value=False)
                for beta, power in self._powers.items()
            ]
        return super()._finish(update_ops + advanced, name_scope)
