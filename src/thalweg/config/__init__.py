"""Settings for the whole process."""

from thalweg._engine.tracing.function import functions_run_eagerly, run_functions_eagerly
