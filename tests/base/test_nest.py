from collections import Counter, OrderedDict, UserDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from types import MappingProxyType, SimpleNamespace

import pytest

from thalweg._engine.base import nest

Point = namedtuple("Point", "y x")


@dataclass
class Record:
    """Has what the attrs package would give it."""

    a: int
    b: int
    __attrs_attrs__ = tuple(SimpleNamespace(name=name, alias=name, kw_only=name == "b") for name in "ab")


@dataclass
class Masked:
    label: str
    parts: tuple

    def __tf_flatten__(self):
        return self.label, self.parts

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(metadata, components)


@pytest.mark.parametrize(
    "structure",
    [
        [1, (2, [], {})],
        {"b": 2, "a": [1]},
        Point(1, 2),
        Record(1, 2),
        deque([1, 2]),
        OrderedDict(b=2, a=1),
        defaultdict(list, b=2, a=1),
        Counter(b=2, a=1),
        UserDict(b=2, a=1),
        MappingProxyType({"b": 2, "a": 1}),
    ],
)
def test_round_trip(structure):
    leaves, treedef = nest.split(structure)
    assert leaves == nest.flatten(structure) == [1, 2]
    assert repr(nest.join(treedef, leaves)) == repr(structure)
    assert treedef in {nest.split(nest.map_structure(str, structure))[1]}


@pytest.mark.parametrize("leaf", ["ab", b"ab", None, {1}, Record, Masked("m", (1,))])
def test_leaves(leaf):
    assert not nest.is_nested(leaf)
    assert nest.flatten(leaf) == [leaf]
    assert nest.pack_sequence_as(leaf, [[5]]) == [5]


def test_views_come_back_as_lists():
    assert nest.map_structure(str, (range(2), {1: 2}.items())) == (["0", "1"], [("1", "2")])


def test_what_treedefs_tell_apart():
    assert nest.split({"a": 1, "b": 2})[1] == nest.split({"b": 1, "a": 2})[1]
    distinct = [1, [1], (1,), [[1]], {"a": 1}, {"b": 1}, OrderedDict(a=1, b=2), OrderedDict(b=1, a=2)]
    assert len({nest.split(structure)[1] for structure in distinct}) == len(distinct)


def test_paths():
    found = nest.flatten_with_paths({"p": Point(1, [2]), "m": Masked("m", (3,))}, expand_composites=True)
    assert found == [(("m", 0), 3), (("p", "y"), 1), (("p", "x", 0), 2)]


def test_composites():
    value = [Masked("m", (1, [2]))]
    assert nest.map_structure(lambda a, b: a + b, value, value, expand_composites=True) == [Masked("m", (2, [4]))]
    with pytest.raises(ValueError, match="Masked and tuple"):
        nest.assert_same_structure(value, [(1, [2])], check_types=False, expand_composites=True)


@pytest.mark.parametrize(
    ("a", "b", "checked", "unchecked"),
    [
        (Point(1, 2), namedtuple("Point", "y x")(1, 2), None, None),
        ({"a": 1}, UserDict(a=1), None, None),
        ([1], (1,), TypeError, None),
        (Point(1, 2), (1, 2), TypeError, None),
        ({"a": 1}, {"b": 1}, ValueError, None),
        ([1], [1, 2], ValueError, ValueError),
        ([1], 1, ValueError, ValueError),
    ],
)
def test_comparison(a, b, checked, unchecked):
    for check_types, error in ((True, checked), (False, unchecked)):
        if error is None:
            nest.assert_same_structure([a], [b], check_types)
        else:
            with pytest.raises(error, match=r"differ at \[0\]"):
                nest.assert_same_structure([a], [b], check_types)


def test_bad_arguments():
    for values in ([1], [1, 2, 3]):
        with pytest.raises(ValueError, match=f"2 leaves, but {len(values)}"):
            nest.pack_sequence_as((0, 0), values)
    with pytest.raises(TypeError, match="flat_sequence"):
        nest.pack_sequence_as([0], "a")
    with pytest.raises(TypeError, match="sortable"):
        nest.flatten({1: 0, "a": 0})


@pytest.mark.parametrize(
    "use", [nest.flatten, nest.split, nest.flatten_with_paths, lambda s: nest.assert_same_structure(s, s)]
)
def test_cycles(use):
    loop = [1]
    loop.append({"again": loop})
    with pytest.raises(ValueError, match="contains itself"):
        use(loop)
