"""The frameworks' names, as the tables and `--peers` spell them."""

import importlib
import sys

THALWEG = "Thalweg"
TENSORFLOW = "TensorFlow"
TF_XLA = "TF XLA"
JAX = "JAX"
PYTORCH = "PyTorch"
TORCH_COMPILE = "torch.compile"
LITERT = "LiteRT"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
NUMPY = "NumPy"

PEERS = (TENSORFLOW, TF_XLA, JAX, PYTORCH, TORCH_COMPILE, LITERT, ONNX_RUNTIME, OPENVINO, NUMPY)
TENSORFLOW_API = {THALWEG: "thalweg", TENSORFLOW: "tensorflow", TF_XLA: "tensorflow"}
MODULES = TENSORFLOW_API | {JAX: "jax", PYTORCH: "torch", NUMPY: "numpy"}


def load(framework):
    # TensorFlow imports JAX and Keras if it finds them, which would add their time and memory to its figures.
    hidden = [name for name in ("jax", "keras") if name not in sys.modules and framework in TENSORFLOW_API]
    sys.modules.update(dict.fromkeys(hidden))
    try:
        return importlib.import_module(MODULES[framework])
    finally:
        for name in hidden:
            del sys.modules[name]


def tensorflow_api(framework):
    """The module to use as `tf`, and the `jit_compile` to give its functions."""
    return load(framework), True if framework == TF_XLA else None
