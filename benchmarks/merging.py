"""Joins runs. A run is what `--json` writes: "results" by group, case and framework, and "fma_peak"."""

import statistics
from collections import defaultdict


def merge(runs, cases):
    """One run with the median of each figure, and with those of `cases` that any run has, in their order."""
    groups = {}
    for case in cases:
        repeats = defaultdict(list)
        for run in runs:
            for framework, result in run["results"].get(case.group, {}).get(case.name, {}).items():
                repeats[framework].append(result)
        if repeats:
            groups.setdefault(case.group, {})[case.name] = {name: _median(each) for name, each in repeats.items()}
    peaks = [run["fma_peak"] for run in runs if run["fma_peak"]]
    return {"results": groups, "fma_peak": _median(peaks) if peaks else None}


def _median(results):
    """Good runs never hide a bad one: a wrong answer stays wrong, and an error is kept beside their figures."""
    merged = {}
    for key in dict.fromkeys(key for result in results for key in result):
        values = [result[key] for result in results if result.get(key) is not None]
        if key == "correct":
            merged[key] = all(values)
        elif values:
            merged[key] = values[0] if len(set(values)) == 1 or key == "error" else statistics.median(values)
    return merged
