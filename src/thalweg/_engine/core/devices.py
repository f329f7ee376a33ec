"""Device names. A graph records where each op was asked to go, and `placement.py` says where work does go."""

from __future__ import annotations

import dataclasses
import functools
import re
from typing import Any

_PART = re.compile(
    r"job:(?P<job>[^:]+)|replica:(?P<replica>\d+)|task:(?P<task>\d+)"
    r"|(?:device:|(?=(?i:[cgt]pu)\b))(?P<device_type>\w+)(?::(?:(?P<device_index>\d+)|\*))?|"
)


@dataclasses.dataclass(frozen=True, eq=False)
class DeviceSpec:
    """A device name, taken apart. A field that is None is left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        for field, value in self._given().items():
            if field == "device_type" and str(value).lower() in ("cpu", "gpu", "tpu"):
                value = value.upper()
            object.__setattr__(self, field, str(value) if field in ("job", "device_type") else int(value))

    def _given(self) -> dict[str, Any]:
        return {field: value for field, value in vars(self).items() if value is not None}

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """The spec for a name such as `/job:worker/task:0/device:GPU:1`, any part of which may be left out."""
        fields: dict[str, Any] = {}
        for part in spec.split("/"):
            if (match := _PART.fullmatch(part)) is None:
                raise ValueError(f"{spec!r} is not a device name, such as '/device:CPU:0': {part!r} means nothing.")
            fields |= {key: value for key, value in match.groupdict().items() if value}
        return cls(**fields)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """The same as `from_string`."""
        return self.from_string(spec)

    def to_string(self) -> str:
        """The name, in its full spelling."""
        device = self.device_type and f"{self.device_type}:{'*' if self.device_index is None else self.device_index}"
        parts = {"job": self.job, "replica": self.replica, "task": self.task, "device": device}
        return "".join(f"/{key}:{value}" for key, value in parts.items() if value is not None)

    def replace(self, **kwargs: Any) -> DeviceSpec:
        """A copy with other values for some fields."""
        return dataclasses.replace(self, **kwargs)

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """`dev`, with the fields that it leaves open taken from this spec."""
        return self.replace(**dev._given())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())


def name_of(device: Any) -> Any:
    """The name of a DeviceSpec or a LogicalDevice. Anything else is given back as it is."""
    if isinstance(device, DeviceSpec):
        return device.to_string()
    return device.name if hasattr(device, "device_type") else device


@functools.lru_cache(maxsize=256)
def type_of(name: str) -> str | None:
    """The type of device that a name asks for, such as "GPU", if any."""
    return DeviceSpec.from_string(name).device_type


@functools.lru_cache(maxsize=256)
def merge(outer: str, inner: str) -> str:
    """The full spelling of `inner`, with the fields that it leaves out taken from `outer`."""
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
