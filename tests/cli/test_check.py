"""`thalweg check`. It takes the name `tensorflow`, so it runs in a process of its own."""

import json
import re
import subprocess
import sys

import pytest

# A line that must be reported ends in `# missing NAME` or `# guarded NAME`.
SOURCES = {
    "app/__init__.py": "",
    "app/compat.py": """
import importlib
try:
    import tensorflow.compat.v1 as v1
except ImportError:
    v1 = None
class Lazy:
    available = True
lazy = Lazy("tensorflow")
raise SystemExit("This code was run.")
""",
    "app/main.py": """
import tensorflow as flow, tensorflow.estimator  # missing tf.estimator
from tensorflow import nn, tpu as chips  # missing tf.tpu
from tensorflow.python.client import device_lib
from .compat import lazy, v1
import numpy as tf

flow.constant(1).anything, flow.float32.anything, nn.relu, v1.Session, tf.anything, lazy.available
flow.Session()  # missing tf.Session
nn.nothing.at_all(  # missing tf.nn.nothing.at_all
    flow.raw_ops.AddV2)
flow.raw_ops.Nothing  # missing tf.raw_ops.Nothing
flow.data.Dataset.nothing  # missing tf.data.Dataset.nothing
v1.nothing  # missing tf.compat.v1.nothing
lazy.nothing  # missing tf.nothing
linalg = flow.linalg
linalg.nothing  # missing tf.linalg.nothing
flow.mine = 1
flow.mine, "flow.nothing"  # flow.nothing

def shadows(nn, x=flow.default):  # missing tf.default
    flow = x
    return nn.Linear, flow.anything, [linalg.anything for linalg in x]

class Model:
    nn = None
    def call(self):
        if hasattr(self, "x") or model_version:
            return nn.unguarded  # missing tf.nn.unguarded

if hasattr(flow, "contrib"):
    flow.contrib  # guarded tf.contrib
if flow.__version__ < "2":
    flow.placeholder  # guarded tf.placeholder
try:
    nn.relu
except AttributeError:
    flow.spare  # guarded tf.spare
try:
    flow.first  # guarded tf.first
except AttributeError:
    flow.second  # missing tf.second
linalg = []
linalg.append
""",
    "app/.hidden/x.py": "import tensorflow.nothing",
    "app/env/pyvenv.cfg": "",
    "app/env/x.py": "import tensorflow.nothing",
    "old.py": "print 'tensorflow'",
}
CELLS = [
    "%matplotlib inline\n!pip install \\\n  things\nimport tensorflow as tf",
    "%%bash\nls -l *",
    "%%time\ntf.nothing?\n%time tf.tpu",
]


def check(folder, *words):
    command = [sys.executable, "-m", "thalweg", "check", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    cells = [{"cell_type": "code", "source": text.splitlines(keepends=True)} for text in CELLS]
    for name, text in (SOURCES | {"n.ipynb": json.dumps({"cells": cells})}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    done = check(folder, "--json")
    assert (done.returncode, done.stderr) == (3, "")
    return json.loads(done.stdout)


@pytest.mark.parametrize("kind", ["missing", "guarded"])
def test_just_the_marked_lines_are_reported(kind, outcome):
    lines = enumerate(SOURCES["app/main.py"].split("\n"), 1)
    marked = [(number, mark[1]) for number, line in lines if (mark := re.search(f"# {kind} (.*)", line))]
    assert [(x["line"], x["name"]) for x in outcome[kind] if x["file"].endswith(".py")] == marked


def test_advice(outcome):
    assert {x["name"]: x["advice"] for x in outcome["missing"]}["tf.Session"] == "use tf.compat.v1.Session"


def test_a_notebook(outcome):
    assert [(x["cell"], x["line"], x["name"]) for x in outcome["missing"] if "cell" in x] == [(3, 3, "tf.tpu")]


def test_a_file_that_cannot_be_parsed_is_named(outcome):
    assert [(x["file"], x["reason"][:7]) for x in outcome["unchecked"]] == [("old.py", "line 1:")]
