"""The APIs of TensorFlow 1 and 2, under names that don't depend on the version."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["v1", "v2"])
