"""The models that hold a GraphDef: SavedModels, frozen graphs, and checkpoints with a `.meta` file."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

import thalweg as tf
from thalweg._cli._models import nodes
from thalweg._cli._models.checkpoints import checkpoint_files, stored_variables
from thalweg._cli._models.model import DEFAULT_KEY, Box, Function, Model, Obstacle, Port, Shapes, Signature, Stored
from thalweg._cli._terminal import listed
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.core import pruning
from thalweg._engine.core.graph import Graph
from thalweg._engine.core.tensor import EagerTensor
from thalweg._engine.formats import files, schemas, values
from thalweg._engine.functional.graph_import import import_nodes, in_full
from thalweg._engine.functional.library import Library, producer
from thalweg.saved_model import _constants, _files, _layout
from thalweg.saved_model._meta_graphs import collected_names, tensor_names

if TYPE_CHECKING:
    from thalweg._engine.primitives.survey import Survey

Loaded = Callable[[Mapping[str, Any]], Mapping[str, Any]]  # from tensors to tensors
_ADVICE = "If you trust the model, let it read there with --allow-files FOLDER."
_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")


class _GraphModel(Model):
    """Whatever the format, its ops read only under its own folder and those that are allowed, and write nothing."""

    def __init__(self, path: Path, meta_graph: Any, folders: Sequence[str | Path]) -> None:
        super().__init__(path)
        self._meta_graph, self._graph_def = meta_graph, meta_graph.graph_def
        self._access = files.Access(tuple(map(files.absolute, folders)), advice=_ADVICE)

    def _tensor_names(self, key: str) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The tensors behind each of a signature's inputs, and each of its outputs."""
        raise NotImplementedError

    def _load(self, signature: Signature, given: Collection[str]) -> Loaded:
        raise NotImplementedError

    @cached_property
    def _graph(self) -> Graph:
        graph = Graph()
        try:
            with files.restricted(self._access):
                import_nodes(graph, self._graph_def, "", {}, str(self.path))
        except TypeError as problem:
            raise ValueError(f"Invalid graph in {self.path}: {problem}") from None
        return graph

    def _tensor(self, name: str) -> Any:
        try:
            return self._graph.get_tensor_by_name(in_full(name))
        except KeyError as problem:
            raise ValueError(*problem.args) from None

    def constants(self) -> list[Stored]:
        return nodes.constants(self._graph_def)

    def ops(self) -> Counter[str]:
        functions = {function.signature.name for function in self._graph_def.library.function}
        return Counter(node.op for node in nodes.all_nodes(self._graph_def) if node.op not in functions)

    def obstacles(self) -> list[Obstacle]:
        with files.restricted(self._access):
            library = Library(self._graph_def.library, str(self.path))
        problems = nodes.stored_problems(self._graph_def, library)
        with contextlib.suppress(
            *(ValueError, errors.OpError) * bool(problems)
        ):  # which may be why it can't be imported
            problems = nodes.imported_problems(self._graph) | problems
        needs = {}
        for key in self.signatures() if problems else ():
            needs[key] = nodes.needed_by(self._graph_def, itertools.chain(*self._tensor_names(key)[1].values()))
        return [
            Obstacle(node[0], reason.removesuffix("."), [key for key, needed in needs.items() if node in needed])
            for node, reason in problems.items()
        ]

    def boxes(self, signature: Signature) -> list[Box]:
        inputs, outputs = (
            {name: self._tensor(tensors[0]) for name, tensors in side.items() if name in ports}
            for side, ports in zip(self._tensor_names(signature.key), (signature.inputs, signature.outputs))
        )
        return nodes.boxes(self._graph, signature, inputs, outputs)

    def function(self, signature: Signature, given: Collection[str], forgets: bool = False) -> Function:
        if forgets:
            raise ValueError("--reset-state is only for TFLite models.")
        loaded, types = self._load(signature, given), {name: signature.inputs[name].dtype for name in given}

        def run(inputs: Mapping[str, Array]) -> dict[str, Array]:
            try:
                results = loaded({name: EagerTensor(x, types[name]) for name, x in inputs.items()})
            except TypeError as problem:  # the graph may be stricter than its signature says
                raise ValueError(str(problem)) from None
            return {name: results[name]._array for name in signature.outputs}

        return run

    def survey(self, signature: Signature, shapes: Shapes) -> Survey:
        from thalweg._engine.core.survey import survey_function

        loaded = self._load(signature, shapes)

        def flat(*tensors: Any) -> list[Any]:
            results = loaded(dict(zip(shapes, tensors)))
            return [results[name] for name in signature.outputs]

        specs = [tf.TensorSpec(shape, signature.inputs[name].dtype) for name, shape in shapes.items()]
        graph = tf.function(flat, autograph=False).get_concrete_function(*specs).graph
        return survey_function(graph, shapes, list(signature.outputs))


