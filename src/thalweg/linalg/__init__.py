"""Linear algebra."""

from thalweg.linalg._contractions import einsum, tensordot
from thalweg.linalg._matrices import matmul, matrix_transpose, matvec
from thalweg.linalg._norms import global_norm
from thalweg.math import l2_normalize
