"""TF_Session, with its options, its devices and SavedModels."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from thalweg._alias import API_LEVEL
from thalweg._c_api.buffers import contents, fill
from thalweg._c_api.graphs import CGraph
from thalweg._c_api.handles import handle, item_at, release, text
from thalweg._c_api.header import C_API, EXPERIMENTAL
from thalweg._c_api.status import Draft, failure
from thalweg._c_api.tensors import CTensor
from thalweg._engine.base import dtypes, errors
from thalweg._engine.core.tensor import SymbolicTensor
from thalweg._engine.functional.feeding import check_fed_shape, fed_array
from thalweg.compat.v1._plans import Plan
from thalweg.compat.v1._session import Session

# By field number. The other fields tune TensorFlow's runtime, and change no result.
_REFUSED_IN_CONFIG = {11: "operation_timeout_in_ms", 14: "cluster_def"}
_REFUSED_IN_RUN_OPTIONS = {1: "trace_level", 2: "timeout_in_ms", 5: "output_partition_graphs"}


def _refuse(data: bytes, kind: str, refused: dict[int, str]) -> None:
    """Raises an error if a message is damaged, or sets one of these fields."""
    fields: Any = UnknownFieldSet(Empty.FromString(data))
    for field in fields:
        if field.field_number in refused and field.data:
            raise NotImplementedError(f"Thalweg doesn't support {kind}.{refused[field.field_number]}.")


class SessionOptions(Draft):
    """TF_SessionOptions. `config` is a serialised ConfigProto."""

    target, config = "", b""


def _shared_array(x: SymbolicTensor, value: Any) -> Any:
    if type(value) is not CTensor:  # the loader's feeds
        return fed_array(x, value)
    if value.dtype is not x._dtype:
        raise ValueError(f"{x.name} must be fed {x.dtype.name}, not {value.dtype.name}.")
    return check_fed_shape(x, value.array())


class _SharingPlan(Plan):
    """A plan that copies neither feeds nor results."""

    def _getter(self, fetch: Any) -> Callable[[list[Any]], Any]:
        index, getter = len(self._tensors), super()._getter(fetch)
        return getter if len(self._tensors) == index else lambda results: results[index]._array

    def run(self, values: Sequence[Any]) -> list[Any]:
        results = self._function.run(list(map(_shared_array, self._feeds, values)))
        return [get(results) for get in self._getters]


class CSession(Session):
    """A session that keeps its graph's handles alive."""

    _graph: CGraph

    def __init__(self, graph: CGraph, options: SessionOptions) -> None:
        options.check()
        if options.target:
            raise failure(errors.NOT_FOUND, f"Sessions run only in this process, and not at {options.target!r}.")
        _refuse(options.config, "ConfigProto", _REFUSED_IN_CONFIG)
        super().__init__(graph=graph)
        graph.retain()

    def _plan(self, fetches: Sequence[Any], feeds: Sequence[Any]) -> Plan:
        if self._state is None:
            raise failure(errors.CANCELLED, "This session is closed.")
        if not fetches or len(set(map(id, feeds))) < len(feeds):
            raise ValueError("A run needs an output or a target, and can feed a tensor only once.")
        with self._graph.lock:
            return _SharingPlan(self._graph, self._state, fetches, feeds)

    def delete(self) -> None:
        release(self)
        self.close()
        self._graph.let_go()


@C_API.function("""void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options,
    const TF_Output* inputs[ninputs], TF_Tensor* const* input_values[ninputs], int ninputs,
    const TF_Output* outputs[noutputs], TF_Tensor** output_values, int noutputs,
    const TF_Operation* const* targets[ntargets], int ntargets, TF_Buffer* run_metadata, TF_Status* status)""")
