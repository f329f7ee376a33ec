"""Protocol buffers. They are apart from the other aliases, so that only their users load protobuf."""

from thalweg._engine.formats.messages import AttrValue, GraphDef, MetaGraphDef, NameAttrList, NodeDef  # noqa: F401
