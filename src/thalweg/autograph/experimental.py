"""Instructions to AutoGraph."""

from thalweg._engine.functional.autograph.conversion import Feature
from thalweg._engine.functional.autograph.directives import do_not_convert, set_loop_options

__all__ = ["Feature", "do_not_convert", "set_loop_options"]
