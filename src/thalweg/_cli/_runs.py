"""The actions of `thalweg runs`."""

import datetime
import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from thalweg._cli._terminal import counted, note, print_json, print_table, printable
from thalweg.runs import _queue
from thalweg.runs._address import Address, RunLogError

Fields = dict[str, Any]


def _cell(key: str, value: Any) -> str:
    if value is None:
        return "-"
    if key in ("started", "ended", "time") and isinstance(value, str) and "T" in value:
        return f"{datetime.datetime.fromisoformat(value).astimezone():%Y-%m-%d %H:%M:%S}"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _print_rows(rows: list[Fields], keys: str, title: str = "") -> None:
    if rows:
        print(title and f"\n{title}\n", end="")
        cells = ([_cell(key, row[key]) for key in keys.split()] for row in rows)
        print_table([keys.upper().split(), *cells], indent=title and "  ")


def _setting(config: Fields, key: str) -> str:
    return json.dumps(config[key], ensure_ascii=False) if key in config else "-"


def _print_list(runs: list[Fields]) -> None:
    _print_rows(runs, "id name status started ended host")


def _print_show(run: Fields) -> None:
    keys = ["id", "name", "uuid", "status", "started", "ended", "host"]
    print_table(((key.upper(), _cell(key, run[key])) for key in keys), indent="")
    _print_rows([{"name": x, "value": _setting(run["config"], x)} for x in run["config"]], "name value", "Settings")
    metrics = [{"tag": tag, **figures} for tag, figures in run["metrics"].items()]
    _print_rows(metrics, "tag last step min max count nans", "Metrics")
    _print_rows(run["summaries"], "tag kind step count", "Other summaries")
    _print_rows(run["artifacts"], "role kind step time path", "Artifacts")
    if run["rejected"]:
        note(f"{counted(run['rejected'], 'event')} of this run couldn't be stored. See the queue's .rejected files.")


def _print_compare(runs: list[Fields]) -> None:
    rows = [[key.upper(), *(_cell(key, run[key]) for run in runs)] for key in ("id", "name", "status")]
    for key in sorted({key for run in runs for key in run["config"]}):
        if len({*(settings := [_setting(run["config"], key) for run in runs])}) > 1:
            rows.append([key, *settings])
    for tag in sorted({tag for run in runs for tag in run["metrics"]}):
        found = (run["metrics"].get(tag) for run in runs)
        rows.append([tag, *(f"{_cell('', x['last'])} at {x['step']}" if x else "-" for x in found)])
    print_table(rows, indent="")


def _print_which(report: Fields) -> None:
    print(printable(f"{report['path']}: {report['kind'] or 'nothing is there now'}"))
    _print_rows(report["links"], "role run name step time path", "With these contents")
    _print_rows(report["replaced"], "role run name step time", "What was once at this path")


_PRINTERS: dict[str, Callable[[Any], None]] = {
    "list": _print_list,
    "show": _print_show,
    "compare": _print_compare,
    "history": lambda values: _print_rows(values, "step value time"),
    "which": _print_which,
    "export": lambda report: print(printable(f"Wrote {counted(report['events'], 'event')} in {report['folder']}.")),
    "sync": lambda report: print(f"Delivered {counted(report['delivered'], 'event')}."),
}


def _sync(address: Address, arguments: Namespace) -> Fields:
    from thalweg.runs._delivery import Delivery

    if arguments.queue is not None:
        if not Path(arguments.queue).is_dir():
            raise RunLogError(f"There is no queue at {arguments.queue}.")
        address.queue = Path(arguments.queue)
    (delivery := Delivery(address)).run()
    return {"queue": str(address.queue), "delivered": delivery.delivered, "problems": delivery.notes}


def _read(address: Address, arguments: Namespace) -> Any:
    from thalweg.runs import _artifacts, _database, _reading

    if any(map(_queue.is_finished, _queue.files_in(address.queue))):
        note(f"Events wait in {address.queue}. `thalweg runs sync` delivers them.")
    with _database.connected(address) as connection:
        match arguments.action:
            case "show":
                return _reading.details(connection, arguments.run)
            case "compare":
                return [_reading.details(connection, run) for run in arguments.runs]
            case "history":
                return _reading.history(connection, arguments.run, arguments.tag)
            case "which":
                found = _artifacts.identify(arguments.path)
                path = found.path if found else _artifacts.place_of(arguments.path)
                return _reading.links(connection, address.without_passwords(path), found)
            case "export":
                count = _reading.export(connection, arguments.run, arguments.folder)
                return {"folder": address.without_passwords(arguments.folder), "events": count}
        return _reading.all_runs(connection)


def _problems(action: str, report: Any) -> list[str]:
    if action == "which" and not report["links"] and (report["kind"] or not report["replaced"]):
        return [f"No run in the log made or used {'what is now' if report['kind'] else 'anything'} at that path."]
    return report["problems"] if action == "sync" else []


def execute(arguments: Namespace) -> int:
    try:
        address = Address(arguments.database)
    except ModuleNotFoundError as problem:
        raise RunLogError(str(problem)) from None
    report = (_sync if arguments.action == "sync" else _read)(address, arguments)
    (print_json if arguments.json else _PRINTERS[arguments.action])(report)
    for line in (problems := _problems(arguments.action, report))[:-1]:
        note(line)
    if problems:
        raise RunLogError(problems[-1])
    return 0
