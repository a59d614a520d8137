"""JSON-RPC errors, under the names and codes that the specification gives them."""

import re
from enum import IntEnum
from typing import Any

from tollbar.doors.http import error_headers
from tollbar.errors import InvalidArguments, InvalidRequest, InvalidSession, NotFound
from tollbar_sdk.errors import TollbarError


class Code(IntEnum):
    JSON_PARSE = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    REFUSED = -32000
    """The one code of JSON-RPC's range for servers that A2A leaves to the host."""
    TASK_NOT_FOUND = -32001
    TASK_NOT_CANCELABLE = -32002
    PUSH_NOTIFICATION_NOT_SUPPORTED = -32003
    UNSUPPORTED_OPERATION = -32004
    CONTENT_TYPE_NOT_SUPPORTED = -32005
    EXTENDED_AGENT_CARD_NOT_CONFIGURED = -32007
    VERSION_NOT_SUPPORTED = -32009


class RpcError(Exception):
    def __init__(self, code: Code, message: str, cause: TollbarError | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.cause = cause

    @property
    def status(self) -> int:
        """200, unless the request was no JSON-RPC or an HTTP client can act on the status."""
        if self.cause and self.cause.status in (401, 405, 408, 413, 429, 503):
            return self.cause.status
        return 400 if self.code in (Code.JSON_PARSE, Code.INVALID_REQUEST) else 200

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 405:
            return {"Allow": "POST"}
        return error_headers(self.cause) if self.cause else {}

    def as_json(self) -> dict[str, Any]:
        info: dict[str, Any] = {"@type": "type.googleapis.com/google.rpc.ErrorInfo"}
        if self.cause:
            name = type(self.cause).__name__
            reason = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()
            info |= {"reason": reason, "domain": "tollbar", "metadata": {"class": name}}
        else:
            info |= {"reason": self.code.name, "domain": "a2a-protocol.org"}
        return {"code": self.code, "message": str(self), "data": [info]}


def translated(error: TollbarError) -> RpcError:
    if error.status == 401:
        code = Code.TASK_NOT_FOUND
    elif isinstance(error, InvalidSession) or error.status in (405, 408, 413):
        code = Code.INVALID_REQUEST
    elif isinstance(error, InvalidRequest | InvalidArguments | NotFound):
        code = Code.INVALID_PARAMS
    else:
        code = Code.REFUSED
    return RpcError(code, str(error), error)
