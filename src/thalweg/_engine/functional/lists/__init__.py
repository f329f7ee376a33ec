"""TensorLists. Eagerly a list is loose, with an array for each element. Compiled, it is packed into buffers."""
