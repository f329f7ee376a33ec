"""The classes and status codes of `tf.errors`, and the two errors that kernels raise."""

from __future__ import annotations

from typing import Any

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class BadOperand(Exception):
    """A shape rule or kernel refuses its operands.

    It states only the cause. Dispatch names the op, and raises InvalidArgumentError, or ValueError when tracing.
    """


class Unsupported(Exception):
    """A shape rule or kernel lacks a feature. Dispatch names the op, and raises UnimplementedError."""


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked a symbolic tensor for something that needs its value, such as its truth."""


class OpError(Exception):
    """An op failed. `node_def` and `op` say which, and are None outside a graph."""

    # For subclasses whose constructors don't set them.
    node_def: Any = None
    op: Any = None
    message = ""
    error_code = UNKNOWN
    experimental_payloads: Any = None

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int = UNKNOWN, *args: Any) -> None:
        super().__init__()
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = error_code
        self.experimental_payloads = args[0] if args else {}

    def __str__(self) -> str:
        return str(self.message)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.message!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Bypasses __init__, whose signature differs between subclasses.
        return _blank, (type(self),), self.__dict__


def _blank(cls: type[OpError]) -> OpError:
    return cls.__new__(cls)


class _CodedError(OpError):
    """An OpError whose class fixes its code."""

    def __init__(self, node_def: Any, op: Any, message: str, *args: Any) -> None:
        super().__init__(node_def, op, message, self.error_code, *args)


class CancelledError(_CodedError):
    """The work was called off before it finished."""

    error_code = CANCELLED


class UnknownError(_CodedError):
    """A failure that fits no other class."""

    error_code = UNKNOWN


class InvalidArgumentError(_CodedError):
    """An op can't accept an input or attribute."""

    error_code = INVALID_ARGUMENT


class DeadlineExceededError(_CodedError):
    """Time ran out."""

    error_code = DEADLINE_EXCEEDED


class NotFoundError(_CodedError):
    """A file, key or resource doesn't exist."""

    error_code = NOT_FOUND


class AlreadyExistsError(_CodedError):
    """What was to be created is there already."""

    error_code = ALREADY_EXISTS


class PermissionDeniedError(_CodedError):
    """The caller lacks the right to do this."""

    error_code = PERMISSION_DENIED


class ResourceExhaustedError(_CodedError):
    """Memory, disk or a quota is used up."""

    error_code = RESOURCE_EXHAUSTED


class FailedPreconditionError(_CodedError):
    """Some state isn't ready, such as a variable that has no value yet."""

    error_code = FAILED_PRECONDITION


class AbortedError(_CodedError):
    """Concurrent work got in the way."""

    error_code = ABORTED


class OutOfRangeError(_CodedError):
    """A read went past the end of its input."""

    error_code = OUT_OF_RANGE


class UnimplementedError(_CodedError):
    """The request is valid, but Thalweg doesn't support it."""

    error_code = UNIMPLEMENTED


class InternalError(_CodedError):
    """One of Thalweg's own invariants is broken."""

    error_code = INTERNAL


class UnavailableError(_CodedError):
    """A service can't be reached for now."""

    error_code = UNAVAILABLE


class DataLossError(_CodedError):
    """Stored data is truncated or damaged."""

    error_code = DATA_LOSS


class UnauthenticatedError(_CodedError):
    """Credentials are missing or invalid."""

    error_code = UNAUTHENTICATED
