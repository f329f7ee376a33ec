"""Our protobuf schemas against TensorFlow's."""

import importlib.util

import pytest
from google.protobuf import descriptor_pb2

from thalweg._engine.formats import schemas

HOMES = ("core.framework", "core.protobuf", "core.example", "core.util", "python.training", "compiler.xla.tsl.protobuf")
HOMES += ("tsl.profiler.protobuf",)


def facts(scope, messages, enums):
    """All that decides how a message is encoded, in binary or as text."""
    found = {f"{scope}.{enum.name}": {value.name: value.number for value in enum.value} for enum in enums}
    for message in messages:
        name = f"{scope}.{message.name}"
        for field in message.field:
            in_oneof = field.HasField("oneof_index") and not field.proto3_optional
            oneof = message.oneof_decl[field.oneof_index].name if in_oneof else None
            found[f"{name}.{field.name}"] = (field.number, field.type, field.type_name, field.label, oneof)
        found |= facts(name, message.nested_type, message.enum_type)
    return found


def tensorflow_file(name):
    module = name.replace(".proto", "_pb2")
    homes = [f"tensorflow.{home}.{module}" for home in HOMES]
    found = importlib.import_module(next(filter(importlib.util.find_spec, homes)))
    return descriptor_pb2.FileDescriptorProto.FromString(found.DESCRIPTOR.serialized_pb)


@pytest.mark.parametrize("ours", schemas.files(), ids=lambda file: file.name)
def test_same_fields_and_enums(ours):
    theirs = tensorflow_file(ours.name)
    expected = facts(theirs.package, theirs.message_type, theirs.enum_type)
    if ours.name == "model.proto":  # only its enum is ever stored
        expected = facts(theirs.package, (), [x for x in theirs.enum_type if x.name == "AutotuneAlgorithm"])
    if ours.name == "event.proto":  # the rest is for workers' heartbeats
        expected = {k: v for k, v in expected.items() if not any(x in k for x in ("Worker", "Watchdog", "ExitCode"))}
    expected.pop("tensorflow.ServerDef.default_session_config", None)  # ConfigProto is not a message here
    assert facts(ours.package, ours.message_type, ours.enum_type) == expected
