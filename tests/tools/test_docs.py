"""The parts of docs/ that the code can vouch for."""

from scripts.write_coverage import MARK, PAGE, lists


def test_the_lists_of_names_and_ops_are_current():
    _, mark, generated = PAGE.read_text(encoding="utf-8").partition(MARK)
    assert mark, "The page has lost its marker line."
    assert generated.splitlines() == lists().splitlines(), "Run scripts/write_coverage.py."
