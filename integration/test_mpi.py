"""Whole jobs of several workers, on shared memory: `make test-mpi`."""

import functools

import numpy as np
import pytest

from tests.distribute.launching import check_program, run_program


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A program's results, which all its workers must agree on to the bit."""

    @functools.cache
    def results(workers, name, *arguments):
        check_program(workers, name, folder := tmp_path_factory.mktemp(name), *arguments)
        first, *others = (np.load(folder / f"{rank}.npy") for rank in range(workers))
        assert all(np.array_equal(first, other) for other in others)
        return first

    return results


@pytest.mark.parametrize(
    ("workers", "program", "arguments"),
    [*((count, name, ()) for name in ("custom_loop", "keras.fit") for count in (2, 4)), (1, "keras.fit", (3,))],
    ids=str,
)
def test_replicas_give_one_replicas_weights(trained, workers, program, arguments):
    difference = np.abs(trained(workers, program, *arguments) - trained(1, program)).max()
    print(f"{program}{arguments}, {workers} workers: {difference:.1e}")
    assert difference < 1e-5


def test_a_killed_keras_job_resumes(trained, tmp_path):
    assert run_program(2, "keras.resumed", tmp_path, 2).returncode != 0
    resumed = run_program(2, "keras.resumed", tmp_path)
    assert resumed.returncode == 0 and "epoch 1" not in resumed.stdout, resumed.stderr
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), trained(1, "keras.resumed"), 0, 1e-5)


@pytest.mark.parametrize(("workers", "tolerance"), [(2, 0), (1, 1e-5), (3, 1e-5)])
def test_a_killed_job_resumes(trained, tmp_path, workers, tolerance):
    assert run_program(2, "custom_loop", tmp_path, 8).returncode != 0
    assert not list(tmp_path.glob("*.npy"))
    resumed = run_program(workers, "custom_loop", tmp_path)
    assert resumed.stdout.count("starting at step 6") == workers, resumed.stderr
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), trained(2, "custom_loop"), 0, tolerance)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (("other_model",), "workers [1]: a new variable of shape (4,)"),
        (("fault", "hang"), "workers [2] are dead, hung or over 2 s late"),
        (("fault", "hang in packs"), "pack 1 of 2 tensors (16 elements of float32): workers [2] are dead"),
        (("fault", "leave"), "workers [2]: the end of the program"),
        (("fault", "raise"), "Worker 2 of 3 failed"),
    ],
)
def test_a_fault_ends_the_job(program, message):
    job = run_program(3, *program, timeout=100)
    assert job.returncode != 0
    assert message in job.stderr


def test_all_workers_hear_that_the_chief_could_not_write(tmp_path):
    (tmp_path / "file").touch()
    assert "1 AbortedError" in run_program(2, "unwritable", tmp_path).stdout
