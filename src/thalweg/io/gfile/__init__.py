"""Files and directories, by local path, `ram://` or any URL that fsspec knows."""

from thalweg.io.gfile._paths import (
    copy,
    exists,
    get_registered_schemes,
    glob,
    isdir,
    join,
    listdir,
    makedirs,
    mkdir,
    remove,
    rename,
    rmtree,
    stat,
    walk,
)
from thalweg.io.gfile._stream import GFile