def _(
    session: CSession, options: Any, feeds: list, values: list, fetches: list, out: Any, targets: list, metadata: Any
) -> None:
    if fetches and not out:
        raise ValueError("output_values is NULL.")
    for index in range(len(fetches)):
        out[index] = 0
    if options:
        _refuse(contents(options), "RunOptions", _REFUSED_IN_RUN_OPTIONS)
    if metadata:
        fill(metadata, Empty())
    results = session._run(fetches + targets, feeds, values)
    for index, x in enumerate(fetches):
        array = results[index]
        # Fetching a variable's handle gives its value.
        out[index] = handle(
            CTensor.of(array, dtypes.as_dtype(array.dtype) if x._dtype is dtypes.resource else x._dtype)
        )


def _tag_sets(folder: str) -> list[set[str]]:
    from thalweg.saved_model._files import read_saved_model

    return [set(graph.meta_info_def.tags) for graph in read_saved_model(folder, False)[1].meta_graphs]


@C_API.function("""TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options,
    const TF_Buffer* run_options, const char* export_dir!, const char* const* tags[tags_len], int tags_len,
    TF_Graph* graph, TF_Buffer* meta_graph_def, TF_Status* status)""")
def _(options: SessionOptions, run_options: Any, path: Any, tags: list[str], graph: CGraph, buffer: Any) -> CSession:
    from thalweg.compat.v1.saved_model import loader

    folder = text(path, errors="surrogateescape")
    if run_options:
        _refuse(contents(run_options), "RunOptions", _REFUSED_IN_RUN_OPTIONS)
    session = CSession(graph, options)
    try:
        with graph.editing():
            if graph.version:
                raise ValueError("A SavedModel must be loaded into an empty graph.")
            meta_graph = loader.load(session, tags, folder)
            if buffer:
                fill(buffer, meta_graph)
    except BaseException as error:
        session.delete()
        if type(error) in (ValueError, RuntimeError) and set(tags) not in _tag_sets(folder):
            raise failure(errors.NOT_FOUND, str(error)) from None
        raise
    return session


@C_API.function(
    "void TF_SetConfig(TF_SessionOptions* options, const void* proto[size], size_t size, TF_Status* status)"
)
def _(options: SessionOptions, data: bytes) -> None:
    _refuse(data, "ConfigProto", {})
    options.config = data


C_API.function("const char* TF_Version(void)")(lambda: API_LEVEL)
C_API.function("TF_SessionOptions* TF_NewSessionOptions(void)")(SessionOptions)
C_API.function("void TF_SetTarget(TF_SessionOptions* o, const char* target)")(lambda o, x: setattr(o, "target", x))
C_API.function("void TF_DeleteSessionOptions(TF_SessionOptions* options?)")(release)
C_API.function("TF_Session* TF_NewSession(TF_Graph* g, const TF_SessionOptions* options, TF_Status* status)")(CSession)
C_API.function("void TF_CloseSession(TF_Session* session, TF_Status* status)")(CSession.close)
C_API.function("void TF_DeleteSession(TF_Session* session?, TF_Status* status)")(lambda s: s and s.delete())
# A session always sees all of its graph, and always compiles it.
C_API.ignored("void TF_ExtendSession(TF_Session* session, TF_Status* status)")
EXPERIMENTAL.ignored("void TF_EnableXLACompilation(TF_SessionOptions* options, unsigned char enable)")

C_API.function("TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status)")(CSession.list_devices)
C_API.function("void TF_DeleteDeviceList(TF_DeviceList* list?)")(release)
C_API.function("int TF_DeviceListCount(const TF_DeviceList* list)")(len)
_DEVICE = "const TF_DeviceList* list, int index, TF_Status* status"
C_API.function(f"const char* TF_DeviceListName({_DEVICE})")(lambda devices, i: item_at(devices, i).name)
C_API.function(f"const char* TF_DeviceListType({_DEVICE})")(lambda devices, i: item_at(devices, i).device_type)
C_API.function(f"uint64_t TF_DeviceListIncarnation({_DEVICE})")(
    lambda devices, i: hash(item_at(devices, i)) % 2**63 + 1
)


@C_API.function(f"int64_t TF_DeviceListMemoryBytes({_DEVICE})", failure=-1)
def _(devices: list[Any], index: int) -> int:
    item_at(devices, index)
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
