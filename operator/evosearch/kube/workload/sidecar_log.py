"""With `trainer.metricsFile`, the sidecar's log is followed in place of the trainer's."""

import asyncio
import contextlib

from evosearch.api.base import Json
from evosearch.api.reasons import Reason
from evosearch.contract.metrics_files.sidecar_reader import SidecarReader, ending_in
from evosearch.kube.client import ApiError
from evosearch.kube.workload.logs import TrainerLog
from evosearch.kube.workload.pods import Exited
from evosearch.kube.workload.sidecar import SIDECAR
from evosearch.search.attempt_state import Ended, Failure, Lost

_PATIENCE, _FIRST_PAUSE, _LONGEST_PAUSE = 120, 0.2, 2
# The kubelet counts every 16 KiB of a long line as a line.
_LAST_LINES, _MOST_BYTES = 16, 2**20


class SidecarLog(TrainerLog):
    _container, _new_reader = SIDECAR, SidecarReader
    _reader: SidecarReader
    _fault: str | None = None

    def ending(self, state: Exited, is_whole: bool, folder: str | None) -> Ended | Lost:
        """`is_whole` is what `read_to_end` gave."""
        if not state.failure and not is_whole:
            return Lost(f"The container {SIDECAR} gave no last reading of trainer.metricsFile.")
        failure = state.failure or (Failure(Reason.NO_SCORE, self._fault) if self._fault else None)
        return Ended(state.since, state.until, self.readings, failure, folder, self.tail)

    async def _read_to_end(self, is_needed: bool, state: Exited) -> bool:
        """The sidecar outlives the trainer by a moment, and its last look is waited for."""
        if self._follower:
            self._follower.cancel()
        await self.fetch_tail(state)
        clock, pause = asyncio.get_running_loop().time, _FIRST_PAUSE
        give_up_at = clock() + _PATIENCE
        while True:
            with contextlib.suppress(ApiError):
                ending = await self._last_messages(state)
                if ending is not None or state.failure:
                    await self._read_rest()
                    self._fault = self._reader.end_with(ending or [])
                    return True
            if state.failure or clock() >= give_up_at:
                return False
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _last_messages(self, state: Exited) -> list[Json] | None:
        stream = self._stream(SIDECAR, tailLines=_LAST_LINES, limitBytes=_MOST_BYTES)
        return ending_in(b"".join([chunk async for chunk in stream]), state.until)
