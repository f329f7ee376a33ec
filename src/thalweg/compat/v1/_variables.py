"""Variables as TensorFlow 1 makes, lists, initialises and updates them."""

from collections.abc import Iterable
from typing import Any

import thalweg as tf
from thalweg._engine.core import raw, variable
from thalweg._engine.core.context import context
from thalweg._engine.core.creators import create
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.functional.graph_variable import GraphVariable, collect
from thalweg._top.scopes import group
from thalweg.compat.v1._graphs import GraphKeys, executing_eagerly_outside_functions, get_collection, home_graph


class _AnyVariable(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, variable.Variable)


def _new_variable(collections: Any = None, expected_shape: Any = None, use_resource: Any = None, **options: Any) -> Any:
    if not isinstance(collections, list | tuple | set | None):
        raise ValueError(f"collections must be a list, tuple or set of names, not {collections!r}.")
    if not executing_eagerly_outside_functions():
        return GraphVariable(collections=collections, **options)
    made = variable.new_variable(**options)
    if context.graph is not None:
        collect(made, home_graph(), collections)
    return made


class Variable(metaclass=_AnyVariable):
    """Makes a `tf.Variable`, from TensorFlow 1's arguments. It is a resource variable whatever `use_resource` says."""

    def __new__(
        cls,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
        experimental_enable_variable_lifting: bool | None = True,
    ) -> Any:
        arguments = {key: value for key, value in locals().items() if key != "cls"}
        return create(_new_variable, arguments, {})


def global_variables(scope: str | None = None) -> list[Any]:
    """The graph's variables, apart from the local ones."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    """The variables that optimisers update by default."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    """The variables that are no part of the model, such as counters for metrics."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    """The variables that were added to the collection MODEL_VARIABLES."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Any], name: str = "init") -> Operation | None:
    """An op that gives these variables their initial values. Eager variables have them already."""
    return group([v.initializer for v in var_list if isinstance(v, GraphVariable)], name=name)


def global_variables_initializer() -> Operation | None:
    """An op that initialises the global variables made so far."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation | None:
    """An op that initialises the local variables made so far."""
    return variables_initializer(local_variables())


def is_variable_initialized(variable: Any) -> Tensor:
    """Whether a variable has a value."""
    return (
        raw.IsVariableInitialized(variable) if isinstance(variable, Tensor) else raw.VarIsInitializedOp(variable.handle)
    )


# In all that follows, `ref` is a variable, or the tensor of a reference variable in an imported graph.


def report_uninitialized_variables(var_list: Any = None, name: str = "report_uninitialized_variables") -> Tensor:
    """The names of those variables, by default among the global and local ones, that have no value yet."""
    variables = global_variables() + local_variables() if var_list is None else list(var_list)
    names = tf.constant([x.name.partition(":")[0] for x in variables], tf.string)
    ready = tf.convert_to_tensor([is_variable_initialized(x) for x in variables], tf.bool)
    return tf.boolean_mask(names, ~ready, name=name)


class _Assigned(variable.Variable):
    """The same variable. Old code takes the `op` of an assignment, but this one has happened, or is sure to."""

    op = None

    def __init__(self, original: variable.Variable) -> None:
        self.__dict__, self._dtype, self._original = dict(vars(original)), original.dtype, original

    def note_use(self) -> None:
        self._original.note_use()


def assign(ref: Any, value: Any, validate_shape: Any = None, use_locking: Any = None, name: str | None = None) -> Any:
    """Sets a variable, and gives its new value. That must fit the variable's shape, whatever `validate_shape` says."""
    result = raw.Assign(ref, value, name=name) if isinstance(ref, Tensor) else ref.assign(value, name=name)
    return _Assigned(result) if type(result) is variable.Variable else result


def assign_add(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    """Adds to a variable, and gives its new value."""
    return raw.AssignAdd(ref, value, name=name) if isinstance(ref, Tensor) else ref.assign_add(value, name=name)


def assign_sub(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    """Subtracts from a variable, and gives its new value."""
    return raw.AssignSub(ref, value, name=name) if isinstance(ref, Tensor) else ref.assign_sub(value, name=name)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Adds one to an integer scalar, and gives its value before that. Raises OutOfRangeError at the limit."""
    if isinstance(ref, Tensor):
        return raw.CountUpTo(ref, limit=limit, T=ref.dtype, name=name)
    return raw.ResourceCountUpTo(ref.handle, limit=limit, T=ref.dtype, name=name)


def _scatter(op: str, ref: Any, indices: Any, updates: Any, name: str | None) -> Any:
    if isinstance(ref, Tensor):
        return getattr(raw, op)(ref, indices, updates, name=name)
    return ref._update(f"Resource{op}", updates, name, True, indices)


def scatter_update(ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None) -> Any:
    """`tf.Variable.scatter_update`, which gives the variable's new value."""
    return _scatter("ScatterUpdate", ref, indices, updates, name)


def scatter_add(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_add`, which gives the variable's new value."""
    return _scatter("ScatterAdd", ref, indices, updates, name)


def scatter_sub(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_sub`, which gives the variable's new value."""
    return _scatter("ScatterSub", ref, indices, updates, name)


def scatter_mul(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_mul`, which gives the variable's new value."""
    return _scatter("ScatterMul", ref, indices, updates, name)


def scatter_div(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_div`, which gives the variable's new value."""
    return _scatter("ScatterDiv", ref, indices, updates, name)


def scatter_min(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_min`, which gives the variable's new value."""
    return _scatter("ScatterMin", ref, indices, updates, name)


def scatter_max(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_max`, which gives the variable's new value."""
    return _scatter("ScatterMax", ref, indices, updates, name)


def scatter_nd_update(ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None) -> Any:
    """`tf.Variable.scatter_nd_update`, which gives the variable's new value."""
    return _scatter("ScatterNdUpdate", ref, indices, updates, name)


def scatter_nd_add(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_nd_add`, which gives the variable's new value."""
    return _scatter("ScatterNdAdd", ref, indices, updates, name)


def scatter_nd_sub(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
    """`tf.Variable.scatter_nd_sub`, which gives the variable's new value."""
    return _scatter("ScatterNdSub", ref, indices, updates, name)


def batch_scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Any:
    """`tf.Variable.batch_scatter_update`, which gives the variable's new value."""
    return scatter_nd_update(ref, variable.batch_coordinates(indices), updates, name=name)
