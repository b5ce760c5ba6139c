"""What a consumer saves of its session on the broker, so that it takes each of the broker's messages once."""

import logging
from collections import deque
from collections.abc import Collection, Iterable
from typing import Any

from ..mqtt.connection import Received
from .repeats import SavedMessages

log = logging.getLogger(__name__)


class SessionState:
    def __init__(self) -> None:
        self.saved = SavedMessages()
        self.filters: list[str] = []  # all that the session may be subscribed to
        self.breaks = 0  # how often the broker has kept nothing for us while we were away
        self._unsaved: set[int] = set()  # the keys of messages whose events are held back
        self._unacknowledged: deque[int] = deque()  # keys, in the order that they came

    def sort(self, received: Iterable[Received]) -> tuple[list[Received], list[int]]:
        """The messages that are new, and the keys of those that were saved before."""
        new, again, unsaved = [], [], self._unsaved
        for message in received:
            if key := message.key:
                self._unacknowledged.append(key)
                if message.resent and key in unsaved:
                    continue
                if message.resent and self.saved.has(key, len(unsaved)):
                    again.append(key)
                    continue
                unsaved.add(key)
            new.append(message)
        return new, again

    def save(self, new: Iterable[Received], released: Iterable[int], held: Collection[int]) -> list[int]:
        """Returns the keys of the messages of which nothing is `held` back any longer, as SavedMessages has them."""
        signs = dict.fromkeys(released, -1) | dict.fromkeys((message.key for message in new), 1)
        keys = [sign * key for key, sign in signs.items() if key in self._unsaved and key not in held]
        self._unsaved.difference_update(map(abs, keys))
        self.saved.add(keys)
        return keys

    def to_acknowledge(self) -> list[int]:
        """MQTT wants them in order, so one that is held back holds up the rest."""
        keys = []
        while self._unacknowledged and self._unacknowledged[0] not in self._unsaved:
            keys.append(self._unacknowledged.popleft())
        return keys

    def lose_connection(self) -> None:
        self._unacknowledged.clear()

    def lose_session(self) -> None:
        self.saved, self.breaks = SavedMessages(), self.breaks + 1
        log.warning(
            "The broker kept no session for us while we were away, so messages may be lost. A Keelwatch source "
            "repairs its own. For others, run with state, and give the broker persistence."
        )

    def export(self, keys: Iterable[int]) -> dict[str, Any]:
        return {"keys": list(keys), "filters": self.filters, "breaks": self.breaks}

    def restore(self, saved: dict[str, Any]) -> None:
        """Lay an export over what is known already."""
        if saved.get("breaks", self.breaks) != self.breaks:
            self.saved, self.breaks = SavedMessages(), saved["breaks"]
        self.saved.add(saved.get("keys", ()))
        self.filters = saved.get("filters", self.filters)
