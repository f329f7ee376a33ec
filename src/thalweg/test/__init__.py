"""Support for testing programs."""

from thalweg.test import experimental
from thalweg.test._benchmark import Benchmark, benchmark_config
from thalweg.test._case import TestCase, disable_with_predicate
from thalweg.test._gradients import compute_gradient
from thalweg.test._main import main
from thalweg.test._messages import assert_equal_graph_def
from thalweg.test._platform import (
    gpu_device_name,
    is_built_with_cuda,
    is_built_with_gpu_support,
    is_built_with_rocm,
    is_built_with_xla,
    is_cpu_target_available,
    is_gpu_available,
)

__test__ = False  # for test runners that go by names
