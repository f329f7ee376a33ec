# lazy_loader reads these imports. Type checkers count a name as exported only in the form `x as x`.
from . import dlpack as dlpack
from ._ops import register_numpy_op as register_numpy_op, register_op as register_op
from ._passes import (
    register_graph_pass as register_graph_pass,
    rewrite_graph as rewrite_graph,
    unregister_graph_pass as unregister_graph_pass,
)
