"""Shows where a program's time goes."""

from thalweg.profiler import experimental

__all__ = ["experimental"]
