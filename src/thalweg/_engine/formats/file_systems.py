"""The file systems behind `files`: the local one, and an adapter for fsspec's. They raise OSError."""

from __future__ import annotations

import contextlib
import errno
import functools
import io
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

_OBJECT_STORES = frozenset({"s3", "s3a", "gs", "gcs", "abfs", "az", "oss"})
_TO_SYNC = os.O_RDWR if sys.platform == "win32" else os.O_RDONLY  # Windows syncs only what is open for writing


class Status(NamedTuple):
    """A file's size in bytes, when it last changed, and whether it is a directory."""

    length: int
    mtime_nsec: int
    is_directory: bool


def failure(code: int) -> OSError:
    """The error for an errno."""
    return OSError(code, os.strerror(code))


def _temporary_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.tmp")


class Local:
    """The operating system's files."""

    def open(self, path: str, mode: str) -> Any:
        return open(path, mode)

    def status(self, path: str) -> Status:
        found = os.stat(path)
        return Status(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def entries(self, path: str) -> dict[str, bool]:
        with os.scandir(path or ".") as found:
            return {entry.name: os.path.isdir(entry) if entry.is_symlink() else entry.is_dir() for entry in found}

    def make_directory(self, path: str) -> None:
        os.mkdir(path)

    def make_directories(self, path: str, durable: bool) -> None:
        if path and not os.path.isdir(path):
            parent = os.path.dirname(path.rstrip(os.sep))
            if parent != path:  # a drive is its own parent, and may be missing
                self.make_directories(parent, durable)
            try:
                os.mkdir(path)
            except FileExistsError:
                if not os.path.isdir(path):
                    raise failure(errno.ENOTDIR) from None
            if durable:
                self.sync(parent)

    def remove(self, path: str) -> None:
        os.remove(path)

    def remove_tree(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)

    def rename(self, source: str, target: str) -> None:
        os.replace(source, target)

    @contextlib.contextmanager
    def locked(self, path: str) -> Iterator[None]:
        if sys.platform == "win32":
            raise failure(errno.ENOSYS)
        import fcntl

        descriptor = os.open(path or ".", os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may keep the descriptor
            os.close(descriptor)

    def sync(self, path: str) -> None:
        try:
            descriptor = os.open(path or ".", _TO_SYNC)
        except PermissionError:  # a directory may be writable but not readable, and Windows opens none
            return
        try:
            os.fsync(descriptor)
        except OSError as problem:
            if problem.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems can't sync a directory
                raise
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def replacing(self, path: str, durable: bool, follow: bool) -> Iterator[Any]:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            with open(path, "wb") as file:
                yield file
            return
        directory, name = os.path.split(os.path.realpath(path) if follow else path)
        path = os.path.join(directory := os.path.realpath(directory), name)  # the working directory may change
        self.make_directories(directory, durable)
        temporary = _temporary_beside(path)
        try:
            with open(temporary, "xb") as file:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(temporary, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.remove(temporary)
            raise
        if durable:
            self.sync(directory)


class Plugin:
    """An fsspec file system, made to fail as the local one does."""

    def __init__(self, system: Any) -> None:
        self._system = system

    def open(self, path: str, mode: str) -> Any:
        if mode != "rb":
            self._refuse_directory(path)
        elif self.status(path).is_directory:
            raise failure(errno.EISDIR)
        return self._system.open(path, mode)

    def _refuse_directory(self, path: str) -> None:
        if self._system.isdir(path):
            raise failure(errno.EISDIR)

    def status(self, path: str) -> Status:
        info = self._system.info(path)
        moment = next((info[key] for key in ("mtime", "LastModified", "last_modified", "created") if info.get(key)), 0)
        seconds = moment if isinstance(moment, int | float) else getattr(moment, "timestamp", float)()
        return Status(info["size"] or 0, int(seconds * 1e9), info["type"] == "directory")

    def entries(self, path: str) -> dict[str, bool]:
        if not self.status(path).is_directory:
            raise failure(errno.ENOTDIR)
        found = {info["name"].rstrip("/"): info["type"] == "directory" for info in self._system.ls(path, detail=True)}
        found.pop(path.rstrip("/"), None)  # the object that marks a directory
        return {name.rpartition("/")[2]: is_directory for name, is_directory in found.items()}

    def make_directory(self, path: str) -> None:
        if self._system.exists(path):
            raise failure(errno.EEXIST)
        self.make_directories(path, False)

    def make_directories(self, path: str, durable: bool) -> None:
        try:
            if not self.status(path).is_directory:
                raise failure(errno.ENOTDIR)
        except FileNotFoundError:
            self._add_directory(path)

    def _add_directory(self, path: str) -> None:
        self._system.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        if self.status(path).is_directory:
            raise failure(errno.EISDIR)
        self._system.rm_file(path)

    def remove_tree(self, path: str) -> None:
        # fsspec's `rm` would take a name with a bracket or a star for a pattern.
        if not self.status(path).is_directory:
            self._system.rm_file(path)
            return
        for name in self.entries(path):
            self.remove_tree(f"{path}/{name}")
        with contextlib.suppress(FileNotFoundError):  # it may have gone with its last file
            self._remove_directory(path)

    def _remove_directory(self, path: str) -> None:
        self._system.rmdir(path)

    def rename(self, source: str, target: str) -> None:
        is_directory = self.status(source).is_directory
        if source == target:
            return
        if target.startswith(source + "/"):
            raise failure(errno.EINVAL)
        if not is_directory:
            self._refuse_directory(target)
        elif self._system.exists(target) and self.entries(target):
            raise failure(errno.ENOTEMPTY)
        self._move(source, target, is_directory)

    def _move(self, source: str, target: str, is_directory: bool) -> None:
        if is_directory and self._system.exists(target):  # the source would go inside it
            self._system.rmdir(target)
        self._system.mv(source, target, recursive=is_directory)

    def locked(self, path: str) -> Any:
        raise failure(errno.ENOSYS)

    def sync(self, path: str) -> None:
        """fsspec can ask for no more than closing a file does."""

    @contextlib.contextmanager
    def replacing(self, path: str, durable: bool, follow: bool) -> Iterator[Any]:
        self._refuse_directory(path)
        self.make_directories(os.path.dirname(path), durable)
        temporary = _temporary_beside(path)
        try:
            with self._system.open(temporary, "wb") as file:
                yield file
            self.rename(temporary, path)
        except BaseException:
            with contextlib.suppress(OSError):
                self._system.rm_file(temporary)
            raise


class _KeyValue(Plugin):
    """A file system that renames by copying."""

    def _move(self, source: str, target: str, is_directory: bool) -> None:
        self._copy_tree(source, target, is_directory)
        self.remove_tree(source)

    def _copy_tree(self, source: str, target: str, is_directory: bool) -> None:
        if not is_directory:
            self._system.cp_file(source, target)
            return
        self.make_directories(target, False)
        for name, nested in self.entries(source).items():
            self._copy_tree(f"{source}/{name}", f"{target}/{name}", nested)


class _Memory(_KeyValue):
    """Files in this process's memory."""

    def open(self, path: str, mode: str) -> Any:
        if mode == "rb" and not self.status(path).is_directory:
            return io.BytesIO(self._system.cat_file(path))  # fsspec would give all readers one position
        return super().open(path, mode)


class _ObjectStore(_KeyValue):
    """An object appears whole when its upload ends. An empty directory is an object whose name ends in a slash."""

    def _add_directory(self, path: str) -> None:
        if "/" not in path:  # a mistyped name must not make a bucket
            raise failure(errno.ENOENT)
        self._system.pipe_file(path + "/", b"")

    def _remove_directory(self, path: str) -> None:
        if "/" in path:
            self._system.rm_file(path + "/")

    @contextlib.contextmanager
    def replacing(self, path: str, durable: bool, follow: bool) -> Iterator[Any]:
        import tempfile  # local files don't need it

        self._refuse_directory(path)
        with tempfile.TemporaryDirectory() as folder:  # Windows can't open a NamedTemporaryFile a second time
            with open(os.path.join(folder, "upload"), "wb") as file:
                yield file
            self._system.put_file(file.name, path)


LOCAL = Local()


@functools.cache
def _ram() -> Plugin:
    from fsspec.implementations.memory import MemoryFileSystem

    system = MemoryFileSystem(skip_instance_cache=True)
    system.store, system.pseudo_dirs = {}, [""]  # apart from memory://
    return _Memory(system)


def _s3_options() -> dict[str, Any]:
    """What the variables of TensorFlow's S3 plug-in ask for. s3fs itself reads the AWS_ ones."""
    options: dict[str, Any] = {"default_block_size": 8 << 20}
    if endpoint := os.environ.get("S3_ENDPOINT"):
        scheme = "http" if os.environ.get("S3_USE_HTTPS") == "0" else "https"
        options["endpoint_url"] = endpoint if "://" in endpoint else f"{scheme}://{endpoint}"
    if region := os.environ.get("AWS_REGION"):
        options["client_kwargs"] = {"region_name": region}
    return options


def plugin(scheme: str, url: str) -> tuple[Plugin, str]:
    """The file system of a URL, and the path in it. Raises NotImplementedError if none is installed."""
    import fsspec  # it is slow to import

    if scheme == "ram":
        return _ram(), "/" + "/".join(filter(None, url.removeprefix("ram://").split("/")))
    try:
        fsspec.get_filesystem_class(scheme)
    except (ImportError, ValueError) as problem:
        advice = "install thalweg[s3]" if scheme in ("s3", "s3a") else problem
        raise NotImplementedError(f"there is no file system for {scheme}:// ({advice})") from None
    if scheme not in _OBJECT_STORES:
        system, path = fsspec.url_to_fs(url)
        return (_Memory if scheme == "memory" else Plugin)(system), path
    # Listings must not be kept, since other processes write too.
    system, path = fsspec.url_to_fs(url, use_listings_cache=False, **_s3_options() if "s3" in scheme else {})
    return _ObjectStore(system), "/".join(filter(None, path.split("/")))


def registered_schemes() -> list[str]:
    """The schemes that fsspec knows of, though some need a package that isn't installed."""
    import fsspec

    return sorted({"", "ram", *fsspec.available_protocols(), *fsspec.registry})
