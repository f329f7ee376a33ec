# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from . import (
    __internal__ as __internal__,
    audio as audio,
    autodiff as autodiff,
    autograph as autograph,
    bitwise as bitwise,
    compat as compat,
    config as config,
    data as data,
    debugging as debugging,
    distribute as distribute,
    dtypes as dtypes,
    errors as errors,
    experimental as experimental,
    graph_util as graph_util,
    image as image,
    io as io,
    keras as keras,
    linalg as linalg,
    lite as lite,
    lookup as lookup,
    math as math,
    mlir as mlir,
    nest as nest,
    nn as nn,
    profiler as profiler,
    quantization as quantization,
    queue as queue,
    ragged as ragged,
    random as random,
    raw_ops as raw_ops,
    saved_model as saved_model,
    sets as sets,
    signal as signal,
    sparse as sparse,
    strings as strings,
    summary as summary,
    sysconfig as sysconfig,
    test as test,
    train as train,
    types as types,
    version as version,
    xla as xla,
)
from ._alias.installation import install as install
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
    qint8 as qint8,
    qint16 as qint16,
    qint32 as qint32,
    quint8 as quint8,
    quint16 as quint16,
    resource as resource,
    string as string,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
    variant as variant,
)
from ._engine.base.shapes import TensorShape as TensorShape
from ._engine.core.context import (
    executing_eagerly as executing_eagerly,
    get_current_name_scope as get_current_name_scope,
    name_scope as name_scope,
)
from ._engine.core.conversion import (
    constant as constant,
    convert_to_tensor as convert_to_tensor,
    register_tensor_conversion_function as register_tensor_conversion_function,
)
from ._engine.core.creators import variable_creator_scope as variable_creator_scope
from ._engine.core.devices import DeviceSpec as DeviceSpec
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
from ._engine.core.type_spec import NoneTensorSpec as NoneTensorSpec
from ._engine.core.variable import (
    Variable as Variable,
    VariableAggregation as VariableAggregation,
    VariableSynchronization as VariableSynchronization,
)
from ._engine.functional.control.cond import case as case, cond as cond, switch_case as switch_case
from ._engine.functional.control.tensor_array import TensorArray as TensorArray, TensorArraySpec as TensorArraySpec
from ._engine.functional.control.while_loop import while_loop as while_loop
from ._engine.functional.py_function import numpy_function as numpy_function, py_function as py_function
from ._engine.functional.recompute import recompute_grad as recompute_grad
from ._engine.functional.user_gradients import (
    custom_gradient as custom_gradient,
    grad_pass_through as grad_pass_through,
)
from ._engine.functional.vectorise import vectorized_map as vectorized_map
from ._engine.tracing.function import function as function
from ._top.batching import nondifferentiable_batch_function as nondifferentiable_batch_function
from ._top.clipping import (
    clip_by_global_norm as clip_by_global_norm,
    clip_by_norm as clip_by_norm,
    clip_by_value as clip_by_value,
)
from ._top.creation import (
    eye as eye,
    fill as fill,
    linspace as linspace,
    meshgrid as meshgrid,
    one_hot as one_hot,
    ones as ones,
    ones_like as ones_like,
    range as range,
    sequence_mask as sequence_mask,
    zeros as zeros,
    zeros_like as zeros_like,
)
from ._top.critical_section import CriticalSection as CriticalSection
from ._top.fourier import fftnd as fftnd, ifftnd as ifftnd, irfftnd as irfftnd, rfftnd as rfftnd
from ._top.hessians import hessians as hessians
from ._top.higher_order import foldl as foldl, foldr as foldr, map_fn as map_fn, scan as scan
from ._top.histograms import (
    histogram_fixed_width as histogram_fixed_width,
    histogram_fixed_width_bins as histogram_fixed_width_bins,
)
from ._top.initializers import (
    constant_initializer as constant_initializer,
    ones_initializer as ones_initializer,
    random_normal_initializer as random_normal_initializer,
    random_uniform_initializer as random_uniform_initializer,
    zeros_initializer as zeros_initializer,
)
from ._top.joining import (
    concat as concat,
    pad as pad,
    parallel_stack as parallel_stack,
    repeat as repeat,
    split as split,
    stack as stack,
    tile as tile,
    unstack as unstack,
)
from ._top.printing import print as print
from ._top.process import get_logger as get_logger, timestamp as timestamp
from ._top.protos import make_ndarray as make_ndarray, make_tensor_proto as make_tensor_proto
from ._top.rearranging import (
    batch_to_space as batch_to_space,
    required_space_to_batch_paddings as required_space_to_batch_paddings,
    reverse_sequence as reverse_sequence,
    roll as roll,
    space_to_batch as space_to_batch,
    space_to_batch_nd as space_to_batch_nd,
)
from ._top.registered_gradients import RegisterGradient as RegisterGradient, no_gradient as no_gradient
from ._top.scopes import (
    control_dependencies as control_dependencies,
    device as device,
    group as group,
    no_op as no_op,
    tuple as tuple,
)
from ._top.selection import (
    boolean_mask as boolean_mask,
    dynamic_partition as dynamic_partition,
    dynamic_stitch as dynamic_stitch,
    gather as gather,
    gather_nd as gather_nd,
    newaxis as newaxis,
    reverse as reverse,
    scatter_nd as scatter_nd,
    slice as slice,
    strided_slice as strided_slice,
    tensor_scatter_nd_add as tensor_scatter_nd_add,
    tensor_scatter_nd_max as tensor_scatter_nd_max,
    tensor_scatter_nd_min as tensor_scatter_nd_min,
    tensor_scatter_nd_sub as tensor_scatter_nd_sub,
    tensor_scatter_nd_update as tensor_scatter_nd_update,
    unique as unique,
    unique_with_counts as unique_with_counts,
    unravel_index as unravel_index,
    where as where,
)
from ._top.shapes import (
    broadcast_dynamic_shape as broadcast_dynamic_shape,
    broadcast_static_shape as broadcast_static_shape,
    broadcast_to as broadcast_to,
    ensure_shape as ensure_shape,
    expand_dims as expand_dims,
    rank as rank,
    reshape as reshape,
    shape as shape,
    shape_n as shape_n,
    size as size,
    squeeze as squeeze,
    transpose as transpose,
)
from ._top.sorting import approx_top_k as approx_top_k, argsort as argsort, searchsorted as searchsorted, sort as sort
from ._top.values import (
    Assert as Assert,
    bitcast as bitcast,
    cast as cast,
    get_static_value as get_static_value,
    guarantee_const as guarantee_const,
    identity as identity,
    identity_n as identity_n,
    is_symbolic_tensor as is_symbolic_tensor,
    is_tensor as is_tensor,
    stop_gradient as stop_gradient,
)
from ._top.windows import (
    conv as conv,
    conv2d_backprop_filter_v2 as conv2d_backprop_filter_v2,
    conv2d_backprop_input_v2 as conv2d_backprop_input_v2,
    extract_volume_patches as extract_volume_patches,
)
from .data._optional import OptionalSpec as OptionalSpec
from .debugging import (
    assert_equal as assert_equal,
    assert_greater as assert_greater,
    assert_less as assert_less,
    assert_rank as assert_rank,
)
from .dtypes import complex as complex, saturate_cast as saturate_cast
from .graph_util import import_graph_def as import_graph_def
from .keras import initializers as initializers, losses as losses, metrics as metrics, optimizers as optimizers
from .linalg import (
    eig as eig,
    eigvals as eigvals,
    einsum as einsum,
    matmul as matmul,
    norm as norm,
    tensordot as tensordot,
)
from .linalg._functions import matrix_square_root as matrix_square_root
from .math import (
    abs as abs,
    acos as acos,
    acosh as acosh,
    add as add,
    add_n as add_n,
    argmax as argmax,
    argmin as argmin,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atan2 as atan2,
    atanh as atanh,
    cos as cos,
    cosh as cosh,
    cumsum as cumsum,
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
    scalar_mul as scalar_mul,
    sigmoid as sigmoid,
    sign as sign,
    sin as sin,
    sinh as sinh,
    sqrt as sqrt,
    square as square,
    subtract as subtract,
    tan as tan,
    tanh as tanh,
    truediv as truediv,
    truncatediv as truncatediv,
    truncatemod as truncatemod,
)
from .ragged import RaggedTensor as RaggedTensor, RaggedTensorSpec as RaggedTensorSpec
from .ragged._features import (
    ragged_fill_empty_rows as ragged_fill_empty_rows,
    ragged_fill_empty_rows_grad as ragged_fill_empty_rows_grad,
)
from .random._stateless import random_index_shuffle as random_index_shuffle
from .sparse._arithmetic import edit_distance as edit_distance
from .strings._elementwise import as_string as as_string, fingerprint as fingerprint

__version__: str
_FROM_KERAS: list[str]
