"""The APIs of TensorFlow 1 and 2, under names that don't depend on the version."""

import lazy_loader

_HELPERS = ["as_bytes", "as_str", "as_str_any", "as_text", "dimension_value", "path_to_str"]
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["v1", "v2"], {"_helpers": _HELPERS})
