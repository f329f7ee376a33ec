"""Runs a function of one element on a whole batch, by replacing each op with ops on batches."""

from thalweg._engine.autodiff.batching import arrays, elementwise, folding, indexing, matrices, parsing, products
from thalweg._engine.autodiff.batching.batch import RULES, Batch, Call, NoRule, Value, rule, trace
