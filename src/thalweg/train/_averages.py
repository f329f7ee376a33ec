"""Exponential moving averages of variables and tensors."""

from collections.abc import Iterable
from typing import Any

import thalweg as tf
from thalweg.compat.v1._graphs import GraphKeys, add_to_collection, executing_eagerly_outside_functions, get_collection


def _base_name(x: Any) -> str:
    return x.name.partition(":")[0]


class ExponentialMovingAverage:
    """Keeps a shadow of each variable, which each `apply` moves towards it by `1 - decay` of the distance.

    With `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`. A variable's shadow starts at its
    value. In a graph, tensors can be averaged too: those start at zero, which `zero_debias` corrects for.
    """

    def __init__(
        self, decay: Any, num_updates: Any = None, zero_debias: bool = False, name: str = "ExponentialMovingAverage"
    ) -> None:
        self._decay, self._num_updates, self._zero_debias, self._name = decay, num_updates, zero_debias, name
        self._averages: dict[Any, tf.Variable] = {}
        self._biased: dict[Any, tuple[tf.Variable, tf.Variable]] = {}  # the plain average, and its number of updates

    @property
    def name(self) -> str:
        return self._name

    def _begin(self, x: Any) -> None:
        with tf.init_scope(), tf.name_scope(_base_name(x) + "/"):
            if isinstance(x, tf.Variable):
                self._averages[x.ref()] = tf.Variable(x.initialized_value(), False, name=self._name)
                if not tf.executing_eagerly():
                    add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, x)
                return
            self._averages[x.ref()] = average = tf.Variable(tf.zeros(x.shape, x.dtype), False, name=self._name)
            if self._zero_debias:
                with tf.name_scope(_base_name(average) + "/"):
                    biased = tf.Variable(tf.zeros(x.shape, x.dtype), False, name="biased")
                    self._biased[x.ref()] = biased, tf.Variable(tf.zeros([], x.dtype), False, name="local_step")

    def _update(self, x: Any, rate: tf.Tensor) -> Any:
        average = self._averages[x.ref()]
        if x.ref() not in self._biased:
            return average.assign_sub((average - x) * rate, read_value=False)
        biased, steps = self._biased[x.ref()]
        return average.assign(biased.assign_sub((biased - x) * rate) / (1 - (1 - rate) ** steps.assign_add(1)))

    def apply(self, var_list: Iterable[Any] | None = None) -> Any:
        """Updates the averages of these variables, by default the trainable ones. In a graph, gives the op for that."""
        sources = get_collection(GraphKeys.TRAINABLE_VARIABLES) if var_list is None else list(var_list)
        for x in sources:
            if not isinstance(x, tf.Variable) and executing_eagerly_outside_functions():
                raise TypeError("Outside a tf.Graph, only variables can be averaged.")
            if not x.dtype.is_floating:
                raise TypeError(f"Only floats can be averaged, but {x.name} is {x.dtype.name}.")
        for x in sources:
            if x.ref() not in self._averages:
                self._begin(x)
        with tf.name_scope(self._name) as scope:
            decay = tf.cast(self._decay, tf.float32)
            if self._num_updates is not None:
                count = tf.cast(self._num_updates, tf.float32)
                decay = tf.minimum(decay, (1 + count) / (10 + count))
            return tf.group([self._update(x, tf.cast(1 - decay, x.dtype)) for x in sources], name=scope)

    def average(self, var: Any) -> tf.Variable | None:
        """The variable that holds the average, or None if `apply` has not seen this one."""
        return self._averages.get(var.ref())

    def average_name(self, var: Any) -> str:
        """The name that the average has, or would have, in a Saver's checkpoints."""
        average = self.average(var)
        return f"{_base_name(var)}/{self._name}" if average is None else _base_name(average)

    def variables_to_restore(self, moving_avg_variables: Iterable[Any] | None = None) -> dict[str, Any]:
        """A `var_list` for a Saver that gives these variables their averages, and all others their own values."""
        if moving_avg_variables is None:
            keys = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.MOVING_AVERAGE_VARIABLES
            moving_avg_variables = [x for key in keys for x in get_collection(key)]
        names = {self.average_name(x): x for x in moving_avg_variables}
        averaged = {x.ref() for x in names.values()}
        others = {_base_name(x): x for x in get_collection(GraphKeys.GLOBAL_VARIABLES) if x.ref() not in averaged}
        return others | names
