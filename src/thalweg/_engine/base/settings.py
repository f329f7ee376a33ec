"""The environment variables that the engine obeys, which docs/settings.md describes, and what programs have set."""

import functools
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

_DEBUG_TOPICS = ("stages", "llvm", "times")
MOST_THREADS = 1024


class _Process:
    """What `tf.config` and `tf.debugging` have chosen, for all threads."""

    threads = 0  # 0 leaves it to THALWEG_THREADS, or else to the machine
    threads_are_fixed = False  # code has been generated for the count
    require_seeds = False
    filter_tracebacks = True
    tensor_float_32 = True  # a GPU may round the operands of float32 products to 11 bits
    gpu_bytes: float = math.inf  # the most memory to take on the GPU
    gpu_is_hidden = False
    debug_datasets = False  # their functions run eagerly, and on no other thread


class _Thread(threading.local):
    alone = False  # native code that this thread calls doesn't use the pool


PROCESS, THREAD = _Process(), _Thread()


def debugging(topic: str) -> bool:
    """Whether THALWEG_DEBUG asks for this topic."""
    asked = os.environ.get("THALWEG_DEBUG", "").lower().replace(",", " ").split()
    for word in asked:
        if word not in (*_DEBUG_TOPICS, "all"):
            raise ValueError(f"THALWEG_DEBUG holds {word!r}. Its topics are {', '.join(_DEBUG_TOPICS)} and all.")
    return topic in asked or "all" in asked


def debug(topic: str, title: str, text: Callable[[], object]) -> None:
    """Prints a titled section to standard error, if its topic is asked for."""
    if debugging(topic):
        print(f"== {title} ==\n{text()}", file=sys.stderr)


def threads() -> int | None:
    """The thread count that the program or THALWEG_THREADS asks for. After this, the program can't change it."""
    PROCESS.threads_are_fixed = True
    if PROCESS.threads:
        return PROCESS.threads
    text = os.environ.get("THALWEG_THREADS", "").strip()
    if text and not (text.isdecimal() and 1 <= int(text) <= MOST_THREADS):
        raise ValueError(f"THALWEG_THREADS must be a whole number from 1 to {MOST_THREADS}, not {text!r}.")
    return int(text) if text else None


def _cgroup_quota() -> float:
    """How many CPUs' worth of time this container may use."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1
        try:
            quota, period = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split()
        except (OSError, ValueError):
            continue
        return int(quota) / int(period) if quota.isdecimal() else math.inf
    return math.inf


@functools.cache
def cores() -> int:
    """How many threads the machine lets this process run at once."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(allowed, _cgroup_quota()))


@functools.cache
def vector_bits() -> int | None:
    """The widest vectors that THALWEG_VECTOR_BITS allows."""
    text = os.environ.get("THALWEG_VECTOR_BITS", "").strip()
    if text not in ("", "128", "256", "512"):
        raise ValueError(f"THALWEG_VECTOR_BITS must be 128, 256 or 512, not {text!r}.")
    return int(text) if text else None


def cache_dir() -> str | None:
    """The folder that THALWEG_CACHE_DIR names."""
    return os.environ.get("THALWEG_CACHE_DIR") or None


def check_unseeded(problem: type[Exception] = RuntimeError) -> None:
    """Call this before taking entropy from the system. It raises if the program has asked for determinism."""
    if PROCESS.require_seeds:
        raise problem("Op determinism is enabled, so random ops need a seed. Call tf.random.set_seed first")
