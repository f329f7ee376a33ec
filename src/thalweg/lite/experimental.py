"""`tf.lite.experimental`."""

from thalweg.lite._interpreter import OpResolverType as OpResolverType
