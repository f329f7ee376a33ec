"""How many threads ops use. Set this before the first function or large op is compiled."""

import operator

from thalweg._engine.base.settings import MOST_THREADS, PROCESS
from thalweg._listing import listing

__dir__ = listing(__name__)


_inter_op_threads = 0


def _checked(num_threads: int, current: int) -> int:
    if not 0 <= (count := operator.index(num_threads)) <= MOST_THREADS:
        raise ValueError(f"num_threads must be from 0 to {MOST_THREADS}, not {count}.")
    if PROCESS.threads_are_fixed and count != current:
        raise RuntimeError("The thread count can't be changed once code has been compiled for it. Set it first.")
    return count


def get_intra_op_parallelism_threads() -> int:
    """The size that was set for the thread pool, or 0 if none was."""
    return PROCESS.threads


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Sets how many threads share an op's work. With 0, THALWEG_THREADS or the available CPUs decide."""
    PROCESS.threads = _checked(num_threads, PROCESS.threads)


def get_inter_op_parallelism_threads() -> int:
    """What `set_inter_op_parallelism_threads` last set."""
    return _inter_op_threads


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Stores the count. A function's ops run one after another, each on the whole pool."""
    global _inter_op_threads
    _inter_op_threads = _checked(num_threads, _inter_op_threads)
