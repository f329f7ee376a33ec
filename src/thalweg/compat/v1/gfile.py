"""`tf.io.gfile`, with TensorFlow 1's names for the functions and their parameters."""

from typing import Any as _Any

from thalweg._engine.formats.files import Name as _Name
from thalweg.io import gfile as _v2

GFile = FastGFile = Open = _v2.GFile


def Copy(oldpath: _Name, newpath: _Name, overwrite: bool = False) -> None:
    """See `tf.io.gfile.copy`."""
    _v2.copy(oldpath, newpath, overwrite)


def DeleteRecursively(dirname: _Name) -> None:
    """See `tf.io.gfile.rmtree`."""
    _v2.rmtree(dirname)


def Exists(filename: _Name) -> bool:
    """See `tf.io.gfile.exists`."""
    return _v2.exists(filename)


def Glob(filename: _Any) -> list[str]:
    """See `tf.io.gfile.glob`."""
    return _v2.glob(filename)


def IsDirectory(dirname: _Name) -> bool:
    """See `tf.io.gfile.isdir`."""
    return _v2.isdir(dirname)


def ListDirectory(dirname: _Name) -> list[str]:
    """See `tf.io.gfile.listdir`."""
    return _v2.listdir(dirname)


def MakeDirs(dirname: _Name) -> None:
    """See `tf.io.gfile.makedirs`."""
    _v2.makedirs(dirname)


def MkDir(dirname: _Name) -> None:
    """See `tf.io.gfile.mkdir`."""
    _v2.mkdir(dirname)


def Remove(filename: _Name) -> None:
    """See `tf.io.gfile.remove`."""
    _v2.remove(filename)


def Rename(oldname: _Name, newname: _Name, overwrite: bool = False) -> None:
    """See `tf.io.gfile.rename`."""
    _v2.rename(oldname, newname, overwrite)


def Stat(filename: _Name) -> _Any:
    """See `tf.io.gfile.stat`."""
    return _v2.stat(filename)


def Walk(top: _Name, in_order: bool = True) -> _Any:
    """See `tf.io.gfile.walk`."""
    return _v2.walk(top, in_order)
