"""`tf.data.Options` and its parts. Each attribute is None until it is set."""

from __future__ import annotations

import enum
from typing import Any, ClassVar

from thalweg._engine.core import raw, registry
from thalweg._engine.core.tensor import EagerTensor, Tensor


class AutoShardPolicy(enum.IntEnum):
    """How a distribution strategy divides a dataset among workers."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class AutotuneAlgorithm(enum.Enum):
    """TensorFlow's ways of tuning. Thalweg has one, which serves for all."""

    DEFAULT = 0
    HILL_CLIMB = 1
    GRADIENT_DESCENT = 2
    MAX_PARALLELISM = 3
    STAGE_BASED = 4


class ExternalStatePolicy(enum.Enum):
    """What saving an iterator does about state that it can't hold, such as that of a `py_function`."""

    WARN = 0
    IGNORE = 1
    FAIL = 2


class _Option:
    """An attribute that holds one type. `field` is its name in the message, if that differs."""

    def __init__(self, kind: Any, field: str = "", default: Any = None) -> None:
        self.kind, self.field, self.default = kind, field, default

    def __set_name__(self, owner: Any, name: str) -> None:
        self.field = self.field or name
        owner._options = {**owner._options, self.field: self}

    def __get__(self, group: Any, owner: type | None = None) -> Any:
        if group is None:
            return self
        if issubclass(self.kind, _Group) and self.field not in group._values:
            group._values[self.field] = self.kind()
        return group._values.get(self.field, self.default)

    def __set__(self, group: Any, value: Any) -> None:
        if not isinstance(value, self.kind):
            raise TypeError(f"The option {self.field} must be a {self.kind.__name__}, not {value!r}.")
        group._values[self.field] = value


class _Group:
    _options: ClassVar[dict[str, _Option]] = {}
    _values: dict[str, Any]
    _frozen = False

    def __init__(self) -> None:
        vars(self)["_values"] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if self._frozen:
            raise ValueError("The options of a dataset can't be changed. Make new Options, and use with_options.")
        if not isinstance(getattr(type(self), name, None), _Option):
            raise AttributeError(f"{type(self).__name__} has no option {name!r}.")
        super().__setattr__(name, value)

    def _fields(self) -> dict[str, Any]:
        """What is set, as a message's constructor takes it."""
        plain = {k: x._fields() if isinstance(x, _Group) else getattr(x, "value", x) for k, x in self._values.items()}
        return {field: value for field, value in plain.items() if value != {}}

    @classmethod
    def _from_message(cls, message: Any, frozen: bool) -> Any:
        group, given = cls(), {field.name for field, _ in message.ListFields()}
        for field, option in cls._options.items():
            if issubclass(option.kind, _Group):
                group._values[field] = option.kind._from_message(getattr(message, field), frozen)
            elif field in given:
                group._values[field] = option.kind(getattr(message, field))
        vars(group)["_frozen"] = frozen
        return group

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._fields() == other._fields()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._fields()})"


class AutotuneOptions(_Group):
    """What AUTOTUNE stands for.

    While `enabled`, which is the default, threads start only for work that proves slow enough to repay them.
    `cpu_budget` is the number of threads, unless `min_parallelism` or `initial_parallelism` is more, and `ram_budget`
    the bytes that a stage may read ahead.
    """

    enabled = _Option(bool)
    cpu_budget = _Option(int)
    ram_budget = _Option(int)
    autotune_algorithm = _Option(AutotuneAlgorithm)
    initial_parallelism = _Option(int)
    min_parallelism = _Option(int)


class DistributeOptions(_Group):
    """What a distribution strategy reads."""

    auto_shard_policy = _Option(AutoShardPolicy, default=AutoShardPolicy.AUTO)
    num_devices = _Option(int)


class OptimizationOptions(_Group):
    """Without `apply_default_optimizations`, no function is vectorised unless it only moves data.

    Without that or `map_parallelization`, only the maps that ask for threads get them. The rest name rewrites of
    TensorFlow's, which change no element, and are only stored.
    """

    apply_default_optimizations = _Option(bool)
    filter_fusion = _Option(bool)
    filter_parallelization = _Option(bool)
    inject_prefetch = _Option(bool)
    map_and_batch_fusion = _Option(bool)
    map_and_filter_fusion = _Option(bool)
    map_fusion = _Option(bool)
    map_parallelization = _Option(bool)
    noop_elimination = _Option(bool)
    parallel_batch = _Option(bool)
    seq_interleave_prefetch = _Option(bool)
    shuffle_and_repeat_fusion = _Option(bool)


class ServiceOptions(_Group):
    """What TensorFlow's data service reads."""

    pinned = _Option(bool)


class ThreadingOptions(_Group):
    """`private_threadpool_size` limits each stage's threads. `max_intra_op_parallelism=1` keeps each op on one."""

    max_intra_op_parallelism = _Option(int)
    private_threadpool_size = _Option(int)


class Options(_Group):
    """Settings for a whole pipeline. Unless `deterministic` is false, parallel stages keep their elements in order."""

    autotune = _Option(AutotuneOptions, "autotune_options")
    dataset_name = _Option(str)
    deterministic = _Option(bool)
    experimental_deterministic = _Option(bool, "deterministic")
    experimental_distribute = _Option(DistributeOptions, "distribute_options")
    experimental_external_state_policy = _Option(ExternalStatePolicy, "external_state_policy")
    experimental_optimization = _Option(OptimizationOptions, "optimization_options")
    experimental_service = _Option(ServiceOptions, "service_options")
    experimental_slack = _Option(bool, "slack")
    experimental_symbolic_checkpoint = _Option(bool, "symbolic_checkpoint")
    experimental_threading = _Option(ThreadingOptions, "threading_options")
    experimental_warm_start = _Option(bool, "warm_start")
    framework_type = _Option(list)
    threading = _Option(ThreadingOptions, "threading_options")

    def merge(self, options: Options) -> Options:
        """These options and those, which win where both are set."""
        return _parsed(serialised(self) + serialised(options), frozen=False)


def _message() -> Any:
    return registry.interchange().schemas.message("data.Options")


def serialised(options: Options) -> bytes:
    """The options as a message."""
    if not isinstance(options, Options):
        raise TypeError(f"Expected tf.data.Options, but got {options!r}.")
    return _message()(**options._fields()).SerializeToString()


def _parsed(data: bytes, frozen: bool) -> Options:
    return Options._from_message(_message().FromString(data), frozen)


def _stored(variant: Any) -> bytes:
    if isinstance(variant, EagerTensor):
        return raw.GetOptions.meaning(variant._array).item()
    for outside, stand_in in getattr(variant.graph, "captures", ()):
        if stand_in is variant:
            return _stored(outside)
    inputs = [x for x in variant.op.inputs if x.dtype is variant.dtype and "Dataset" in variant.op.type]
    return b"".join([*map(_stored, inputs), variant.op.attrs.get("serialized_options", b"")])


def options_of(variant: Tensor) -> Options:
    """A dataset's options. In a graph, they are those that its ops show."""
    return _parsed(_stored(variant), frozen=True)
