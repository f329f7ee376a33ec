"""Session options. They choose devices, threads and optimisations; setting one that is not here is an error."""

import dataclasses
from typing import Any

from thalweg.config._devices import list_logical_devices


@dataclasses.dataclass(slots=True, kw_only=True)
class GPUOptions:
    """How to use GPUs."""

    allow_growth: bool = False
    allocator_type: str = ""
    force_gpu_compatible: bool = False
    per_process_gpu_memory_fraction: float = 0.0
    visible_device_list: str = ""


@dataclasses.dataclass(slots=True, kw_only=True)
class OptimizerOptions:
    """Which of TensorFlow's graph optimisations to use."""

    L0, L1 = -1, 0
    OFF, DEFAULT, ON_1, ON_2 = -1, 0, 1, 2

    do_common_subexpression_elimination: bool = False
    do_constant_folding: bool = False
    do_function_inlining: bool = False
    global_jit_level: int = 0
    opt_level: int = 0


@dataclasses.dataclass(slots=True, kw_only=True)
class GraphOptions:
    """How to prepare a graph."""

    optimizer_options: OptimizerOptions = dataclasses.field(default_factory=OptimizerOptions)
    place_pruned_graph: bool = False
    rewrite_options: Any = None


@dataclasses.dataclass(slots=True, kw_only=True)
class ConfigProto:
    """Options for a Session. It refuses `operation_timeout_in_ms` and `cluster_def`, and has no use for the others."""

    allow_soft_placement: bool = False
    cluster_def: Any = None
    device_count: dict[str, int] = dataclasses.field(default_factory=dict)
    gpu_options: GPUOptions = dataclasses.field(default_factory=GPUOptions)
    graph_options: GraphOptions = dataclasses.field(default_factory=GraphOptions)
    inter_op_parallelism_threads: int = 0
    intra_op_parallelism_threads: int = 0
    isolate_session_state: bool = False
    log_device_placement: bool = False
    operation_timeout_in_ms: int = 0
    use_per_session_threads: bool = False


@dataclasses.dataclass(frozen=True)
class DeviceAttributes:
    """Describes a device to a program that lists them."""

    name: str
    device_type: str
    physical_device_desc: str = ""  # only a GPU has one


def local_devices(task: str = "") -> list[DeviceAttributes]:
    """The logical devices, with `task` before each name."""
    return [DeviceAttributes(task + x.name, x.device_type) for x in list_logical_devices()]
