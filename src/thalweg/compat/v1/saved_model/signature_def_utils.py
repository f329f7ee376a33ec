"""SignatureDef messages, which say what a model's graph takes and gives."""

from collections.abc import Iterable, Mapping
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.base.dtypes import DType
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.formats import files, schemas, values
from thalweg._listing import listing
from thalweg.compat.v1.saved_model.utils import build_tensor_info
from thalweg.saved_model import _constants as names
from thalweg.saved_model._files import read_saved_model, write_saved_model

__dir__ = listing(__name__)


# For each method that has fixed keys, the dtypes of the outputs that it may have.
_OUTPUTS = {
    names.REGRESS_METHOD_NAME: {names.REGRESS_OUTPUTS: dtypes.float32},
    names.CLASSIFY_METHOD_NAME: {
        names.CLASSIFY_OUTPUT_CLASSES: dtypes.string,
        names.CLASSIFY_OUTPUT_SCORES: dtypes.float32,
    },
}


def build_signature_def(
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | None = None,
    method_name: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Any:
    """A SignatureDef with these TensorInfos by key. `defaults` gives constant tensors for some of the inputs."""
    stored = {}
    for key, default in (defaults or {}).items():
        if not isinstance(default, Tensor) or (value := static_value(default)) is None:
            raise ValueError(f"The default for {key!r} must be a constant tensor, not {default!r}.")
        stored[key] = values.encode_tensor(value)
    return schemas.message("SignatureDef")(inputs=inputs, outputs=outputs, method_name=method_name, defaults=stored)


def _signature(method: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    described = [{key: build_tensor_info(x) for key, x in group.items()} for group in (inputs, outputs)]
    return build_signature_def(described[0], described[1], method)


def _of_examples(method: str, examples: Any, outputs: Mapping[str, Any]) -> Any:
    given = {key: x for key, x in outputs.items() if x is not None}
    if not given:
        raise ValueError(f"A signature for {method} needs a tensor for {' or '.join(outputs)}.")
    wanted: dict[str, DType] = {"examples": dtypes.string, **_OUTPUTS[method]}
    for key, x in {"examples": examples, **given}.items():
        if not isinstance(x, Tensor) or x.dtype is not wanted[key]:
            raise ValueError(f"The {key} of a signature for {method} must be a {wanted[key].name} tensor, not {x!r}.")
    return _signature(method, {names.CLASSIFY_INPUTS: examples}, given)


def regression_signature_def(examples: Tensor, predictions: Tensor) -> Any:
    """The signature from serialised Examples to float32 predictions."""
    return _of_examples(names.REGRESS_METHOD_NAME, examples, {names.REGRESS_OUTPUTS: predictions})


def classification_signature_def(examples: Tensor, classes: Tensor | None, scores: Tensor | None) -> Any:
    """The signature from serialised Examples to the names of classes, their float32 scores, or both."""
    outputs = {names.CLASSIFY_OUTPUT_CLASSES: classes, names.CLASSIFY_OUTPUT_SCORES: scores}
    return _of_examples(names.CLASSIFY_METHOD_NAME, examples, outputs)


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    """The signature between any tensors, by key."""
    if not inputs or not outputs:
        raise ValueError("A signature for prediction needs at least one input and one output.")
    return _signature(names.PREDICT_METHOD_NAME, inputs, outputs)


def is_valid_signature(signature_def: Any) -> bool:
    """Whether a server could use a signature for prediction, regression or classification."""
    if signature_def is None or not signature_def.inputs or not signature_def.outputs:
        return False
    if (allowed := _OUTPUTS.get(signature_def.method_name)) is None:
        return signature_def.method_name == names.PREDICT_METHOD_NAME
    inputs = {key: info.dtype for key, info in signature_def.inputs.items()}
    return inputs == {names.CLASSIFY_INPUTS: dtypes.string.as_datatype_enum} and all(
        key in allowed and info.dtype == allowed[key].as_datatype_enum for key, info in signature_def.outputs.items()
    )


class MethodNameUpdater:
    """Changes the method names of the signatures in an export."""

    def __init__(self, export_dir: files.Name) -> None:
        self._folder = files.path_of(export_dir)
        path, self._model = read_saved_model(self._folder)
        self._as_text = path.endswith(names.SAVED_MODEL_FILENAME_PBTXT)

    def replace_method_name(
        self, signature_key: str, method_name: str, tags: str | Iterable[str] | None = None
    ) -> None:
        """Renames a signature's method in the graph that has just these tags, or in all graphs."""
        if not signature_key or not method_name:
            raise ValueError("signature_key and method_name can't be empty.")
        wanted = None if tags is None else {tags} if isinstance(tags, str) else set(tags)
        graphs = [graph for graph in self._model.meta_graphs if wanted in (None, set(graph.meta_info_def.tags))]
        if not graphs or not all(signature_key in graph.signature_def for graph in graphs):
            raise ValueError(f"{self._folder} lacks the signature {signature_key!r} for the tags {tags}.")
        for graph in graphs:
            graph.signature_def[signature_key].method_name = method_name

    def save(self, new_export_dir: files.Name | None = None) -> None:
        """Writes the graph file, and no other, in its old place or a new one."""
        write_saved_model(self._model, files.path_of(new_export_dir or self._folder), self._as_text)
