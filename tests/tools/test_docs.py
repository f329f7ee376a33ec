"""The parts of the docs that the code can vouch for."""

import re

import pytest

from scripts.write_coverage import MARK, PAGE, lists
from tests.alias.processes import ROOT, python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for marked, code in FENCED.findall(page.read_text("utf-8")) if marked == language]


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def test_the_lists_of_names_and_ops_are_current():
    _, mark, generated = PAGE.read_text(encoding="utf-8").partition(MARK)
    assert mark, "The page has lost its marker line."
    assert generated.splitlines() == lists().splitlines(), "Run scripts/write_coverage.py."


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_examples_run_and_print_what_they_say(page, tmp_path):
    script = "\n".join(blocks(page, "python"))
    (tmp_path / "example.py").write_text(script, "utf-8")
    printed = python(tmp_path, "example.py", THALWEG_RUNS_DATABASE="runs.db", THALWEG_RUNS_QUEUE="queue").stdout
    promised = re.findall(r"(?m)^ *print\(.*\)  # (.*)", script)
    assert re.search(".*".join(map(re.escape, promised)), printed, re.DOTALL), printed


def test_the_guide_quotes_the_source_and_the_compiler(tmp_path):
    guide = ROOT / "docs/guide.md"
    for block in blocks(guide, "py"):
        path, _, quoted = block.removeprefix("# ").partition("\n")
        assert quoted in (ROOT / "src/thalweg" / path).read_text("utf-8")
    (tmp_path / "example.py").write_text(blocks(guide, "python")[0], "utf-8")
    listed = python(tmp_path, "example.py", THALWEG_DEBUG="stages").stderr
    for block in blocks(guide, "text"):
        assert block in re.sub(r" at .*example\.py", " at example.py", listed)
