import atexit
import os
import shutil
import tempfile

import numpy as np

from tests.ops.record import Call, Record, by_position


def folder(tf, call):
    atexit.register(shutil.rmtree, path := tempfile.mkdtemp())
    return path


def save(tf, prefix, names, specs, tensors):
    saved = by_position(tf, "SaveV2")(prefix, names, specs, tensors)
    return [] if tf.executing_eagerly() else [saved]


def round_trip(tf, folder, names, specs, tensors, wanted=None, dtype=None):
    prefix = os.path.join(folder, "ckpt")
    names_read, specs_read = wanted or (names, specs)
    dtypes = [dtype or tensors[0].dtype] * len(wanted[0] if wanted else tensors)
    with tf.control_dependencies(save(tf, prefix, names, specs, tensors)):
        return by_position(tf, "RestoreV2")(prefix, names_read, specs_read, dtypes=dtypes)


def merged(tf, folder, top, bottom, missing=(), **attrs):
    parts = [os.path.join(folder, "temp", name) for name in ("top", "bottom", *missing)]
    prefix = os.path.join(folder, "ckpt")
    saves = save(tf, parts[0], ["x"], ["3 2 0,1:-"], [top]) + save(tf, parts[1], ["x"], ["3 2 1,2:-"], [bottom])
    with tf.control_dependencies(saves):
        merge = by_position(tf, "MergeV2Checkpoints")(parts, prefix, **attrs)
    with tf.control_dependencies([] if tf.executing_eagerly() else [merge]):
        return by_position(tf, "RestoreV2")(prefix, ["x"], [""], dtypes=[top.dtype])


HALVES = ["x", "x"], ["4 3 0,1:-", "4 3 1,3:0,3"]
FILES = {"setup": folder, "differentiable": False, "looped": True, "large": lambda a: None}
NAMES = {"dtypes": ("string",), "differentiable": False, "looped": True, "large": lambda a: None}

RECORDS = [
    Record(
        "SaveV2",
        lambda a: [Call(["a", "b/c", "d"], ["", "", ""], [a(2, 3), a(1), a(0, 2)])],
        ("float32", "bfloat16", "string", "bool"),
        bad=lambda a: [Call(["a"], ["", ""], [a(2)]), Call(["a"], ["4 0,3"], [a(2)])],
        function=round_trip,
        **FILES,
    ),
    Record(
        "RestoreV2",
        lambda a: [Call(*HALVES, [a(1, 3), a(3, 3)], (["x", "x"], ["", "4 3 0,2:1,2"]))],
        ("float32", "int64"),
        bad=lambda a: [
            Call(["a"], [""], [a(2)], dtype="int32"),
            Call(["a"], [""], [a(2)], (["a"], ["3 0,1"])),
            Call(["x"], ["4 0,2"], [a(2)], (["x"], [""])),
        ],
        function=round_trip,
        **FILES,
    ),
    Record(
        "MergeV2Checkpoints",
        lambda a: [Call(a(1, 2), a(2, 2)), Call(a(1, 2), a(2, 2), ["lost"], allow_missing_files=True)],
        ("float32",),
        bad=lambda a: [Call(a(1, 2), a(2, 2), ["lost"])],
        function=merged,
        **FILES,
    ),
    Record(
        "ShardedFilename",
        lambda a: [Call(a(), np.array(3, np.int32), np.array(123456, np.int32))],
        bad=lambda a: [Call(a(2), 0, 1)],
        **NAMES,
    ),
    Record("ShardedFilespec", lambda a: [Call(a(), np.array(12, np.int32))], bad=lambda a: [Call(a(), [1])], **NAMES),
]
