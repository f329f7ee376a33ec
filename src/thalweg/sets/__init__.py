"""Operations on tensors whose rows, along the last axis, are sets."""

from thalweg.sets._operations import difference, intersection, size, union
