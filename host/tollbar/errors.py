"""The host's expected errors. A class's name and status are what a caller sees."""

from tollbar_sdk.errors import Forbidden, TollbarError, ToolError

__all__ = [
    "BudgetExhausted",
    "Conflict",
    "Forbidden",
    "HeadConflict",
    "InternalError",
    "InvalidArguments",
    "InvalidRequest",
    "InvalidSession",
    "MethodNotAllowed",
    "NotFound",
    "SessionAbsent",
    "SessionExpired",
    "SessionUnknown",
    "SetupError",
    "TaskConflict",
    "TaskIndeterminate",
    "TaskRunning",
    "Timeout",
    "TollbarError",
    "TooLarge",
    "TooManyRequests",
    "TooSlow",
    "ToolError",
    "Unavailable",
]


class InvalidRequest(TollbarError):
    status = 400


class InvalidArguments(TollbarError):
    status = 400


class InvalidSession(TollbarError):
    status = 400


class SessionAbsent(TollbarError):
    status = 401


class SessionUnknown(TollbarError):
    status = 401


class SessionExpired(TollbarError):
    status = 401


class BudgetExhausted(TollbarError):
    status = 403


class NotFound(TollbarError):
    status = 404


class MethodNotAllowed(TollbarError):
    status = 405


class TooSlow(TollbarError):
    status = 408


class Conflict(TollbarError):
    status = 409


class HeadConflict(TollbarError):
    status = 409


class TaskRunning(TollbarError):
    status = 409


class TaskIndeterminate(TollbarError):
    status = 409


class TaskConflict(TollbarError):
    status = 409


class TooLarge(TollbarError):
    status = 413


class TooManyRequests(TollbarError):
    status = 429


class InternalError(TollbarError):
    status = 500


class Unavailable(TollbarError):
    """The store cannot be used now, or the host is not running. Worth a retry."""

    status = 503


class Timeout(TollbarError):
    status = 504


class SetupError(TollbarError):
    """The operator must change something: a flag, the config, the store or a package."""
