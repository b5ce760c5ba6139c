"""Who is online, and whether a stream is running."""

import math
import time
from typing import Any, Literal

from ...broker.messages import Progress, Status, parse

_MOST_CLIENTS = 24
_SILENCE_SECONDS = 5.0  # clients and sources speak every second
_STRAGGLE_SECONDS = 1.0


class Roster:
    def __init__(self) -> None:
        self._online_until: dict[str, float] = {}
        self._running_at = self._ended_at = self._detected_at = -math.inf

    def read_status(self, payload: bytes) -> None:
        if status := parse(payload, Status):
            self._online_until[status.name] = time.monotonic() + _SILENCE_SECONDS * status.online
            if len(self._online_until) > _MOST_CLIENTS:
                del self._online_until[min(self._online_until, key=self._online_until.__getitem__)]

    def read_progress(self, payload: bytes) -> None:
        progress = parse(payload, Progress)
        if progress and progress.ended:
            self._ended_at = time.monotonic()
        elif progress:
            self._running_at = time.monotonic()

    def hear_detection(self) -> None:
        self._detected_at = time.monotonic()

    def state(self) -> Literal["empty", "live", "finished", "quiet"]:
        active_at = max(self._running_at, self._detected_at)
        if self._ended_at > max(self._running_at, self._detected_at - _STRAGGLE_SECONDS):
            return "finished"
        if active_at == -math.inf:
            return "empty"
        return "live" if time.monotonic() - active_at < _SILENCE_SECONDS else "quiet"

    def clients(self) -> list[dict[str, Any]]:
        now = time.monotonic()
        return [{"name": name, "online": now < until} for name, until in sorted(self._online_until.items())]
