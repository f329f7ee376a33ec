"""TensorFlow 1's optimisers, the global step, and learning rates that depend on it."""

from thalweg.compat.v1.train._optimizer import Optimizer
from thalweg.compat.v1.train._rules import (
    AdadeltaOptimizer,
    AdagradDAOptimizer,
    AdagradOptimizer,
    AdamOptimizer,
    FtrlOptimizer,
    GradientDescentOptimizer,
    MomentumOptimizer,
    ProximalAdagradOptimizer,
    ProximalGradientDescentOptimizer,
    RMSPropOptimizer,
)
from thalweg.compat.v1.train._steps import (
    create_global_step,
    exponential_decay,
    get_global_step,
    get_or_create_global_step,
    global_step,
    piecewise_constant,
)
from thalweg.io._graphs import match_filenames_once, write_graph
