"""Summary writers, and the ops that give them events. These are host calls, so a function around them stays whole."""

import os
import threading
from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.formats import events, schemas, values
from thalweg._engine.ops.resources import Home
from thalweg._engine.ops.rules import no_work, of_rank
from thalweg._engine.primitives import Value


class Writer:
    """What a writer's handle holds: a sink, from when an op opens it until one closes it."""

    def __init__(self) -> None:
        self._sink: events.EventSink | None = None
        self._opening = threading.Lock()

    def open(self, make: Callable[[], events.EventSink]) -> None:
        """Makes the sink, unless there is one."""
        with self._opening:
            if not self.is_open:
                self._sink = make()
                self._sink.close_with(self)

    @property
    def is_open(self) -> bool:
        return self._sink is not None and not self._sink.closed

    @property
    def sink(self) -> events.EventSink:
        if self._sink is None or not self.is_open:
            cause = "The summary writer is closed, or its init() has not been run."
            advice = "A tf.function keeps the writer that it was traced with, so make a new one for another writer."
            raise errors.NotFoundError(None, None, f"{cause} {advice}")
        return self._sink


def writer_op(name: str, inputs: str = "", scalars: str = "", **options: Any) -> Any:
    """Defines an op that takes a writer and then these inputs, of which those named in `scalars` have rank 0."""
    ranks = dict.fromkeys(["writer", *scalars.split()], 0)
    return raw_op(f"{name}(writer: resource{inputs and ', '}{inputs}) ->", ranks=ranks, work=no_work, **options)


def with_writer(function: Callable[..., Any], handle: Value, *operands: Value) -> None:
    """Calls `function(writer, *arrays)`, in program order."""

    def call(box: Array, *arrays: Array) -> None:
        if not isinstance(writer := box.item(), Writer):
            raise BadOperand("the resource is not a summary writer")
        function(writer, *arrays)

    p.host_call(call, [handle, *operands])


def write_summary(summarise: Callable[..., Any], handle: Value, step: Value, *operands: Value) -> None:
    """Adds an event that holds the Summary `summarise(*arrays)`."""

    def write(writer: Writer, step: Array, *arrays: Array) -> None:
        writer.sink.add(events.event(int(step), summary=summarise(*arrays)))

    with_writer(write, handle, step, *operands)


def parsed(name: str, data: bytes) -> Any:
    """The message that an operand holds."""
    try:
        return schemas.message(name).FromString(data)
    except DecodeError:
        raise BadOperand(f"{data[:20]!r} is not the start of a valid serialised {name}") from None


def tag_text(tag: bytes) -> str:
    """A tag as a Summary stores it."""
    try:
        return tag.decode()
    except UnicodeDecodeError:
        raise BadOperand(f"the tag {tag!r} is not UTF-8") from None


def tensor_summary(dtype: DType, tag: Array, tensor: Array, metadata: Array) -> Any:
    """A Summary of one tensor."""
    if dtype in (dtypes.resource, dtypes.variant):
        raise BadOperand(f"a summary can't hold a tensor of dtype {dtype.name}")
    stored = values.encode_tensor(tensor, dtype=dtype)
    if tensor.size == 1 and dtype is not dtypes.string:  # scripts that read event files expect even one as bytes
        stored = {"dtype": stored.dtype, "tensor_shape": stored.tensor_shape, "tensor_content": tensor.tobytes()}
    about = parsed("SummaryMetadata", metadata.item()) if metadata.item() else None
    return schemas.message("Summary")(value=[{"tag": tag_text(tag.item()), "tensor": stored, "metadata": about}])


def merged(*serialised: Array) -> Any:
    """One Summary with the values of many."""
    parts = [parsed("Summary", data) for array in serialised for data in array.flat]
    return schemas.message("Summary")(value=[value for part in parts for value in part.value])


@raw_op(
    "SummaryWriter() -> writer: resource",
    shape=of_rank(0),
    state=lambda shared_name, container: Home("writer", container, shared_name),
    differentiable=False,
)
def declare(*, shared_name: str = "", container: str = "", state: Home) -> Value:
    return state.handle(Writer)


@writer_op(
    "CreateSummaryFileWriter",
    "logdir: string, max_queue: int32, flush_millis: int32, filename_suffix: string",
    "logdir max_queue flush_millis filename_suffix",
)
def open_file(writer: Value, logdir: Value, max_queue: Value, flush_millis: Value, filename_suffix: Value) -> None:
    def open_(writer: Writer, logdir: Array, max_queue: Array, millis: Array, suffix: Array) -> None:
        ending = "." + os.fsdecode(suffix.item()).removeprefix(".")
        writer.open(lambda: events.EventFile(logdir.item(), int(max_queue), int(millis) / 1000, ending))

    with_writer(open_, writer, logdir, max_queue, flush_millis, filename_suffix)


@writer_op("FlushSummaryWriter")
def flush(writer: Value) -> None:
    with_writer(lambda writer: writer.sink.flush(), writer)


@writer_op("CloseSummaryWriter")
def close(writer: Value) -> None:
    with_writer(lambda writer: writer.sink.close(), writer)


@writer_op("WriteSummary", "step: int64, tensor: T, tag: string, summary_metadata: string", "step tag summary_metadata")
def write_tensor(writer: Value, step: Value, tensor: Value, tag: Value, summary_metadata: Value, *, T: DType) -> None:
    write_summary(lambda *arrays: tensor_summary(T, *arrays), writer, step, tag, tensor, summary_metadata)


def _undamaged(serialised: Array) -> Any:
    try:
        return merged(serialised)
    except BadOperand as fault:
        raise errors.DataLossError(None, None, f"WriteRawProtoSummary: {fault}.") from None


@writer_op("WriteRawProtoSummary", "step: int64, tensor: string", "step")
def write_serialised(writer: Value, step: Value, tensor: Value) -> None:
    write_summary(_undamaged, writer, step, tensor)


@writer_op("WriteGraphSummary", "step: int64, tensor: string", "step tensor")
def write_graph(writer: Value, step: Value, tensor: Value) -> None:
    def write(writer: Writer, step: Array, graph: Array) -> None:
        parsed("GraphDef", graph.item())
        writer.sink.add(events.event(int(step), graph_def=graph.item()))

    with_writer(write, writer, step, tensor)


@writer_op("ImportEvent", "event: string", "event")
def import_event(writer: Value, event: Value) -> None:
    with_writer(lambda writer, data: writer.sink.add(parsed("Event", data.item())), writer, event)
