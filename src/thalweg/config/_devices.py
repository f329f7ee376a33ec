"""The devices: one physical CPU, which may go by several logical names, and at most one GPU."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import thalweg
from thalweg._engine.base.errors import InvalidArgumentError, UnimplementedError
from thalweg._engine.base.gpu import GpuDetails, NoGpu
from thalweg._engine.base.settings import PROCESS
from thalweg._engine.core import placement
from thalweg._engine.core.devices import DeviceSpec


class PhysicalDevice(NamedTuple):
    """A piece of hardware."""

    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    """A device that `tf.device` can name."""

    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    """Describes one logical device. A GPU takes a `memory_limit`, in MB, and a CPU only the defaults."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


@dataclasses.dataclass
class _Devices:
    hidden: frozenset[PhysicalDevice] = frozenset()
    logical: list[LogicalDeviceConfiguration] | None = None
    logical_gpu: list[LogicalDeviceConfiguration] | None = None
    listed: bool = False  # the program knows their names, so they can't change
    soft_placement: bool = True


_CPU, GPU = (PhysicalDevice(f"/physical_device:{kind}:0", kind) for kind in ("CPU", "GPU"))
_devices = _Devices()


def reset() -> None:
    """Goes back to one logical device, whose name is not yet known, as in a new process."""
    vars(_devices).update(vars(_Devices()))
    PROCESS.gpu_is_hidden, PROCESS.gpu_bytes = False, math.inf


def check_physical(device: Any) -> None:
    """Raises ValueError unless `list_physical_devices` lists it."""
    if not isinstance(device, PhysicalDevice) or device not in list_physical_devices(device.device_type):
        raise ValueError(f"{device!r} is not a physical device here. There are {list_physical_devices()}.")


def _change(field: str, value: Any) -> None:
    if _devices.listed and value != getattr(_devices, field):
        raise RuntimeError("Devices can't be changed after the logical ones have been listed. Do this first.")
    setattr(_devices, field, value)


@functools.cache
def _say_why_there_is_no_gpu() -> None:
    if placement.has_cuda():  # whoever hasn't installed that expects none
        thalweg.get_logger().warning("Thalweg has no GPU. %s", placement.probe())


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware of one type, such as "CPU" or "GPU", or of all types."""
    has_gpu = device_type in (None, "GPU") and isinstance(placement.probe(), GpuDetails)
    if device_type == "GPU" and not has_gpu:
        _say_why_there_is_no_gpu()
    return [_CPU] * (device_type in (None, "CPU")) + [GPU] * has_gpu


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The physical devices that `set_visible_devices` has not hidden."""
    return [device for device in list_physical_devices(device_type) if device not in _devices.hidden]


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Hides the physical devices of this type, or of all types, but for these. A hidden CPU still runs ops."""
    devices = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    for device in devices:
        check_physical(device)
        if device_type not in (None, device.device_type):
            raise ValueError(f"{device} is not of the type {device_type!r}.")
    chosen = [device for device in list_physical_devices() if device_type in (None, device.device_type)]
    _change("hidden", _devices.hidden.union(chosen).difference(devices))
    PROCESS.gpu_is_hidden = GPU in _devices.hidden


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The devices that ops can be placed on. After this, they can't be changed."""
    _devices.listed = True
    cpus = [LogicalDevice(name, "CPU") for name in logical_names()] if device_type in (None, "CPU") else []
    return cpus + [LogicalDevice("/device:GPU:0", "GPU")] * (GPU in get_visible_devices(device_type))


def logical_names() -> list[str]:
    """The full name of each logical CPU."""
    return [f"/device:CPU:{index}" for index in range(len(_devices.logical or ()) or 1)]


def get_logical_device_configuration(device: PhysicalDevice) -> list[LogicalDeviceConfiguration] | None:
    """What `set_logical_device_configuration` last set, if anything."""
    check_physical(device)
    chosen = _devices.logical_gpu if device == GPU else _devices.logical
    return None if chosen is None else list(chosen)


def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Gives the CPU one logical name for each configuration, or limits the memory that is taken on the GPU."""
    check_physical(device)
    if device == GPU:
        return _limit_the_gpu(list(logical_devices))
    for configuration in logical_devices:
        if configuration != LogicalDeviceConfiguration():
            raise ValueError(f"A logical CPU has no memory limit, priority or ordinal, unlike {configuration!r}.")
    _change("logical", list(logical_devices))


def _limit_the_gpu(configurations: list[LogicalDeviceConfiguration]) -> None:
    if len(configurations) != 1 or configurations[0].experimental_priority is not None:
        raise UnimplementedError(None, None, "Thalweg can't split a GPU into logical devices, or give it a priority.")
    if not (limit := configurations[0].memory_limit) or limit < 0:
        raise ValueError(f"A logical GPU needs a positive memory_limit, not {limit!r}.")
    _change("logical_gpu", configurations)
    PROCESS.gpu_bytes = limit * 2**20


def check_exists(name: str) -> None:
    """Raises InvalidArgumentError unless a logical device matches this name, which may be partial."""
    spec = DeviceSpec.from_string(name)
    names = [*logical_names(), *["/device:GPU:0"] * (GPU in get_visible_devices())]
    if f"/device:{spec.device_type or 'CPU'}:{spec.device_index or 0}" not in names:
        message = f"Soft device placement is off, and {name!r} is none of the devices {', '.join(names)}."
        if spec.device_type == "GPU" and isinstance(problem := placement.probe(), NoGpu):
            message += f" {problem}"
        raise InvalidArgumentError(None, None, message)


def get_soft_device_placement() -> bool:
    """What `set_soft_device_placement` last set."""
    return _devices.soft_placement


def set_soft_device_placement(enabled: bool) -> None:
    """If False, an eager `tf.device` that names no existing device raises. Otherwise its ops run on the CPU."""
    _devices.soft_placement = bool(enabled)
