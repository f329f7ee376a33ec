"""Compares a run's outcomes with `known_failures.toml`."""

import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

KNOWN = tomllib.loads(Path(__file__).with_name("known_failures.toml").read_text())


def read_outcomes(folder: Path) -> dict[str, bool]:
    """Whether each test that wasn't skipped passed. One with subtests has several lines, and all must pass."""
    passed: dict[str, bool] = {}
    for path in sorted(folder.glob("*.tsv")):
        for line in path.read_text().splitlines():
            outcome, test, _ = line.split("\t", 2)
            if outcome != "skipped":
                passed[test] = passed.get(test, True) and outcome == "passed"
    return passed


def cause(test: str, *sections: str) -> str | None:
    """The cause of the first group in those sections that lists the test."""
    groups = (group for section in sections for group in KNOWN[section])
    return next((x["cause"] for x in groups if _fits(test, x["tests"]) and not _fits(test, x.get("except", []))), None)


def _fits(test: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(test, pattern) for pattern in patterns)


def judge_thalweg(suite: str, passed: dict[str, bool]) -> bool:
    """Prints the score and the failures by cause. Returns whether all of them are listed."""
    counted = [test for test in passed if not cause(test, "tensorflow")]
    failures = {test: cause(test, "thalweg", "unsteady") for test in counted if not passed[test]}
    score = len(counted) - len(failures)
    print(f"{suite}: {score} / {len(counted)} of the tests that pass on TensorFlow ({score / (len(counted) or 1):.2%})")
    for reason, count in Counter(filter(None, failures.values())).most_common():
        print(f"{count:7}  {reason}")
    _list("Listed as failing, but passed", [test for test in counted if passed[test] and cause(test, "thalweg")])
    unlisted = [test for test, reason in failures.items() if not reason]
    _list("FAILED, and not listed", unlisted)
    return bool(counted) and not unlisted


def judge_tensorflow(suite: str, passed: dict[str, bool]) -> bool:
    """Returns whether the tests that fail on TensorFlow are exactly those that the list says do."""
    print(f"{suite}: {sum(passed.values())} tests pass on TensorFlow, of {len(passed)}")
    excused = [test for test, ok in passed.items() if ok and cause(test, "tensorflow")]
    unlisted = [test for test, ok in passed.items() if not ok and not cause(test, "tensorflow", "unsteady")]
    _list("Listed as failing on TensorFlow, but PASSED", excused)
    _list("FAILED on TensorFlow, and not listed", unlisted)
    return bool(passed) and not excused and not unlisted


def _list(heading: str, tests: list[str]) -> None:
    if tests:
        print(f"{heading}:", *sorted(tests), sep="\n    ")
