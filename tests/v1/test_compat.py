from pathlib import Path

import pytest


def test_conversions(tf):
    assert tf.compat.as_bytes("é") == tf.compat.as_bytes(bytearray(b"\xc3\xa9")) == b"\xc3\xa9"
    assert tf.compat.as_text(b"\xe9", "latin-1") == tf.compat.as_str("é") == tf.compat.as_str_any(b"\xc3\xa9") == "é"
    assert tf.compat.path_to_str(Path("a")) == "a"
    assert [tf.compat.dimension_value(size) for size in (None, 2, tf.compat.v1.Dimension(3))] == [None, 2, 3]
    with pytest.raises(TypeError):
        tf.compat.as_bytes(3)
