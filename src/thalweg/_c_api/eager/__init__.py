"""The eager and unified APIs, and ops that are defined in C."""
