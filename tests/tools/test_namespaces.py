"""What `dir()` lists of the public namespaces."""

import inspect

from scripts.write_coverage import public_modules

HELPERS = {"Any", "Tensor", "PROCESS", "either", "listing", "np", "raw", "share", "tf"}
ALLOWED = {"tf.Tensor", "tf.compat.v1.Tensor", "tf.compat.v2.Tensor", "tf.raw_ops.Any", "tf.compat.v1.test.mock"}
ALLOWED |= {"tf.types.experimental.distributed"}  # a namespace of TensorFlow's, in a private file


def is_helper(name, value):
    if inspect.ismodule(value):
        home = value.__name__
        return not home.startswith("thalweg.") or "._" in home
    is_foreign = inspect.isfunction(value) and not (value.__module__ or "thalweg").startswith("thalweg")
    return is_foreign or name in HELPERS


def test_no_namespace_lists_a_helper():
    found = dict(public_modules())
    assert found["tf.audio"].keys() == {"decode_wav", "encode_wav"}
    assert {"conv2d", "xw_plus_b", "relu"} <= found["tf.compat.v1.nn"].keys()
    assert {
        f"{path}.{name}" for path in found for name, x in found[path].items() if is_helper(name, x)
    } - ALLOWED == set()
