"""An engine as arrays and JSON values. Equal histories give equal snapshots, however their blocks were cut."""

from dataclasses import asdict, fields
from itertools import islice
from operator import attrgetter

import numpy as np

from ...broker.contacts import Contact, Contacts
from ..engine import Engine
from ..engine.announcer import AlertRule, Report
from ..engine.classes import Classes
from ..learners.base import Learner
from ..learners.contract import NO_LESSONS, Plan, ints
from ..learners.moments import Moments
from ..learners.passes import Passes
from .archive import Tree

_NAMES = ("number", "stream", "name", "device", "label", "taught", "whole", "lulls", "blind")
_TIMES = ("first", "last", "began", "heard")
_REPORT = attrgetter(*(field.name for field in fields(Report)))
_CLOSED_IN_DETAIL = 500  # the latest that await a label, so that the page can still offer them


def export_engine(engine: Engine, model: Learner) -> Tree:
    contacts, reports = engine.contacts, engine.announcer.reports
    rows, still_open = ints([row for contact in contacts.all() for row in contact.rows or ()]), contacts.open()
    reported = dict.fromkeys([*still_open, *islice(reversed(contacts.waiting), _CLOSED_IN_DETAIL)])
    return {
        "model": model.export(),
        "era": engine.era,
        "settings": asdict(engine.settings),
        "classes": {"names": engine.classes.names, "labels": engine.classes.labels},
        "features": engine.columns.features,
        "candidates": list(engine.columns.candidates),
        "profiles": engine.profiles.moments._asdict(),
        "trackers": engine.trackers.export(),
        "healths": engine.healths.export(),
        "contacts": _export_contacts(contacts),
        "reports": [(contact.number, *_REPORT(reports[contact])) for contact in reported if contact in reports],
        "held": {name: engine.held.get(name, rows) for name in engine.held.columns},
        "passes": engine.passes.memory[[contact.slot for contact in still_open]],
        "passes_layout": engine.passes.layout,
        "scores": engine.scorebook.export(),
        "sources": engine.sources.export(),
    }


def restore_engine(saved: Tree, model: Learner) -> Engine:
    """`model` must be new, and of the kind that was saved."""
    settings = saved["settings"] | {"alerts": tuple(AlertRule(*rule) for rule in saved["settings"]["alerts"])}
    engine = Engine(model.restore(saved["model"]), **settings)
    engine.classes, engine.era = Classes(**saved["classes"]), saved["era"]
    engine.columns.features, engine.columns.candidates = saved["features"], dict.fromkeys(saved["candidates"])
    engine.profiles.moments = Moments(**saved["profiles"])
    engine.trackers.restore(saved["trackers"])
    engine.healths.restore(saved["healths"])
    _restore_contacts(saved["contacts"], engine.contacts)
    numbered = {contact.number: contact for contact in engine.contacts.all()}
    engine.announcer.reports = {numbered[number]: Report(*said) for number, *said in saved["reports"]}
    engine.held.columns = saved["held"]
    engine.passes.memory, engine.passes.layout = saved["passes"], tuple(saved["passes_layout"])
    if saved["model"].get("version", 1) != model.version:
        _pool_again(engine, model)
    engine.scorebook.restore(saved["scores"])
    engine.sources.restore(saved["sources"])
    return engine


def _pool_again(engine: Engine, model: Learner) -> None:
    """What a learner keeps of a pass changes with its version, so that is rebuilt from the looks that are held."""
    looks = [(row, contact.slot) for contact in engine.contacts.open() for row in contact.rows or ()]
    engine.passes = Passes()
    engine.passes.reserve(engine.contacts.slots)
    if looks:
        rows, slots = np.array(looks).T
        plan = Plan(engine.held.get("x", rows), engine.held.get("node", rows), slots, NO_LESSONS)
        model.run(plan, engine.columns.features, model.labels, engine.passes)


def _export_contacts(contacts: Contacts) -> Tree:
    known = contacts.all()
    return {
        "made": contacts.made,
        "events": contacts.events,
        "counts": dict(contacts.counts),
        "clocks": [(name, stream.clock.export()) for name, stream in contacts.streams.items()],
        **{name: list(map(attrgetter(name), known)) for name in _NAMES},
        **{name: np.fromiter(map(attrgetter(name), known), float, len(known)) for name in _TIMES},
        "held": ints([-1 if contact.rows is None else len(contact.rows) for contact in known]),
        "open": [contact.number for contact in contacts.open()],
    }


def _restore_contacts(saved: Tree, contacts: Contacts) -> None:
    contacts.made, contacts.events = saved["made"], saved["events"]
    contacts.counts.update(saved["counts"])
    columns = {name: saved[name] for name in _NAMES} | {name: saved[name].tolist() for name in _TIMES}
    known = [Contact(**dict(zip(columns, cells, strict=True))) for cells in zip(*columns.values(), strict=True)]
    ends = np.maximum(saved["held"], 0).cumsum().tolist()
    for contact, looks, end in zip(known, saved["held"].tolist(), ends, strict=True):
        contact.rows = None if looks < 0 else list(range(end - looks, end))
    contacts.adopt(known, saved["clocks"], saved["open"])
