"""`tf.xla`: the older ways to ask for compilation. The compiler is Thalweg's own."""

from thalweg.xla import experimental as experimental
