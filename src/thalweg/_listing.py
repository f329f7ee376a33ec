"""Keeps what a public module imports for its own use out of `dir()`, and so out of completion and the docs."""

import sys
from collections.abc import Callable


def _helpers(module: str) -> set[str]:
    import ast  # these take longer to import than most public modules, and `dir()` is rare
    import inspect

    nodes = list(ast.walk(ast.parse(inspect.getsource(sys.modules[module]))))
    imported = {x.asname or x.name.partition(".")[0] for x in nodes if isinstance(x, ast.alias) and x.asname != x.name}
    return imported & {"annotations", *(x.id for x in nodes if isinstance(x, ast.Name))}


def listing(module: str, *unlisted: str) -> Callable[[], list[str]]:
    """`__dir__` for a public module that has code of its own. One that only re-exports needs none.

    It leaves out private names, `unlisted` ones, and imports that the module uses, unless they are written `X as X`.
    """

    def names() -> list[str]:
        return sorted({name for name in vars(sys.modules[module]) if name[0] != "_"} - _helpers(module) - {*unlisted})

    return names
