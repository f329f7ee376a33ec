"""lazy_loader only takes names from within the package."""

from thalweg.dtypes.experimental import *  # noqa: F403
