"""Protocol buffers. They are apart from the other aliases, so that only their users load protobuf."""

from thalweg._engine.formats.messages import (  # noqa: F401
    AttrValue,
    GraphDef,
    HistogramProto,
    MetaGraphDef,
    NameAttrList,
    NodeDef,
    Summary,
    SummaryMetadata,
)
