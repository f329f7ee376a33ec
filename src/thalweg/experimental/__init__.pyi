# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from . import dlpack as dlpack, extension_type as extension_type, numpy as numpy
from ._asynchronous import async_clear_error as async_clear_error, async_scope as async_scope
from ._dispatch import (
    dispatch_for_api as dispatch_for_api,
    dispatch_for_binary_elementwise_apis as dispatch_for_binary_elementwise_apis,
    dispatch_for_binary_elementwise_assert_apis as dispatch_for_binary_elementwise_assert_apis,
    dispatch_for_unary_elementwise_apis as dispatch_for_unary_elementwise_apis,
    unregister_dispatch_for as unregister_dispatch_for,
)
from ._dtypes import (
    float4_e2m1fn as float4_e2m1fn,
    float8_e4m3b11fnuz as float8_e4m3b11fnuz,
    float8_e4m3fn as float8_e4m3fn,
    float8_e4m3fnuz as float8_e4m3fnuz,
    float8_e5m2 as float8_e5m2,
    float8_e5m2fnuz as float8_e5m2fnuz,
    int2 as int2,
    int4 as int4,
    uint2 as uint2,
    uint4 as uint4,
)
from ._ops import register_numpy_op as register_numpy_op, register_op as register_op
from ._optional import Optional as Optional
from ._passes import (
    register_graph_pass as register_graph_pass,
    rewrite_graph as rewrite_graph,
    unregister_graph_pass as unregister_graph_pass,
)
from ._rows import DynamicRaggedShape as DynamicRaggedShape, RowPartition as RowPartition
from ._structured import StructuredTensor as StructuredTensor
from .extension_type._batching import (
    BatchableExtensionType as BatchableExtensionType,
    ExtensionTypeBatchEncoder as ExtensionTypeBatchEncoder,
)
from .extension_type._types import ExtensionType as ExtensionType, ExtensionTypeSpec as ExtensionTypeSpec
