"""What all of TensorFlow 1's optimisers share. Its hooks have TensorFlow's names, because scripts subclass it."""

from collections.abc import Iterable
from typing import Any

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.core.context import context
from thalweg._engine.core.trackable import CHECKPOINT, Trackable
from thalweg.compat.v1._graphs import GraphKeys, add_to_collection, get_collection_ref, home_graph
from thalweg.compat.v1._variables import Variable, trainable_variables


class Optimizer(Trackable):
    """Turns gradients into updates of variables. A subclass defines at least `_apply_dense`."""

    GATE_NONE, GATE_OP, GATE_GRAPH = 0, 1, 2  # all mean the same: a run computes gradients before their updates

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("An optimiser needs a name.")
        self._use_locking, self._name = use_locking, name
        self._slots: dict[str, dict[Any, Any]] = {}
        self._non_slots: dict[tuple[str, Any], Any] = {}

    def get_name(self) -> str:
        """The name of its ops and slots."""
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Any:
        """`compute_gradients`, and then `apply_gradients`."""
        options = {"gate_gradients": gate_gradients, "aggregation_method": aggregation_method, "grad_loss": grad_loss}
        return self.apply_gradients(self.compute_gradients(loss, var_list, **options), global_step, name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> list[tuple[Any, Any]]:
        """A (gradient or None, variable) pair for each of `var_list`: by default, the trainable variables.

        `loss` is a tensor, or a function that gives one. Eagerly it must be a function.
        """
        if callable(loss):
            with tf.GradientTape() as tape:
                if var_list is not None:
                    tape.watch(var_list)
                value = loss()
            variables = list(tape.watched_variables()) if var_list is None else nest.flatten(var_list)
            return list(zip(tape.gradient(value, variables, grad_loss), variables))
        if context.graph is None:
            raise RuntimeError("When ops run eagerly, the loss must be a function of no arguments.")
        variables = trainable_variables() if var_list is None else nest.flatten(var_list)
        if not variables:
            raise ValueError("There are no variables to optimise.")
        if not loss.dtype.is_floating:
            raise ValueError(f"The loss must be a float, not {loss.dtype.name}.")
        return list(zip(tf.gradients(loss, variables, grad_loss, aggregation_method=aggregation_method), variables))

    def apply_gradients(self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None) -> Any:
        """An op that updates each variable that has a gradient, and then adds one to `global_step`."""
        given = list(grads_and_vars)
        for _, variable in given:
            if not isinstance(variable, tf.Variable):
                raise TypeError(f"Only a tf.Variable can be optimised, not {variable!r}.")
        pairs = [(gradient, variable) for gradient, variable in given if gradient is not None]
        if not pairs:
            names = [variable.name for _, variable in given]
            raise ValueError(f"No gradients were provided for any of {names}. Does the loss depend on them?")
        with tf.init_scope():
            self._create_slots([variable for _, variable in pairs])
        with tf.name_scope(name or self._name) as scope:
            self._prepare()
            updates = [self._update(gradient, variable) for gradient, variable in pairs]
            done = self._finish(updates, scope if global_step is None else "update")
            if global_step is not None:
                with tf.control_dependencies([done]):
                    done = global_step.assign_add(1, name=scope, read_value=False)
        if context.graph is not None and done not in get_collection_ref(GraphKeys.TRAIN_OP):
            add_to_collection(GraphKeys.TRAIN_OP, done)
        return done

    def _update(self, gradient: Any, variable: Any) -> Any:
        with tf.name_scope("update_" + variable.name.partition(":")[0]):
            if isinstance(gradient, tf.IndexedSlices):
                update = self._apply_sparse_duplicate_indices(gradient, variable)
            else:
                update = self._apply_dense(tf.convert_to_tensor(gradient, variable.dtype), variable)
            if variable.constraint is None:
                return update
            with tf.control_dependencies([update]):
                return variable.assign(variable.constraint(variable), read_value=False)

    def get_slot(self, var: Any, name: str) -> Any:
        """The variable of this name that the optimiser keeps for `var`, or None."""
        return self._slots.get(name, {}).get(var.ref())

    def get_slot_names(self) -> list[str]:
        """The names that `get_slot` knows."""
        return sorted(self._slots)

    def variables(self) -> list[Any]:
        """The optimiser's own variables in the default graph, by name."""
        own = [*(slot for slots in self._slots.values() for slot in slots.values()), *self._non_slots.values()]
        graph = home_graph()
        return sorted((v for v in own if getattr(v, "graph", graph) is graph), key=lambda v: v.name)

    def _get_or_make_slot(self, var: Any, val: Any, slot_name: str, op_name: str) -> Any:
        slots = self._slots.setdefault(slot_name, {})
        if var.ref() not in slots:
            with tf.name_scope(var.name.partition(":")[0] + "/"):
                slots[var.ref()] = Variable(val, False, validate_shape=var.shape.is_fully_defined(), name=op_name)
            self._restore_slot_variable(slot_name, var, slots[var.ref()])
        return slots[var.ref()]

    def _make_restored_slot(self, var: Any, slot_name: str, value: tf.Tensor) -> Any:
        """What a checkpoint calls for a slot that doesn't exist yet."""
        return self._get_or_make_slot(var, value, slot_name, self._name)

    def _filled_slot(self, var: Any, value: float, slot_name: str, op_name: str) -> Any:
        def filled() -> tf.Tensor:
            known = var.shape.is_fully_defined()
            shape = var.shape if known else tf.shape(var if var.initializer is None else var.initial_value)
            return tf.fill(shape, tf.constant(value, var.dtype))

        return self._get_or_make_slot(var, filled, slot_name, op_name)

    def _zeros_slot(self, var: Any, slot_name: str, op_name: str) -> Any:
        return self._filled_slot(var, 0, slot_name, op_name)

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Any) -> Any:
        key = name, getattr(colocate_with, "graph", None)
        if key not in self._non_slots:
            self._non_slots[key] = Variable(initial_value, False, name=name)
            self._handle_deferred_dependencies(name, self._non_slots[key])
        return self._non_slots[key]

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        own = {name: v for (name, graph), v in self._non_slots.items() if graph in (None, home_graph())}
        return super()._trackable_children(save_type, **kwargs) | dict(sorted(own.items()))

    def _create_slots(self, var_list: list[Any]) -> None:
        """Makes the optimiser's own variables, unless they exist."""

    def _prepare(self) -> None:
        """Makes the tensors that all updates of one step share."""

    def _apply_dense(self, grad: tf.Tensor, var: Any) -> Any:
        """Updates a variable, and returns the op that does so."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_dense.")

    def _apply_sparse_duplicate_indices(self, grad: tf.IndexedSlices, var: Any) -> Any:
        """Updates a variable from rows whose indices may repeat."""
        indices, places = tf.unique(grad.indices)
        sums = tf.raw_ops.UnsortedSegmentSum(data=grad.values, segment_ids=places, num_segments=tf.size(indices))
        return self._apply_sparse(tf.IndexedSlices(sums, indices, grad.dense_shape), var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: Any) -> Any:
        """Updates a variable from rows with distinct indices."""
        raise NotImplementedError(f"{type(self).__name__} must define _apply_sparse to use IndexedSlices.")

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        """One op for the whole step."""
        return tf.group(*update_ops, name=name_scope)
