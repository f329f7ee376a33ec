"""The run log: a summary writer that records runs, their metrics and their checkpoints in SQL. See docs/runs.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
