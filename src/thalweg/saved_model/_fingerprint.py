"""The hashes in `fingerprint.pb`. They name a model, and loading doesn't check them: users replace variables by hand.

Only that of the checkpoint is the same as TensorFlow's, whose others are of messages as its C++ would serialise them.
"""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from thalweg._engine.base import errors
from thalweg._engine.formats import files, schemas
from thalweg.saved_model._layout import FINGERPRINT_FILE

_PARTS = ("graph_def_program_hash", "signature_def_hash", "saved_object_graph_hash", "checkpoint_hash")
_HASHES = ("saved_model_checksum", *_PARTS)


class Fingerprint:
    """Hashes that tell one SavedModel, and each of its parts, from others."""

    def __init__(
        self,
        saved_model_checksum: int | None = None,
        graph_def_program_hash: int | None = None,
        signature_def_hash: int | None = None,
        saved_object_graph_hash: int | None = None,
        checkpoint_hash: int | None = None,
        version: Any = None,
    ) -> None:
        self.saved_model_checksum, self.graph_def_program_hash = saved_model_checksum, graph_def_program_hash
        self.signature_def_hash, self.saved_object_graph_hash = signature_def_hash, saved_object_graph_hash
        self.checkpoint_hash, self.version = checkpoint_hash, version

    @classmethod
    def from_proto(cls, proto: Any) -> Fingerprint:
        """The fingerprint in a FingerprintDef, which may be serialised."""
        try:
            message = schemas.message("FingerprintDef").FromString(proto) if isinstance(proto, bytes) else proto
            return cls(*[getattr(message, name) for name in (*_HASHES, "version")])
        except (AttributeError, DecodeError) as problem:
            raise ValueError(f"Expected a FingerprintDef: {problem}.") from None

    def singleprint(self) -> str:
        """One string for the model: the hashes of its parts, with slashes between."""
        parts = [getattr(self, name) for name in _PARTS]
        if None in parts:
            raise ValueError(f"{self!r} lacks some of its hashes.")
        return "/".join(map(str, parts))

    def __eq__(self, other: object) -> bool:
        """Whether another fingerprint, or a FingerprintDef, has the same hashes."""
        return all(getattr(self, name) == getattr(other, name, self) for name in _HASHES)

    def __repr__(self) -> str:
        return f"Fingerprint({', '.join(f'{name}={getattr(self, name)}' for name in _HASHES)})"


def read_fingerprint(export_dir: files.Name) -> Fingerprint:
    """The fingerprint that was saved with a model. Raises FileNotFoundError if it has none."""
    if not files.is_file(path := files.join(export_dir, FINGERPRINT_FILE)):
        raise FileNotFoundError(f"There is no fingerprint at {path}.")
    try:
        return Fingerprint.from_proto(files.read(path))
    except ValueError:
        raise errors.DataLossError(None, None, f"{path} is damaged, at or after offset 0.") from None
