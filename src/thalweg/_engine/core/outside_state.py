"""What a model holds outside its variables: files, and resources that a loader must make again."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core.context import entered
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.lifting import init_scope
from thalweg._engine.core.tensor import EagerTensor, Tensor
from thalweg._engine.core.trackable import Trackable


class Asset(Trackable):
    """A file that belongs to a model. A SavedModel holds a copy, and the functions that it gives use that."""

    def __init__(self, path: Any) -> None:
        with init_scope():
            self._path = convert_to_tensor(os.fspath(path) if isinstance(path, os.PathLike) else path, dtypes.string)

    @property
    def asset_path(self) -> Tensor:
        """Where the file is, as a string scalar."""
        return self._path

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self._path


class TrackableResource(Trackable):
    """A base class for state behind a resource handle. A SavedModel stores traces of the three underscored methods."""

    _resource_handle: Tensor | None = None
    _resource_device = ""

    def __init__(self, device: str = "") -> None:
        self._resource_device = device

    def _create_resource(self) -> Tensor:
        """Makes the resource, and returns its handle."""
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource.")

    def _initialize(self) -> Any:
        """Gives the resource its contents."""

    def _destroy_resource(self) -> Any:
        """Frees the resource. It is called when this object dies."""

    @property
    def resource_handle(self) -> Tensor:
        """The handle. The resource is made when this is first asked for."""
        if self._resource_handle is None:
            with init_scope():
                self._resource_handle = self._create_resource()
        return self._resource_handle

    def __del__(self) -> None:
        if isinstance(self._resource_handle, EagerTensor):
            with contextlib.suppress(Exception), entered(None):  # as when the interpreter is shutting down
                self._destroy_resource()
