"""The default step, and the tools for defining a new kind of summary."""

from thalweg.summary._recording import get_step, set_step, summary_scope, write_raw_pb

__all__ = ["get_step", "set_step", "summary_scope", "write_raw_pb"]
