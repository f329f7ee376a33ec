"""Serialised messages for the tests of parsing."""

from google.protobuf import descriptor_pb2, text_format

from thalweg._engine.formats.messages import Example, SequenceExample


def feature(values):
    """A Feature's fields. None has no kind, and an empty list is one of integers."""
    if values is None:
        return {}
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0]) if values else int]
    return {kind: {"value": values}}


def example(**features):
    return Example(features={"feature": {k: feature(v) for k, v in features.items()}}).SerializeToString()


def sequence(context=(), **lists):
    steps = {key: {"feature": list(map(feature, values))} for key, values in lists.items()}
    return example(**dict(context)) + SequenceExample(feature_lists={"feature_list": steps}).SerializeToString()


FILE_SET = text_format.Parse(
    """file { name: "shop.proto" package: "shop" dependency: "base.proto"
      message_type { name: "Item" extension_range { start: 100 end: 200 }
        field { name: "count" number: 1 type: TYPE_INT32 label: LABEL_OPTIONAL default_value: "7" }
        field { name: "moves" number: 2 type: TYPE_SINT64 label: LABEL_REPEATED }
        field { name: "code" number: 3 type: TYPE_FIXED32 label: LABEL_OPTIONAL }
        field { name: "part" number: 4 type: TYPE_MESSAGE type_name: ".shop.Item" label: LABEL_OPTIONAL }
        field { name: "prices" number: 5 type: TYPE_FLOAT label: LABEL_REPEATED options { packed: true } }
        field { name: "title" number: 6 type: TYPE_STRING label: LABEL_OPTIONAL default_value: "none" }
        field { name: "colour" number: 7 type: TYPE_ENUM type_name: ".shop.Colour" label: LABEL_OPTIONAL }
        field { name: "sold" number: 8 type: TYPE_BOOL label: LABEL_OPTIONAL }
        field { name: "note" number: 9 type: TYPE_GROUP type_name: ".shop.Item.Note" label: LABEL_REPEATED }
        nested_type { name: "Note" field { name: "page" number: 1 type: TYPE_INT32 label: LABEL_OPTIONAL } } }
      extension { name: "weight" number: 100 type: TYPE_DOUBLE label: LABEL_OPTIONAL extendee: ".shop.Item" } }
    file { name: "base.proto" package: "shop"
      enum_type { name: "Colour" value { name: "RED" number: 3 } value { name: "BLUE" number: 4 } } }""",
    descriptor_pb2.FileDescriptorSet(),
)
FILE_SET.file.reverse()  # TensorFlow needs a file to follow those that it imports
SOURCE = b"bytes://" + FILE_SET.SerializeToString()
