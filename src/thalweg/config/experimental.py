"""Determinism, memory, and the older names of the device functions."""

import tracemalloc
from typing import Any

from thalweg._engine.base.gpu import GpuDetails
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core import placement
from thalweg._engine.core.devices import DeviceSpec
from thalweg._listing import listing
from thalweg.config._devices import (  # noqa: F401
    GPU,
    LogicalDeviceConfiguration as VirtualDeviceConfiguration,
    PhysicalDevice,
    check_physical,
    get_logical_device_configuration as get_virtual_device_configuration,
    get_visible_devices as get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    logical_names,
    set_logical_device_configuration as set_virtual_device_configuration,
    set_visible_devices,
)

__dir__ = listing(__name__)


_POLICIES = ("silent", "silent_for_int32", "warn", "explicit")
_stored: dict[str, Any] = {"policy": "silent", "synchronous": True}


def enable_op_determinism() -> None:
    """Makes random ops refuse to run without a seed. All other ops always give the same bits for the same inputs."""
    PROCESS.require_seeds = True


def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Whether a GPU may round the operands of float32 products to 11 bits, as it does by default. A CPU never does."""
    PROCESS.tensor_float_32 = bool(enabled)


def tensor_float_32_execution_enabled() -> bool:
    """What `enable_tensor_float_32_execution` last set."""
    return PROCESS.tensor_float_32


def get_device_policy() -> str:
    """What `set_device_policy` last set."""
    return _stored["policy"]


def set_device_policy(device_policy: str | None) -> None:
    """Stores what to do about copies between devices, which are always made silently. None is the default, "silent"."""
    if device_policy not in (None, *_POLICIES):
        raise ValueError(f"device_policy must be None or one of {', '.join(_POLICIES)}, not {device_policy!r}.")
    _stored["policy"] = device_policy or "silent"


def get_synchronous_execution() -> bool:
    """What `set_synchronous_execution` last set."""
    return _stored["synchronous"]


def set_synchronous_execution(enable: bool | None) -> None:
    """Stores the choice. An op's errors are always raised by its own call."""
    _stored["synchronous"] = enable is None or bool(enable)


def get_device_details(device: PhysicalDevice) -> dict[str, Any]:
    """A GPU's name and capability. For a CPU it is empty."""
    check_physical(device)
    return details._asdict() if device == GPU and isinstance(details := placement.probe(), GpuDetails) else {}


def get_memory_growth(device: PhysicalDevice) -> bool:
    """Whether memory is taken as it is needed, and not all at the start. It always is."""
    check_physical(device)
    return True


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Changes nothing, since a GPU's memory always grows. For a CPU it raises ValueError, as in TensorFlow."""
    check_physical(device)
    if device != GPU:
        raise ValueError(f"Memory growth can only be set for a GPU, not for {device.name}.")


def _is_the_gpu(device: str) -> bool:
    """False for a logical CPU. Any other name raises ValueError."""
    name = DeviceSpec.from_string(device).replace(job=None, replica=None, task=None).to_string()
    is_gpu = name == "/device:GPU:0" and bool(get_visible_devices("GPU"))
    if not is_gpu and name not in logical_names():
        raise ValueError(f"{device!r} doesn't name a visible GPU, or one of the devices {', '.join(logical_names())}.")
    return is_gpu


def get_memory_info(device: str) -> dict[str, int]:
    """The `current` and `peak` bytes in use. A CPU's are as `tracemalloc` counts them: 0 until that is started."""
    if _is_the_gpu(device):
        return {"current": placement.gpu().used_bytes(), "peak": placement.gpu().peak_bytes}
    return dict(zip(("current", "peak"), tracemalloc.get_traced_memory()))


def get_memory_usage(device: str) -> int:
    """The `current` of `get_memory_info`."""
    return get_memory_info(device)["current"]


def reset_memory_stats(device: str) -> None:
    """Lowers the `peak` of `get_memory_info` to the current use."""
    if _is_the_gpu(device):
        placement.gpu().peak_bytes = placement.gpu().used_bytes()
    else:
        tracemalloc.reset_peak()
