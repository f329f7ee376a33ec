"""Serves calls from C: converts arguments and results, and lets no exception out."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from thalweg._c_api import declare_all
from thalweg._c_api.declaring import OPAQUE, READERS, Function, Parameter, bare, fingerprint, functions
from thalweg._c_api.handles import ffi, handle, held, lasting, read_bytes, read_items, text
from thalweg._c_api.status import Draft, Status, describe


def _is_handle(c_type: str) -> bool:
    return c_type.endswith("*") and c_type[:-1] in OPAQUE


def _reader(c_type: str) -> Callable[[Any], Any] | None:
    return held.__getitem__ if _is_handle(c_type) else text if c_type == "char*" else READERS.get(c_type)


def _argument(x: Parameter, scope: dict[str, Any]) -> str:
    """The expression that converts a parameter. What it calls is added to `scope`."""
    read: Callable[..., Any] | None
    if x.length:
        each = None if x.mark == "!" else _reader(x.type[:-1])
        read = read_bytes if x.type in ("void*", "char*") else partial(read_items, read=each)
    elif x.mark == "!" or (x.type == "char*" and "const" not in x.text) or (read := _reader(x.type)) is None:
        return f"c_{x.name}"
    scope[f"read_{x.name}"] = read
    call = f"read_{x.name}(c_{x.name}{f', c_{x.length}' if x.length else ''})"
    return f"({call} if c_{x.name} else None)" if x.mark == "?" else call


def _string_result(value: Any) -> Any:
    return lasting(value) if isinstance(value, str) else ffi.NULL if value is None else value


def _fail(function: Function, error: BaseException, status: int = 0, subject: int = 0) -> Any:
    """Reports an error in the status, or else in the draft that was being changed. Gives the call's result."""
    code, message = describe(error)
    if isinstance(place := held.get(status), Status):
        place.set(code, message.encode(errors="replace"))
    elif isinstance(place := held.get(subject), Draft):
        place.fault = place.fault or (code, f"{function.name} failed: {message}")
    else:
        print(f"thalweg: {function.name} failed: {message}", file=sys.stderr)
    if function.result == "void":
        return None
    if bare(function.result) == "char*" and not function.status:  # nothing would warn the caller of a NULL
        return lasting("")
    zero = ffi.new("uintptr_t*" if _is_handle(bare(function.result)) else f"{function.result}*")[0]
    return function.failure or zero


def _entry(function: Function) -> Callable[..., Any]:
    """What cffi calls. It is generated so that a call pays only for its own conversions."""
    result = bare(function.result)
    scope: dict[str, Any] = {
        "body": function.body,
        "fail": partial(_fail, function),
        "find": held.get,
        "Status": Status,
    }
    hidden = {function.status, *(x.length for x in function.parameters)}
    call = f"body({', '.join(_argument(x, scope) for x in function.parameters if x.name not in hidden)})"
    if _is_handle(result) or result == "char*":
        scope["write"], call = handle if _is_handle(result) else _string_result, f"write({call})"
    names = [f"c_{x.name}" for x in function.parameters]
    status = "c_status" if function.status else 0
    subject = names[0] if names and _is_handle(function.parameters[0].type) else 0
    lines = [
        f"def entry({', '.join(names)}):",
        f"    try: result = {call}",
        f"    except BaseException as error: return fail(error, {status}, {subject})",
        # Only now, since an argument may be the status's own message.
        "    if type(status := find(c_status)) is Status and status.code: status.set(0)" * bool(status),
        "    return result" * (result != "void"),
    ]
    exec("\n".join(lines), scope)
    return scope["entry"]


def serve(built_from: str) -> None:
    """Attaches the Python bodies to the library that is starting."""
    declare_all()
    if fingerprint() != built_from:
        raise RuntimeError("the library was built by another version of Thalweg. Run `thalweg c-api` again")
    for function in functions():
        if callable(function.body):
            # `onerror` gets the results that don't fit their C type.
            attach = ffi.def_extern(f"py_{function.name}", onerror=lambda _, error, __, f=function: _fail(f, error))
            attach(_entry(function))