def _declared_port(info: Any) -> Port:
    parts = info.composite_tensor.components
    dtype = values.decode_dtype(info.dtype or (parts[0].dtype if parts else 0))
    shape = tf.TensorShape(None) if parts else values.decode_shape(info.tensor_shape)
    return Port(dtype, shape, dense=info.HasField("name"))


def _is_op(info: Any) -> bool:
    """Whether an output only names something to run, as in a signature that trains."""
    return info.HasField("name") and (":" not in info.name or not info.dtype)


class SavedModel(_GraphModel):
    format = "SavedModel"

    def __init__(self, folder: Path, tags: Sequence[str] | None, allowed: Sequence[str]) -> None:
        self._whole = Path(_layout.whole_export(str(folder)))
        graphs = _files.read_saved_model(str(self._whole))[1].meta_graphs
        self._offered = offered = [sorted(set(graph.meta_info_def.tags)) for graph in graphs]
        self._tags = (
            sorted(set(tags)) if tags is not None else offered[0] if len(offered) == 1 else [_constants.SERVING]
        )
        if self._tags not in offered:
            choices = listed([",".join(x) for x in offered])
            raise ValueError(
                f"{folder} has no graph tagged {','.join(self._tags)!r}. Pass --tags with one of {choices}."
            )
        super().__init__(folder, graphs[offered.index(self._tags)], [folder, *allowed])
        self._prefix = Path(_layout.checkpoint_prefix(str(self._whole)))

    def files(self) -> list[Path]:
        own = [self._whole / name for name in (_layout.GRAPH_FILE, _layout.TEXT_GRAPH_FILE, _layout.FINGERPRINT_FILE)]
        for folder in (_constants.VARIABLES_DIRECTORY, _constants.ASSETS_DIRECTORY, "assets.extra"):
            own += sorted((self._whole / folder).rglob("*"))
        return list(filter(Path.is_file, own))

    def details(self) -> dict[str, Any]:
        others = [",".join(x) for x in self._offered if x != self._tags]
        version = self._meta_graph.meta_info_def.tensorflow_version
        return {"tags": self._tags, "other_graphs": others, "tensorflow_version": version}

    def signatures(self) -> dict[str, Signature]:
        found = {}
        for key, proto in sorted(self._meta_graph.signature_def.items()):
            if key not in (_constants.INIT_OP_SIGNATURE_KEY, _constants.TRAIN_OP_SIGNATURE_KEY):
                inputs = {name: _declared_port(x) for name, x in sorted(proto.inputs.items())}
                outputs = {name: _declared_port(x) for name, x in sorted(proto.outputs.items()) if not _is_op(x)}
                found[key] = Signature(key, inputs, outputs)
        return found

    def variables(self) -> list[Stored]:
        has_variables = any(node.op in ("VarHandleOp", "VariableV2", "Variable") for node in self._graph_def.node)
        return stored_variables(self._prefix) if has_variables or os.path.isfile(f"{self._prefix}.index") else []

    def _tensor_names(self, key: str) -> Any:
        proto = self._meta_graph.signature_def[key]
        return tuple(
            {name: tensor_names(x) for name, x in sorted(side.items())} for side in (proto.inputs, proto.outputs)
        )

    def _load(self, signature: Signature, given: Collection[str]) -> Loaded:
        options = tf.saved_model.LoadOptions()
        options._access = self._access
        root = tf.saved_model.load(str(self.path), self._tags, options)
        return lambda tensors: root.signatures[signature.key](**tensors)


