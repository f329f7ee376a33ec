"""`tf.graph_util`, with TensorFlow 1's ways to cut and freeze a GraphDef."""

from thalweg.compat._sharing import share
from thalweg.compat.v1._freezing import convert_variables_to_constants, extract_sub_graph  # noqa: F401

__getattr__, __dir__ = share(__name__, "thalweg.graph_util")
