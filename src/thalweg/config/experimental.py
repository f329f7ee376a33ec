"""Determinism, memory, and the older names of the device functions."""

import tracemalloc
from typing import Any

from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core.devices import DeviceSpec
from thalweg._listing import listing
from thalweg.config._devices import (  # noqa: F401
    LogicalDeviceConfiguration as VirtualDeviceConfiguration,
    PhysicalDevice,
    check_physical,
    get_logical_device_configuration as get_virtual_device_configuration,
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    logical_names,
    set_logical_device_configuration as set_virtual_device_configuration,
    set_visible_devices,
)

__dir__ = listing(__name__)


_POLICIES = ("silent", "silent_for_int32", "warn", "explicit")
_stored: dict[str, Any] = {"policy": "silent", "synchronous": True, "tensor_float_32": True}


def enable_op_determinism() -> None:
    """Makes random ops refuse to run without a seed. All other ops always give the same bits for the same inputs."""
    PROCESS.require_seeds = True


def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Stores the choice. A CPU has no such format, so float32 keeps all its bits."""
    _stored["tensor_float_32"] = bool(enabled)


def tensor_float_32_execution_enabled() -> bool:
    """What `enable_tensor_float_32_execution` last set."""
    return _stored["tensor_float_32"]


def get_device_policy() -> str:
    """What `set_device_policy` last set."""
    return _stored["policy"]


def set_device_policy(device_policy: str | None) -> None:
    """Stores what to do about copies between devices, of which there are none. None is the default, "silent"."""
    if device_policy not in (None, *_POLICIES):
        raise ValueError(f"device_policy must be None or one of {', '.join(_POLICIES)}, not {device_policy!r}.")
    _stored["policy"] = device_policy or "silent"


def get_synchronous_execution() -> bool:
    """What `set_synchronous_execution` last set."""
    return _stored["synchronous"]


def set_synchronous_execution(enable: bool | None) -> None:
    """Stores the choice. An op has always finished when it returns."""
    _stored["synchronous"] = enable is None or bool(enable)


def get_device_details(device: PhysicalDevice) -> dict[str, Any]:
    """A GPU's name and capability. For a CPU it is empty."""
    check_physical(device)
    return {}


def get_memory_growth(device: PhysicalDevice) -> bool:
    """Whether memory is taken as it is needed, and not all at the start. On a CPU it always is."""
    check_physical(device)
    return True


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Raises ValueError, as TensorFlow does for a CPU: only a GPU has this choice."""
    check_physical(device)
    raise ValueError(f"Memory growth can only be set for a GPU, not for {device.name}.")


def _check_logical(device: str) -> None:
    spec = DeviceSpec.from_string(device).replace(job=None, replica=None, task=None)
    if spec.to_string() not in logical_names():
        raise ValueError(f"{device!r} doesn't name one of the devices {', '.join(logical_names())}.")


def get_memory_info(device: str) -> dict[str, int]:
    """The `current` and `peak` bytes in use, as `tracemalloc` counts them. Both are 0 until that is started."""
    _check_logical(device)
    return dict(zip(("current", "peak"), tracemalloc.get_traced_memory()))


def get_memory_usage(device: str) -> int:
    """The `current` of `get_memory_info`."""
    return get_memory_info(device)["current"]


def reset_memory_stats(device: str) -> None:
    """Lowers the `peak` of `get_memory_info` to the current use."""
    _check_logical(device)
    tracemalloc.reset_peak()
