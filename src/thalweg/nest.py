"""Working with nested lists, tuples and dictionaries."""

from thalweg._engine.base.nest import assert_same_structure, flatten, is_nested, map_structure, pack_sequence_as
