"""Stores the programs as TensorFlow builds them with V1 control flow. Run it as a module, with TensorFlow."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.graphs import programs

tf.compat.v1.disable_control_flow_v2()
stored = {}
for name in programs.PROGRAMS:
    graph_def = programs.build(tf, name)
    stored[name] = np.frombuffer(graph_def.SerializeToString(deterministic=True), np.uint8)
    stored |= {f"{name}/{i}": y for i, y in enumerate(programs.results(tf, programs.imported(tf, graph_def)))}
np.savez_compressed(Path(__file__).parent / "v1_graphs.npz", **stored)
