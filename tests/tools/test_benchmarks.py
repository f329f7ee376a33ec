"""The benchmark's bookkeeping. Nothing is measured here."""

from xml.etree import ElementTree

from benchmarks import chart, exports, merging, process, report, suite

TRAINING = suite.TABLES[0]


def run(**rows):
    return {"results": {"training": rows}, "fma_peak": None}


def result(seconds, correct=True):
    return {"seconds": seconds, "correct": correct, "process_seconds": 1}


def merged(*runs):
    return merging.merge(runs, suite.cases())["results"]["training"]


def test_merging_joins_cases_and_peers_and_takes_medians():
    rows = merged(
        *(run(mlp={"Thalweg": result(ours), "TensorFlow": result(8)}) for ours in (1, 9, 2)),
        run(mlp={"JAX": result(4)}, tiny={"Thalweg": result(4), "TensorFlow": result(1)}),
    )
    ratios = report.ratios(TRAINING, rows)
    assert list(ratios) == ["tiny", "mlp", "geometric mean"]
    assert ratios["mlp"] == [4, 2]
    labels = {element.text for element in ElementTree.fromstring(chart.svg([(TRAINING, rows)]))}
    assert {"mlp", "4.00x", "2.00x", "0.250x", "1.00x", "0.707x"} <= labels


def test_good_runs_hide_no_bad_one():
    good = run(mlp={"Thalweg": result(1), "JAX": result(1)})
    rows = merged(good, run(mlp={"Thalweg": result(1, correct=False), "JAX": {"error": "It crashed."}}), good)
    assert list(report.problems("training", rows)) == [
        "- training/mlp, Thalweg: wrong answer.",
        "- training/mlp, JAX: no result in some runs. It crashed.",
    ]


def test_a_failed_conversion_is_tried_once(tmp_path, monkeypatch):
    tasks = []
    monkeypatch.setattr(exports, "MODELS", tmp_path)
    monkeypatch.setattr(process, "ROOT", tmp_path)
    monkeypatch.setattr(process, "run", lambda *task: tasks.append(task) or {"error": "No such op."})
    (tmp_path / "gru").mkdir()
    (tmp_path / "gru" / exports.RECORD).touch()
    case = next(case for case in suite.cases() if case.name == "gru")
    assert all(case.run("LiteRT", "gru")["error"].startswith("No such op.") for _ in range(2))
    assert tasks == [("inference:prepare", "LiteRT", "gru")]
