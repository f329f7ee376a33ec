"""The measured process: `python -m benchmarks.worker RESULT_FILE MODULE:FUNCTION ARG...`.

Its own start-up counts in the start-up figures, so it imports next to nothing.
"""

import importlib
import sys

from benchmarks import frameworks, measure


def import_only(framework):
    frameworks.load(framework)
    return measure.milestone()


def main(result_file, task, *args):
    # OpenVINO falls back to a silent stub when this import fails.
    sys.modules["openvino_telemetry"] = None
    module, function = task.split(":")
    try:
        result = getattr(importlib.import_module(f"benchmarks.{module}"), function)(*args)
    except Exception as error:
        sys.excepthook(*sys.exc_info())
        result = {"error": " ".join(f"{type(error).__name__}: {error}".split())[:300]}

    import json

    with open(result_file, "w") as file:
        json.dump(result, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
