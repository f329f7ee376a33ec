"""Reading and writing whole files, with failures as `tf.errors`."""

import contextlib
import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator

from thalweg._engine.base import errors

_CLASSES = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), errors.PermissionDeniedError),
    **dict.fromkeys((errno.EISDIR, errno.ENOTDIR), errors.FailedPreconditionError),
    **dict.fromkeys((errno.ENOSPC, errno.EMFILE, errno.ENFILE), errors.ResourceExhaustedError),
    **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG), errors.InvalidArgumentError),
}


@contextlib.contextmanager
def _local(name: str | bytes, action: str) -> Iterator[str]:
    """Gives the local path that a name stands for, and translates the block's failures."""
    path = os.fsdecode(name).removeprefix("file://")
    failure = f"Can't {action} {path!r}"
    if scheme := re.match(r"[a-zA-Z][\w+.-]+://", path):
        raise errors.UnimplementedError(None, None, f"{failure}: there is no file system for {scheme[0]}")
    if "\0" in path:
        raise errors.InvalidArgumentError(None, None, f"{failure}: the name holds a null byte.")
    try:
        yield path
    except OSError as problem:
        kind = _CLASSES.get(problem.errno or 0, errors.UnknownError)
        raise kind(None, None, f"{failure}: {problem.strerror}.") from None


def read(name: str | bytes) -> bytes:
    """A file's contents."""
    with _local(name, "read") as path, open(path, "rb", buffering=0) as file:
        return file.readall()


def write(name: str | bytes, contents: bytes) -> None:
    """Replaces a file, so that readers see all of the old contents or all of the new. Makes missing directories."""
    with _local(name, "write") as path:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            with open(path, "wb") as file:
                file.write(contents)
            return
        directory = os.path.dirname(path := os.path.realpath(path))
        if not os.path.exists(directory):
            os.makedirs(directory, exist_ok=True)
        temporary = os.path.join(directory, f".{secrets.token_hex(8)}.tmp")
        try:
            with open(temporary, "xb") as file:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                file.write(contents)
            os.replace(temporary, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.remove(temporary)
            raise
