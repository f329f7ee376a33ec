import shutil
import tempfile
import weakref

import numpy as np

from tests.ops.record import EVERY_KIND, REALS, Call, Record, by_position
from tests.ops.records.summaries import ABOUT, PIXELS, strings, tagged
from tests.summary.programs import events_in, unpack_images

STEP, BLUE = np.array(7, np.int64), np.array([0, 0, 255, 255], np.uint8)
GRAPH, EVENT = np.array(b"\n\x03\n\x01x", object), np.array(b"\x10\x05\x1a\x01x", object)


class Folder:
    """A temporary directory that goes with this object, without TemporaryDirectory's warning."""

    def __init__(self, tf, call):
        self.name = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, self.name)


def record(name, samples, dtypes=("float32",), write=None, end="CloseSummaryWriter", **options):
    """Opens a writer, calls one op on it and then another, and gives the last event in the directory."""

    def function(tf, folder, *inputs, **attrs):
        def last_event():
            event = max(events_in(tf, folder.name), key=lambda event: (event.step, not event.file_version))
            event.wall_time = 0
            unpack_images(event.summary)
            return event.SerializeToString()

        writer = tf.raw_ops.SummaryWriter(shared_name=folder.name)
        by_position(tf, "CreateSummaryFileWriter")(writer, folder.name, 10, 120_000, ".v2")
        by_position(tf, write or name)(writer, *inputs, **attrs)
        by_position(tf, end)(writer)
        event = tf.numpy_function(last_event, [], tf.string)
        if end != "CloseSummaryWriter":
            tf.raw_ops.CloseSummaryWriter(writer=writer)
        return event

    options |= {"setup": Folder, "large": lambda a: None}
    return Record(name, samples, dtypes, function=function, differentiable=False, looped=True, **options)


def scalar(a):
    return [Call(STEP, "x", a())]


RECORDS = [
    *[record(x, scalar, write="WriteScalarSummary") for x in ("SummaryWriter", "CreateSummaryFileWriter")],
    *[record(x, scalar, write="WriteScalarSummary", end=x) for x in ("FlushSummaryWriter", "CloseSummaryWriter")],
    record("WriteSummary", lambda a: [Call(STEP, a(2, 3), "x", ABOUT), Call(STEP, a(), "x", b"")], EVERY_KIND),
    record("WriteRawProtoSummary", lambda a: [Call(STEP, strings(tagged(b"x"), tagged(b"y")))]),
    record("WriteGraphSummary", lambda a: [Call(STEP, GRAPH)]),
    record("ImportEvent", lambda a: [Call(EVENT)]),
    record("WriteScalarSummary", scalar, REALS),
    record(
        "WriteHistogramSummary",
        lambda a: [Call(STEP, "x", a(9))],
        REALS,
        bad=lambda a: [Call(STEP, "x", a.of([np.nan]))],
    ),
    record("WriteImageSummary", lambda a: [Call(STEP, "x", a(3, 2, 4, 3), BLUE, max_images=2)], PIXELS),
    record("WriteAudioSummary", lambda a: [Call(STEP, "x", a(2, 6, 2), 8000.0)]),
]
