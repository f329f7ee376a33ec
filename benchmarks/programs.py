"""Times examples as a user runs them, on TensorFlow and on Thalweg, and prints a Markdown table.

A whole run includes imports and compiling. Training is the time from the second line that reports a loss to the last.
"""

import argparse
import subprocess
import sys
import tempfile
import time

from benchmarks import process

NAMES = ("conv_vae", "dcgan", "recommender", "actor_critic", "gaussian_process")
THALWEG = ("-m", "thalweg", "run")
LAUNCHERS = {"TensorFlow": (), "Thalweg, empty cache": THALWEG, "Thalweg, again": THALWEG}


def _seconds(name, launcher, cache):
    """Of the whole run, and of its training."""
    command = [sys.executable, *launcher, process.ROOT / "examples" / f"{name}.py"]
    environment = process.environment(cache) | {"PYTHONUNBUFFERED": "1"}
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        reports = [time.perf_counter() for line in child.stdout if "loss" in line]
    if child.returncode:
        sys.exit(f"{name} ended with status {child.returncode}")
    return time.perf_counter() - started, reports[-1] - reports[1]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    names = parser.parse_args().only
    print("| Seconds: whole run (training) |", " | ".join(LAUNCHERS), "|\n| --- |" + " --: |" * len(LAUNCHERS))
    for name in names:
        with tempfile.TemporaryDirectory() as cache:
            cells = ["{:.1f} ({:.2f})".format(*_seconds(name, x, cache)) for x in LAUNCHERS.values()]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
