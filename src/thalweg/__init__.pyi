# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from . import (
    autodiff as autodiff,
    autograph as autograph,
    compat as compat,
    config as config,
    dtypes as dtypes,
    errors as errors,
    experimental as experimental,
    graph_util as graph_util,
    image as image,
    linalg as linalg,
    math as math,
    nest as nest,
    nn as nn,
    random as random,
    raw_ops as raw_ops,
    saved_model as saved_model,
    sparse as sparse,
)
from ._engine.autodiff.gradients import AggregationMethod as AggregationMethod, gradients as gradients
from ._engine.autodiff.tape import GradientTape as GradientTape, UnconnectedGradients as UnconnectedGradients
from ._engine.base.dtypes import (
    DType as DType,
    as_dtype as as_dtype,
    bfloat16 as bfloat16,
    bool as bool,
    complex64 as complex64,
    complex128 as complex128,
    double as double,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    half as half,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    resource as resource,
    string as string,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
    variant as variant,
)
from ._engine.base.shapes import TensorShape as TensorShape
from ._engine.core.context import executing_eagerly as executing_eagerly, name_scope as name_scope
from ._engine.core.conversion import constant as constant, convert_to_tensor as convert_to_tensor
from ._engine.core.graph import Graph as Graph, Operation as Operation
from ._engine.core.indexed_slices import IndexedSlices as IndexedSlices
from ._engine.core.lifting import init_scope as init_scope, inside_function as inside_function
from ._engine.core.module import Module as Module
from ._engine.core.sparse_tensor import SparseTensor as SparseTensor, SparseTensorSpec as SparseTensorSpec
from ._engine.core.spec import (
    IndexedSlicesSpec as IndexedSlicesSpec,
    TensorSpec as TensorSpec,
    TypeSpec as TypeSpec,
    type_spec_from_value as type_spec_from_value,
)
from ._engine.core.tensor import Tensor as Tensor
from ._engine.core.variable import (
    Variable as Variable,
    VariableAggregation as VariableAggregation,
    VariableSynchronization as VariableSynchronization,
)
from ._engine.functional.control.cond import case as case, cond as cond, switch_case as switch_case
from ._engine.functional.control.tensor_array import TensorArray as TensorArray
from ._engine.functional.control.while_loop import while_loop as while_loop
from ._engine.functional.py_function import numpy_function as numpy_function, py_function as py_function
from ._engine.functional.recompute import recompute_grad as recompute_grad
from ._engine.functional.user_gradients import (
    custom_gradient as custom_gradient,
    grad_pass_through as grad_pass_through,
)
from ._engine.functional.vectorise import vectorized_map as vectorized_map
from ._engine.tracing.function import function as function
from ._top.clipping import (
    clip_by_global_norm as clip_by_global_norm,
    clip_by_norm as clip_by_norm,
    clip_by_value as clip_by_value,
)
from ._top.creation import (
    eye as eye,
    fill as fill,
    one_hot as one_hot,
    ones as ones,
    ones_like as ones_like,
    range as range,
    zeros as zeros,
    zeros_like as zeros_like,
)
from ._top.hessians import hessians as hessians
from ._top.higher_order import foldl as foldl, foldr as foldr, map_fn as map_fn, scan as scan
from ._top.joining import concat as concat, pad as pad, split as split, stack as stack, tile as tile, unstack as unstack
from ._top.printing import print as print
from ._top.protos import make_ndarray as make_ndarray, make_tensor_proto as make_tensor_proto
from ._top.registered_gradients import RegisterGradient as RegisterGradient, no_gradient as no_gradient
from ._top.scopes import control_dependencies as control_dependencies, device as device, group as group, no_op as no_op
from ._top.selection import (
    boolean_mask as boolean_mask,
    gather as gather,
    gather_nd as gather_nd,
    newaxis as newaxis,
    reverse as reverse,
    scatter_nd as scatter_nd,
    slice as slice,
    strided_slice as strided_slice,
    unique as unique,
    where as where,
)
from ._top.shapes import (
    broadcast_to as broadcast_to,
    ensure_shape as ensure_shape,
    expand_dims as expand_dims,
    rank as rank,
    reshape as reshape,
    shape as shape,
    size as size,
    squeeze as squeeze,
    transpose as transpose,
)
from ._top.values import (
    Assert as Assert,
    bitcast as bitcast,
    cast as cast,
    get_static_value as get_static_value,
    identity as identity,
    is_tensor as is_tensor,
    stop_gradient as stop_gradient,
)
from .graph_util import import_graph_def as import_graph_def
from .linalg import einsum as einsum, matmul as matmul, tensordot as tensordot
from .math import (
    abs as abs,
    add as add,
    add_n as add_n,
    argmax as argmax,
    argmin as argmin,
    cos as cos,
    divide as divide,
    equal as equal,
    exp as exp,
    floor as floor,
    greater as greater,
    greater_equal as greater_equal,
    less as less,
    less_equal as less_equal,
    logical_and as logical_and,
    logical_not as logical_not,
    logical_or as logical_or,
    maximum as maximum,
    minimum as minimum,
    multiply as multiply,
    negative as negative,
    not_equal as not_equal,
    pow as pow,
    realdiv as realdiv,
    reduce_all as reduce_all,
    reduce_any as reduce_any,
    reduce_logsumexp as reduce_logsumexp,
    reduce_max as reduce_max,
    reduce_mean as reduce_mean,
    reduce_min as reduce_min,
    reduce_prod as reduce_prod,
    reduce_sum as reduce_sum,
    round as round,
    sigmoid as sigmoid,
    sign as sign,
    sin as sin,
    sqrt as sqrt,
    square as square,
    subtract as subtract,
    tanh as tanh,
    truediv as truediv,
)

__version__: str
