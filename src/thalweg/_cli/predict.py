"""Runs a model on arrays, tables, JSON or images."""

import argparse
import contextlib
import signal
import sys
from collections.abc import Iterator

from thalweg._cli import _options
from thalweg._cli._terminal import counted, listed, note, print_json, printable

_SUFFIXES = (".npy", ".npz", ".csv", ".json", ".jsonl")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION ...] MODEL [INPUT=]FILE ..."
    _options.add_model(parser)
    _options.add_data(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        type=_options.ending(_SUFFIXES),
        help=f"{', '.join(_SUFFIXES)} (default: the screen)",
    )
    add("--only", metavar="OUTPUT", action="append", default=[], help="keep this output, and no others")
    add("--reset-state", action="store_true", help="start each call of a recurrent TFLite model afresh")
    _options.add_json(parser)


@contextlib.contextmanager
def _tidy_on_termination() -> Iterator[None]:
    """Makes SIGTERM unwind the stack, as Ctrl-C does, so that no temporary file stays."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def execute(arguments: argparse.Namespace) -> int:
    """Writes or prints all of the results, or else none."""
    from thalweg._cli._data import sources, writers
    from thalweg._cli._data.job import Job, as_given
    from thalweg._cli._data.results import Results
    from thalweg._cli._models import open_model
    from thalweg._engine.formats import files

    model, output = open_model(arguments), arguments.output
    signature = model.runnable(arguments.signature, dict(arguments.shape))
    if unknown := [name for name in arguments.only if name not in signature.outputs]:
        raise ValueError(f"There is no output {unknown[0]!r}; the outputs are {listed(signature.outputs)}.")
    signature = signature._replace(
        outputs={name: signature.outputs[name] for name in arguments.only or signature.outputs}
    )
    ports = as_given(signature, arguments.quantise)
    constants = sources.constants(arguments.set, ports)
    data = sources.read(arguments, ports, constants)
    with contextlib.ExitStack() as stack:
        if output:
            if output.suffix.lower() == ".npy" and len(signature.outputs) > 1:
                raise ValueError(f"A .npy file can't hold all of {listed(signature.outputs)}. Use .npz, or --only.")
            _options.check_spares(output, [*model.files(), *(path for x in data.values() for path in x.paths)])
            stack.enter_context(_tidy_on_termination())
            file = stack.enter_context(files.replacing(output, follow=True))  # before the work, in case it can't be
        job = Job(model, signature, data, constants, arguments)
        if model.keeps_state and job.step < job.length and not arguments.reset_state:
            note("The model carries its state from each call to the next. For independent rows, pass --reset-state.")
        labels = next((x.labels for x in data.values() if x.labels), ())
        results = stack.enter_context(contextlib.closing(Results(signature.outputs, job.has_batch_axis, labels)))
        job.run(results)
        if output:
            writers.write(results, output.suffix.lower(), file)
        else:
            sys.stdout.writelines((writers.as_json if arguments.json else writers.as_screen)(results))
    if output and arguments.json:
        print_json(
            {"output": str(output), "rows": len(results), "shapes": {x: results.shape(x) for x in results.names}}
        )
    elif output:
        print(printable(f"Wrote {counted(len(results), 'row')} of {listed(results.names)} to {output}."))
    return 0
