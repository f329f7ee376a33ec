"""Workloads that show whether speed holds on models that the compiler was not tuned for.

Whoever tunes the compiler must not read or profile them. Once one has guided a change, replace it with another.
"""
