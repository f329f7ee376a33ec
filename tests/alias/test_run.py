"""`thalweg run`."""

import multiprocessing

import pytest

from tests.alias.processes import python, write_files
from thalweg._alias import API_LEVEL
from thalweg._cli import main

RUN = ("-m", "thalweg", "run")
REPORT = """
    import sys
    print(__name__, __package__, sys.argv, sys.path[0], sys.stdin.read())
    if "--fail" in sys.argv:
        raise ValueError("from the program")
    sys.exit(3)
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["package/report.py", "-m", "--help", "--", "two words", "--fail"],
        ["-m", "package.report", "-h", "--version"],
        ["-c", "import package.report", "-c"],
        ["missing.py"],
    ],
)
def test_behaves_as_python_does(tmp_path, arguments):
    write_files(tmp_path, {"package/__init__.py": "", "package/report.py": REPORT})
    ours, theirs = (python(tmp_path, *start, *arguments, status=None, stdin="typed") for start in (RUN, ()))
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)


def test_reaches_child_processes_ahead_of_the_real_tensorflow(tmp_path):
    program = """
        import importlib.util, multiprocessing, subprocess, sys

        def report():
            assert importlib.util.find_spec("tensorflow")
            import tensorflow, users_own
            print(tensorflow.__version__, flush=True)

        if __name__ == "__main__":
            for method in multiprocessing.get_all_start_methods():
                (child := multiprocessing.get_context(method).Process(target=report)).start()
                child.join()
            subprocess.run([sys.executable, "-c", "import program; program.report()"])
            report()
    """
    write_files(tmp_path, {"program.py": program, "path/tensorflow/__init__.py": "1 / 0", "path/users_own.py": ""})
    result = python(tmp_path, *RUN, "program.py", PYTHONPATH=str(tmp_path / "path"))
    assert result.stdout.split() == [API_LEVEL] * (len(multiprocessing.get_all_start_methods()) + 2), result.stderr


@pytest.mark.parametrize(
    ("argv", "status", "text"),
    [
        (["--version"], 0, API_LEVEL),
        (["run", "--help"], 0, "-m MODULE"),
        ([], 2, "COMMAND"),
        (["run", "-m"], 2, "name a script"),
        (["run", "-I", "script.py"], 2, "-I"),
    ],
)
def test_help_and_bad_arguments(capsys, argv, status, text):
    with pytest.raises(SystemExit) as stop:
        main(argv)
    assert stop.value.code == status and text in "".join(capsys.readouterr())
