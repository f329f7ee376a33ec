"""The small set of operations that NumPy runs and the compiler compiles, and their graph."""
