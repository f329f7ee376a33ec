"""Dumps for TensorBoard's debugger."""

from thalweg.debugging._dumps import disable_dump_debug_info, enable_dump_debug_info

__all__ = ["disable_dump_debug_info", "enable_dump_debug_info"]
