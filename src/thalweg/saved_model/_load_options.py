"""The options of `tf.saved_model.load`."""

from __future__ import annotations

import copy
import os
from typing import Any

from thalweg._engine.formats import files

_ADVICE = (
    "If you trust the model, load it with options=tf.saved_model.LoadOptions().allow_files(FOLDER), which takes local "
    "folders and URLs. Add anywhere=True for all local files, remote=True for all URLs too, or write=True."
)


class LoadOptions:
    """How to load a SavedModel. By default, the model can use no files but those in its folder: see `allow_files`."""

    __slots__ = (  # so that a misspelt option is an error
        "_access", "allow_partial_checkpoint", "experimental_io_device", "experimental_load_function_aliases",
        "experimental_skip_checkpoint", "experimental_variable_policy",
    )  # fmt: skip

    def __init__(
        self,
        allow_partial_checkpoint: bool = False,
        experimental_io_device: str | None = None,
        experimental_skip_checkpoint: bool = False,
        experimental_variable_policy: Any = None,
        experimental_load_function_aliases: bool = False,
    ) -> None:
        """There is one device, so `experimental_io_device` has no effect, and nor has saving variables' devices.

        Args:
            allow_partial_checkpoint: a variable that the checkpoint lacks is left without a value, and is no error.
            experimental_io_device: the device that reads the files.
            experimental_skip_checkpoint: all variables are left without values.
            experimental_variable_policy: a `tf.saved_model.experimental.VariablePolicy`.
            experimental_load_function_aliases: gives the root `function_aliases`, functions or lists of traces.
        """
        self.allow_partial_checkpoint = allow_partial_checkpoint
        self.experimental_io_device = experimental_io_device
        self.experimental_skip_checkpoint = experimental_skip_checkpoint
        self.experimental_variable_policy = experimental_variable_policy
        self.experimental_load_function_aliases = experimental_load_function_aliases
        self._access = files.Access((), advice=_ADVICE)

    def allow_files(
        self, *folders: str | os.PathLike[str], anywhere: bool = False, remote: bool = False, write: bool = False
    ) -> LoadOptions:
        """A copy of these options that lets the model use more files, while it loads and whenever it runs.

        Args:
            *folders: local folders, or URLs such as "s3://bucket/images", under which it may read.
            anywhere: it may read any local file.
            remote: it may read any local file and open any URL.
            write: it may also write, wherever it may read, which includes its own folder.
        """
        options, old = copy.copy(self), self._access
        options._access = old._replace(
            folders=(*old.folders, *map(files.absolute, folders)),
            outside=old.outside or anywhere or remote,
            remote=old.remote or remote,
            write=old.write or write,
        )
        return options


def checked(options: LoadOptions | None) -> LoadOptions:
    """The options, or the defaults."""
    if not isinstance(options, LoadOptions | None):
        raise TypeError(f"options must be a tf.saved_model.LoadOptions, not {options!r}.")
    return options or LoadOptions()
