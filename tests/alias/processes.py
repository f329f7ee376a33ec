"""The alias can't be undone, so each test of it runs a Python of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
_USERS_SETTINGS = ("KERAS_", "TF_", "PYTHONSAFEPATH")


def python(folder, *arguments, status=0, stdin="", **settings):
    """Runs Python in `folder`, which is Keras's home too, and checks its exit status."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_USERS_SETTINGS)}
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment | {"KERAS_HOME": str(folder)} | settings,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert status in (None, result.returncode), result.stderr
    return result


def run_code(folder, code, **options):
    return python(folder, "-c", textwrap.dedent(code), **options)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
