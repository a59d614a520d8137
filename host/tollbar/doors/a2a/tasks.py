"""A call as a task, in the shape of each version."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import msgspec
from msgspec import Raw

from tollbar.calls import Outcome
from tollbar.store.receipts import Status

Json = dict[str, Any]

STATES: Mapping[Status, str] = {
    "running": "working",
    "completed": "completed",
    "failed": "failed",
    "denied": "rejected",
    "indeterminate": "failed",
}


class Current:
    """Version 1.0."""

    name = "1.0"

    def task(self, outcome: Outcome, context: str, at: float, *, artifacts: bool = True) -> Json:
        id = outcome.invocation_id.split(":", 2)[2]
        time = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
        status: Json = {"state": self.state(STATES[outcome.status])}
        status["timestamp"] = time.replace("+00:00", "Z")
        metadata = {"tollbar/invocationId": outcome.invocation_id, "tollbar/status": outcome.status}
        task: Json = {"id": id, "contextId": context, "status": status, "metadata": metadata}
        if outcome.error:
            metadata["tollbar/error"] = type(outcome.error).__name__
            message = {"messageId": f"{id}:status", "taskId": id, "contextId": context}
            status["message"] = message | self.said(str(outcome.error))
        elif artifacts and outcome.status == "completed":
            task["artifacts"] = [{"artifactId": "result", "parts": self._parts(outcome)}]
        return task

    def sent(self, task: Json) -> Json:
        return {"task": task}

    def answered(self, text: str, context: str) -> Json:
        """A reply that is only a message, with no task."""
        return {"message": self._message(text, context)}

    def _message(self, text: str, context: str) -> Json:
        return {"messageId": str(uuid4()), "contextId": context, **self.said(text)}

    def state(self, name: str) -> str:
        return f"TASK_STATE_{name.upper()}"

    def said(self, text: str) -> Json:
        return {"role": "ROLE_AGENT", "parts": [self.text(text)]}

    def text(self, text: str) -> Json:
        return {"text": text}

    def data(self, value: bytes) -> Json:
        return {"data": Raw(value), "mediaType": "application/json"}

    def file(self, base64: str, media_type: str | None, name: str | None) -> Json:
        return _given(raw=base64, mediaType=media_type, filename=name)

    def _parts(self, outcome: Outcome) -> Sequence[Json]:
        if not outcome.blocks:
            return [self.data(outcome.result)]
        return [
            self.text(block["text"])
            if "text" in block
            else self.file(
                block.get("data", block.get("blob")), block.get("mimeType"), block.get("uri")
            )
            for block in msgspec.json.decode(outcome.result)
        ]


class Legacy(Current):
    """Version 0.3, which tags each object with its kind."""

    name = "0.3"

    def task(self, outcome: Outcome, context: str, at: float, *, artifacts: bool = True) -> Json:
        return {"kind": "task", **super().task(outcome, context, at, artifacts=artifacts)}

    def sent(self, task: Json) -> Json:
        return task

    def answered(self, text: str, context: str) -> Json:
        return self._message(text, context)

    def state(self, name: str) -> str:
        return name

    def said(self, text: str) -> Json:
        return {"kind": "message", "role": "agent", "parts": [self.text(text)]}

    def text(self, text: str) -> Json:
        return {"kind": "text", "text": text}

    def data(self, value: bytes) -> Json:
        is_object = value.startswith(b"{")
        return {"kind": "data", "data": Raw(value) if is_object else {"result": Raw(value)}}

    def file(self, base64: str, media_type: str | None, name: str | None) -> Json:
        return {"kind": "file", "file": _given(bytes=base64, mimeType=media_type, name=name)}


def _given(**fields: str | None) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
