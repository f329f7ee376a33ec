"""TensorFlow's ops as graphs hold them. They take keyword arguments only."""

import inspect
import keyword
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
    **{
        name: {"reduction_indices": "axis"}
        for name in ("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum")
    },
}


def _wrap(op: typing.Any) -> Callable[..., typing.Any]:
    signature = op.signature
    keywords = _KEYWORDS.get(op.name, {})
    spelled = {spelling: name for name, spelling in keywords.items()}
    inputs = [keywords.get(a.name, a.name + "_" * keyword.iskeyword(a.name)) for a in signature.inputs]
    tensor_attrs = {name for name, kind in signature.parameters.items() if kind is Array}
    packed = op.packed()

    def adapted(tensors: typing.Any, op_name: str | None, arguments: dict[str, typing.Any]) -> typing.Any:
        for name in tensor_attrs & arguments.keys():
            if not hasattr(arguments[name], "tensor_content"):
                raise TypeError(f"The attribute {name} of {op.name} must be a TensorProto. Use tf.make_tensor_proto.")
            arguments[name] = decode_tensor(arguments[name])
        return packed(tensors, op_name, {spelled.get(name, name): value for name, value in arguments.items()})

    # Python binds keywords several times faster than a loop could.
    listed = "".join(f"{name}, " for name in inputs)
    target = adapted if tensor_attrs or spelled.keys() - inputs else packed
    source = f"lambda *, {listed}name=None, **attrs: op(({listed}), name, attrs)"
    call = eval(compile(source, __file__, "eval"), {"op": target})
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
    call.__signature__ = inspect.Signature(parameters)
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
