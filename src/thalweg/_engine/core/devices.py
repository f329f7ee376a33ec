"""Device names. Everything runs on the CPU; a graph only records where each op was asked to go."""

import re

_FIELDS = ("job", "replica", "task", "device", "index")
_PART = re.compile(
    r"job:(?P<job>[^:]+)|replica:(?P<replica>\d+)|task:(?P<task>\d+)"
    r"|(?:device:|(?=(?i:[cgt]pu)\b))(?P<device>\w+)(?::(?:(?P<index>\d+)|\*))?|"
)


def _parse(name: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    for part in name.split("/"):
        if (match := _PART.fullmatch(part)) is None:
            raise ValueError(f"{name!r} is not a device name, such as '/device:CPU:0': {part!r} means nothing.")
        fields |= {key: value for key, value in match.groupdict().items() if value}
    return fields


def merge(outer: str, inner: str) -> str:
    """The full spelling of `inner`, with the fields that it leaves out taken from `outer`."""
    job, replica, task, kind, index = map((_parse(outer) | _parse(inner)).get, _FIELDS)
    parts = {"job": job, "replica": replica, "task": task, "device": kind and f"{kind.upper()}:{index or '*'}"}
    return "".join(f"/{key}:{value}" for key, value in parts.items() if value)
