"""One training step: forward, backward and Adam, with the loss read back.

To profile a workload, or try another size:

    step = tensorflow_api.build(tf, workloads.mlp(batch=100, sizes=(300, 200, 10)))
    loss = step()
"""

from benchmarks import frameworks, measure
from benchmarks.training import tensorflow_api, workloads
from benchmarks.untuned import training as untuned

CHECKED_STEPS = 5


def build(framework, workload):
    """A function that takes one step on `framework` and returns the loss as a float."""
    if framework in frameworks.TENSORFLOW_API:
        tf, jit_compile = frameworks.tensorflow_api(framework)
        return tensorflow_api.build(tf, workload, jit_compile)
    if framework == frameworks.JAX:
        from benchmarks.training import on_jax

        return on_jax.build(workload)
    from benchmarks.training import on_torch

    return on_torch.build(workload, compiled=framework == frameworks.TORCH_COMPILE)


def run(framework, name):
    step = build(framework, (workloads.BUILDERS | untuned.BUILDERS)[name]())
    losses = [step()]
    first = measure.milestone()
    losses += [step() for _ in range(CHECKED_STEPS - 1)]
    return first | {"answer": losses, "seconds": measure.median_seconds(step)}
