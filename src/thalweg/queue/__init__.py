"""Queues that pass tensors between threads."""

from thalweg.queue._base import QueueBase as QueueBase
from thalweg.queue._kinds import (
    FIFOQueue as FIFOQueue,
    PaddingFIFOQueue as PaddingFIFOQueue,
    PriorityQueue as PriorityQueue,
    RandomShuffleQueue as RandomShuffleQueue,
)
