"""The CPU target: kernels, the thread pool, and regions that Python can call."""