class _LooseGraph(_GraphModel):
    """A graph with no signatures. Its outputs are those that are fetched, and its inputs the placeholders they need."""

    def __init__(self, path: Path, meta_graph: Any, fetches: Sequence[str], allowed: Sequence[str]) -> None:
        super().__init__(path, meta_graph, [path.parent, *allowed])
        self._fetches = fetches

    def _usual_fetches(self) -> list[str]:
        return []

    @cached_property
    def _ends(self) -> tuple[dict[str, Any], dict[str, Any]]:
        outputs = {name: self._tensor(name) for name in sorted(self._fetches or self._usual_fetches())}
        needed = pruning.needed_operations(self._graph, [], list(outputs.values())) or self._graph.get_operations()
        return dict(sorted((x.name, x.outputs[0]) for x in needed if x.type in _PLACEHOLDERS)), outputs

    def _tensor_names(self, key: str) -> Any:
        return tuple({name: [x.name] for name, x in side.items()} for side in self._ends)

    def signatures(self) -> dict[str, Signature]:
        feeds, fetches = self._ends
        inputs = {name: Port(x.dtype, x.shape, optional=x.op.type != "Placeholder") for name, x in feeds.items()}
        outputs = {name: Port(x.dtype, x.shape) for name, x in fetches.items()}
        return {DEFAULT_KEY: Signature(DEFAULT_KEY, inputs, outputs)}

    def signature(self, key: str | None) -> Signature:
        if key not in (None, DEFAULT_KEY):
            raise ValueError(f"A {self.format} has no signatures. Name its outputs with --fetch.")
        return super().signature(key)

    def _set_up(self, run: Callable[..., Any]) -> None:
        """Gives the variables and tables their values. `run(feeds, targets)` gives a function of the feeds."""
        raise NotImplementedError

    def _load(self, signature: Signature, given: Collection[str]) -> Loaded:
        from thalweg._engine.functional.feeding import check_feedable
        from thalweg._engine.functional.session_state import SessionState
        from thalweg.compat.v1._wrapping import cut

        state, names, (inputs, outputs) = SessionState(), list(given), self._ends
        try:
            self._set_up(lambda feeds, targets: cut(self._graph, state.copy, feeds, targets))
        except KeyError as problem:
            raise ValueError(f"Invalid graph in {self.path}: {problem.args[0]}") from None
        for name in names:
            check_feedable(inputs[name])
        function = cut(self._graph, state.copy, [inputs[x] for x in names], {x: outputs[x] for x in signature.outputs})
        return lambda tensors: function(*[tensors[name] for name in names])


def _read_graph(path: Path) -> Any:
    """A MetaGraphDef that holds just the GraphDef in a file, which is binary or text."""
    content, meta_graph = path.read_bytes(), schemas.message("MetaGraphDef")()
    graph_def, cause = meta_graph.graph_def, ""
    try:
        graph_def.ParseFromString(content)
    except DecodeError:
        graph_def.Clear()
    if not graph_def.node:
        from google.protobuf import text_format  # slow to import

        graph_def.Clear()
        try:
            pool = graph_def.DESCRIPTOR.file.pool
            text_format.Parse(content.decode("utf-8-sig"), graph_def, descriptor_pool=pool, allow_unknown_field=True)
        except (text_format.Error, ValueError, TypeError, RecursionError) as problem:
            cause = f" As text, it fails at {str(problem)[:200]}" if graph_def.node else ""
            graph_def.Clear()
    if not (graph_def.node and all(node.name and node.op for node in graph_def.node)):
        raise ValueError(f"{path} is not a GraphDef or a TFLite model, or else it is damaged.{cause}")
    return meta_graph


class FrozenGraph(_LooseGraph):
    format = "frozen graph"

    def __init__(self, path: Path, fetches: Sequence[str], allowed: Sequence[str]) -> None:
        super().__init__(path, _read_graph(path), fetches, allowed)

    def _usual_fetches(self) -> list[str]:
        """The results that no node uses."""
        used = {producer(name) for node in self._graph_def.node for name in node.input}
        last = {node.name for node in self._graph_def.node if node.input} - used
        ends = [x for x in self._graph.get_operations() if x.name in last]
        tensors = [y for x in ends if not x.type.startswith("Assign") for y in x.outputs]
        return [x.name if len(x.op.outputs) > 1 else x.op.name for x in tensors if x.dtype is not dtypes.resource]

    def _set_up(self, run: Callable[..., Any]) -> None:
        if any(node.name == "init_all_tables" for node in self._graph_def.node):  # TensorFlow's name for that op
            run([], ["init_all_tables"])()


class MetaCheckpoint(_LooseGraph):
    """A checkpoint of TensorFlow 1, whose graph usually trains too. So nothing runs unless it is fetched."""

    format = "checkpoint"

    def __init__(self, prefix: Path, fetches: Sequence[str], allowed: Sequence[str]) -> None:
        from thalweg.compat.v1.train._meta_graphs import read_meta_graph

        super().__init__(prefix, read_meta_graph(f"{prefix}.meta"), fetches, allowed)

    def files(self) -> list[Path]:
        return [*checkpoint_files(self.path), Path(f"{self.path}.meta")]

    def variables(self) -> list[Stored]:
        return stored_variables(self.path)

    def _set_up(self, run: Callable[..., Any]) -> None:
        if (saver := self._meta_graph.saver_def).restore_op_name:
            run([saver.filename_tensor_name], [saver.restore_op_name])(tf.constant(os.fsencode(self.path)))
        if tables := collected_names(self._meta_graph, "table_initializer"):
            run([], tables)()
