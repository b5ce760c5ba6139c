import shutil
import sqlite3
import zlib
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from events import label_of, look
from rig import DATA

from keelwatch.classifier import Engine, make_model
from keelwatch.classifier.engine import EngineSettings
from keelwatch.classifier.storage import journal
from keelwatch.classifier.storage.durable import DurableEngine
from keelwatch.classifier.storage.entries import JournalEntry
from keelwatch.simulator import load_scenario, simulate


class NoCompanion:
    def export(self):
        return {}

    def restore(self, saved):
        pass

    def redo(self, step, outcomes, closings):
        pass

    def set_aside(self, step, number):
        Path(f"aside-{number}").write_text(str(step.blocks[0].label.tolist()))


def opened(folder, model="naive-bayes", **settings):
    return DurableEngine(make_model(model), EngineSettings(**settings), Path(folder), model, NoCompanion())


def test_a_copy_taken_at_any_point_among_snapshots_resumes_to_the_same_scores(monkeypatch):
    monkeypatch.setattr(journal, "_LEAST_BYTES", 0)
    monkeypatch.setattr(journal.Journal, "long", property(lambda self: self._bytes > 30_000))
    (block,) = simulate(load_scenario("harbour"), 1, 1500)
    durable, straight = opened("state"), Engine(make_model("naive-bayes"))
    for number, piece in enumerate(block.pieces(100)):
        durable.apply(JournalEntry([piece]))
        durable.settle(to_disk=True)
        straight.process(piece)
        copy = opened(shutil.copytree("state", f"copy-{number}"))
        assert copy.engine.scores() == straight.scores()
        copy.close()
    durable.close()


def test_a_journal_is_taken_again_under_the_settings_that_it_was_written_with():
    (block,) = simulate(load_scenario("harbour"), 1, 1500)
    durable = opened("state", silence=10)
    durable.apply(JournalEntry([block]))
    resumed = opened(shutil.copytree("state", "copy"))
    assert (resumed.engine.scores(), resumed.engine.settings.silence) == (durable.engine.scores(), 600)


def test_a_state_of_format_1_that_was_killed_has_its_journal_applied():
    """The entry is as release 0.1 wrote it: a look at a waiting contact, then that contact's label."""
    folder = shutil.copytree(DATA / "formats" / "1" / "state", "state", copy_function=shutil.copyfile)
    numbers = np.array([0, 1], "i1"), np.array([420, 421], "<i8"), np.array([[50.0], [np.nan]], "<f8")
    block = ["s", ["length"], ["c19", "c19"], ["n1", None], [None, "Small"], *(part.tobytes() for part in numbers)]
    data = msgspec.msgpack.encode([[block], {"places": [["s", 422, 0, True]], "counts": {}}])
    database = sqlite3.connect(Path(folder, "journal.sqlite"), isolation_level=None)
    database.execute("INSERT INTO journal VALUES (7, ?, ?)", (zlib.crc32(data), data))
    database.close()
    for _ in range(2):  # the second time, it is of today's format
        durable = opened(folder, "conditional")
        scores = durable.engine.scores()
        assert [scores[key] for key in ("detections", "labels", "waiting")] == [401, 21, 6]
        assert scores["by_detection"]["scored"] == 317 + 18
        assert len(durable.engine.open_contacts()) == 7
        durable.close()


def test_a_labelled_example_is_learned_after_a_restart():
    for count in (1, 2, 3):
        durable = opened("state")
        durable.apply(JournalEntry([look(None, "Yuan", stream=None, length=80)]))
        assert durable.engine.scores()["by_contact"]["scored"] == count
        durable.save(stopped_cleanly=True)
        durable.close()


def test_events_that_our_own_code_fails_on_are_set_aside_and_lock_nothing(monkeypatch, caplog):
    def faulty(engine, block, process=Engine.process):
        outcome = process(engine, block)
        return {}[0] if "Poison" in block.label else outcome

    monkeypatch.setattr(Engine, "process", faulty)
    durable = opened("state")
    durable.apply(JournalEntry([look(None, "A", x=1)]))
    with pytest.raises(KeyError):
        durable.apply(JournalEntry([look(None, "Poison", x=2)]))
    durable.apply(JournalEntry([look(None, "B", x=3)]))
    durable.close()
    for _ in range(2):
        durable = opened("state")
        assert (durable.engine.labels, durable.model.classes, durable.engine.scores()["refused"]) == (
            ["A", "B"],
            ["A", "B"],
            1,
        )
        durable.close()
    assert Path("aside-2").read_text() == "['Poison']"
    assert (caplog.text.count("a fault of its own"), "damaged" in caplog.text) == (1, False)


def test_a_state_of_format_2_keeps_its_contacts_and_can_lose_a_mistyped_class():
    durable = opened(shutil.copytree(DATA / "formats" / "2" / "state", "state"), "conditional")
    engine = durable.engine
    assert (engine.scorebook.lifetime.contacts, engine.scorebook.lifetime.verdicts) == (20, 759)
    fixed = replace(label_of("a", "Xia", "buoy"), replaces=np.array([True]))
    steps = [look("b", stream="buoy", at=90, length=89), label_of("b", "Yuan", "buoy"), fixed]
    looked, repeated, replaced = durable.apply(JournalEntry(steps))
    assert (engine.announcer.report(looked.contacts[0]).looks, repeated.receipts[0].outcome) == (7, "repeated")
    assert (replaced.receipts[0].outcome, "Xai" in engine.labels, "Xai" in durable.model.classes) == (
        "replaced",
        False,
        False,
    )
    durable.close()
