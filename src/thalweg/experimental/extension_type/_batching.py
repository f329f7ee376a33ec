"""ExtensionTypes that datasets and `tf.map_fn` can stack and take apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.base import nest
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.spec import batched_shape, row_shape
from thalweg._engine.core.type_spec import TypeSpec, from_tensor_lists, to_tensor_lists
from thalweg.experimental.extension_type._types import ExtensionType, ExtensionTypeSpec


def _with_fields(spec: Any, on_spec: Callable[[Any], Any], on_shape: Callable[[TensorShape], TensorShape]) -> Any:
    def changed(x: Any) -> Any:
        return on_spec(x) if isinstance(x, TypeSpec) else on_shape(x) if isinstance(x, TensorShape) else x

    return spec._tf_extension_type_of(nest.map_structure(changed, spec._tf_extension_type_items()))


class ExtensionTypeBatchEncoder:
    """Says how the values of a BatchableExtensionType are stacked. A class picks one as its `__batch_encoder__`.

    This one gives every tensor, composite and TensorShape among the fields a new first axis. Others may override that,
    so long as stacking the encodings of some values gives the encoding of their batch.
    """

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        """The spec of that many values, stacked."""
        return _with_fields(spec, lambda x: x._batch(batch_size), lambda x: batched_shape(x, batch_size))

    def unbatch(self, spec: Any) -> Any:
        """The spec of one value of a batch."""
        return _with_fields(spec, lambda x: x._unbatch(), row_shape)

    def encode(self, spec: Any, value: Any, minimum_rank: int = 0) -> Any:
        """A nest of tensors and batchable composites for a value. They must have at least `minimum_rank` axes."""
        return spec._to_components(value)

    def decode(self, spec: Any, encoded_value: Any) -> Any:
        """The value for an encoding."""
        return spec._from_components(encoded_value)

    def encoding_specs(self, spec: Any) -> Any:
        """A nest of specs that describes an encoding."""
        return spec._component_specs


class BatchableExtensionTypeSpec(ExtensionTypeSpec):
    """Leaves batching to its encoder."""

    __batch_encoder__ = ExtensionTypeBatchEncoder()

    def _batch(self, batch_size: int | None) -> Any:
        return self.__batch_encoder__.batch(self, batch_size)

    def _unbatch(self) -> Any:
        return self.__batch_encoder__.unbatch(self)

    @property
    def _flat_tensor_specs(self) -> list[Any]:
        return [
            x for spec in nest.flatten(self.__batch_encoder__.encoding_specs(self)) for x in spec._flat_tensor_specs
        ]

    def _to_tensor_list(self, value: Any) -> list[Any]:
        encoder = self.__batch_encoder__
        return to_tensor_lists(encoder.encoding_specs(self), encoder.encode(self, value, 0))

    def _to_batched_tensor_list(self, value: Any) -> list[Any]:
        encoder = self.__batch_encoder__
        return to_tensor_lists(encoder.encoding_specs(self), encoder.encode(self, value, 1), batched=True)

    def _from_compatible_tensor_list(self, tensor_list: Sequence[Any]) -> Any:
        encoder = self.__batch_encoder__
        return encoder.decode(self, from_tensor_lists(encoder.encoding_specs(self), tensor_list))


class BatchableExtensionType(ExtensionType):
    """An ExtensionType whose values can be stacked, as by `Dataset.batch` and `tf.map_fn`, and taken apart again.

    Its fields must share a first axis, unless it has a `__batch_encoder__` of its own.
    """

    _tf_extension_type_spec_base = BatchableExtensionTypeSpec
