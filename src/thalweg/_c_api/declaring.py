"""Each C function is declared once, on the Python that implements it.

    @C_API.function("int TF_Count(TF_Graph* graph, const int64_t* dims[rank], const char* name, TF_Status* status)")
    def _(graph: Graph, dims: list[int], name: str) -> int: ...

| In C                      | In Python                                                                              |
| A pointer to opaque type  | The object. A result becomes a handle. NULL is an error, or None if the name ends in ? |
| `const char*`             | A str. A result is kept for ever, so return `Text.pointer` for one that varies         |
| `T* name[count]`          | A list, or bytes for void and char; None if count < 0. `count` itself isn't passed     |
| A type in `READERS`       | What its reader gives                                                                  |
| `TF_Status* status`       | Isn't passed. It is OK unless the function raises                                      |
| Anything else             | cffi's own value, in which handles are integers                                        |

A parameter that ends in ! is not converted, or if it is a list, its items are not.
A function with no status reports a failure later if its first argument is a `status.Draft`, and otherwise prints it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

HEADERS: dict[str, Header] = {}
OPAQUE: set[str] = set()
READERS: dict[str, Callable[[Any], Any]] = {}  # by C type, without `const`


def bare(c_type: str) -> str:
    """A type without `const` or spaces."""
    return re.sub(r"\bconst\b|\s", "", c_type)


class Parameter(NamedTuple):
    """One parameter of a C function. `text` is how C spells it."""

    text: str
    type: str
    name: str
    length: str | None = None
    mark: str = ""

    @classmethod
    def parse(cls, text: str) -> Parameter:
        if callback := re.search(r"\(\*(\w+)\)", text):
            return cls(text, "callback", callback[1])
        found = re.fullmatch(r"(.*?[\s*])(\w+)(?:\[(\w+)\])?([?!]?)", text)
        if found is None:
            raise ValueError(f"The C parameter {text!r} needs a type and a name.")
        return cls(found[1] + found[2], bare(found[1]), found[2], found[3], found[4])


class Function:
    """A C function. `body` is Python, or the name of a header's inline function to pass the call to.

    `failure` is what it returns if the Python raises, or isn't running.
    """

    def __init__(self, declaration: str, body: Callable[..., Any] | str, failure: int = 0) -> None:
        found = re.fullmatch(r"(.*?[ *])(\w+)\((.*)\)", " ".join(declaration.split()))
        if found is None:
            raise ValueError(f"{declaration!r} is not the declaration of a C function.")
        self.result, self.name, self.body, self.failure = found[1].strip(), found[2], body, failure
        texts = [text.strip() for text in re.split(r",(?![^(]*\))", found[3])]
        self.parameters = [Parameter.parse(text) for text in texts if text not in ("", "void")]
        self.status = next((x.name for x in self.parameters if (x.type, x.name) == ("TF_Status*", "status")), None)

    def prototype(self, prefix: str = "") -> str:
        return f"{self.result} {prefix}{self.name}({', '.join(x.text for x in self.parameters) or 'void'})"


class Header:
    """A header file. cffi reads `types` too; only C compilers read `inline`."""

    def __init__(
        self, path: str, includes: Sequence[Header] = (), opaque: str = "", types: str = "", inline: str = ""
    ) -> None:
        self.path, self.includes, self.opaque, self.types, self.inline = path, includes, opaque.split(), types, inline
        self.functions: list[Function] = []
        HEADERS[path] = self
        OPAQUE.update(self.opaque)

    def function(self, declaration: str, failure: int = 0) -> Callable[[F], F]:
        """Declares the C function that the decorated one implements."""

        def declare(body: F) -> F:
            self.functions.append(Function(declaration, body, failure))
            return body

        return declare

    def ignored(self, declaration: str) -> None:
        """Declares a function that has nothing to do but check its arguments."""
        self.function(declaration)(lambda *arguments: None)

    def export(self, declaration: str, inline: str) -> None:
        """Declares a symbol for one of a header's inline functions. Python finds it in `lib`."""
        self.functions.append(Function(declaration, inline))


def functions() -> list[Function]:
    """All that have been declared."""
    return [function for header in HEADERS.values() for function in header.functions]


def fingerprint() -> str:
    """Changes whenever a library would have to be built again."""
    parts = [x.prototype() + (x.body if isinstance(x.body, str) else "") for x in functions()]
    parts += [header.types + header.inline for header in HEADERS.values()]
    return hashlib.sha256("".join(sorted(parts)).encode()).hexdigest()
