from pathlib import Path

import numpy as np

from tests.ops.record import Call, Record


def here(patterns):
    return np.array(np.char.encode(np.char.add(f"{Path(__file__).parent}/", np.array(patterns, str))), object)


RECORDS = [
    Record(
        "MatchingFiles",
        lambda a: [Call(here(x)) for x in ("fi*.py", ["files.py", "[a-c]*.p?", "fil?s.py"], "none/*", [])],
        ("string",),
        bad=lambda a: [Call(here([["*"]]))],
        differentiable=False,
        looped=True,
        large=lambda a: None,
    )
]
