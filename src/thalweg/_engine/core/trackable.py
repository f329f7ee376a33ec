"""Objects that name their dependencies, so that checkpoints and SavedModels can find the state in them.

The underscored methods have TensorFlow's names, because Keras and users override them. Lists, tuples and dicts stay
what they are: `as_trackable` gives a view of one, which takes its place only while a restore waits for its items.
"""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

CHECKPOINT, SAVED_MODEL = "checkpoint", "savedmodel"  # the values of `save_type`
_MUTABLE = frozenset({list, dict, OrderedDict})  # as in TensorFlow, their subclasses are not looked into
BOOKKEEPING = frozenset({"_self_dependencies", "_self_waiting", "_self_setattr_tracking"})
ANY_CHILD = None  # the key under which a restore waits for all new children


class Waiting(dict[Any, list[Callable[..., None]]]):
    """What restores want done when a child, or a slot, of an object appears. A copy of the object waits for nothing."""

    restored_by = 0  # the serial of the last restore to set the object's values, which an earlier one must not undo

    def __init__(self) -> None:
        self.lookouts: dict[Callable[[], bool], bool] = {}  # a set, in order

    def __reduce__(self) -> tuple[Any, ...]:
        return Waiting, ()


class Trackable:
    """An object with named dependencies, and perhaps values of its own. It needs no `__init__`."""

    _self_dependencies: dict[str, Any] | None = None
    _self_waiting: Waiting | None = None
    _self_setattr_tracking = True
    _saveable_name = ""  # if set, checkpoints list all of the object's tensors as one value with this name

    @property
    def _object_identifier(self) -> str:
        """The kind of object that a SavedModel records."""
        return "_generic_user_object"

    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        """Makes an object a dependency, gives it any values that wait under that name, and returns it."""
        if as_trackable(trackable) is None:
            raise TypeError(f"Only a trackable object can be a dependency, not a {type(trackable).__name__}.")
        known = vars(self).setdefault("_self_dependencies", {})
        if not overwrite and identity(known.get(name, trackable)) != identity(trackable):
            raise ValueError(f"Another object is tracked as {name!r} already. Pass overwrite=True to replace it.")
        known[name] = trackable
        self._handle_deferred_dependencies(name, trackable)
        return trackable

    def _handle_deferred_dependencies(self, name: Any, trackable: Any) -> None:
        """Restores a child that has just appeared, if a checkpoint was waiting for it."""
        if self._self_waiting:
            for restore in [*self._self_waiting.get(ANY_CHILD, ()), *self._self_waiting.pop(name, ())]:
                restore(trackable)

    def _restore_slot_variable(self, slot_name: str, variable: Any, slot_variable: Any) -> None:
        """What an optimiser calls when it has made a slot, in case a checkpoint was waiting for that."""
        self._handle_deferred_dependencies((slot_name, id(variable)), slot_variable)

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> Any:
        """The child of this name, or its view, or None. `cached_dependencies` is a result of `_trackable_children`."""
        children = self._trackable_children() if cached_dependencies is None else cached_dependencies
        return as_trackable(children.get(name))

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        """The dependencies by name: trackable objects, and lists, tuples and dicts that may hold some."""
        return dict(self._self_dependencies or ())

    def _replace_child(self, name: str, child: Any) -> bool:
        """Puts a container's view in its place. Returns whether this object has had to become a new one."""
        return False

    def _serialize_to_tensors(self) -> dict[str, Any]:
        """The object's own values by name. Variables among them are all read at one moment."""
        raise NotImplementedError

    def _restore_from_tensors(self, restored_tensors: dict[str, Any]) -> Any:
        """Takes back what `_serialize_to_tensors` gave. In a graph, returns the op that does so."""
        raise NotImplementedError

    def _check_restored(self, restored_tensors: dict[str, Any]) -> None:
        """Raises if `_restore_from_tensors` would. All objects are asked before any is changed."""


ANYWHERE = Trackable()  # its lookouts run when any object gets an attribute


def waiting_of(node: Trackable) -> Waiting:
    """An object's `Waiting`, which is made if need be."""
    if node._self_waiting is None:
        vars(node)["_self_waiting"] = Waiting()
    return vars(node)["_self_waiting"]


