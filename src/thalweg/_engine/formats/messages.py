"""The message classes that users handle, under TensorFlow's names."""

from thalweg._engine.formats.schemas import message

AttrValue = message("AttrValue")
BytesList = message("BytesList")
Example = message("Example")
Feature = message("Feature")
FeatureList = message("FeatureList")
FeatureLists = message("FeatureLists")
Features = message("Features")
FloatList = message("FloatList")
GraphDef = message("GraphDef")
HistogramProto = message("HistogramProto")
Int64List = message("Int64List")
MetaGraphDef = message("MetaGraphDef")
NameAttrList = message("NameAttrList")
NodeDef = message("NodeDef")
SequenceExample = message("SequenceExample")
Summary = message("Summary")
SummaryMetadata = message("SummaryMetadata")
