"""Markdown tables. `rows` maps each case's name to its results by framework."""

from statistics import geometric_mean

from benchmarks.calls import MATMUL_SIZE
from benchmarks.frameworks import PEERS, TENSORFLOW, TF_XLA, THALWEG


def table(spec, rows):
    columns = [name for name in (*PEERS, THALWEG) if any(name in results for results in rows.values())]
    lines = {}
    for name, results in rows.items():
        figures = _figures(spec, results)
        lines[name] = [_cell(results.get(column), figures.get(column), figures.values()) for column in columns]
    if spec.ratios:
        lines = {
            name: [*lines.get(name, [""] * len(columns)), *map(times, pair)]
            for name, pair in ratios(spec, rows).items()
        }
        columns += ["vs TensorFlow's better", "vs best peer"]
    return _markdown(spec.title, ["", *columns], [[name, *cells] for name, cells in lines.items()])


def ratios(spec, rows):
    """By row, TensorFlow's better figure and the best peer's, each over Thalweg's. Above 1 Thalweg is ahead."""
    pairs = {
        name: [_ratio(_figures(spec, results), peers) for peers in ((TENSORFLOW, TF_XLA), PEERS)]
        for name, results in rows.items()
    }
    if spec.mean and len(rows) > 1:
        pairs["geometric mean"] = [geometric_mean(each) if all(each) else None for each in zip(*pairs.values())]
    return pairs


def matmul_rates(results, peak):
    if "error" in peak:
        return f"FMA peak: no result ({peak['error']})\n"
    lines = []
    for framework, result in results.items():
        if _counts(result, "seconds"):
            gflops = 2 * MATMUL_SIZE**3 / result["seconds"] / 1e9
            lines.append([framework, _number(gflops), f"{gflops / peak['gflops']:.0%}"])
    title = "Matrix product against the FMA peak ({gflops:.0f} GFLOP/s: {cores} cores, {lanes} lanes)".format(**peak)
    return _markdown(title, ["", "GFLOP/s", "share of peak"], lines)


def problems(group, rows):
    for name, results in rows.items():
        for framework, result in results.items():
            if "error" in result:
                when = " in some runs" if "process_seconds" in result else ""
                yield f"- {group}/{name}, {framework}: no result{when}. {result['error']}"
            if result.get("correct") is False:
                yield f"- {group}/{name}, {framework}: wrong answer."


def _figures(spec, results):
    return {name: result[spec.key] * spec.scale for name, result in results.items() if _counts(result, spec.key)}


def _counts(result, key):
    return result.get(key) is not None and result.get("correct", True)


def _ratio(figures, peers):
    theirs = [figures[peer] for peer in peers if peer in figures]
    return min(theirs) / figures[THALWEG] if theirs and THALWEG in figures else None


def _cell(result, figure, row):
    if result is None:
        return ""
    if figure is None:
        return "wrong answer" if result.get("correct") is False else "no result"
    return f"**{_number(figure)}**" if figure == min(row) else _number(figure)


def _number(value):
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def times(ratio):
    return f"{_number(ratio)}x" if ratio else ""


def _markdown(title, header, lines):
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *lines))