def keep_looking(node: Trackable, lookout: Callable[[], bool]) -> None:
    """Calls a function whenever an object gets an attribute, until it returns false.

    That is how a restore finds what comes unannounced, such as items that reach a list through an older reference.
    """
    waiting_of(node).lookouts[lookout] = True


def catch_up(node: Trackable) -> None:
    """Calls an object's lookouts now."""
    lookouts = {} if node._self_waiting is None else node._self_waiting.lookouts
    for lookout in list(lookouts):
        if lookouts.pop(lookout, False) and lookout():  # it is out meanwhile, since restoring may set attributes
            lookouts[lookout] = True


class TrackableFunction(Trackable):
    """A traced function. SavedModels also hold those that are methods of an object."""


class AutoTrackable(Trackable):
    """An object whose attributes are its dependencies."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if isinstance(value, _MAY_TRACK) and self._self_setattr_tracking and as_trackable(value) is not None:
            self._track_trackable(value, name, True)
        elif (known := self._self_dependencies) and name in known and self._self_setattr_tracking:
            del known[name]
        if self._self_waiting is not None:
            if (view := untracked_view(value)) is not None:
                self._handle_deferred_dependencies(name, view)
            catch_up(self)
        if ANYWHERE._self_waiting is not None:
            catch_up(ANYWHERE)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._delete_tracking(name)

    def __getstate__(self) -> Any:
        """A shallow copy must not share the record of dependencies, or its attributes would be saved as these."""
        if not isinstance(state := super().__getstate__(), dict):
            return state
        return {name: copy.copy(value) if name in BOOKKEEPING else value for name, value in state.items()}

    def _delete_tracking(self, name: str) -> None:
        (self._self_dependencies or {}).pop(name, None)

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        children = super()._trackable_children(save_type, **kwargs)
        if save_type != SAVED_MODEL:
            return children
        others = {name: child for name, child in children.items() if not isinstance(child, TrackableFunction)}
        return others | dict(self._functions())

    def _functions(self) -> Iterator[tuple[str, TrackableFunction]]:
        for name in dir(self):
            try:
                with warnings.catch_warnings(action="ignore"):  # nobody asked for a deprecated property
                    value = getattr(self, name)
            except Exception:  # a property may not be ready, and is no reason to give up saving
                continue
            if isinstance(value, TrackableFunction):
                yield name, value

    def _replace_child(self, name: str, child: Any) -> bool:
        if self._self_dependencies and name in self._self_dependencies:
            old, self._self_dependencies[name] = self._self_dependencies[name], child
            vars(self).update({key: child for key, value in vars(self).items() if value is old})
        return False


_MAY_TRACK = Trackable, list, tuple, dict


def no_automatic_dependency_tracking(method: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a method so that the attributes which it sets don't become dependencies."""

    @functools.wraps(method)
    def untracked(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = getattr(self, "_self_setattr_tracking", True)
        self._self_setattr_tracking = False
        try:
            return method(self, *args, **kwargs)
        finally:
            self._self_setattr_tracking = before

    return untracked


class TrackableDataStructure(Trackable):
    """A view of a container. It passes for the container, and tells a waiting restore about new items."""

    _MUTATORS = frozenset({"append", "extend", "insert", "update", "setdefault", "__setitem__", "__iadd__", "__ior__"})

    def __init__(self, values: Any) -> None:
        self.__wrapped__ = unwrapped(values)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__wrapped__, name)
        return functools.partial(self._forward, name) if name in self._MUTATORS else found

    def _forward(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        others = args if name in self._MUTATORS else map(unwrapped, args)
        result = getattr(self.__wrapped__, name)(*others, **kwargs)
        if name in self._MUTATORS and self._self_waiting:
            for key, item in self._arrivals().items():
                self._handle_deferred_dependencies(key, item)
            if name == "setdefault":
                return self.__wrapped__[args[0]]  # which may have just become a view
        return self if result is self.__wrapped__ else result

    def _arrivals(self) -> dict[str, Any]:
        """The items that a restore waits for, and that are here now."""
        return {key: item for key in self._self_waiting or () if as_trackable(item := self._item(key)) is not None}

    def _item(self, name: str) -> Any:
        values = self.__wrapped__
        return values[int(name)] if name.isdecimal() and int(name) < len(values) else None

    def _items(self) -> Any:
        return ((str(i), item) for i, item in enumerate(self.__wrapped__) if isinstance(item, _MAY_TRACK))

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return {name: item for name, item in self._items() if as_trackable(item) is not None}

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return unwrapped, (self.__wrapped__,)

    def __copy__(self) -> Any:
        return self.__wrapped__.copy()


def _forwarding(operators: str) -> Callable[[Any], Any]:
    """Python looks for operators on the class, so `__getattr__` can't supply them."""

    def decorate(cls: Any) -> Any:
        for name in f"{operators} len iter reversed contains getitem eq ne hash repr".split():
            setattr(cls, f"__{name}__", functools.partialmethod(cls._forward, f"__{name}__"))
        return cls

    return decorate


@_forwarding("setitem delitem add iadd mul rmul imul lt le gt ge")
class ListWrapper(TrackableDataStructure):
    """The view of a list."""

    _object_identifier = "trackable_list_wrapper"

    def __radd__(self, other: Any) -> Any:
        return other + self.__wrapped__

    def _replace_child(self, name: str, child: Any) -> bool:
        self.__wrapped__[int(name)] = child
        return False


@_forwarding("setitem delitem or ror ior")
class DictWrapper(TrackableDataStructure):
    """The view of a dict."""

    _object_identifier = "trackable_dict_wrapper"

    def _item(self, name: str) -> Any:
        return self.__wrapped__.get(name)

    def _items(self) -> Any:
        for key, item in self.__wrapped__.items():
            if isinstance(key, str):
                yield key, item
            elif _holds_trackable(item):
                raise ValueError(f"A dict can be saved only if its keys are strings, but one has the key {key!r}.")

    def _replace_child(self, name: str, child: Any) -> bool:
        self.__wrapped__[name] = child
        return False


class TupleWrapper(TrackableDataStructure):
    """The view of a tuple. A named tuple's items are children twice over: by name and by position."""

    _object_identifier = "trackable_tuple_wrapper"

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def _items(self) -> Any:
        return [*zip(getattr(self.__wrapped__, "_fields", ()), self.__wrapped__), *super()._items()]

    def _replace_child(self, name: str, child: Any) -> bool:
        old = dict(self._items())[name]
        items = [child if item is old else item for item in self.__wrapped__]
        self.__wrapped__ = tuple.__new__(type(self.__wrapped__), items)
        return True


def _holds_trackable(value: Any) -> bool:
    view = as_trackable(value)
    if isinstance(view, TrackableDataStructure):
        return any(map(_holds_trackable, view._trackable_children().values()))
    return view is not None


def as_trackable(value: Any) -> Trackable | None:
    """The object itself if it is trackable, a view if it is a container that may hold such objects, or else None."""
    if isinstance(value, Trackable):
        return value
    if type(value) in _MUTABLE:
        return ListWrapper(value) if type(value) is list else DictWrapper(value)
    if isinstance(value, tuple) and any(isinstance(x, _MAY_TRACK) and as_trackable(x) is not None for x in value):
        return TupleWrapper(value)
    return None


def untracked_view(value: Any) -> Trackable | None:
    """A view of a subclass of list or dict, which `as_trackable` refuses. Keras keeps a model's layers in such."""
    if not isinstance(value, list | dict) or isinstance(value, Waiting) or as_trackable(value) is not None:
        return None
    if isinstance(value, list):
        return ListWrapper(value)
    return DictWrapper(value) if all(isinstance(key, str) for key in value) else None


def unwrapped(value: Any) -> Any:
    """The container behind a view. Anything else is returned as it is."""
    return value.__wrapped__ if issubclass(type(value), TrackableDataStructure) else value


def identity(value: Any) -> int:
    """Like `id`, but the same for a container and all its views."""
    return id(unwrapped(value))
