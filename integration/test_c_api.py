"""C clients, on our library and on TensorFlow's. `make test-c-api` runs this.

Each client in c_api/ prints what it sees. Those in c_api/ours/ check what only our library does.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from thalweg._cli import main

ROOT = Path(__file__).parents[1]
CLIENTS = ROOT / "integration/c_api"
PEERS = ROOT / ".venv-peers"
EXPORT = """
import sys, tensorflow as tf
model = tf.Module()
model.weights = tf.Variable([3.0, 4.0])
model.serve = tf.function(lambda x: x * model.weights + 1, input_signature=[tf.TensorSpec([None], name="x")])
tf.saved_model.save(model, sys.argv[1], signatures=model.serve)
"""


def output(*command, complaints=None, **options):
    """What a command prints. If `complaints` is a list, its lines on stderr must contain those."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    if complaints is not None:
        lines = done.stderr.splitlines()
        assert len(lines) == len(complaints) and all(map(str.__contains__, lines, complaints)), done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    main(["c-api", str(folder := tmp_path_factory.mktemp("c_api"))])
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    output(PEERS / "bin/python", "-c", EXPORT, folder := tmp_path_factory.mktemp("model"))
    return folder


def flags(built, kind):
    return output(
        "pkg-config", kind, "tensorflow", env=os.environ | {"PKG_CONFIG_PATH": f"{built}/lib/pkgconfig"}
    ).split()


def run(source, options, folder, *arguments, complaints=()):
    """Compiles a client, and runs it with no variables but the one that says where compiled code may be cached."""
    output("cc", source, "-o", folder / "client", "-pthread", "-Werror=implicit-function-declaration", *options)
    return output(
        folder / "client", *arguments, env={"THALWEG_CACHE_DIR": str(folder)}, cwd=folder, complaints=complaints
    )


@pytest.mark.parametrize("source", sorted(CLIENTS.glob("*.c")), ids=lambda path: path.stem)
def test_same_output_as_tensorflow(source, built, model, tmp_path):
    (wheel,) = PEERS.glob("lib/*/site-packages/tensorflow")
    libraries = [wheel / f"libtensorflow_{part}.so.2" for part in ("cc", "framework")]
    theirs = [f"-I{wheel}/include", *libraries, f"-Wl,-rpath,{wheel},--allow-shlib-undefined"]
    expected = run(source, theirs, tmp_path, model, complaints=None)
    warnings = ["but the op runs on"] * (source.stem == "eager")  # it tries the placement policy that warns
    for headers in ([f"-I{wheel}/include"], flags(built, "--cflags")):
        assert run(source, headers + flags(built, "--libs"), tmp_path, model, complaints=warnings) == expected


def test_dlopen(built, tmp_path):
    options = [*flags(built, "--cflags"), "-ldl"]
    assert run(CLIENTS / "ours/loaded.c", options, tmp_path, built / "lib/libtensorflow.so") == "0 \n"


def test_inside_python(built):
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).TF_DataTypeSize(2))"
    assert output(sys.executable, "-c", code, built / "lib/libtensorflow.so") == "8\n"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("fingerprint", lambda: "of another version", "Run `thalweg c-api` again"),
        ("sys.path", [], "removed/bin/python: "),
    ],
    ids=["upgraded", "removed"],
)
def test_a_failed_start_is_a_status(name, value, cause, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(f"thalweg._c_api.building.{name}", value)
        if name == "sys.path":
            patch.setattr("sys.executable", str(tmp_path / "removed/bin/python"))
        main(["c-api", str(tmp_path)])
    options = [*flags(tmp_path, "--cflags"), "-ldl"]
    printed = run(CLIENTS / "ours/loaded.c", options, tmp_path, tmp_path / "lib/libtensorflow.so", complaints=None)
    assert printed.startswith("9 Thalweg could not start") and cause in printed


def test_a_python_without_a_shared_library(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sysconfig.get_config_var", {"LIBDIR": str(tmp_path), "LDVERSION": "3"}.get)
    with pytest.raises(SystemExit):
        main(["c-api", str(tmp_path)])
    assert "has no shared library" in capsys.readouterr().err


def test_bad_handles_are_errors(built, tmp_path):
    options = flags(built, "--cflags") + flags(built, "--libs")
    with_no_status = [f"thalweg: TF_{x} failed" for x in ("CloseSession", "TensorElementCount", "Dim", "TensorData")]
    printed = run(CLIENTS / "ours/mistakes.c", options, tmp_path, complaints=with_no_status)
    assert [line.rpartition(" ")[2] for line in printed.splitlines()] == [*"33333", "12", "12", *"3330", "-1", "1", "1"]


def test_every_function_survives_null_and_wrong_indices(built):
    output(sys.executable, "-X", "faulthandler", CLIENTS / "ours/nulls.py", built / "lib/libtensorflow.so")


def test_memory_stays_flat(built, tmp_path):
    options = flags(built, "--cflags") + flags(built, "--libs")
    assert int(run(CLIENTS / "ours/cycles.c", options, tmp_path, 100_000)) < 1024  # KiB


def test_the_example_in_the_docs(built, model, tmp_path):
    (source := tmp_path / "serve.c").write_text((ROOT / "docs/c-api.md").read_text().split("```c\n")[1].split("```")[0])
    assert run(source, flags(built, "--cflags") + flags(built, "--libs"), tmp_path, model) == "4 9\n"
