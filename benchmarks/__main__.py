"""Measures Thalweg and its peers, one process at a time, and prints Markdown tables.

Exits with 1 if any answer is wrong or can't be checked, or if Thalweg gives no result.
"""

import argparse
import json
import re
import sys
from pathlib import Path

from benchmarks import answers, calls, chart, merging, process, report, suite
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
    expected = results.get(TENSORFLOW, {}).get("answer")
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


def _read_run(path):
    try:
        run = json.loads(Path(path).read_text())
        return {key: run[key] for key in ("results", "fma_peak")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise argparse.ArgumentTypeError(f"can't read {path} as a file that --json wrote: {error!r}") from None


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--untuned", action="store_true", help="measure the untuned set instead")
    parser.add_argument("--tflite", type=Path, metavar="FOLDER", help="also measure the .tflite files in this folder")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="cases with a TEXT in GROUP/NAME, as in training/mlp"
    )
    parser.add_argument(
        "--peers", type=_peers, default=PEERS, metavar="A,B", help="as in jax,tf-xla; TensorFlow and Thalweg always run"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here, after each case")
    parser.add_argument(
        "--merge", nargs="+", type=_read_run, metavar="FILE", help="measure nothing, and take medians over these runs"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the main ratios here, as an SVG")
    return parser


def _save(run, path):
    if path:
        path.write_text(json.dumps(run, indent=1) + "\n")


def _measure_all(cases, options):
    run = {"results": {}, "fma_peak": None}
    for case in cases:
        _save(run, options.json)
        run["results"].setdefault(case.group, {})[case.name] = _measure(case, options.peers)
        if case.group == "matmul":
            run["fma_peak"] = process.run("peak:run")
    return run


def main():
    parser = _parser()
    options = parser.parse_args()
    if options.merge:
        known = [*suite.cases(), *suite.untuned_cases()]
    else:
        known = suite.untuned_cases() if options.untuned else suite.cases()
    if options.tflite:
        if not (files := list(suite.file_cases(options.tflite))):
            parser.error(f"there is no .tflite file in {options.tflite}")
        known = [*known, *files]
    labelled = {f"{case.group}/{case.name}": case for case in known}
    for text in options.only:
        if not any(text.lower() in label.lower() for label in labelled):
            parser.error(f"no case matches {text!r}. The cases are:\n  " + "\n  ".join(labelled))
    cases = [case for label, case in labelled.items() if any(text.lower() in label.lower() for text in options.only)]

    run = merging.merge(options.merge, cases) if options.merge else _measure_all(cases, options)
    _save(run, options.json)
    groups = run["results"]
    tables = [(table, groups[table.group]) for table in suite.TABLES if table.group in groups]
    for table, rows in tables:
        print(report.table(table, rows))
    if "matmul" in groups:
        print(report.matmul_rates(groups["matmul"][calls.MATMUL], run["fma_peak"]))
    for group, rows in groups.items():
        for problem in report.problems(group, rows):
            print(problem)
    if options.chart:
        options.chart.write_text(chart.svg([(table, rows) for table, rows in tables if table.chart]))
    return int(any(_failed(results) for rows in groups.values() for results in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
