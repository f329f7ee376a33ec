"""Markdown tables. `rows` maps each case's name to its results by framework."""

from statistics import geometric_mean

from benchmarks.calls import MATMUL_SIZE
from benchmarks.frameworks import PEERS, TENSORFLOW, TF_XLA, THALWEG


def table(spec, rows):
    """Each ratio is a peer's figure over Thalweg's, so above 1 Thalweg is ahead."""
    columns = [name for name in (*PEERS, THALWEG) if any(name in results for results in rows.values())]
    lines, all_ratios = [], []
    for name, results in rows.items():
        figures = {key: result[spec.key] * spec.scale for key, result in results.items() if _counts(result, spec.key)}
        ratios = [_ratio(figures, (TENSORFLOW, TF_XLA)), _ratio(figures, PEERS)]
        all_ratios.append(ratios)
        cells = [_cell(results.get(column), figures.get(column), figures.values()) for column in columns]
        lines.append([name, *cells, *map(_times, ratios)])
    if spec.mean and len(rows) > 1:
        means = [geometric_mean(ratios) if all(ratios) else None for ratios in zip(*all_ratios)]
        lines.append(["geometric mean", *[""] * len(columns), *map(_times, means)])
    return _markdown(spec.title, ["", *columns, "vs TensorFlow's better", "vs best peer"], lines)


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


def problems(rows):
    for name, results in rows.items():
        for framework, result in results.items():
            if "error" in result:
                yield f"- {name}, {framework}: no result. {result['error']}"
            elif result.get("correct") is False:
                yield f"- {name}, {framework}: wrong answer."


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
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _times(ratio):
    return f"{_number(ratio)}x" if ratio else ""


def _markdown(title, header, lines):
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *lines))
