"""Functions that `tf.io` has too. lazy_loader can take names only from within a package."""

from thalweg.io._graphs import match_filenames_once, write_graph  # noqa: F401
