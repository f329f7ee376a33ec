"""Command-line flags. They are those of the package absl-py, which must be installed, as it is with Keras."""

import sys
from typing import Any

from absl import flags as _flags

from thalweg.compat._sharing import share

__getattr__, __dir__ = share(__name__, "absl.flags")


class _ParsedOnUse:
    """absl's FLAGS, except that a program needn't parse its command line before reading one."""

    def __getattr__(self, name: str) -> Any:
        if name in _flags.FLAGS and not _flags.FLAGS.is_parsed():
            _flags.FLAGS(sys.argv, known_only=True)
        return getattr(_flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_flags.FLAGS, name, value)

    def __getitem__(self, name: str) -> Any:
        return _flags.FLAGS[name]

    def __iter__(self) -> Any:
        return iter(_flags.FLAGS)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _flags.FLAGS(*args, **kwargs)


FLAGS = _ParsedOnUse()
