"""Runs Keras's and Sonnet's own tests, and fails unless each failure is listed in `known_failures.toml`.

The library is the one in this Python's environment. On real TensorFlow, it checks the list's claims about TensorFlow.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ecosystem import verdicts

HERE = Path(__file__).resolve().parent
KERAS = """
    activations backend callbacks initializers layers losses metrics models ops optimizers random saving trainers
    export/saved_model_test.py export/tfsm_layer_test.py
"""
SUITES = {"keras": [f"keras/src/{path}" for path in KERAS.split()], "sonnet": ["sonnet"]}
# How many shares run, out of how many. The numbers are fixed, so each test follows the same others on any machine.
WHOLE, SAMPLE = (4, 4), (2, 30)


def run_share(paths: list[str], share: int, shares: int, folder: Path) -> bool:
    """Runs one share in a process of its own. Returns whether pytest reached the end."""
    outcomes, log = folder / f"{share}.tsv", folder / f"{share}.log"
    options = [f"--share={share}/{shares}", f"--outcomes={outcomes}", "--continue-on-collection-errors"]
    with log.open("w") as file:
        status = subprocess.call([HERE / "pytest", sys.executable, *paths, *options], stdout=file, stderr=file)
    if status not in (0, 1):
        print(f"pytest stopped with status {status}. Its output is in {log}")
    return status in (0, 1)


def run_suite(paths: list[str], sample: bool, folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.iterdir():
        earlier.unlink()
    wanted, shares = SAMPLE if sample else WHOLE
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda share: run_share(paths, share, shares, folder), range(wanted))))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m ecosystem", description=__doc__)
    parser.add_argument("--only", choices=SUITES, help="run one suite")
    parser.add_argument("--sample", action="store_true", help="run the same small sample each time")
    parser.add_argument("--again", action="store_true", help="judge the last run's outcomes, without running any test")
    arguments = parser.parse_args()

    on_tensorflow = importlib.util.find_spec("tensorflow") is not None
    judge = verdicts.judge_tensorflow if on_tensorflow else verdicts.judge_thalweg
    run = ("tensorflow" if on_tensorflow else "thalweg") + ("-sample" if arguments.sample else "")
    good = True
    for name in [arguments.only] if arguments.only else SUITES:
        folder = HERE.parent / "build" / "ecosystem" / run / name
        print(f"{name}: outcomes and tracebacks are in {folder}", flush=True)
        if not arguments.again:
            good &= run_suite(SUITES[name], arguments.sample, folder)
        good &= judge(name, verdicts.read_outcomes(folder))
    return not good


if __name__ == "__main__":
    sys.exit(main())
