"""What libraries that build on TensorFlow need beyond its public names."""

from thalweg.__internal__ import tracking
from thalweg._engine.core.composite import CompositeTensor
