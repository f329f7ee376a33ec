"""`tf.lite.Interpreter`."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import tflite
from thalweg._engine.lite.machine import Machine
from thalweg.lite._tensors import Details, Tensors


class OpResolverType(enum.Enum):
    """Chooses among LiteRT's sets of kernels. Thalweg has one set, which all of these select."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class SignatureRunner:
    """Calls one of a model's signatures, with inputs and outputs by name."""

    def __init__(self, tensors: Tensors, signature: tflite.Signature) -> None:
        self._tensors = tensors
        self._inputs, self._outputs = dict(sorted(signature.inputs.items())), dict(sorted(signature.outputs.items()))

    def __call__(self, **inputs: Any) -> dict[str, Array]:
        """Runs the signature, on inputs of any shapes that its ops allow."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"The signature takes {list(self._inputs)}, but was given {list(inputs)}.")
        values = {self._inputs[name]: np.asarray(value) for name, value in inputs.items()}
        for index, value in values.items():
            self._tensors.resize(index, value.shape, strict=False)
        self._tensors.allocate()
        for index, value in values.items():
            self._tensors.set(index, value)
        self._tensors.invoke()
        return {name: self._tensors.view(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        """A description of each input, by name."""
        return {name: self._tensors.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        """A description of each output, by name."""
        return {name: self._tensors.details(index) for name, index in self._outputs.items()}


class Interpreter:
    """Runs a TFLite model, given as a path or as bytes, by compiling it. Use each from one thread at a time.

    With `num_threads=1` it runs on the calling thread, and otherwise on the process's pool. A damaged file, or one with
    ops that aren't supported, raises ValueError.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
    ) -> None:
        if experimental_delegates:
            raise NotImplementedError("Thalweg compiles a model itself, so experimental_delegates must be empty.")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be a positive integer, not {num_threads!r}.")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"{experimental_op_resolver_type!r} is not an OpResolverType.")
        if bool(model_path) == bool(model_content):
            raise ValueError("Give either model_path or model_content.")
        self._model = tflite.read(_contents(model_path) if model_path else bytes(memoryview(model_content or b"")))
        self._machine = Machine(self._model)
        self._subgraphs = [
            Tensors(function, experimental_preserve_all_tensors, alone=num_threads == 1)
            for function in self._machine.functions
        ]
        self._main = self._subgraphs[0]

    def _subgraph(self, index: int) -> Tensors:
        if not 0 <= index < len(self._subgraphs):
            raise ValueError(f"There is no subgraph {index}: the model has {len(self._subgraphs)}.")
        return self._subgraphs[index]

    def num_subgraphs(self) -> int:
        """How many subgraphs the model has. The first is the one that `invoke` runs."""
        return len(self._subgraphs)

    def allocate_tensors(self) -> None:
        """Works out all shapes from those of the inputs. Call it first, and after resizing."""
        self._main.allocate()

    def resize_tensor_input(self, input_index: int, tensor_size: Any, strict: bool = False) -> None:
        """Changes an input's shape. If `strict`, only the sizes that are -1 in its `shape_signature` may change."""
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies a value, of the tensor's own dtype and shape, into an input or a variable tensor."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        """Runs the model on the inputs that have been set."""
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of a tensor's value."""
        return self._subgraph(subgraph_index).view(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. Writing to the view of an input sets it."""
        return lambda: self._main.view(tensor_index)

    def reset_all_variables(self) -> None:
        """Sets the variable tensors, such as an LSTM's state, to zero. Resource variables keep their values."""
        self._machine.reset_variable_tensors(self._model.subgraphs[0].tensors)

    def get_input_details(self) -> list[Details]:
        """The name, index, shape, dtype and quantisation of each input."""
        return list(map(self._main.details, self._main.inputs))

    def get_output_details(self) -> list[Details]:
        """The same for each output."""
        return list(map(self._main.details, self._main.outputs))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """The same for every tensor of a subgraph."""
        return self._subgraph(subgraph_index).all_details()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        signatures = self._model.signatures.items()
        return {key: {"inputs": sorted(x.inputs), "outputs": sorted(x.outputs)} for key, x in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function that runs a signature. The key may be left out if the model has just one."""
        signatures = self._model.signatures
        if signature_key is None and len(signatures) == 1:
            [signature_key] = signatures
        if signature_key not in signatures:
            raise ValueError(f"signature_key must be one of {list(signatures)}, not {signature_key!r}.")
        signature = signatures[signature_key]
        return SignatureRunner(self._subgraphs[signature.subgraph], signature)


def _contents(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ValueError(f"The model {os.fspath(path)!r} can't be read: {error.strerror}.") from None
