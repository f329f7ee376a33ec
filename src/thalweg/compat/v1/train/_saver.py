"""TensorFlow 1's Saver, which stores variables under their names, and the meta graphs that go with its checkpoints."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf import text_format

import thalweg as tf
from thalweg._engine.checkpoints.restoring import read_nodes
from thalweg._engine.checkpoints.values import OBJECT_GRAPH_KEY, storages_of, undone_on_failure
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.variable_parts import scoped, unscoped
from thalweg._engine.formats import bundle, files, schemas
from thalweg.compat.v1._arguments import refuse
from thalweg.compat.v1._graphs import GraphKeys, get_collection, get_default_graph
from thalweg.compat.v1.train import _meta_graphs
from thalweg.compat.v1.train._checkpoint_files import (
    get_checkpoint_mtimes,
    meta_graph_path,
    remove_checkpoint,
    update_checkpoint_state,
)
from thalweg.compat.v1.train._saveables import Saveable, restore_all, save_all, saveables_of
from thalweg.train._state import bundle_exists, new_state, record, state_path, with_newest
from thalweg.train._status import run_or_undo

SaverDef = schemas.message("SaverDef")
_NAMES = ("filename_tensor_name", "save_tensor_name", "restore_op_name")


def _everything(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope) + get_collection(GraphKeys.SAVEABLE_OBJECTS, scope)


def _renamed(saver_def: Any, rename: Any) -> Any:
    copy = SaverDef.FromString(saver_def.SerializeToString())
    for field in _NAMES:
        setattr(copy, field, rename(getattr(copy, field)))
    return copy


class Saver:
    """Saves and restores the variables in `var_list`: a list, a dict by key, or by default all the global ones.

    `reshape` lets a stored value have another shape of the same size. The newest `max_to_keep` checkpoints are kept
    (all, if that is 0 or None), and one in every `keep_checkpoint_every_n_hours`. There is one device, so `sharded` and
    `restore_sequentially` change nothing.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        refuse(builder=builder, write_version=None if write_version == SaverDef.V2 else write_version)
        if defer_build and var_list:
            raise ValueError("A Saver with a var_list is built at once, so it can't take defer_build.")
        self._is_eager = context.graph is None
        if self._is_eager and var_list is None:
            raise RuntimeError("When ops run eagerly, a Saver needs a var_list.")
        self._var_list, self._reshape, self._name, self._filename = var_list, reshape, name, filename
        self._allow_empty, self._pad, self._relative = allow_empty, pad_step_number, save_relative_paths
        self._settings = SaverDef(
            max_to_keep=max_to_keep,
            sharded=sharded,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            version=SaverDef.V2,
        )
        self.saver_def, self._is_built = saver_def, False
        self._saveables: list[Saveable] = []
        self._times: dict[str, float] = {}
        self._last_preserved = time.time()
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Makes the ops that save and restore, unless that has been done."""
        if not self._is_built and self.saver_def is None:
            self._saveables = saveables_of(_everything() if self._var_list is None else self._var_list)
            if not (self._saveables or self._allow_empty):
                raise ValueError("There are no variables to save.")
            if self._saveables:
                self.saver_def = self._settings if self._is_eager else self._add_ops()
        if not self._is_built and self.saver_def is not None and not self._is_eager:
            vars(get_default_graph()).setdefault("saver_defs", []).append(self.saver_def)
        self._is_built = True

    def _add_ops(self) -> Any:
        """Scripts and tools count on the names `save/Const` and `save/restore_all`."""
        with tf.name_scope(self._name or "save"):
            default = tf.constant(self._filename or "model", name="filename")
            prefix = raw.PlaceholderWithDefault(default, shape=[], name="Const")
            with tf.control_dependencies([save_all(self._saveables, prefix)]):
                saved = raw.Identity(prefix, name="control_dependency")
            restored: Any = tf.group(restore_all(self._saveables, prefix, self._reshape), name="restore_all")
        self._settings.MergeFrom(SaverDef(**dict(zip(_NAMES, (prefix.name, saved.name, restored.name)))))
        return self._settings

    def as_saver_def(self) -> Any:
        """The SaverDef that names this Saver's ops."""
        return self.saver_def

    def to_proto(self, export_scope: str | None = None) -> Any:
        """`as_saver_def`, with a scope taken off the names, or None if the ops lie outside it."""
        if not all(getattr(self.saver_def, field).startswith(export_scope or "") for field in _NAMES):
            return None
        return _renamed(self.saver_def, lambda name: unscoped(name, export_scope))

    @staticmethod
    def from_proto(saver_def: Any, import_scope: str | None = None) -> "Saver":
        """A Saver whose ops are in the current graph already, under `import_scope`."""
        return Saver(saver_def=_renamed(saver_def, lambda name: scoped(name, import_scope)))

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes that have not been deleted or kept for good, from oldest to newest."""
        return list(self._times)

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Sequence[tuple[str, float]]) -> None:
        """Sets `last_checkpoints`, from pairs of a prefix and when it was written."""
        self._times = dict(last_checkpoints_with_time)

    def set_last_checkpoints(self, last_checkpoints: Sequence[str]) -> None:
        """Sets `last_checkpoints`. Their ages are unknown, so none will be kept for good."""
        self._times = dict.fromkeys(last_checkpoints, 0.0)

    def recover_last_checkpoints(self, checkpoint_paths: Sequence[str]) -> None:
        """Sets `last_checkpoints` to those of the prefixes that exist, with the times of their files."""
        self._times = {path: moment for path in checkpoint_paths for moment in get_checkpoint_mtimes([path])}

    def _check_ready(self, sess: Any) -> None:
        if not self._is_built:
            raise RuntimeError("This Saver was made with defer_build, so call `build` first.")
        if not self._is_eager and not hasattr(sess, "run"):
            raise TypeError(f"sess must be a Session, not {sess!r}.")

    def save(
        self,
        sess: Any,
        save_path: files.Name,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Writes a checkpoint, atomically, and returns its prefix: `save_path`, and then `-global_step` if given."""
        self._check_ready(sess)
        refuse(save_debug_info=save_debug_info or None)
        if os.path.dirname(latest_filename or ""):
            raise ValueError(f"latest_filename must be a name without a folder, not {latest_filename!r}.")
        prefix = os.fsdecode(save_path)
        if global_step is not None:
            step = int(sess.run(global_step) if sess is not None and tf.is_tensor(global_step) else global_step)
            prefix += f"-{step:08d}" if self._pad else f"-{step}"
        folder = os.path.dirname(prefix)
        if prefix == state_path(folder, latest_filename):
            raise ValueError(f"{prefix!r} is the name of the state file. Choose another, or give latest_filename.")
        if write_meta_graph and not self._is_eager:  # first, so that no checkpoint is ever without one
            with sess.graph.as_default():
                path = meta_graph_path(prefix, meta_graph_suffix)
                self.export_meta_graph(path, strip_default_attrs=strip_default_attrs)
        if self.saver_def is None:
            return None
        if self._is_eager:
            save_all(self._saveables, prefix)
        else:
            sess.run(self.saver_def.save_tensor_name, {self.saver_def.filename_tensor_name: os.fsencode(prefix)})
        if write_state:
            self._adopt(prefix, latest_filename, meta_graph_suffix)
        return prefix

    def _adopt(self, prefix: str, latest_filename: str | None, suffix: str) -> None:
        """Records a new checkpoint, and only then deletes old ones."""
        surplus = []
        if limit := self.saver_def.max_to_keep:
            timed = list(with_newest(self._times, prefix).items())
            surplus, self._times = timed[:-limit], dict(timed[-limit:])
        if self._relative:
            record(os.path.dirname(prefix), new_state(prefix, list(self._times)), latest_filename)
        else:
            update_checkpoint_state(os.path.dirname(prefix), prefix, list(self._times), latest_filename)
        period = self.saver_def.keep_checkpoint_every_n_hours * 3600
        for path, moment in surplus:
            if moment > self._last_preserved + period:
                self._last_preserved += period
            else:
                remove_checkpoint(path, meta_graph_suffix=suffix)

    def restore(self, sess: Any, save_path: files.Name) -> None:
        """Sets the variables from a checkpoint: all of them or, if there is an error, none."""
        self._check_ready(sess)
        if self.saver_def is None:
            return
        if save_path is None or not bundle_exists(save_path):
            raise ValueError(f"There is no checkpoint at {save_path!r}. Give a prefix, such as `save` returns.")
        prefix = os.fsdecode(save_path)
        if self._is_eager:
            with undone_on_failure(storages_of(x.item for x in self._saveables)):
                restore_all(self._rekeyed(prefix) or self._saveables, prefix, self._reshape)
        elif saveables := self._rekeyed(prefix):
            with sess.graph.as_default():
                run_or_undo(sess, restore_all(saveables, prefix, self._reshape), {})
        else:
            feeds = {self.saver_def.filename_tensor_name: os.fsencode(prefix)}
            run_or_undo(sess, [self.saver_def.restore_op_name], feeds)

    def _rekeyed(self, prefix: str) -> list[Saveable]:
        """For a checkpoint of objects, the variables under the keys of those that had the same names."""
        reader = bundle.BundleReader(prefix)
        if OBJECT_GRAPH_KEY not in reader or all(x.name in reader for x in self._saveables):
            return []
        keys = {x.full_name: x.checkpoint_key for node in read_nodes(reader) for x in node.attributes}
        return [x._replace(name=keys.get(x.name, x.name)) for x in self._saveables]

    def export_meta_graph(
        self,
        filename: files.Name | None = None,
        collection_list: Iterable[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Any:
        """`tf.compat.v1.train.export_meta_graph`, with this Saver."""
        options = {key: value for key, value in locals().items() if key != "self"}
        return export_meta_graph(saver_def=self.saver_def, **options)


def export_meta_graph(
    filename: files.Name | None = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: tf.Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> Any:
    """A graph's MetaGraphDef, which is also written to `filename` if that is given.

    It holds the collections in `collection_list`, by default all, and only the nodes under `export_scope`.
    """
    refuse(save_debug_info=save_debug_info or None, **kwargs)
    if context.graph is None and graph is None:
        raise RuntimeError("There is no graph to export when ops run eagerly.")
    if saver_def is not None and export_scope:
        is_inside = saver_def.restore_op_name.startswith(export_scope)
        saver_def = _renamed(saver_def, lambda name: unscoped(name, export_scope)) if is_inside else None
    flags = clear_devices, clear_extraneous_savers, strip_default_attrs
    meta = _meta_graphs.describe(graph or context.graph, graph_def, saver_def, collection_list, export_scope, *flags)
    if meta_info_def is not None:
        meta.meta_info_def.MergeFrom(meta_info_def)
    if filename is not None:
        data = text_format.MessageToString(meta).encode() if as_text else meta.SerializeToString(deterministic=True)
        files.write(filename, data)
    return meta


def import_meta_graph(
    meta_graph_or_file: Any, clear_devices: bool = False, import_scope: str | None = None, **kwargs: Any
) -> Saver | None:
    """Adds a MetaGraphDef's nodes and collections to the default graph, and returns a Saver if it has variables.

    `input_map` among the keywords is as for `tf.import_graph_def`.
    """
    if context.graph is None:
        raise RuntimeError("A meta graph can't be imported while ops run eagerly. Use `with tf.Graph().as_default()`.")
    meta = meta_graph_or_file
    if isinstance(meta, str | bytes | os.PathLike):
        meta = _meta_graphs.read_meta_graph(meta)
    before = set(map(id, _everything()))
    scope = _meta_graphs.add_to_graph(meta, import_scope, clear_devices, **kwargs)
    if GraphKeys.SAVERS in meta.collection_def:
        for data in meta.collection_def[GraphKeys.SAVERS].bytes_list.value:
            saver = Saver.from_proto(_meta_graphs.parsed("SaverDef", data), scope)
            context.graph.add_to_collection(GraphKeys.SAVERS, saver)
    if meta.HasField("saver_def"):
        return Saver.from_proto(meta.saver_def, scope)
    added = [x for x in _everything() if id(x) not in before]
    return Saver(added) if added else None
