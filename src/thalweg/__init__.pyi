from . import (
    autodiff,
    autograph,
    compat,
    config,
    dtypes,
    errors,
    experimental,
    graph_util,
    image,
    linalg,
    math,
    nest,
    nn,
    random,
    raw_ops,
    saved_model,
)
from ._engine.autodiff.gradients import AggregationMethod, gradients
from ._engine.autodiff.tape import GradientTape, UnconnectedGradients
from ._engine.base.dtypes import (
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    resource,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
    variant,
)
from ._engine.base.shapes import TensorShape
from ._engine.core.context import executing_eagerly, name_scope
from ._engine.core.conversion import constant, convert_to_tensor
from ._engine.core.graph import Graph, Operation
from ._engine.core.indexed_slices import IndexedSlices
from ._engine.core.lifting import init_scope, inside_function
from ._engine.core.module import Module
from ._engine.core.spec import IndexedSlicesSpec, TensorSpec, TypeSpec, type_spec_from_value
from ._engine.core.tensor import Tensor
from ._engine.core.variable import Variable, VariableAggregation, VariableSynchronization
from ._engine.functional.control.cond import case, cond, switch_case
from ._engine.functional.control.tensor_array import TensorArray
from ._engine.functional.control.while_loop import while_loop
from ._engine.functional.py_function import numpy_function, py_function
from ._engine.functional.recompute import recompute_grad
from ._engine.functional.user_gradients import custom_gradient, grad_pass_through
from ._engine.functional.vectorise import vectorized_map
from ._engine.tracing.function import function
from ._top.clipping import clip_by_global_norm, clip_by_norm, clip_by_value
from ._top.creation import eye, fill, one_hot, ones, ones_like, range, zeros, zeros_like
from ._top.hessians import hessians
from ._top.higher_order import foldl, foldr, map_fn, scan
from ._top.joining import concat, pad, split, stack, tile, unstack
from ._top.printing import print
from ._top.scopes import control_dependencies, device, group, no_op
from ._top.selection import boolean_mask, gather, gather_nd, reverse, scatter_nd, slice, strided_slice, unique, where
from ._top.shapes import broadcast_to, ensure_shape, expand_dims, rank, reshape, shape, size, squeeze, transpose
from ._top.values import Assert, bitcast, cast, get_static_value, identity, is_tensor, stop_gradient
from ._top.protos import make_ndarray, make_tensor_proto
from ._top.registered_gradients import RegisterGradient, no_gradient
from .graph_util import import_graph_def
from .linalg import einsum, matmul, tensordot
from .math import (
    abs,
    add,
    add_n,
    argmax,
    argmin,
    cos,
    divide,
    equal,
    exp,
    floor,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    pow,
    realdiv,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    round,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    subtract,
    tanh,
    truediv,
)

__version__: str
