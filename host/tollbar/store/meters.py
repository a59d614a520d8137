"""Running totals of cost, so that a budget is checked without reading a receipt."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from tollbar.store.base import Connection

DAY_SECONDS = 86_400


class Meter(Struct, frozen=True):
    total: int = 0
    day: int = 0
    today: int = 0

    def spend(self, now: float, *, daily: bool) -> int:
        if not daily:
            return self.total
        # A host whose clock lags keeps counting in the day that another has begun.
        return self.today if self.day >= now // DAY_SECONDS else 0

    def plus(self, cost: int, now: float) -> "Meter":
        day = max(self.day, int(now // DAY_SECONDS))
        return Meter(self.total + cost, day, self.spend(now, daily=True) + cost)


def meter_key(episode: str, delegate: str, effect: str, scope: str) -> str:
    """`delegate` is a delegated credential's id, or empty for the whole episode.

    No part holds a space.
    """
    return f"{episode} {delegate} {effect} {scope}"


def read_meters(db: Connection, keys: Collection[str]) -> dict[str, Meter]:
    rows = db.rows_in("SELECT key, total, day, today FROM meters WHERE key IN ({keys})", keys)
    return dict.fromkeys(keys, Meter()) | {key: Meter(*counts) for key, *counts in rows}


def save_meters(db: Connection, meters: Mapping[str, Meter]) -> None:
    db.run_values(
        "INSERT INTO meters VALUES {values} ON CONFLICT (key) DO UPDATE "
        "SET total = excluded.total, day = excluded.day, today = excluded.today",
        [(key, meter.total, meter.day, meter.today) for key, meter in meters.items()],
    )
