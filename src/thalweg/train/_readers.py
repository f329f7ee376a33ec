"""Looks into checkpoints without restoring them."""

from typing import Any

from thalweg._engine.base.dtypes import DType
from thalweg._engine.formats import artifacts, bundle, files, schemas
from thalweg.train._state import latest_checkpoint


def _key(name: str | bytes) -> str:
    return bundle.decode_key(name) if isinstance(name, bytes) else name


class CheckpointReader:
    """The tensors of a checkpoint, by key."""

    def __init__(self, filepattern: files.Name) -> None:
        self._reader = bundle.held_reader(filepattern)
        self._is_used = False

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        """Whether there is a tensor with this key."""
        return _key(tensor_str) in self._reader

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        """A tensor's value, as an array or a NumPy scalar."""
        value = self._reader.read(_key(tensor_str))[()]
        if not self._is_used:
            self._is_used = True
            artifacts.report(artifacts.USED, self._reader.prefix, self._reader.entries())
        return value

    def get_variable_to_shape_map(self) -> dict[str, list[Any]]:
        """Each tensor's shape."""
        return {key: self._reader.shape(key).as_list() for key in self._reader.keys()}  # noqa: SIM118

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        """Each tensor's dtype."""
        return {key: self._reader.dtype(key) for key in self._reader.keys()}  # noqa: SIM118

    def debug_string(self) -> bytes:
        """A line for each tensor, with its key, dtype and shape."""
        lines = []
        for key, dtype in self.get_variable_to_dtype_map().items():
            sizes = ",".join(map(str, self._reader.shape(key)))
            lines.append(f"{key} ({schemas.enum_name('DataType', dtype.as_datatype_enum)}) [{sizes}]\n")
        return bundle.encode_key("".join(lines))


def prefix_in(ckpt_dir_or_file: files.Name) -> str:
    """A prefix as it is, or else the newest checkpoint of a folder."""
    if not files.is_directory(ckpt_dir_or_file):
        return files.path_of(ckpt_dir_or_file)
    if (prefix := latest_checkpoint(ckpt_dir_or_file)) is None:
        raise ValueError(f"The folder {files.path_of(ckpt_dir_or_file)} has no `checkpoint` file that names one.")
    return prefix


def load_checkpoint(ckpt_dir_or_file: files.Name) -> CheckpointReader:
    """A reader for the checkpoint at a prefix, or for the newest in a folder."""
    return CheckpointReader(prefix_in(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: files.Name, name: str) -> Any:
    """The value of one tensor in a checkpoint."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: files.Name) -> list[tuple[str, list[int]]]:
    """The keys and shapes of a checkpoint's tensors, in order."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())
