"""Code generation: the kernel language, the CPU target and the object cache."""
