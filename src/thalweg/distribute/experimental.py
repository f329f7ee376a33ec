"""`tf.distribute.experimental`."""

from thalweg.distribute._values import ValueContext as ValueContext
