"""`tf.lite.TFLiteConverter` and its settings."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

import thalweg
from thalweg._engine.base import dtypes, nest
from thalweg._engine.formats import tflite
from thalweg._engine.tracing.concrete import ConcreteFunction
from thalweg.lite._conversion import quantisation
from thalweg.lite._conversion.calibration import calibrate
from thalweg.lite._conversion.translation import Entry, refuse, translate
from thalweg.lite._conversion.writing import to_model
from thalweg.types import experimental as kinds

_DEFAULT_KEY = "serving_default"


class _Named(enum.Enum):
    def __str__(self) -> str:
        return self.value


class Optimize(_Named):
    """Optimisations. `DEFAULT` quantises, and the two `OPTIMIZE_FOR` are older names for it."""

    DEFAULT = "DEFAULT"
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"
    EXPERIMENTAL_SPARSITY = "EXPERIMENTAL_SPARSITY"


class OpsSet(_Named):
    """The sets of ops that a converted model may use."""

    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    SELECT_TF_OPS = "SELECT_TF_OPS"
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = (
        "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
    )
    EXPERIMENTAL_STABLEHLO_OPS = "EXPERIMENTAL_STABLEHLO_OPS"


class RepresentativeDataset:
    """Holds a function that yields typical inputs, from which int8 conversion learns each tensor's range."""

    def __init__(self, input_gen: Callable[[], Iterable[Any]]) -> None:
        self.input_gen = input_gen


class TargetSpec:
    """The ops and the types that the device supports."""

    def __init__(
        self,
        supported_ops: Iterable[OpsSet] | None = None,
        supported_types: Iterable[Any] | None = None,
        experimental_select_user_tf_ops: Iterable[str] | None = None,
        experimental_supported_backends: Iterable[str] | None = None,
    ) -> None:
        self.supported_ops = {OpsSet.TFLITE_BUILTINS} if supported_ops is None else supported_ops
        self.supported_types = set() if supported_types is None else supported_types
        self.experimental_select_user_tf_ops = experimental_select_user_tf_ops or set()
        self.experimental_supported_backends = experimental_supported_backends or set()


def _keras_function(model: Any) -> ConcreteFunction:
    """Traces a model's inference, for the inputs that it was built with."""
    if not hasattr(model, "get_build_config"):
        raise ValueError(f"from_keras_model needs a Keras model, not a {type(model).__name__}.")
    if inputs := getattr(model, "inputs", None):
        inputs = inputs[0] if hasattr(model, "add") else model.input  # a Sequential has no structure of inputs
        specs = nest.map_structure(lambda x: thalweg.TensorSpec(x.shape, x.dtype, x.name), inputs)
    elif shape := (model.get_build_config() or {}).get("input_shape"):
        specs = thalweg.TensorSpec((None, *shape[1:]), model.input_dtype)
    else:
        raise ValueError("The model's input shape isn't known. Call it first, or use from_concrete_functions.")
    return thalweg.function(lambda inputs: model(inputs, training=False)).get_concrete_function(specs)


def _usual_keys(loaded: Any) -> list[str]:
    """Sorted, since `invoke` runs the first. An exported model repeats its `serve` method as the default signature."""
    is_export = hasattr(loaded, "serve") and _DEFAULT_KEY in loaded.signatures
    return [_DEFAULT_KEY] if is_export else sorted(loaded.signatures)


