"""The sending end of the delivery promise: one stream, kept a window ahead of its consumers and repaired."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Event

import msgspec

from ...errors import InputError, RunError
from ..events import Block, Note
from ..messages import Control, Position, Progress, encode, parse
from ..mqtt.member import Member, Network, claim_name
from ..wire import topics
from .bookmark import Bookmark, Mark
from .broadcast import Broadcast, SendReport, new_stream_id
from .consumer import WINDOW
from .event_sender import EventSender, batch_rows
from .fitting import shortened
from .followers import Followers
from .pacing import Pace
from .resend_buffer import ResendBuffer

log = logging.getLogger(__name__)
_LISTEN_SECONDS = 0.4
_PARTING_SECONDS = 5.0  # the wait for confirmations after being asked to stop
_IDLE_SECONDS = 0.1
_MOST_UNSENT_BYTES = 2**20
_MOST_COMMANDS = 100


def join_as_source(network: Network, name: str, numbered: bool) -> Member:
    subscriptions = {f"{topics.POSITION}/+/+": 0, f"{topics.SOURCE}/+": 0, topics.CONTROL: 0}
    return Member(network, claim_name(network, name, numbered), subscriptions)


class Publisher:
    """With `meanwhile`, it does its waiting by calling that with a number of seconds."""

    def __init__(
        self,
        connection: Member,
        network: Network,
        broadcast: Broadcast,
        stop: Event,
        meanwhile: Callable[[float], None] | None = None,
    ) -> None:
        self._terms, self._steering = broadcast.terms, broadcast.steering
        self._steering.allowed = self._terms.allow_control or network.address.is_loopback
        self.report, self.pace = SendReport(self._terms.stream or new_stream_id()), Pace(broadcast.speed)
        self._connection, self._network, self._broadcast = connection, network, broadcast
        self._stop, self._meanwhile = stop, meanwhile
        self._sender = EventSender(connection, network, self.report.stream, self._terms.keep_time)
        self._bookmark = Bookmark(network, self.report.stream)
        self._buffer = ResendBuffer(broadcast.events)
        self._followers = Followers(broadcast.events, self._terms.patience)
        self._block: Block | None = None  # what is left of the one being sent
        self._batch_starts: deque[int] = deque(maxlen=WINDOW)
        self._commands: deque[Control] = deque(maxlen=_MOST_COMMANDS)
        self._resume_at, self._ended = 0, False
        self._tick, self._connections = connection.ticks, connection.connections
        self._connected_at = time.monotonic()

    @property
    def seq(self) -> int:
        return self.report.events

    def run(self, on_tick: Callable[[SendReport], None] = lambda _: None) -> SendReport:
        """Publish until all is confirmed, patience runs out or `stop` is set."""
        self._block = self._buffer.next_block()  # a file that cannot be read fails before anything is said
        self._find_consumers()
        while not (self._stop.is_set() or (self._ended and not self._terms.stays)):
            if self._serve(self._send_due()):
                on_tick(self.report)
            if self._commands and self.seq >= self._resume_at:
                self._obey(self._commands.popleft())
        finished, self._ended = self._ended, True
        self._announce()
        self.settle()
        self._close(finished)
        return self.report

    # What a command can do

    def go_on_with(self, blocks: Iterator[Block]) -> None:
        """Replace the events that are not yet sent."""
        self._buffer.go_on_with(blocks, self.seq)
        self._followers.read_afresh()
        self._block, self._ended = self._buffer.next_block(), False
        self._save_bookmark()

    def jump(self, seq: int, blocks: Iterator[Block], notes: list[Note]) -> None:
        """Once settled, go on from another place. The caller then moves the consumers there."""
        self.report.events = seq
        self._batch_starts.clear()
        for follower in self._followers.values():
            follower.seq = follower.resend_from = follower.resend_to = seq
        self.go_on_with(blocks)
        self._announce()
        self._sender.send(replace(Block.blank(0), notes=[note._replace(row=0) for note in notes]))
        self._connection.round_trip()

    def end(self) -> None:
        self._block = None

    def _obey(self, control: Control) -> None:
        reply = self._steering.obey(control, self, self.report.stream)
        self._announce()
        self._connection.publish(topics.REPLY, encode(reply), qos=1)

    # Starting

    def _find_consumers(self) -> None:
        terms, followers, mark = self._terms, self._followers, self._bookmark.load()
        ours = mark if mark and mark.origin == self._broadcast.origin else Mark(self._broadcast.origin)
        for name in {*terms.wait_for, *ours.consumers}:
            followers[name]
        began, said = time.monotonic(), False
        while not self._stop.is_set():
            absent, waited = followers.names("expected"), time.monotonic() - began
            if (not absent and waited >= _LISTEN_SECONDS) or waited > terms.patience:
                break
            if absent and waited > 2 and not said:
                log.info("Waiting up to %g s for %s.", terms.patience, " and ".join(absent))
                said = True
            self._announce()
            deadline = time.monotonic() + _LISTEN_SECONDS / 2
            while (left := deadline - time.monotonic()) > 0:
                self._hear(left)
        if (absent := sorted({*terms.wait_for} & {*followers.names("expected")})) and not self._stop.is_set():
            raise RunError(f"no consumer named {absent[0]!r} came within {terms.patience:g} s")

        self._resume_at = max((follower.seq for follower in followers.values()), default=ours.sent)
        if self._resume_at and mark and mark is not ours:
            raise InputError(f"stream {self.report.stream!r} had other events; give another --stream")
        if self._resume_at:
            log.info("Resuming stream %s at seq %d.", self.report.stream, self._resume_at)
        if self._resume_at and ours.changes:
            self._steering.redo(ours.changes)
            self.go_on_with(self._broadcast.events())
        self._save_bookmark()

    # Sending

    def _send_due(self) -> float:
        """Send what is due and fits the window. Returns the seconds until there may be more."""
        block = self._block
        if block is None:
            newly, self._ended = not self._ended, True
            if newly and self._terms.stays:
                self._announce()
            return 0 if newly else _IDLE_SECONDS
        if self.seq < self._resume_at or not (len(block) or block.notes):
            count = min(self._resume_at - self.seq, len(block)) if len(block) else 0
            self._sender.skip(block.cut(0, count))
            if count:
                self.pace.move_to(float(block.time[count - 1]) / 1000)
        else:
            room = self._room(block)
            due, wait = self.pace.due(block, room) if room > 0 else (0, _IDLE_SECONDS)
            if not due:
                return min(wait, _IDLE_SECONDS)
            count = min(due, len(block))
            self._sender.send(block.cut(0, count))
            self._batch_starts.append(self.seq)
        self._followers.excuse(at_least=self.seq)
        self.report.events += count
        self.report.detections += block.cut(0, count).detections
        self._block = block.cut(count, len(block)) if count < len(block) else self._buffer.next_block()
        return 0

    def _room(self, block: Block) -> int:
        connection, holding = self._connection, [f for f in self._followers.values() if f.holds_back]
        if not connection.connected or connection.unacknowledged >= WINDOW:
            return 0
        if connection.unsent_bytes > _MOST_UNSENT_BYTES:
            return 0
        # Consumers need their windows in events, and the broker's queue needs one in messages.
        ends = [f.seq + (f.window if self._network.batch else min(f.window, WINDOW)) for f in holding]
        if len(self._batch_starts) == WINDOW and any(f.seq < self._batch_starts[0] for f in holding):
            return 0
        most = batch_rows(block) if self._network.batch else WINDOW // 4
        return min([most, *(end - self.seq for end in ends)])

    def _serve(self, timeout: float) -> bool:
        """Repair, listen, and once a second do the rounds. Returns whether it did them."""
        connection = self._connection
        self._hear(0 if self._repair() else timeout)
        if connection.connected:
            self._connected_at = time.monotonic()
        elif time.monotonic() - self._connected_at > self._terms.patience:
            self._save_bookmark()
            raise RunError(
                f"{connection.address} has been gone for {self._terms.patience:g} s, at seq {self.seq}; "
                f"resume with --stream {self.report.stream}"
            )
        if (connection.ticks, connection.connections) == (self._tick, self._connections):
            return False
        if connection.connections != self._connections:
            self._sender.restore_layout()
            self._followers.excuse()
        self._tick, self._connections = connection.ticks, connection.connections
        self._followers.give_up_on_the_stalled(self.seq)
        self._announce()
        self._save_bookmark()
        return True

    def _repair(self) -> bool:
        busy = False
        for follower in self._followers.values():
            if (room := follower.resend_room) and self._connection.connected:
                seq = follower.resend_from
                if block := self._buffer.recent(seq, room) or follower.buffer.seek(seq, room):
                    block = block.cut(0, batch_rows(block))
                    self._sender.resend(follower.name, block)
                    follower.resend_from += len(block)
                    self.report.resent += len(block)
                else:
                    follower.moved_at = time.monotonic()  # the wait for the buffer is not its fault
                busy = True
        return busy

    # Listening

    def _hear(self, timeout: float) -> None:
        if self._meanwhile:
            self._connection.flush()
            self._meanwhile(timeout)
        stream = self.report.stream
        for topic, payload, retained, *_ in self._connection.poll(0 if self._meanwhile else timeout):
            if retained:
                continue
            if topic == topics.source(stream):
                self._meet(parse(payload, Progress))
            elif topic == topics.CONTROL and (control := _read_control(payload)) and control.stream in (None, stream):
                self._commands.append(control)
            elif topic.startswith(topics.POSITION) and (position := parse(payload, Position)):
                self._hear_position(position)

    def _hear_position(self, position: Position) -> None:
        if position.stream == self.report.stream:
            new = position.name not in self._followers
            self._followers[position.name].hear(position, self.seq, time.monotonic())
            if new and self.seq:
                self._save_bookmark()

    def _meet(self, other: Progress | None) -> None:
        """Of two sources of one stream, the one that is further on stays, and says so at once."""
        if other is None or other.ended or other.name in (None, self._connection.name):
            return
        if (other.seq, self._connection.name) > (self.seq, other.name):
            raise RunError(f"{other.name} is already publishing stream {other.stream!r}; give another --stream")
        self._announce()

    def _announce(self) -> None:
        if self._connection.connected:
            topic = topics.source(self.report.stream)
            progress = Progress(stream=self.report.stream, seq=self.seq, ended=self._ended, name=self._connection.name)
            progress.loops, progress.digest = self._terms.loops, self._broadcast.digest
            payload = encode(msgspec.to_builtins(progress) | self._steering.describe(self.pace))
            self._connection.publish(topic, shortened(payload, self._connection.room(topic)), self._network.qos)

    # Ending

    def settle(self) -> None:
        """Wait until all that was sent is confirmed, or patience runs out."""
        stopped_at = None
        while (awaited := self._followers.awaited(self.seq)) or not self._connection.delivered:
            stopped_at = stopped_at or (time.monotonic() if self._stop.is_set() else None)
            if stopped_at and time.monotonic() - stopped_at > _PARTING_SECONDS:
                return
            self._serve(_IDLE_SECONDS if awaited else 0.005)

    def _close(self, finished: bool) -> None:
        report, followers = self.report, self._followers
        if self._connection.unacknowledged:
            report.problems.append(f"the broker did not acknowledge {self._connection.unacknowledged} messages")
        report.problems += followers.problems(self.seq)
        whole = (name for name in followers.names("reading") if followers[name].seq >= self.seq)
        report.confirmed_by = [name for name in whole if not followers[name].lost]
        if followers.behind(self.seq) or not finished:
            self._save_bookmark()
        elif self._terms.stream:
            self._bookmark.save(Mark(self._broadcast.origin, changes=self._steering.changes))
        else:
            self._bookmark.remove()

    def _save_bookmark(self) -> None:
        consumers = self._followers.names("expected", "reading", "away", "overdue")
        sent, changes = max(self.seq, self._resume_at), list(self._steering.changes)
        self._bookmark.save(Mark(self._broadcast.origin, sent, consumers, changes))


def _read_control(payload: bytes) -> Control | None:
    """JSON, or the bare words, as they are easier to type."""
    if payload.lstrip().startswith(b"{"):
        return parse(payload, Control)
    return Control(command=payload[:4096].decode(errors="replace")) if payload.strip() else None
