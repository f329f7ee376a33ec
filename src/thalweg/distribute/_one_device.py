"""`tf.distribute.OneDeviceStrategy`."""

from typing import Any

from thalweg._engine.core import devices
from thalweg._engine.core.placement import names_the_gpu
from thalweg._engine.core.tensor import CPU, GPU
from thalweg.distribute._extended import StrategyExtended
from thalweg.distribute._strategy import Strategy


class OneDeviceStrategy(Strategy):
    """One replica, under the rules of a real strategy. It runs on the GPU if that is named, as with `tf.device`."""

    def __init__(self, device: Any) -> None:
        if not isinstance(name := devices.name_of(device), str):
            raise ValueError(f"OneDeviceStrategy needs the name of a device, such as '/cpu:0', not {device!r}.")
        devices.DeviceSpec.from_string(name)
        super().__init__(extended := StrategyExtended(self))
        extended._device, extended._devices = name, (GPU if names_the_gpu(name) else CPU,)
