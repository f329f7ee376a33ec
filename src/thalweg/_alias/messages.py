"""What a module that protoc generates would hold, made from our schemas."""

from typing import Any

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from thalweg._engine.formats import schemas


def generated_names(schema: str) -> dict[str, Any]:
    """The messages, enums and enum values of a schema such as "graph"."""
    file = schemas.file(f"{schema}.proto")
    names = {"DESCRIPTOR": file}
    for name, message in file.message_types_by_name.items():
        names[name] = schemas.message(message.full_name.removeprefix("tensorflow."))
    for name, enum in file.enum_types_by_name.items():
        names |= {name: EnumTypeWrapper(enum), **{value.name: value.number for value in enum.values}}
    return names
