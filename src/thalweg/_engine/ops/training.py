"""The optimisers' update rules. Each gives up to four ops: for a whole variable or some rows, by handle or reference.

A rule takes the values of the op's inputs, under TensorFlow's names and in its order. It gives the variables' new ones.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.dtypes import FLOATS, INDICES, INEXACT, as_dtype
from thalweg._engine.core.bound_op import LARGE
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.variable_rows import FEW_TURNS, as_matrix, in_turn
from thalweg._engine.ops.variables import by_reference, storage_of
from thalweg._engine.primitives import Value
from thalweg._engine.runtime.in_place import update
from thalweg._engine.runtime.recurring import planned

Rule = Callable[..., Sequence[Value]]
Values = Sequence[Value]
_PASSES = 16  # roughly how often NumPy goes over the elements for one update


def _step(*values: Value, rule: Rule, at: int, **attrs: Any) -> list[Value]:
    """The variables' new values, from the rule's inputs. Half precision is only for storing."""
    return [p.cast(new, values[at].dtype) for new in rule(*map(p.widened, values), **attrs)]


def _change(*values: Value, rule: Rule, count: int, at: int, sparse: bool, check: Any, **attrs: Any) -> list[Value]:
    """`values` are the op's inputs, of which `count` are variables and number `at` is the gradient."""
    variables, before, grad, after = values[:count], values[count:at], values[at], values[at + 1 + sparse :]
    shape = variables[0].shape
    for slot in variables[1:]:
        shape = sizes.merge(shape, slot.shape, "the shapes of the variable and its slot")
    if check:
        check(*map(p.widened, (*before, *after)), **attrs)

    def step(*parts: Value) -> Values:  # the variables, or some of their rows, and then the gradient
        return planned(_step, (*parts[:-1], *before, parts[-1], *after), rule=rule, at=at, **attrs)

    if not sparse:
        sizes.merge(shape, grad.shape, "the shapes of the variable and the gradient")
        return list(step(*variables, grad))
    indices, tables = values[at + 1], [as_matrix(x) for x in variables]
    sizes.merge(indices.shape + shape[1:], grad.shape, "the shapes of the chosen rows and the gradient")
    p.check_indices(indices, shape[0], "index")
    return [p.reshape(table, shape) for table in in_turn(step, tables, indices, as_matrix(grad))]


def _define(name: str, rule: Rule, count: int, sparse: bool, check: Any, allowed: Any) -> Any:
    names = [x.name for x in inspect.signature(rule).parameters.values() if x.kind is not x.KEYWORD_ONLY]
    at = names.index("grad" if "grad" in names else "delta")
    ranks = dict.fromkeys(names[count:at] + names[at + 1 :], 0)
    if sparse:
        names[at : at + 1], ranks["indices"] = ("grad", "indices"), 1
    types = dict.fromkeys(names[:count], "resource") | {"indices": "Tindices", "global_step": "int64"}

    @functools.wraps(rule)
    def meaning(*inputs: Value, **attrs: Any) -> None:
        dtype = as_dtype(inputs[at].dtype)
        storages = [storage_of(handle, dtype) for handle in inputs[:count]]
        large = storages[0].array.size * _PASSES >= LARGE or (sparse and inputs[at + 1].size > FEW_TURNS)
        update(
            _change, storages, inputs[count:], large, rule=rule, count=count, at=at, sparse=sparse, check=check, **attrs
        )

    inputs = ", ".join(f"{input}: {types.get(input, 'T')}" for input in names)
    text = f"Resource{'Sparse' * sparse}Apply{name}({inputs}) ->"
    options: dict[str, Any] = {"Tindices": INDICES} if sparse else {}
    return raw_op(text, ranks=ranks, work=no_work, hints={"use_locking": False}, T=allowed, **options)(meaning)


