"""`tf.distribute.experimental`."""

from thalweg.distribute._values import (
    CommunicationImplementation as CommunicationImplementation,
    CommunicationOptions as CommunicationOptions,
    ValueContext as ValueContext,
)
