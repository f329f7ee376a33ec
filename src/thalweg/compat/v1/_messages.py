"""Protocol buffers. They are apart from the other aliases, so that only their users load protobuf."""

from thalweg._engine.formats.messages import (  # noqa: F401
    AttrValue,
    Event,
    GraphDef,
    HistogramProto,
    LogMessage,
    MetaGraphDef,
    NameAttrList,
    NodeDef,
    SessionLog,
    Summary,
    SummaryMetadata,
)