class TFLiteConverter:
    """Converts a model to a TFLite file. Make one with a `from_` method, set its attributes, and call `convert`."""

    def __init__(self, funcs: Iterable[ConcreteFunction], trackable_obj: Any = None) -> None:
        funcs = list(funcs)
        if not funcs or not all(isinstance(f, kinds.ConcreteFunction) for f in funcs):
            raise ValueError("The converter needs concrete functions, such as those from `get_concrete_function`.")
        self._functions = {_DEFAULT_KEY: funcs[0]} if len(funcs) == 1 else {f.graph.name: f for f in funcs}
        if len(self._functions) < len(funcs):
            raise ValueError("The functions' names become the signatures' keys, so they must differ.")
        self._owner = trackable_obj  # keeps the variables alive
        self.optimizations: Any = set()
        self.representative_dataset: Any = None
        self.target_spec = TargetSpec()
        self.inference_input_type = self.inference_output_type = dtypes.float32
        # These only say what else may be converted, or choose among TensorFlow's implementations.
        self.allow_custom_ops = False
        self.experimental_enable_resource_variables = True
        self.experimental_new_converter = self.experimental_new_quantizer = True

    @classmethod
    def from_concrete_functions(cls, funcs: Iterable[ConcreteFunction], trackable_obj: Any = None) -> TFLiteConverter:
        """A converter with a signature for each function: its name, or "serving_default" if there is only one."""
        return cls(funcs, trackable_obj)

    @classmethod
    def from_saved_model(
        cls, saved_model_dir: Any, signature_keys: Iterable[str] | None = None, tags: Iterable[str] | None = None
    ) -> TFLiteConverter:
        """A converter for some of a SavedModel's signatures, or for all."""
        loaded = thalweg.saved_model.load(saved_model_dir, tags or ["serve"])
        keys = list(signature_keys or _usual_keys(loaded))
        if not keys or not set(keys) <= set(loaded.signatures):
            raise ValueError(f"Can't convert the signatures {keys}: the model has {list(loaded.signatures)}.")
        converter = cls([loaded.signatures[keys[0]]], loaded)
        converter._functions = {key: loaded.signatures[key] for key in keys}
        return converter

    @classmethod
    def from_keras_model(cls, model: Any) -> TFLiteConverter:
        """A converter for a Keras model's inference."""
        return cls([_keras_function(model)], model)

    def convert(self) -> bytes:
        """The file's content, with the variables' present values. An error lists all the ops that stand in the way."""
        ops, types, optimise = self._settings()
        entries = translate(self._functions)
        bodies = list(dict.fromkeys(body for entry in entries.values() for body in entry.body.family()))
        refuse(
            ((step, step.problem) for body in bodies for step in body.steps if step.problem),
            "Thalweg writes only builtin ops, whatever SELECT_TF_OPS and allow_custom_ops say.",
        )
        only_int8 = OpsSet.TFLITE_BUILTINS_INT8 in ops and OpsSet.TFLITE_BUILTINS not in ops
        wants_int8 = OpsSet.TFLITE_BUILTINS_INT8 in ops or (optimise and dtypes.int8 in types)
        halve = optimise and dtypes.float16 in types and not wants_int8
        if wants_int8 and self.representative_dataset is None:
            raise ValueError("Conversion to int8 needs a representative_dataset.")
        if wants_int8 or (optimise and not halve and self.representative_dataset is not None):
            self._quantise_fully(entries, only_int8)
        elif self._interface() != [np.float32] * 2:
            raise ValueError("inference_input_type and inference_output_type must be float32, unless all is quantised.")
        elif optimise:
            for body in bodies:
                (quantisation.halve_weights if halve else quantisation.quantise_weights)(body)
        model = to_model([entry.body for entry in entries.values()])
        for index, ((key, entry), subgraph) in enumerate(zip(entries.items(), model.subgraphs)):
            inputs, outputs = dict(zip(entry.inputs, subgraph.inputs)), dict(zip(entry.outputs, subgraph.outputs))
            model.signatures[key] = tflite.Signature(index, inputs, outputs)
        return tflite.write(model)

    def _settings(self) -> tuple[set[OpsSet], set[dtypes.DType], bool]:
        """The sets of ops, the types, and whether to optimise."""
        ops = set(map(OpsSet, self.target_spec.supported_ops or [OpsSet.TFLITE_BUILTINS]))
        types = set(map(dtypes.as_dtype, self.target_spec.supported_types))
        optimisations = set(map(Optimize, self.optimizations or ()))
        lacking = [x.name for x in (*ops, *optimisations) if x.name.startswith("EXPERIMENTAL")]
        lacking += [x.name for x in types - {dtypes.float32, dtypes.float16, dtypes.int8}]
        lacking += ["SELECT_TF_OPS alone"] * (ops == {OpsSet.SELECT_TF_OPS})
        known = {*vars(TFLiteConverter(list(self._functions.values())[:1])), "_experimental_lower_tensor_list_ops"}
        lacking += [name for name, value in vars(self).items() if value and name not in known]
        if lacking:
            raise NotImplementedError(f"Thalweg's converter doesn't support {', '.join(sorted(lacking))}.")
        return ops, types, bool(optimisations)

    def _interface(self) -> list[Any]:
        found = [dtypes.as_dtype(x).numpy for x in (self.inference_input_type, self.inference_output_type)]
        if any(x not in (np.float32, np.int8, np.uint8) for x in found):
            raise ValueError("inference_input_type and inference_output_type must be float32, int8 or uint8.")
        return found

    def _quantise_fully(self, entries: Mapping[str, Entry], only_int8: bool) -> None:
        interface = self._interface()
        samples = getattr(self.representative_dataset, "input_gen", self.representative_dataset)
        if not callable(samples):
            raise ValueError("representative_dataset must be a function that yields samples.")
        ranges = calibrate(entries, samples())
        left = []
        for entry in entries.values():
            left += quantisation.quantise_fully(entry.body, ranges, *interface)
            for inner in list(entry.body.family())[1:]:
                quantisation.quantise_weights(inner)
        if only_int8:
            problems = ((step, "has no int8 form here") for step in left if step.op != "CAST")
            refuse(problems, "Add TFLITE_BUILTINS to target_spec.supported_ops to leave them in float.")
