"""TF_Status, and the code that each exception gets."""

from __future__ import annotations

import errno
import os
from typing import Any

from google.protobuf.message import DecodeError

from thalweg._c_api.declaring import Header
from thalweg._c_api.handles import existing, ffi, lasting, release
from thalweg._engine.base import errors
from thalweg._engine.formats.encoding import Malformed

_CODES = {name: code for name, code in vars(errors).items() if name.isupper() and type(code) is int}
_CODE_OF_CLASS: dict[Any, int] = {
    (NotImplementedError, errors.Unsupported): errors.UNIMPLEMENTED,
    (ValueError, TypeError, LookupError, OverflowError): errors.INVALID_ARGUMENT,
    (DecodeError, Malformed, errors.BadOperand): errors.INVALID_ARGUMENT,
    MemoryError: errors.RESOURCE_EXHAUSTED,
    FileNotFoundError: errors.NOT_FOUND,
    PermissionError: errors.PERMISSION_DENIED,
}
_ERRNOS = {
    errors.INVALID_ARGUMENT: "EINVAL ENAMETOOLONG E2BIG EDOM EFAULT EILSEQ ENOTSOCK ENOTTY ESPIPE",
    errors.DEADLINE_EXCEEDED: "ETIMEDOUT ETIME",
    errors.NOT_FOUND: "ENODEV ENOENT ENXIO ESRCH",
    errors.ALREADY_EXISTS: "EEXIST EADDRNOTAVAIL EALREADY",
    errors.PERMISSION_DENIED: "EPERM EACCES EROFS",
    errors.FAILED_PRECONDITION: "ENOTEMPTY EISDIR ENOTDIR EADDRINUSE EBADF EBUSY ECHILD EISCONN ENOTCONN EPIPE ETXTBSY",
    errors.RESOURCE_EXHAUSTED: "ENOSPC EDQUOT EMFILE EMLINK ENFILE ENOBUFS ENOMEM",
    errors.OUT_OF_RANGE: "EFBIG EOVERFLOW ERANGE",
    errors.UNIMPLEMENTED: "ENOSYS ENOTSUP EAFNOSUPPORT EXDEV",
    errors.UNAVAILABLE: "EAGAIN ECONNREFUSED ECONNABORTED ECONNRESET EINTR EHOSTUNREACH ENETDOWN ENETUNREACH ENOLCK",
    errors.ABORTED: "EDEADLK ESTALE",
    errors.CANCELLED: "ECANCELED",
}

STATUS = Header(
    "tensorflow/c/tf_status.h",
    opaque="TF_Status",
    types=f"typedef enum TF_Code {{ {', '.join(f'TF_{name} = {code}' for name, code in _CODES.items())} }} TF_Code;\n"
    "typedef void (*TF_PayloadVisitor)(const char* key, const char* value, void* capture);",
)


class Status:
    """A TF_Status. One that is OK has no message and no payloads."""

    __slots__ = ("code", "message", "payloads")

    def __init__(self) -> None:
        self.set(errors.OK)

    def set(self, code: int, message: bytes = b"") -> None:
        self.code, self.message = code, ffi.new("char[]", message) if code else lasting("")
        self.payloads: dict[bytes, bytes] = {}

    def check(self) -> None:
        """Raises what it holds, if anything."""
        if self.code:
            raise failure(self.code, ffi.string(self.message).decode(errors="replace"))


class Draft:
    """Something that setters with no status fill in. It keeps their first failure, for the call that uses it."""

    fault: tuple[int, str] | None = None

    def check(self) -> None:
        if self.fault:
            raise failure(*self.fault)


# If Python didn't start, there is one status that isn't NULL, and it says so.
STATUS.function("TF_Status* TF_NewStatus(void)", failure=1)(Status)
STATUS.function("TF_Code TF_GetCode(const TF_Status* s)", failure=errors.FAILED_PRECONDITION)(lambda s: s.code)
STATUS.function("const char* TF_Message(const TF_Status* s)")(lambda s: s.message)
STATUS.function("void TF_DeleteStatus(TF_Status* s?)")(release)


@STATUS.function("void TF_SetStatus(TF_Status* s, TF_Code code, const char* message!)")
def _(status: Status, code: int, message: Any) -> None:
    status.set(code, ffi.string(message) if message else b"")


@STATUS.function("void TF_SetPayload(TF_Status* s, const char* key!, const char* value!)")
def _(status: Status, key: Any, value: Any) -> None:
    if status.code:
        status.payloads[ffi.string(existing(key))] = ffi.string(existing(value))


@STATUS.function("void TF_ForEachPayload(const TF_Status* s, TF_PayloadVisitor visit, void* capture)")
def _(status: Status, visit: Any, capture: Any) -> None:
    for key, value in list(status.payloads.items()):
        existing(visit)(key, value, capture)


@STATUS.function("void TF_SetStatusFromIOError(TF_Status* status, int error_code, const char* context)")
def _(number: int, context: str) -> None:
    if number:
        codes = (code for code, names in _ERRNOS.items() if number in [getattr(errno, x) for x in names.split()])
        raise failure(next(codes, errors.UNKNOWN), f"{context}; {os.strerror(number)}")


def failure(code: int, message: str) -> errors.OpError:
    """An exception that reaches C with this code."""
    return errors.OpError(None, None, message, code)


def describe(error: BaseException) -> tuple[int, str]:
    """The code and message for an exception."""
    if isinstance(error, errors.OpError):
        return error.error_code, str(error)
    for classes, code in _CODE_OF_CLASS.items():
        if isinstance(error, classes):
            return code, str(error)
    return errors.INTERNAL, f"{type(error).__name__}: {error}"
