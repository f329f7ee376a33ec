from . import keras as keras
from ._run import Run as Run