def _rule(
    name: str,
    variables: int,
    sparse: bool = True,
    references: bool = True,
    checks: Any = (None, None),
    T: Any = INEXACT,
) -> Callable[[Rule], Rule]:
    """Defines the forms that TensorFlow has. `checks`, for the dense and the sparse, get the scalars and attributes."""

    def define(rule: Rule) -> Rule:
        for by_rows, check in zip((False, True)[: 1 + sparse], checks):
            op = _define(name, rule, variables, by_rows, check, T)
            if references:
                by_reference(op, output="out", use_locking=False)
        return rule

    return define


def _towards(mean: Value, new: Value, kept: Value) -> Value:
    """The next value of a moving mean."""
    return mean + (new - mean) * (1 - kept)


def _sign(x: Value) -> Value:
    return p.select(x > 0, 1, p.select(x < 0, -1, x))


def _shrunk(x: Value, amount: Value) -> Value:
    """Moved towards zero, but not past it."""
    return _sign(x) * p.maximum(p.absolute(x) - p.maximum(amount, 0), 0)


@_rule("GradientDescent", 1, sparse=False)
def gradient_descent(var: Value, alpha: Value, delta: Value) -> Values:
    return (var - delta * alpha,)


@_rule("ProximalGradientDescent", 1, T=FLOATS)
def proximal_gradient_descent(var: Value, alpha: Value, l1: Value, l2: Value, delta: Value) -> Values:
    return (_shrunk(var - delta * alpha, alpha * l1) / (1 + alpha * l2),)


