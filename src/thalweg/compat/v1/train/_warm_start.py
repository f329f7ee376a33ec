"""Takes the first values of variables from a checkpoint."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import thalweg as tf
from thalweg._engine.checkpoints.changes import read_tensor
from thalweg._engine.formats import artifacts, bundle, files
from thalweg.compat.v1._arguments import refuse
from thalweg.compat.v1._variables import global_variables, local_variables, trainable_variables
from thalweg.compat.v1.train._saveables import name_of, saveables_of
from thalweg.train._readers import prefix_in


def _pairs(key: str, target: Any) -> Iterator[tuple[str, Any]]:
    """The keys and variables that one item of an assignment map stands for."""
    if not isinstance(target, str):
        yield from ((key, variable) for variable in tf.nest.flatten(target))
        return
    named = [(name_of(variable), variable) for variable in global_variables() + local_variables()]
    if found := [variable for name, variable in named if name == target]:
        yield from ((key, variable) for variable in found)
    elif not key.endswith("/"):
        raise ValueError(
            f"There is no variable {target!r}. To map a scope, end both names with a slash, unlike {key!r}."
        )
    else:
        old, new = key.lstrip("/"), target[: target.rfind("/") + 1].lstrip("/")
        yield from ((old + name.removeprefix(new), variable) for name, variable in named if name.startswith(new))


def _initialise(checkpoint: files.Name, pairs: Iterable[tuple[str, Any]]) -> None:
    reader, values = bundle.held_reader(prefix_in(checkpoint)), []
    with tf.init_scope():
        for key, variable in pairs:
            if key not in reader:
                raise ValueError(f"The checkpoint {reader.prefix} has no tensor {key!r}, for {variable.name}.")
            spec = variable._save_slice_info.spec if variable._save_slice_info else ""
            values.append((variable, read_tensor(reader, key, spec, variable)))
        for variable, value in values:
            assigned = variable.assign(value, read_value=False)
            if variable.initializer is not None:
                value.set_shape(variable.shape)
                variable._initializer, variable._initial_value = assigned, value
    artifacts.report(artifacts.USED, reader.prefix, reader.entries())


def init_from_checkpoint(ckpt_dir_or_file: files.Name, assignment_map: Any) -> None:
    """Makes variables' initialisers read from a checkpoint. Eager variables are assigned at once.

    The map, or list of pairs, goes from a key to a variable, its name or a list of its blocks; or from a scope in the
    checkpoint to one in the graph, both ending in a slash.
    """
    items = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    _initialise(ckpt_dir_or_file, [pair for item in items for pair in _pairs(*item)])


def warm_start(
    ckpt_to_initialize_from: files.Name,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Any = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """`init_from_checkpoint`, under their own names or those that are mapped to, for some variables.

    Those are a list of variables, the trainable ones that match a pattern, or the global ones that match any of a list.
    """
    refuse(var_name_to_vocab_info=var_name_to_vocab_info or None)
    if isinstance(vars_to_warm_start, str):
        chosen = trainable_variables(vars_to_warm_start)
    else:
        chosen = [v for x in vars_to_warm_start or () for v in (global_variables(x) if isinstance(x, str) else [x])]
    saveables, renamed = saveables_of(chosen), var_name_to_prev_var_name or {}
    if unused := renamed.keys() - {x.name for x in saveables}:
        raise ValueError(f"var_name_to_prev_var_name has names that are not being warm-started: {sorted(unused)}.")
    _initialise(ckpt_to_initialize_from, [(renamed.get(x.name, x.name), x.item) for x in saveables])
