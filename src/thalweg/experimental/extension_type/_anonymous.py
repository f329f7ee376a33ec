"""What stands for a SavedModel's ExtensionType in a program that doesn't define its class."""

from typing import Any

from thalweg._engine.core import spec_names
from thalweg.experimental.extension_type._declaration import Immutable
from thalweg.experimental.extension_type._types import ExtensionType, ExtensionTypeSpec


class _AnyFields(Immutable):
    def _tf_extension_type_items(self) -> dict[str, Any]:
        ours = ("_tf_extension_type", "_type_spec", "_keras_mask")
        return {name: value for name, value in vars(self).items() if not name.startswith(ours)}


class AnonymousExtensionTypeSpec(_AnyFields, ExtensionTypeSpec):
    """Has whatever fields it is deserialised with."""


class AnonymousExtensionType(_AnyFields, ExtensionType):
    """Has the fields of the saved type, but none of its methods."""

    Spec = _tf_extension_type_spec_base = AnonymousExtensionTypeSpec


AnonymousExtensionTypeSpec.value_type = AnonymousExtensionType
spec_names.register("tf.AnonymousExtensionType.Spec", AnonymousExtensionTypeSpec)
