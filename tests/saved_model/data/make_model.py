"""Writes the SavedModel `tiny` beside this file. Run it with real TensorFlow."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


class Tiny(tf.Module):
    def __init__(self):
        self.weights = [tf.Variable([1.0, 2.0], name="gain")]
        self.state = {"calls": tf.Variable(0, trainable=False, name="calls")}
        self.offset = tf.constant([10.0, 20.0])

    @tf.function
    def __call__(self, x, count=False):
        if count:
            self.state["calls"].assign_add(1)
        return x * self.weights[0] + self.offset


def trim(path):
    """Drops the larger half of the file: the saver, the signatures' session graph, and the descriptions of ops."""
    saved = SavedModel.FromString(path.read_bytes())
    meta_graph = saved.meta_graphs[0]
    meta_graph.meta_info_def.ClearField("stripped_op_list")
    for field in ("saver_def", "signature_def", "collection_def"):
        meta_graph.ClearField(field)
    nodes, functions = meta_graph.graph_def.node, meta_graph.graph_def.library.function
    constants = {node.constant.operation for node in meta_graph.object_graph_def.nodes}
    for node in [node for node in nodes if node.name not in constants]:
        nodes.remove(node)
    for function in [function for function in functions if "_traced_" in function.signature.name]:
        functions.remove(function)
    path.write_bytes(saved.SerializeToString(deterministic=True))


if __name__ == "__main__":
    model, rows = Tiny(), tf.TensorSpec([None, 2], name="x")
    model.__call__.get_concrete_function(rows, count=True)
    folder = Path(__file__).with_name("tiny")
    tf.saved_model.save(model, str(folder), signatures=model.__call__.get_concrete_function(rows))
    trim(folder / "saved_model.pb")
    (folder / "fingerprint.pb").unlink()
    (folder / "assets").rmdir()
