"""The trackers and the watchers of health, of which each stream has its own."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ... import limits
from ...broker.clock import Times
from ...broker.events import DETECTION, FIX, Block, Floats, Ints
from ..storage.archive import Tree
from .health import Health, HealthChange
from .tracker import Association, Tracker


class Trackers:
    """With `always`, every detection is tracked. Otherwise those with no contact are, once one has had a whole fix."""

    def __init__(self, always: bool) -> None:
        self.always = always
        self._streams: OrderedDict[str | None, Tracker] = OrderedDict()
        if always:
            Tracker()  # so that it is compiled before any stream waits for it

    def assign(self, block: Block, times: Times, shared: bool) -> Association | None:
        """None if the block's stream is not tracked."""
        stream, detections = None if shared else block.stream, block.kind == DETECTION
        if stream not in self._streams and not self.always and "fix_error" not in block.features and block.detections:
            return None
        taken = detections & (self.always | np.equal(block.contact, np.array(None)))
        if stream not in self._streams:
            whole = taken & (self.always | ~np.isnan(sum(map(block.column, FIX))))
            if whole.any():
                self._streams[stream] = Tracker()
                taken[: whole.argmax()] = False
            elif stream is None and not block.detections:  # a sighting typed by hand
                stream = next(reversed(self._streams), None)
        if stream not in self._streams:
            return None
        if taken.any():
            self._streams.move_to_end(stream)
            if len(self._streams) > limits.STREAMS:
                self._streams.popitem(last=False)
        return self._streams[stream].assign(block, times, taken)

    def export(self) -> Tree:
        saved = {str(n): tracker.export() for n, tracker in enumerate(self._streams.values())}
        return {"streams": list(self._streams), "tracked": saved}

    def restore(self, saved: Tree) -> None:
        for n, stream in enumerate(saved["streams"]):
            if str(n) in saved["tracked"]:
                self._streams[stream] = Tracker.restore(saved["tracked"][str(n)])


class Healths:
    """A stream is watched from its first detection that names a node."""

    def __init__(self) -> None:
        self._streams: OrderedDict[str | None, Health] = OrderedDict()

    def watch(self, block: Block, at: Floats, conditions: Sequence[str]) -> tuple[list[HealthChange], dict[str, Ints]]:
        """`at` is each row's time on the stream's clock. Also gives `Health.useless`."""
        if not any(block.node.tolist()):
            return [], {}
        if block.stream not in self._streams:
            self._streams[block.stream] = Health(conditions)
            if len(self._streams) > limits.WATCHED_STREAMS:
                self._streams.popitem(last=False)
        self._streams.move_to_end(block.stream)
        health = self._streams[block.stream]
        return health.watch(replace(block, elapsed=at)), health.useless

    def states(self) -> dict[str, tuple[str | None, HealthChange]]:
        """Each node's, with its stream. Of streams that have nodes of one name, the latest counts."""
        return {
            node: (stream, change)
            for stream, health in self._streams.items()
            for node, change in health.states().items()
        }

    def export(self) -> Tree:
        watched = {str(n): health.export() for n, health in enumerate(self._streams.values())}
        return {"streams": list(self._streams), "watched": watched}

    def restore(self, saved: Tree) -> None:
        for n, stream in enumerate(saved["streams"]):
            self._streams[stream] = Health.restore(saved["watched"][str(n)])
