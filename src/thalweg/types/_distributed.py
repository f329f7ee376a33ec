"""`tf.types.experimental.distributed`: the types of values with a part for each replica."""

from thalweg.distribute._parts import Mirrored as Mirrored, PerReplica as PerReplica
