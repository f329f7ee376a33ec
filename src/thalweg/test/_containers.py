"""TestCase's assertions about Python's containers and strings, which TensorFlow's class inherits from absl."""

import json
import re
import unittest
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Any


class ContainerAssertions(unittest.TestCase):
    """The ones that the tests of models use."""

    def _expect(self, ok: Any, claim: str, msg: Any, *values: Any) -> None:
        """Fails unless `ok`. Each `{}` in the claim shows one of the values."""
        if not ok:
            self.fail(f"Expected {claim.format(*map(repr, values))}" + (f" : {msg}" if msg else ""))

    def _length(self, container: Any, msg: Any) -> int:
        self._expect(isinstance(container, Sized), "{} to have a length", msg, container)
        return len(container)

    def assertLen(self, container: Any, expected_len: int, msg: Any = None) -> None:
        """It has this many items."""
        length = self._length(container, msg)
        self._expect(length == expected_len, "{} items, but {} has {}", msg, expected_len, container, length)

    def assertEmpty(self, container: Any, msg: Any = None) -> None:
        """It has no items."""
        self.assertLen(container, 0, msg)

    def assertNotEmpty(self, container: Any, msg: Any = None) -> None:
        """It has some items."""
        self._expect(self._length(container, msg), "some items in {}", msg, container)

    def assertBetween(self, value: Any, minv: Any, maxv: Any, msg: Any = None) -> None:
        """`minv <= value <= maxv`."""
        self._expect(minv <= value <= maxv, "{} to lie from {} to {}", msg, value, minv, maxv)

    def assertStartsWith(self, actual: Any, expected_start: Any, msg: Any = None) -> None:
        """The text has this prefix."""
        self._expect(actual.startswith(expected_start), "{} to start with {}", msg, actual, expected_start)

    def assertNotStartsWith(self, actual: Any, unexpected_start: Any, msg: Any = None) -> None:
        """The text lacks this prefix."""
        self._expect(not actual.startswith(unexpected_start), "{} not to start with {}", msg, actual, unexpected_start)

    def assertEndsWith(self, actual: Any, expected_end: Any, msg: Any = None) -> None:
        """The text has this suffix."""
        self._expect(actual.endswith(expected_end), "{} to end with {}", msg, actual, expected_end)

    def assertNotEndsWith(self, actual: Any, unexpected_end: Any, msg: Any = None) -> None:
        """The text lacks this suffix."""
        self._expect(not actual.endswith(unexpected_end), "{} not to end with {}", msg, actual, unexpected_end)

    def assertIsSubclass(self, cls: type, superclass: Any, msg: Any = None) -> None:
        """`issubclass(cls, superclass)`."""
        self._expect(issubclass(cls, superclass), "{} to derive from {}", msg, cls, superclass)

    def assertNotIsSubclass(self, cls: type, superclass: Any, msg: Any = None) -> None:
        """`not issubclass(cls, superclass)`."""
        self._expect(not issubclass(cls, superclass), "{} not to derive from {}", msg, cls, superclass)

    def assertContainsSubset(self, expected_subset: Iterable[Any], actual_set: Iterable[Any], msg: Any = None) -> None:
        """Each item of the first is in the second."""
        actual = list(actual_set)
        missing = [item for item in expected_subset if item not in actual]
        self._expect(not missing, "{} among {}", msg, missing, actual)

    def assertSameElements(self, expected_seq: Iterable[Any], actual_seq: Iterable[Any], msg: Any = None) -> None:
        """Each has the items of the other, in any order and any number of times."""
        expected, actual = list(expected_seq), list(actual_seq)
        self.assertContainsSubset(expected, actual, msg)
        self.assertContainsSubset(actual, expected, msg)

    def assertNoCommonElements(self, expected_seq: Iterable[Any], actual_seq: Iterable[Any], msg: Any = None) -> None:
        """No item is in both."""
        common = set(expected_seq) & set(actual_seq)
        self._expect(not common, "no common items, but both have {}", msg, common)

    def assertSequenceStartsWith(self, prefix: Sequence[Any], whole: Sequence[Any], msg: Any = None) -> None:
        """The second begins with the items of the first. An empty prefix only fits an empty sequence."""
        self.assertSequenceEqual(prefix, whole[: len(prefix) or None], msg)

    def assertContainsSubsequence(self, container: Iterable[Any], subsequence: Iterable[Any], msg: Any = None) -> None:
        """The items appear in this order, perhaps with others between them."""
        remaining, wanted = iter(items := list(container)), list(subsequence)
        self._expect(all(item in remaining for item in wanted), "{} in that order in {}", msg, wanted, items)

    def assertContainsExactSubsequence(
        self, container: Iterable[Any], subsequence: Iterable[Any], msg: Any = None
    ) -> None:
        """The items appear in this order, with none between them."""
        items, wanted = list(container), list(subsequence)
        found = any(items[i : i + len(wanted)] == wanted for i in range(len(items) + 1))
        self._expect(found, "the run {} in {}", msg, wanted, items)

    def assertContainsInOrder(self, strings: Any, target: Any, msg: Any = None) -> None:
        """The texts appear in the target in this order."""
        texts = [strings] if isinstance(strings, str | bytes) else strings
        found = re.search(".*".join(re.escape(str(text)) for text in texts), str(target), re.DOTALL)
        self._expect(found, "{} in that order in {}", msg, strings, target)

    def assertRegexMatch(self, actual_str: Any, regexes: Sequence[Any], message: Any = None) -> None:
        """Some part of the text matches one of the regular expressions."""
        found = any(re.search(regex, actual_str, re.MULTILINE) for regex in regexes)
        self._expect(found, "{} to match one of {}", message, actual_str, regexes)

    def assertSequenceAlmostEqual(
        self, expected_seq: Any, actual_seq: Any, places: int | None = None, msg: Any = None, delta: Any = None
    ) -> None:
        """`assertAlmostEqual` holds for each pair of items."""
        self.assertLen(actual_seq, len(expected_seq), msg)
        for expected, actual in zip(expected_seq, actual_seq):
            self.assertAlmostEqual(expected, actual, places=places, msg=msg, delta=delta)

    def assertDictAlmostEqual(
        self, a: Any, b: Any, places: int | None = None, msg: Any = None, delta: Any = None
    ) -> None:
        """The keys are the same, and `assertAlmostEqual` holds for each pair of values."""
        self.assertCountEqual(a, b, msg)
        self.assertSequenceAlmostEqual(list(a.values()), [b[key] for key in a], places, msg, delta)

    def assertMappingEqual(self, a: Mapping[Any, Any], b: Mapping[Any, Any], msg: Any = None) -> None:
        """Two mappings, of any classes, have equal items."""
        self.assertEqual(dict(a), dict(b), msg)

    def assertJsonEqual(self, first: str, second: str, msg: Any = None) -> None:
        """Two JSON texts have equal values."""
        self.assertEqual(json.loads(first), json.loads(second), msg)

    @contextmanager
    def _raising_exactly(self, expected_exception: Any, message: str) -> Iterator[Any]:
        with self.assertRaises(expected_exception) as caught:
            yield caught
        self.assertEqual(message, str(caught.exception))

    def assertRaisesWithLiteralMatch(
        self,
        expected_exception: Any,
        expected_exception_message: str,
        callable_obj: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """The call, or else the `with` block, raises this exception with just this message."""
        manager = self._raising_exactly(expected_exception, expected_exception_message)
        if callable_obj is None:
            return manager
        with manager:
            callable_obj(*args, **kwargs)
        return None

    assertItemsEqual = unittest.TestCase.assertCountEqual
    assertRaisesRegexp = unittest.TestCase.assertRaisesRegex
