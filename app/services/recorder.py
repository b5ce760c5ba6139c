"""Writes an array's streams to a recording."""

import contextlib
import logging
import time
from pathlib import Path

from ...broker.delivery.consumer import Consumer, ConsumerState, Intake
from ...broker.delivery.drops import possible_losses
from ...broker.delivery.transcript import NOTES, Transcript
from ...broker.files.recording import RecordingFile, read_recording
from ...broker.files.session_file import SessionFile
from ...broker.mqtt.member import Network, claim_name
from ...notices import Notices
from ..console import Every, Stop, print_json, printable
from ..tuning import run_steadily

log = logging.getLogger(__name__)
_PARTING_SECONDS = 1.0  # for the last verdicts to come
_MOST_UNFLUSHED = 10  # messages, which is as few as a broker may send before it wants them acknowledged


def record_streams(
    path: Path,
    force: bool,
    append: bool,
    detections: int | None,
    network: Network,
    intake: Intake,
    name: str,
    json: bool,
) -> None:
    stop, progress = Stop(), Every(5)
    identity = claim_name(network, name)  # first, so that --force empties no file for a recording that cannot start
    with contextlib.closing(RecordingFile(path, force, append)) as file:
        state = ConsumerState()
        transcript = Transcript(state.sequencer)
        session = SessionFile(path, lambda: state.besides_places(state.session.saved.keys))
        if file.resumed:
            changes, length = session.load()
            file.cut(length)
            transcript.resume(read_recording(path))
            for saved in changes:
                state.restore(saved)
        breaks, dropped = state.session.breaks, state.drops.count
        consumer = Consumer(
            network, identity, state, "resumed" if file.resumed else "new", intake, session.rewrite, NOTES
        )
        consumer.quota = detections
        with consumer.connection:
            recorder = Recorder(consumer, file, transcript, session)
            run_steadily()
            log.info("%s %s from %s.", "Resuming" if file.resumed else "Recording", path, network.address)
            while not stop.is_set() and consumer.quota != 0:
                recorder.step(0.1)
                if progress():
                    log.info("%s detections so far.", f"{recorder.detections:,}")
            recorder.finish()
            consumer.confirm("done" if stop.by_user or consumer.quota == 0 else "away")
        if consumer.quota == 0 or (stop.by_user and not append):
            consumer.connection.end_session()
            session.remove()
        else:
            session.rewrite()
    counts = dict(state.sequencer.counts, broker_dropped=state.drops.count - dropped)
    counts["session_breaks"] = state.session.breaks - breaks
    if json:
        print_json({"detections": recorder.detections, **counts})
    result = f"Recorded {recorder.detections:,} detections in {path}; {counts['lost']} events lost."
    log.info("%s", " ".join([result, *possible_losses(counts)]))


class Recorder:
    """Events are written in order, once each, and before they are acknowledged. Other messages are as they come."""

    def __init__(self, consumer: Consumer, file: RecordingFile, transcript: Transcript, session: SessionFile) -> None:
        self.detections = 0
        self._consumer, self._file, self._transcript, self._session = consumer, file, transcript, session
        self._sync_due, self._notices = Every(5), Notices(log)
        self._keys: list[int] = []
        self._unflushed = 0  # events that no source could send again

    def step(self, timeout: float, last: bool = False) -> bool:
        """Returns whether anything was written."""
        consumer, delivery = self._consumer, self._consumer.receive(timeout, last)
        self._file.write(lines := self._transcript.lines(delivery))
        self.detections += sum(block.detections for block in delivery.blocks)
        self._keys += delivery.keys
        self._unflushed += sum(len(one) for one in delivery.blocks if not consumer.sequencer.is_repairable(one.stream))
        for refusal in delivery.refusals:
            self._notices.warn(
                "A message on %s was not recorded: %s", printable(refusal.topic), printable(refusal.reason)
            )
        # Each flush of a packed file starts its compression afresh.
        if consumer.confirmation_due or last or not self._file.packed or self._unflushed >= _MOST_UNFLUSHED:
            self._file.flush(consumer.stream_ended or self._sync_due(), self._save_session if self._keys else None)
            self._session.tidy()
            self._keys, self._unflushed = [], 0
        if not self._unflushed:
            consumer.acknowledge()
        if consumer.confirmation_due:
            consumer.confirm()
        return bool(lines)

    def _save_session(self, start: int, end: int) -> None:
        self._session.add(start, end, self._consumer.state.besides_places(self._keys))

    def finish(self) -> None:
        deadline = time.monotonic() + _PARTING_SECONDS
        while self.step(0.2, last=True) and time.monotonic() < deadline:
            pass
        self._file.finish()
