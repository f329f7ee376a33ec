"""What libraries that build on TensorFlow need beyond its public names."""

from thalweg._engine.core.composite import CompositeTensor
