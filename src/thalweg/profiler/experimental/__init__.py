"""Takes profiles: a trace that Perfetto opens, and a table of kernels by time."""

from thalweg.profiler._profiles import Profile, ProfilerOptions, Trace, kernel_times, start, stop
from thalweg.profiler.experimental import client, server

__all__ = ["Profile", "ProfilerOptions", "Trace", "client", "kernel_times", "server", "start", "stop"]
