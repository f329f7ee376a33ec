"""TensorFlow 1's top-level names for what is now in `tf.linalg` and `tf.signal`."""

from thalweg import linalg, signal

cholesky = linalg.cholesky
cholesky_solve = linalg.cholesky_solve
cross = linalg.cross
diag = linalg.tensor_diag
diag_part = linalg.tensor_diag_part
matrix_band_part = linalg.band_part
matrix_determinant = linalg.det
matrix_diag = linalg.diag
matrix_diag_part = linalg.diag_part
matrix_inverse = linalg.inv
matrix_set_diag = linalg.set_diag
matrix_solve = linalg.solve
matrix_solve_ls = linalg.lstsq
matrix_transpose = linalg.matrix_transpose
matrix_triangular_solve = linalg.triangular_solve
qr = linalg.qr
self_adjoint_eig = linalg.eigh
self_adjoint_eigvals = linalg.eigvalsh
svd = linalg.svd
trace = linalg.trace

fft = signal.fft
fft2d = signal.fft2d
fft3d = signal.fft3d
ifft = signal.ifft
ifft2d = signal.ifft2d
ifft3d = signal.ifft3d
