"""The message classes that users handle, under TensorFlow's names."""

from thalweg._engine.formats.schemas import message

AttrValue = message("AttrValue")
GraphDef = message("GraphDef")
MetaGraphDef = message("MetaGraphDef")
NameAttrList = message("NameAttrList")
NodeDef = message("NodeDef")