@_rule("Momentum", 2)
def momentum_(
    var: Value, accum: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> Values:
    accum = accum * momentum + grad
    return var - (grad + accum * momentum if use_nesterov else accum) * lr, accum


@_rule("KerasMomentum", 2, references=False)
def keras_momentum(
    var: Value, accum: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> Values:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


@_rule("AdagradV2", 2)
def adagrad_v2(
    var: Value, accum: Value, lr: Value, epsilon: Value, grad: Value, *, update_slots: bool = True
) -> Values:
    accum = accum + grad * grad if update_slots else accum
    return var - grad * lr / (p.sqrt(accum) + epsilon), accum


@_rule("Adagrad", 2)
def adagrad(var: Value, accum: Value, lr: Value, grad: Value, *, update_slots: bool = True) -> Values:
    return adagrad_v2(var, accum, lr, 0, grad, update_slots=update_slots)


def _check_penalties(lr: Value, *penalties: Value, zero_rate: bool = False) -> None:
    p.check(lr >= 0 if zero_rate else lr > 0, "lr must be positive")
    p.check(functools.reduce(p.minimum, penalties) >= 0, "the strengths of regularisation can't be negative")


@_rule("ProximalAdagrad", 2, checks=(_check_penalties, _check_penalties), T=FLOATS)
def proximal_adagrad(var: Value, accum: Value, lr: Value, l1: Value, l2: Value, grad: Value) -> Values:
    accum = accum + grad * grad
    return *proximal_gradient_descent(var, lr / p.sqrt(accum), l1, l2, grad), accum


@_rule("AdagradDA", 3, T=FLOATS)
def adagrad_dual_averaging(
    var: Value,
    gradient_accumulator: Value,
    gradient_squared_accumulator: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    global_step: Value,
) -> Values:
    total, squares = gradient_accumulator + grad, gradient_squared_accumulator + grad * grad
    steps = p.cast(global_step, var.dtype)
    return -lr * _shrunk(total, l1 * steps) / (l2 * steps * lr + p.sqrt(squares)), total, squares


@_rule("Adadelta", 3)
def adadelta(
    var: Value, accum: Value, accum_update: Value, lr: Value, rho: Value, epsilon: Value, grad: Value
) -> Values:
    accum = _towards(accum, grad * grad, rho)
    step = p.sqrt(accum_update + epsilon) / p.sqrt(accum + epsilon) * grad
    return var - step * lr, accum, _towards(accum_update, step * step, rho)


def _adam_step(mean: Value, square: Value, power1: Value, power2: Value, lr: Value, epsilon: Value) -> Value:
    return mean * (lr * p.sqrt(1 - power2) / (1 - power1)) / (p.sqrt(square) + epsilon)


@_rule("Adam", 3, sparse=False)
def adam(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    *,
    use_nesterov: bool = False,
) -> Values:
    m, v = _towards(m, grad, beta1), _towards(v, grad * grad, beta2)
    mean = _towards(m, grad, beta1) if use_nesterov else m
    return var - _adam_step(mean, v, beta1_power, beta2_power, lr, epsilon), m, v


@_rule("AdamWithAmsgrad", 4, sparse=False, references=False, T=FLOATS)
def amsgrad(
    var: Value,
    m: Value,
    v: Value,
    vhat: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
) -> Values:
    m, v = _towards(m, grad, beta1), _towards(v, grad * grad, beta2)
    vhat = p.maximum(vhat, v)
    return var - _adam_step(m, vhat, beta1_power, beta2_power, lr, epsilon), m, v, vhat


@_rule("AdaMax", 3, sparse=False, T=FLOATS)
def adamax(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
) -> Values:
    m, v = _towards(m, grad, beta1), p.maximum(v * beta2, p.absolute(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


@_rule("CenteredRMSProp", 4)
def centred_rmsprop(
    var: Value, mg: Value, ms: Value, mom: Value, lr: Value, rho: Value, momentum: Value, epsilon: Value, grad: Value
) -> Values:
    mg, ms = _towards(mg, grad, rho), _towards(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / p.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


@_rule("RMSProp", 3)
def rmsprop(
    var: Value, ms: Value, mom: Value, lr: Value, rho: Value, momentum: Value, epsilon: Value, grad: Value
) -> Values:
    ms = _towards(ms, grad * grad, rho)
    mom = mom * momentum + grad * lr / p.sqrt(ms + epsilon)
    return var - mom, ms, mom


def _check_ftrl(*scalars: Value, multiply_linear_by_lr: bool) -> None:
    _check_penalties(*scalars[:-1], zero_rate=multiply_linear_by_lr)
    p.check(scalars[-1] <= 0, "lr_power can't be positive")


@_rule("FtrlV2", 3, checks=(None, _check_ftrl), T=FLOATS)
def ftrl_v2(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    l2_shrinkage: Value,
    lr_power: Value,
    *,
    multiply_linear_by_lr: bool = False,
) -> Values:
    squares = accum + grad * grad
    old, new = (p.power(x, -lr_power) for x in (accum, squares))
    pull = grad + 2 * l2_shrinkage * var
    if multiply_linear_by_lr:
        linear, limit, curvature = linear + (pull * lr - (new - old) * var), l1 * lr, new + 2 * l2 * lr
    else:
        linear, limit, curvature = linear + (pull - (new - old) / lr * var), l1, new / lr + 2 * l2
    excess = _shrunk(linear, limit)
    return p.select(p.equal(excess, 0), 0, -excess / curvature), squares, linear


@_rule("Ftrl", 3, checks=(None, _check_ftrl), T=FLOATS)
def ftrl(
    var: Value,
    accum: Value,
    linear: Value,
    grad: Value,
    lr: Value,
    l1: Value,
    l2: Value,
    lr_power: Value,
    *,
    multiply_linear_by_lr: bool = False,
) -> Values:
    return ftrl_v2(var, accum, linear, grad, lr, l1, l2, 0, lr_power, multiply_linear_by_lr=multiply_linear_by_lr)


@_rule("AddSign", 2, sparse=False, T=FLOATS)
def add_sign(var: Value, m: Value, lr: Value, alpha: Value, sign_decay: Value, beta: Value, grad: Value) -> Values:
    m = _towards(m, grad, beta)
    return var - lr * (alpha + sign_decay * _sign(grad) * _sign(m)) * grad, m


@_rule("PowerSign", 2, sparse=False, T=FLOATS)
def power_sign(var: Value, m: Value, lr: Value, logbase: Value, sign_decay: Value, beta: Value, grad: Value) -> Values:
    m = _towards(m, grad, beta)
    return var - lr * p.exp(logbase * sign_decay * _sign(grad) * _sign(m)) * grad, m
