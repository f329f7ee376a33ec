"""The devices: one physical CPU, which may go by several logical names. All of them run ops alike."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from thalweg._engine.base.errors import InvalidArgumentError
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
    """Describes one logical device. Its fields are for GPUs, so a CPU takes only the defaults."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


@dataclasses.dataclass
class _Devices:
    visible: bool = True
    logical: list[LogicalDeviceConfiguration] | None = None
    listed: bool = False  # the program knows their names, so they can't change
    soft_placement: bool = True


_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_devices = _Devices()


def reset() -> None:
    """Goes back to one logical device, whose name is not yet known, as in a new process."""
    vars(_devices).update(vars(_Devices()))


def check_physical(device: Any) -> None:
    """Raises ValueError unless `list_physical_devices` lists it."""
    if not isinstance(device, PhysicalDevice) or device != _CPU:
        raise ValueError(f"{device!r} is not a physical device here. The only one is {_CPU}.")


def _change(field: str, value: Any) -> None:
    if _devices.listed and value != getattr(_devices, field):
        raise RuntimeError("Devices can't be changed after the logical ones have been listed. Do this first.")
    setattr(_devices, field, value)


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The hardware of one type, such as "CPU" or "GPU", or of all types."""
    return [_CPU] if device_type in (None, "CPU") else []


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The physical devices that `set_visible_devices` has not hidden."""
    return list_physical_devices(device_type) if _devices.visible else []


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Hides the physical devices of this type, or of all types, but for these. Ops run on the CPU even so."""
    devices = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    for device in devices:
        check_physical(device)
        if device_type not in (None, device.device_type):
            raise ValueError(f"{device} is not of the type {device_type!r}.")
    if list_physical_devices(device_type):
        _change("visible", bool(devices))


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The devices that ops can be placed on. After this, they can't be changed."""
    _devices.listed = True
    return [LogicalDevice(name, "CPU") for name in logical_names()] if list_physical_devices(device_type) else []


def logical_names() -> list[str]:
    """The full name of each logical device."""
    return [f"/device:CPU:{index}" for index in range(len(_devices.logical or ()) or 1)]


def get_logical_device_configuration(device: PhysicalDevice) -> list[LogicalDeviceConfiguration] | None:
    """What `set_logical_device_configuration` last set, if anything."""
    check_physical(device)
    return None if _devices.logical is None else list(_devices.logical)


def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Gives a physical device one logical name for each configuration."""
    check_physical(device)
    for configuration in logical_devices:
        if configuration != LogicalDeviceConfiguration():
            raise ValueError(f"A logical CPU has no memory limit, priority or ordinal, unlike {configuration!r}.")
    _change("logical", list(logical_devices))


def check_exists(name: str) -> None:
    """Raises InvalidArgumentError unless a logical device matches this name, which may be partial."""
    spec = DeviceSpec.from_string(name)
    if spec.device_type not in (None, "CPU") or (spec.device_index or 0) >= len(logical_names()):
        message = f"Soft device placement is off, and {name!r} is none of the devices {', '.join(logical_names())}."
        raise InvalidArgumentError(None, None, message)


def get_soft_device_placement() -> bool:
    """What `set_soft_device_placement` last set."""
    return _devices.soft_placement


def set_soft_device_placement(enabled: bool) -> None:
    """If False, an eager `tf.device` that names no existing device raises. Otherwise its ops run on the CPU."""
    _devices.soft_placement = bool(enabled)
