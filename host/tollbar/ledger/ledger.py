"""One writer that commits whatever has queued as one durable transaction."""

import asyncio
import contextvars
import logging
from concurrent.futures import ThreadPoolExecutor

from tollbar.errors import Unavailable
from tollbar.ledger.charging import Charge, Verdict, charge_all
from tollbar.store import Store
from tollbar.store.receipts import Receipt, finish_receipts

log = logging.getLogger("tollbar.ledger")
Entry = Charge | Receipt
"""A charge to judge, or a receipt that has its outcome."""
TURNS_TO_QUEUE = 3
"""Turns of the event loop that take a call from its socket to the queue."""
GATHERINGS = 4
"""A batch is written after this many, even if it is still growing."""


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="tollbar-ledger")
        self._queue: list[tuple[Entry, asyncio.Future[Verdict]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._failing = False

    def write(self, entry: Entry) -> asyncio.Future[Verdict]:
        """Resolves once the entry is durable, or raises `Unavailable`."""
        future: asyncio.Future[Verdict] = self._loop.create_future()
        self._queue.append((entry, future))
        if self._writer is None:
            # It writes for every call, so its log must not bear the id of the first.
            self._writer = self._loop.create_task(self._drain(), context=contextvars.Context())
        return future

    async def close(self) -> None:
        if self._writer:
            await self._writer
        self._thread.shutdown()

    async def _drain(self) -> None:
        try:
            while await self._gather():
                await self._flush()
        finally:
            self._writer = None

    async def _gather(self) -> bool:
        """Let the calls that are on their way join the batch. No timer: a lone call goes now."""
        for _ in range(GATHERINGS):
            queued = len(self._queue)
            for _ in range(TURNS_TO_QUEUE):
                await asyncio.sleep(0)
            if len(self._queue) == queued:
                break
        return bool(self._queue)

    async def _flush(self) -> None:
        batch, self._queue = self._queue, []
        charges = [entry for entry, _ in batch if isinstance(entry, Charge)]
        finished = [entry for entry, _ in batch if isinstance(entry, Receipt)]
        try:
            verdicts = await self._loop.run_in_executor(
                self._thread, self._commit, charges, finished
            )
        except Exception as error:
            if not self._failing:
                log.error(
                    "The ledger cannot write, so calls are refused: %r", error.__cause__ or error
                )
            self._failing = True
            for _, future in batch:
                future.set_exception(
                    Unavailable("The call could not be recorded, so it did not run: try again.")
                )
            return
        if self._failing:
            log.warning("The ledger can write again.")
        self._failing = False
        in_order = iter(verdicts)
        for entry, future in batch:
            future.set_result(next(in_order) if isinstance(entry, Charge) else None)

    def _commit(self, charges: list[Charge], finished: list[Receipt]) -> list[Verdict]:
        with self._store.write() as db:
            finish_receipts(db, finished)
            return charge_all(self._store, db, charges) if charges else []
