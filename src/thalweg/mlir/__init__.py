"""`tf.mlir`: functions as MLIR text."""

from thalweg.mlir import experimental as experimental
