"""Events that wait to be sent to the operator's webhooks."""

import time

from tollbar.store.base import Connection, Row


def queue_delivery(db: Connection, id: str, webhook: str, body: str) -> None:
    """An id that was queued before is not queued again."""
    row = {"id": id, "webhook": webhook, "body": body, "created_at": time.time()}
    db.insert("deliveries", "DO NOTHING", **row, attempts=0, due_at=row["created_at"])


def due_deliveries(db: Connection, webhook: str) -> list[Row]:
    """The id, body and attempts so far of each."""
    query = "SELECT id, body, attempts FROM deliveries WHERE due_at <= ? AND webhook = ?"
    return db.rows(f"{query} ORDER BY due_at LIMIT 20", time.time(), webhook)


def schedule(db: Connection, id: str, webhook: str, attempts: int, due_at: float | None) -> bool:
    """Count one more attempt, unless another worker has. `None` means never again."""
    update = "UPDATE deliveries SET attempts = attempts + 1, due_at = ?"
    where = "id = ? AND webhook = ? AND attempts = ?"
    return db.run(f"{update} WHERE {where}", due_at, id, webhook, attempts) > 0
