"""`tf.saved_model.experimental`, which once held `save`."""

from thalweg.compat._sharing import share
from thalweg.saved_model import save  # noqa: F401

__getattr__, __dir__ = share(__name__, "thalweg.saved_model.experimental")
