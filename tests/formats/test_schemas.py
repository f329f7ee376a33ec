import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

from scripts.compile_protos import compile_protos
from thalweg._engine.formats import schemas


def test_compiled_schemas_are_up_to_date(tmp_path):
    compile_protos(tmp_path / "fresh.binpb")
    fresh = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "fresh.binpb").read_bytes())
    assert list(fresh.file) == schemas.files(), "Run python scripts/compile_protos.py"


def test_the_pool_is_private():
    assert schemas.message("SavedModel").DESCRIPTOR.file.pool is not descriptor_pool.Default()


def test_lookup_by_name():
    assert schemas.message("AttrValue.ListValue")(i=[1]).SerializeToString() == b"\x1a\x01\x01"
    assert [schemas.enum_name("DataType", number) for number in (1, 99)] == ["DT_FLOAT", "99"]
    with pytest.raises(KeyError, match="Missing"):
        schemas.message("Missing")
