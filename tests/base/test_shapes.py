import pickle

import numpy as np
import pytest

from thalweg._engine.base.shapes import TensorShape

UNKNOWN = TensorShape(None)
PARTIAL = TensorShape([2, None])


@pytest.mark.parametrize(
    ("given", "dims"),
    [
        (None, None),
        (3, (3,)),
        (np.array(3), (3,)),
        (np.array([1, 2]), (1, 2)),
        (iter([np.int8(4), None]), (4, None)),
        (PARTIAL, (2, None)),
        (PARTIAL.dims, (2, None)),
    ],
)
def test_construction(given, dims):
    shape = TensorShape(given)
    assert repr(shape._dims) == repr(dims)  # so NumPy integers don't pass
    assert shape == TensorShape.of(dims) == pickle.loads(pickle.dumps(shape))
    assert hash(shape) == hash(dims)


@pytest.mark.parametrize(
    ("given", "error"), [([-1], ValueError), ([1.0], TypeError), ("a", TypeError), ([[1]], TypeError)]
)
def test_bad_sizes(given, error):
    with pytest.raises(error, match="dimension"):
        TensorShape(given)


def test_printing():
    assert [str(s) for s in (UNKNOWN, PARTIAL, TensorShape(3))] == ["<unknown>", "(2, None)", "(3,)"]
    assert [repr(s) for s in (UNKNOWN, PARTIAL)] == ["TensorShape(None)", "TensorShape([2, None])"]


def test_unknown_rank():
    assert not UNKNOWN and TensorShape([])
    assert UNKNOWN.rank is UNKNOWN.dims is UNKNOWN[0] is UNKNOWN.num_elements() is None
    assert UNKNOWN[1:] == UNKNOWN[-2:-1] == UNKNOWN + PARTIAL == UNKNOWN
    assert UNKNOWN[1:3] == UNKNOWN.with_rank(2) == [None, None]
    for use in (len, list, TensorShape.as_list, lambda shape: shape[::2]):
        with pytest.raises(ValueError, match="unknown rank"):
            use(UNKNOWN)


def test_sequence_behaviour():
    assert (PARTIAL[0], PARTIAL[-1], len(PARTIAL), PARTIAL.dims[0].value) == (2, None, 2, 2)
    assert (1,) + PARTIAL[::-1] + 5 == [1, None, 2, 5]
    assert PARTIAL != "text"
    assert TensorShape([2, 3]).num_elements() == 6


def test_combining():
    assert PARTIAL.merge_with([None, 3]) == [2, 3]
    assert UNKNOWN.merge_with(PARTIAL) == PARTIAL.merge_with(None) == PARTIAL
    assert PARTIAL.most_specific_compatible_shape([2, 3]) == PARTIAL
    assert PARTIAL.most_specific_common_supertype([TensorShape([2])]) == UNKNOWN
    assert TensorShape([2, 3]).is_subtype_of(PARTIAL) and PARTIAL.is_subtype_of(UNKNOWN)
    assert not PARTIAL.is_subtype_of(TensorShape([2, 3])) and not UNKNOWN.is_subtype_of(PARTIAL)


@pytest.mark.parametrize(
    ("method", "args"),
    [
        ("merge_with", ([3, 1],)),
        ("merge_with", ([2],)),
        ("with_rank", (1,)),
        ("with_rank_at_least", (3,)),
        ("with_rank_at_most", (1,)),
        ("assert_same_rank", ([2],)),
        ("assert_is_fully_defined", ()),
    ],
)
def test_failed_checks_show_the_shape(method, args):
    with pytest.raises(ValueError, match=r"\(2, None\)"):
        getattr(PARTIAL, method)(*args)
