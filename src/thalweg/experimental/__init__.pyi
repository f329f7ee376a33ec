from . import dlpack
from ._ops import register_numpy_op, register_op
from ._passes import register_graph_pass, rewrite_graph, unregister_graph_pass
