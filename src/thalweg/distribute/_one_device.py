"""`tf.distribute.OneDeviceStrategy`."""

from typing import Any

from thalweg._engine.core import devices
from thalweg.distribute._extended import StrategyExtended
from thalweg.distribute._strategy import Strategy


class OneDeviceStrategy(Strategy):
    """One replica, under the rules of a real strategy. As with `tf.device`, it runs on the CPU whatever is named."""

    def __init__(self, device: Any) -> None:
        if not isinstance(name := devices.name_of(device), str):
            raise ValueError(f"OneDeviceStrategy needs the name of a device, such as '/cpu:0', not {device!r}.")
        devices.DeviceSpec.from_string(name)
        super().__init__(StrategyExtended(self))
