"""TF_Status. It is in C, so that it can report that Python didn't start."""

from __future__ import annotations

import errno
import os
from typing import Any

from google.protobuf.message import DecodeError

from thalweg._c_api.declaring import Header
from thalweg._c_api.handles import ffi, lib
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
    types=f"typedef enum TF_Code {{ {', '.join(f'TF_{name} = {code}' for name, code in _CODES.items())} }} TF_Code;\n"
    "typedef struct TF_Status TF_Status;\n"
    "typedef void (*TF_PayloadVisitor)(const char* key, const char* value, void* capture);",
)
STATUS.native("TF_Status* TF_NewStatus(void)", "return calloc(1, sizeof(TF_Status));")
STATUS.native("void TF_DeleteStatus(TF_Status* s)", "clear_status(s); free(s);")
STATUS.native("void TF_SetStatus(TF_Status* s, TF_Code code, const char* message)", "set_status(s, code, message);")
STATUS.native("TF_Code TF_GetCode(const TF_Status* s)", "return s->code;")
STATUS.native("const char* TF_Message(const TF_Status* s)", 'return s->message ? s->message : "";')
STATUS.native("void TF_SetPayload(TF_Status* s, const char* key, const char* value)", "set_payload(s, key, value);")
STATUS.native(
    "void TF_ForEachPayload(const TF_Status* s, TF_PayloadVisitor visit, void* capture)",
    "for (struct payload* p = s->payloads; p; p = p->next) visit(p->key, p->value, capture);",
)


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


def set_status(status: Any, error: BaseException) -> None:
    """Stores an exception in a TF_Status."""
    code, message = describe(error)
    lib.TF_SetStatus(status, code, message.encode(errors="replace"))


def check(status: Any) -> None:
    """Raises what a client has stored in a TF_Status, if anything."""
    if code := lib.TF_GetCode(status):
        raise failure(code, ffi.string(lib.TF_Message(status)).decode(errors="replace"))
