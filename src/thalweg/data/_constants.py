"""The numbers that stand for something other than a count."""

from thalweg._engine.pipelines import stage

AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = stage.AUTOTUNE, stage.INFINITE, stage.UNKNOWN
