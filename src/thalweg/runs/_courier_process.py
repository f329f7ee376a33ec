"""The program that a `Courier` runs. For each line of input it delivers the queue, and answers with a line of JSON."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import pickle
import sys
import time

from thalweg.runs._address import RunLogError
from thalweg.runs._delivery import Delivery


def main() -> None:
    address, parent, patience = pickle.load(sys.stdin.buffer)
    nowhere = os.open(os.devnull, os.O_WRONLY)

    def allow_more_time() -> None:
        """The watchdog is a native thread, so it ends the process wherever that is stuck."""
        faulthandler.dump_traceback_later(patience, exit=True, file=nowhere)

    delivery, has_parent = Delivery(address, allow_more_time), True
    while has_parent:
        if not (has_parent := bool(sys.stdin.buffer.readline())):
            time.sleep(0.05)  # a dying process may close the pipe before it lets go of its files
        allow_more_time()
        problem = None
        try:
            delivery.run(parent)
        except Exception as error:
            cause = f"The run log can't deliver to {address}: {address.cause(error)}."
            problem = str(error) if isinstance(error, RunLogError) else cause
        faulthandler.cancel_dump_traceback_later()
        with contextlib.suppress(OSError), open(sys.stdout.fileno(), "w", closefd=False) as answers:
            print("\n" + json.dumps({"problem": problem, "notes": delivery.notes}), file=answers)
        delivery.notes.clear()


if __name__ == "__main__":
    main()
