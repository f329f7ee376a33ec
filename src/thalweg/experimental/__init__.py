"""Names that TensorFlow marks as experimental, and the registries through which users extend Thalweg."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
