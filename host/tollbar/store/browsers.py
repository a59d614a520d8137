"""Which credentials each signed-in browser holds: at most one in each project."""

import time

from tollbar.store.base import Connection, Where
from tollbar.store.credentials import Credential, select_credentials


def held_by(db: Connection, browser: str) -> list[Credential]:
    held = "id IN (SELECT credential FROM browsers WHERE browser = ?) AND expires_at > ?"
    return select_credentials(db, Where(held, [browser, time.time()]))


def hand_to(db: Connection, browser: str, credential: str) -> None:
    db.upsert("browsers", "credential", credential=credential, browser=browser)
