"""TensorFlow's ops as graphs hold them. They take keyword arguments only."""

import inspect
import typing  # not its `Any`, which would hide the op of that name
from collections.abc import Callable

from thalweg._engine.base import errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.core import registry
from thalweg._engine.formats.values import decode_tensor

# The inputs and attributes that TensorFlow's Python functions spell otherwise than its graphs do.
_KEYWORDS = {
    "ExpandDims": {"dim": "axis"},
    "Select": {"t": "x", "e": "y"},
    "Squeeze": {"squeeze_dims": "axis"},
    "Where": {"input": "condition"},
    **{name: {"split_dim": "axis"} for name in ("Split", "SplitV")},
    **{name: {"reduction_indices": "axis"} for name in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")},
}


def _wrap(op: typing.Any) -> Callable[..., typing.Any]:
    signature = op.signature
    keywords = _KEYWORDS.get(op.name, {})
    spelled = {keyword: name for name, keyword in keywords.items()}
    inputs = [keywords.get(argument.name, argument.name) for argument in signature.inputs]
    tensor_attrs = {name for name, kind in signature.parameters.items() if kind is Array}

    def call(**arguments: typing.Any) -> typing.Any:
        if missing := [name for name in inputs if name not in arguments]:
            raise TypeError(f"{op.name} needs the inputs {missing}.")
        for name in tensor_attrs & arguments.keys():
            if not hasattr(arguments[name], "tensor_content"):
                raise TypeError(f"The attribute {name} of {op.name} must be a TensorProto. Use tf.make_tensor_proto.")
            arguments[name] = decode_tensor(arguments[name])
        tensors = [arguments.pop(name) for name in inputs]
        return op(*tensors, **{spelled.get(name, name): value for name, value in arguments.items()})

    defaults = {**signature.defaults, "name": None}
    parameters = [
        inspect.Parameter(
            keywords.get(name, name),
            inspect.Parameter.KEYWORD_ONLY,
            default=defaults.get(name, inspect.Parameter.empty),
        )
        for name in dict.fromkeys([*inputs, *signature.parameters, *defaults])
    ]
    call.__name__ = call.__qualname__ = op.name
    call.__doc__ = f"The raw op `{signature.text}`."
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return call


def __dir__() -> list[str]:
    return sorted({*registry.homes(), *registry.OPS})


def __getattr__(name: str) -> Callable[..., typing.Any]:
    if not name[0].isupper():
        raise AttributeError(name)
    try:
        globals()[name] = function = _wrap(registry.op(name))
    except errors.UnimplementedError:
        raise AttributeError(f"Thalweg doesn't have the raw op {name}.") from None
    return function
