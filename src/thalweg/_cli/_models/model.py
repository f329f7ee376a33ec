"""What the commands know of a model, whatever its format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from thalweg._cli._terminal import listed
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import DType
from thalweg._engine.base.shapes import TensorShape

if TYPE_CHECKING:
    from thalweg._engine.primitives.survey import Survey

Shapes = Mapping[str, tuple[int, ...]]
Function = Callable[[Mapping[str, Array]], dict[str, Array]]
DEFAULT_KEY = "serving_default"
MISSING = "Thalweg doesn't have this op"


class Port(NamedTuple):
    """An input or an output."""

    dtype: DType
    shape: TensorShape
    dense: bool = True
    optional: bool = False  # the graph holds a default
    usual: tuple[int, ...] | None = None  # the shape that a TFLite file was made for
    quantization: tuple[float, int] | None = None  # the scale and the zero point

    def __str__(self) -> str:
        return f"{self.dtype.name} {shape_text(self.shape._dims)}"


class Signature(NamedTuple):
    """One way to call a model. The ports are in order of name."""

    key: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]

    def with_shapes(self, shapes: Shapes) -> Signature:
        """The same, with some inputs' shapes fixed."""
        inputs = dict(self.inputs)
        for name, shape in shapes.items():
            if name not in inputs:
                raise ValueError(f"There is no input {name!r}; the inputs are {listed(inputs)}.")
            if not inputs[name].shape.is_compatible_with(shape):
                raise ValueError(f"The input {name!r} is {inputs[name]}, which {list(shape)} doesn't fit.")
            inputs[name] = inputs[name]._replace(shape=TensorShape(shape), usual=None, optional=False)
        return self._replace(inputs=inputs)

    @property
    def required(self) -> dict[str, Port]:
        return {name: port for name, port in self.inputs.items() if not port.optional}


class Stored(NamedTuple):
    """A variable or a constant."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int


class Obstacle(NamedTuple):
    """A node that can't run."""

    op: str
    reason: str
    signatures: Collection[str]  # the keys of those that need it


class Box(NamedTuple):
    """An op, input or output in a picture."""

    role: str  # "input", "output", "op" or "unsupported"
    lines: Sequence[str]
    sources: Sequence[tuple[int, str]]  # for each arrow to it, an earlier box's index and a label


def shape_text(sizes: Sequence[int | None] | None) -> str:
    """Such as "[?, 3]"."""
    return "[...]" if sizes is None else f"[{', '.join('?' if n is None else str(n) for n in sizes)}]"


def fixed_shapes(ports: Mapping[str, Port], batch: int | None = None) -> dict[str, tuple[int, ...]]:
    """The one shape of each input. An unknown first size becomes `batch`, if that is given."""
    shapes, problems = {}, []
    for name, port in ports.items():
        sizes: Any = port.shape._dims if port.usual is None else port.usual
        if batch and sizes and port.shape[0] is None:
            sizes = (batch, *sizes[1:])
        if sizes is None or None in sizes:
            problems.append(f"The input {name!r} is {port}. Fix its shape with --shape {name}=N,N,...")
        shapes[name] = sizes
    if problems:
        raise ValueError(f"{' '.join(problems)} For a scalar, write nothing after the '='.")
    return shapes


class Model:
    """A model's files. Each method reads only as much as it needs."""

    format: str
    keeps_state = False  # known to carry values from one call to the next

    def __init__(self, path: Path) -> None:
        self.path = path

    def files(self) -> list[Path]:
        return [self.path]

    def details(self) -> dict[str, Any]:
        """What else the format says of it."""
        return {}

    def signatures(self) -> dict[str, Signature]:
        return {}

    def variables(self) -> list[Stored]:
        return []

    def constants(self) -> list[Stored]:
        return []

    def ops(self) -> Counter[str]:
        return Counter()

    def obstacles(self) -> list[Obstacle]:
        return []

    def boxes(self, signature: Signature) -> list[Box]:
        """The ops that lie between a signature's inputs and its outputs."""
        raise NotImplementedError

    def function(self, signature: Signature, given: Collection[str], forgets: bool = False) -> Function:
        """A freshly loaded function of these inputs. If it `forgets`, each call starts from the initial state."""
        raise NotImplementedError

    def survey(self, signature: Signature, shapes: Shapes) -> Survey:
        """A signature's primitives, for compiling ahead of time."""
        raise NotImplementedError

    def signature(self, key: str | None) -> Signature:
        """The signature with this key, or else the obvious one."""
        signatures = self.signatures()
        if key is None:
            key = next(iter(signatures)) if len(signatures) == 1 else DEFAULT_KEY
        if key not in signatures:
            advice = "Choose one with --signature." if signatures else "Export it again with `signatures=`."
            raise ValueError(f"The model has no signature {key!r}. It has {listed(signatures)}. {advice}")
        return signatures[key]

    def runnable(self, key: str | None, shapes: Shapes) -> Signature:
        """`signature`, with some shapes fixed, if a command could run it."""
        signature = self.signature(key).with_shapes(shapes)
        for name, port in (*signature.inputs.items(), *signature.outputs.items()):
            if not port.dense:
                raise ValueError(f"{name!r} is sparse or ragged, but the commands handle only dense tensors.")
        if not signature.outputs:
            raise ValueError("The graph doesn't say what its outputs are. Name each with --fetch.")
        return signature
