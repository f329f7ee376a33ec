"""Measures Thalweg and its peers, one process at a time, and prints Markdown tables.

Exits with 1 if any answer is wrong or can't be checked, or if Thalweg gives no result.
"""

import argparse
import json
import re
import sys
from pathlib import Path

from benchmarks import answers, calls, process, report, suite
from benchmarks.frameworks import PEERS, TENSORFLOW, THALWEG


def _slug(name):
    return re.sub(r"[^a-z]", "", name.lower())


def _peers(text):
    known = {_slug(peer): peer for peer in PEERS}
    try:
        return {TENSORFLOW, *(known[_slug(name)] for name in text.split(",") if name)}
    except KeyError as error:
        raise argparse.ArgumentTypeError(f"no peer is called {error}; choose from {', '.join(known)}") from None


def _measure(case, peers):
    results = {}
    for framework in (*(peer for peer in case.peers if peer in peers), THALWEG):
        print(f"{case.group}/{case.name}: {framework}", file=sys.stderr)
        results[framework] = result = case.run(framework, case.name)
        log = result.pop("log", "")
        if framework == THALWEG:
            sys.stderr.write(log)
    expected = results[TENSORFLOW].get("answer")
    for result in results.values():
        if "answer" not in result:
            continue
        answer = result.pop("answer")
        if expected is None:
            result.clear()
            result["error"] = "TensorFlow gave no answer to check against"
        else:
            result["correct"] = answers.all_agree(answer, expected)
    return results


def _failed(results):
    return "error" in results[THALWEG] or any(result.get("correct") is False for result in results.values())


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="cases with TEXT in GROUP/NAME, as in training/mlp")
    parser.add_argument(
        "--peers", type=_peers, default=PEERS, metavar="A,B", help="as in jax,tf-xla; TensorFlow and Thalweg always run"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()
    labelled = {f"{case.group}/{case.name}": case for case in suite.cases()}
    cases = [case for label, case in labelled.items() if options.only.lower() in label.lower()]
    if not cases:
        parser.error(f"no case matches {options.only!r}. The cases are:\n  " + "\n  ".join(labelled))

    groups = {}
    for case in cases:
        groups.setdefault(case.group, {})[case.name] = _measure(case, options.peers)
    peak = process.run("peak:run") if "matmul" in groups else None

    for table in suite.TABLES:
        if table.group in groups:
            print(report.table(table, groups[table.group]))
    if peak:
        print(report.matmul_rates(groups["matmul"][calls.MATMUL], peak))
    for rows in groups.values():
        for problem in report.problems(rows):
            print(problem)
    if options.json:
        options.json.write_text(json.dumps({"results": groups, "fma_peak": peak}, indent=1) + "\n")
    return int(any(_failed(results) for rows in groups.values() for results in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
