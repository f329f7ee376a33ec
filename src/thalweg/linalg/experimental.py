"""Iterative solvers."""

from thalweg.linalg._iterative import conjugate_gradient as conjugate_gradient
