"""Settings for the whole process."""

from thalweg._engine.tracing.function import (
    functions_run_eagerly,
    functions_run_eagerly as experimental_functions_run_eagerly,
    run_functions_eagerly,
    run_functions_eagerly as experimental_run_functions_eagerly,
)
from thalweg.config import experimental, optimizer, threading
from thalweg.config._devices import (
    LogicalDevice,
    LogicalDeviceConfiguration,
    PhysicalDevice,
    get_logical_device_configuration,
    get_soft_device_placement,
    get_visible_devices,
    list_logical_devices,
    list_physical_devices,
    set_logical_device_configuration,
    set_soft_device_placement,
    set_visible_devices,
)
