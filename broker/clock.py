"""One time for a stream, from devices whose clocks may disagree, restart or stray.

Events come in about the order that they happened. So a detection that is far behind the others shows a slow clock, and
its device gets a skew. One that is far ahead only claims that time has passed, and the next detection judges the claim.
"""

import logging
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import limits
from ..notices import Notices
from .events import DETECTION

Device = str | None
_MOST_CORRECTION = 30.0  # seconds of skew from one detection, whose own time may be wrong
_notices = Notices(logging.getLogger(__name__))


class Times(NamedTuple):
    """A block's rows on the stream's clock. Both lists are NaN until the stream has told a time."""

    at: list[float]  # when it happened; NaN if it does not say
    now: list[float]  # how far the stream has surely got
    in_doubt: set[int]  # rows that are far ahead, on a clock that has never been compared with the others
    set_back: list[int]  # rows that show that nothing before them was later than they are
    otherwise: dict[int, list[float]]  # for a label, when it happened if it is by another of the stream's clocks


@dataclass(slots=True)
class Clock:
    now: float = math.nan
    latest: float = math.nan  # of the last detection
    speaker: Device = None  # whose that was
    skews: dict[Device, float] = field(default_factory=dict)  # to be added to a device's own time
    former: dict[Device, float] = field(default_factory=dict)  # its skew before that
    strayed: set[Device] = field(default_factory=set)  # behind for one detection so far, and so may go back to that
    uncompared: set[Device] = field(default_factory=set)  # never yet heard to agree with another
    doubted: set[Device] = field(default_factory=set)  # those that are ahead, since `doubted_at`
    doubted_at: float = math.nan
    skewed: bool = False
    quiet: bool = False

    def read(self, kinds: list[int], devices: list[Device], seconds: list[float], silence: float) -> Times:
        """Labels move no clock: they may be typed elsewhere, or speak of a moment long past."""
        tolerance, skews = min(silence, limits.CONTACT_SILENCE), self.skews
        times = Times([], [], set(), [], {})
        add_at, add_now, now, latest = times.at.append, times.now.append, self.now, self.latest
        for kind, device, at in zip(kinds, devices, seconds, strict=True):
            if at != at:
                pass
            elif kind != DETECTION:
                at = self._place_label(at, max(now, latest), tolerance, times) if self.skewed else at
            elif (
                device in skews
                and now - tolerance <= at <= now + tolerance >= latest
                and not (self.skewed or (self.uncompared and device != self.speaker))
            ):
                # Time has passed once two detections in a row say so.
                reached, latest, self.speaker = at if at < latest else latest, at, device
                now = reached if reached > now else now
            else:
                self.now, self.latest = now, latest
                at = self._judge(device, at, tolerance, times)
                now, latest = self.now, self.latest
            add_at(at)
            add_now(now)
        self.now, self.latest = now, latest
        return times

    def _judge(self, device: Device, own: float, tolerance: float, times: Times) -> float:
        """The general rule, for a detection that does not simply follow the last."""
        row, is_new = len(times.at), device not in self.skews
        if is_new and len(self.skews) >= limits.NODES:
            device, is_new = None, None not in self.skews
        if is_new:
            self.skews[device] = 0.0
            self.uncompared.add(device)
        if math.isnan(self.now):
            self.now, self.latest, self.speaker = own, own, device
            times.set_back.append(row)
            return own

        may_return = device in self.strayed or device is None  # those with no name may be several
        self.strayed.discard(device)
        if abs(own + self.skews[device] - self.latest) <= tolerance:
            self._compare(device, own, is_new)
        else:
            self._find_clock(device, own, tolerance, is_new, may_return)
        at = own + self.skews[device]
        if at < self.latest - tolerance and self.latest > self.now + tolerance:
            self._refute(device, self.latest - at)
            times.set_back.append(row)
        elif at > self.latest + tolerance and device != self.speaker and self.uncompared & {device, self.speaker}:
            self.doubted, self.doubted_at = {device}, at
        elif not (device in self.doubted and abs(at - self.doubted_at) <= tolerance):
            self.doubted = set()
        if self.doubted:
            times.in_doubt.add(row)
        else:
            self.now = max(self.now, min(at, self.latest))
        self.latest, self.speaker = at, device
        return at

    def _compare(self, device: Device, own: float, is_new: bool) -> None:
        """A skew is first found only to within the gap between two detections. Their order then narrows it."""
        if is_new and self.doubted:
            self.doubted.add(device)
        elif device != self.speaker and device not in self.doubted:
            self.uncompared -= {device, self.speaker}
            overlap = min(self.latest - own - self.skews[device], _MOST_CORRECTION)
            if overlap > 0 and self.skews[device] != self.skews[self.speaker]:
                self.skews[device] += overlap / 2 * bool(self.skews[device])
                self.skews[self.speaker] -= overlap / 2 * bool(self.skews[self.speaker])

    def _find_clock(self, device: Device, own: float, tolerance: float, is_new: bool, may_return: bool) -> None:
        """Unless it fits a clock that the stream has had, one that is behind is taken to be now."""
        at = own + self.skews[device]
        if abs(at - self.now) <= tolerance:
            return
        known = [self.former.get(device, math.nan)] if may_return or at < self.now else []
        known += self.skews.values() if is_new or at < self.now else ()
        fitting = (
            skew for skew in known if min(abs(own + skew - self.now), abs(own + skew - self.latest)) <= tolerance
        )
        if (skew := next(fitting, None)) is not None or at < self.now:
            self._set_skew(device, self.latest - own if skew is None else skew)
            if skew is None:
                self.uncompared.add(device)
            if at < self.now and not is_new:
                self.strayed.add(device)

    def _refute(self, witness: Device, seconds: float) -> None:
        """Time has not passed, as the detections just before said that it had."""
        for device in self.doubted or {self.speaker}:
            if device == witness:
                self._say(
                    "A detection of %s was %s s ahead of the next, so its time was not believed.", device, seconds
                )
            else:
                self._set_skew(device, self.skews[device] - seconds)
                self.uncompared -= {device, witness}
        self.doubted = set()

    def _set_skew(self, device: Device, skew: float) -> None:
        step = skew - self.skews[device]
        if skew != self.former.get(device):
            side = "behind" if step > 0 else "ahead of"
            self._say(f"A detection of %s was %s s {side} the others, which is allowed for from now on.", device, step)
        self.former[device], self.skews[device], self.skewed = self.skews[device], skew, True

    def _place_label(self, own: float, now: float, tolerance: float, times: Times) -> float:
        """By the clock on which it is most recent, and not in the future."""
        skews = {round(skew / tolerance): skew for skew in (*self.former.values(), *self.skews.values())}
        past = sorted((own + skew for skew in skews.values() if own + skew <= now + tolerance), reverse=True)
        times.otherwise[len(times.at)] = past[1:]
        return past[0] if past else math.inf

    def _say(self, text: str, device: Device, seconds: float) -> None:
        if not self.quiet:
            name = "a device with no name" if device is None else f"node {device!a}"
            _notices.warn(f"A clock is wrong or has restarted. {text}", name, f"{abs(seconds):,.0f}")

    def export(self) -> list[Any]:
        times = [None if math.isnan(time) else time for time in (self.now, self.latest, self.doubted_at)]
        sets = (sorted(devices, key=repr) for devices in (self.strayed, self.uncompared, self.doubted))
        return [times, self.speaker, list(self.skews.items()), list(self.former.items()), *sets]

    def restore(self, saved: list[Any]) -> None:
        times, self.speaker, skews, former, *sets = saved
        self.now, self.latest, self.doubted_at = (math.nan if time is None else time for time in times)
        self.skews, self.former, self.skewed = dict(skews), dict(former), bool(former)
        self.strayed, self.uncompared, self.doubted = map(set, sets)
