"""Native loops for host ops whose work neither NumPy nor the primitives can express, such as hashing."""
