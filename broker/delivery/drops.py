"""What a broker says that it has dropped: the only sign of loss in a stream with no numbers."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass
class BrokerDrops:
    """`latest` is saved with the state, so that the count covers the time when the consumer was down."""

    count: int = 0
    latest: int | None = None

    def hear(self, payload: bytes) -> None:
        if not (payload.isdigit() and len(payload) < 19):
            return
        total, before = int(payload), self.latest
        new = 0 if before is None else total - before if total >= before else total  # it counts from its own start
        self.count, self.latest = self.count + new, total
        if new:
            log.warning(
                "The broker has dropped %s messages that its subscribers, perhaps this one, did not take in time. "
                "A Keelwatch source repairs its own. For others, raise the broker's max_queued_messages.",
                f"{new:,}",
            )


def possible_losses(counts: Mapping[str, int]) -> Iterator[str]:
    """Sentences to follow a count of lost events, which is only of those that had numbers."""
    if counts["broker_dropped"]:
        yield f"The broker dropped {counts['broker_dropped']:,} messages, which may have been for us."
    if counts["session_breaks"]:
        yield "The broker kept no session for us while we were away, so messages may be lost."
