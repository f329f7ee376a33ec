"""The versions of Thalweg, of its code generator, and of the GraphDef format that it writes."""

import importlib.metadata

import thalweg
from thalweg._engine.formats.values import GRAPH_VERSIONS
from thalweg._listing import listing

__dir__ = listing(__name__)


VERSION = thalweg.__version__
COMPILER_VERSION = f"llvmlite {importlib.metadata.version('llvmlite')}"
GRAPH_DEF_VERSION = GRAPH_VERSIONS["producer"]
GRAPH_DEF_VERSION_MIN_CONSUMER = GRAPH_VERSIONS["min_consumer"]
GRAPH_DEF_VERSION_MIN_PRODUCER = 0  # graphs of any age are read
