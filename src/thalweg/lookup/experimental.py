"""Tables that can be changed."""

from thalweg.lookup._mutable import DenseHashTable as DenseHashTable, MutableHashTable as MutableHashTable
