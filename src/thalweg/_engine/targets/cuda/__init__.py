"""The target for NVIDIA's GPUs. docs/gpu.md explains it."""
