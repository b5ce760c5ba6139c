"""What every entry of MODELS promises."""

import copy
import gc
import math
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from keelwatch import limits
from keelwatch.classifier import MODELS, load_model, make_model, save_model
from keelwatch.classifier.learners.contract import NO_LESSONS, POOLED, Plan, labelled
from keelwatch.classifier.learners.passes import Passes
from keelwatch.errors import InputError

FEATURES = ["length", "beam", "draft", "pressure", "vortex"]
SHAPES = np.array([[9, 2, 4, 6, 3], [3, 8, 2, 4, 9], [2, 3, 9, 2, 6]], float)
READERS = [name for name in MODELS if name not in ("majority", "no-change")]
SEEDED = [name for name, learner in MODELS.items() if "seed" in learner.options_type.__struct_fields__]
GAUSSIAN = [name for name in MODELS if name in ("naive-bayes", "conditional")]

every_model = pytest.mark.parametrize("name", MODELS)
every_reader = pytest.mark.parametrize("name", READERS)


def table(rows=300, noise=0.1, seed=0, classes=3):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return SHAPES[y] * random.lognormal(0, noise, (rows, len(FEATURES))), y


def awkward_table():
    """Overlapping classes, gaps, a feature that first shows at row 60, and a class that comes at row 150."""
    early, late = table(150, 0.6, classes=2), table(250, 0.6, seed=1)
    x, y = np.vstack([early[0], late[0]]), np.concatenate([early[1], late[1]])
    x[np.random.default_rng(2).random(x.shape) < 0.05] = np.nan
    x[:60, 2] = np.nan
    return x, y


def as_dict(row):
    return dict(zip(FEATURES, row.tolist(), strict=True))


def trained(name, x, y):
    model = make_model(name)
    model.test_then_train(x, y, FEATURES)
    return model


def one_by_one(model, x, y):
    answers = []
    for row, label in zip(x, y.tolist(), strict=True):
        answers.append(model.predict_proba_one(as_dict(row)))
        model.learn_one(as_dict(row), label)
    return np.array([[answer.get(label, 0.0) for label in model.classes] for answer in answers])


def accuracy(model, x, y):
    return np.mean([model.predict_one(as_dict(row)) == label for row, label in zip(x, y, strict=True)])


def knowledge(model):
    return {name: array.tobytes() for name, array in model.export()["arrays"].items()}


def memory_gained(model):
    """The bytes that Python and numpy hold after 3,000 more rows, beyond what they held after the first 300."""
    x, y = table(3_300, 0.6)
    tracemalloc.start()
    try:
        held = []
        for part in (slice(300), slice(300, None)):
            model.test_then_train(x[part], y[part], FEATURES)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    return held[1] - held[0]


def follow_contacts(model, x, y, passes):
    """Answer each contact's looks, pooled, then learn them. `x` is by contact, look and feature."""
    contacts, looks, _ = x.shape
    starts = np.arange(contacts) * looks
    lessons = labelled(starts + looks, starts, starts + looks, y)
    plan = Plan(np.vstack(x), np.tile(np.arange(looks), contacts), np.repeat(passes, looks), lessons)
    memory = Passes()
    memory.reserve(max(passes) + 1)
    return model.run(plan, FEATURES, [0, 1, 2], memory)


def contacts(count=150, looks=20):
    random = np.random.default_rng(0)
    y = np.concatenate([[0, 1, 2], random.integers(3, size=count - 3)])
    vessels = SHAPES[y][:, None] * random.lognormal(0, 0.1, (count, 1, len(FEATURES)))
    return vessels * random.lognormal(0, 0.5, (count, looks, len(FEATURES))), y


@every_model
def test_a_new_learner_knows_nothing(name):
    model = make_model(name)
    assert model.predict_one({"length": 1.0}) == "unknown"
    assert model.predict_proba_one({"length": 1.0}) == {}


@every_model
def test_a_block_equals_single_calls_exactly(name):
    x, y = awkward_table()
    block, single = make_model(name), make_model(name)
    assert np.array_equal(block.test_then_train(x, y, FEATURES), one_by_one(single, x, y))
    assert knowledge(block) == knowledge(single)


@every_model
def test_the_cut_of_blocks_changes_nothing(name):
    x, y = awkward_table()
    whole, model = make_model(name).test_then_train(x, y, FEATURES), make_model(name)
    for start, stop in pairwise([0, 7, 8, 8, 60, 61, 149, 263, len(y)]):
        part = model.test_then_train(x[start:stop], y[start:stop], FEATURES)
        assert np.array_equal(part, whole[start:stop, model.classes])


@every_model
def test_the_cut_of_contacts_changes_nothing(name):
    x, y = contacts(30)
    whole, model = follow_contacts(make_model(name), x, y, range(30)), make_model(name)
    parts = [follow_contacts(model, x[a:b], y[a:b], range(b - a)) for a, b in pairwise([0, 2, 11, 30])]
    assert np.array_equal(np.vstack([part.pooled for part in parts]), whole.pooled)


@every_model
def test_no_answer_depends_on_its_own_label_or_a_later_one(name):
    x, y = table(noise=0.6)
    other = np.concatenate([y[:200], (y[200:] + 1) % 3])
    honest, misled = (make_model(name).test_then_train(x, labels) for labels in (y, other))
    assert np.array_equal(honest[:201], misled[:201])
    assert not np.array_equal(honest, misled)


@every_model
def test_prediction_changes_nothing(name):
    x, y = awkward_table()
    asked, left_alone = make_model(name), make_model(name)
    for row, label in zip(x, y.tolist(), strict=True):
        asked.predict_one({**as_dict(row * 3), "beam": None, "never learned": 1.0})
        asked.learn_one(as_dict(row), label)
        left_alone.learn_one(as_dict(row), label)
    assert knowledge(asked) == knowledge(left_alone)
    assert np.array_equal(one_by_one(asked, *table(20)), one_by_one(left_alone, *table(20)))


@every_model
@pytest.mark.parametrize("rows", [0, 40, 300])
def test_a_saved_learner_continues_identically(name, rows, tmp_path):
    x, y = awkward_table()
    model = trained(name, x[:rows], y[:rows])
    save_model(model, tmp_path / "model")
    twins = [load_model(tmp_path / "model"), copy.deepcopy(model)]
    expected = model.test_then_train(x[rows:], y[rows:], FEATURES)
    for twin in twins:
        assert np.array_equal(twin.test_then_train(x[rows:], y[rows:], FEATURES), expected)
        assert knowledge(twin) == knowledge(model)


@pytest.mark.parametrize("name", SEEDED)
def test_the_seed_decides_all_that_is_random(name):
    x, y = contacts(30)
    first, again, other = (
        follow_contacts(make_model(f"{name}:seed={seed}"), x, y, range(30)).alone for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@every_model
def test_probabilities_sum_to_one_whatever_the_values(name):
    x, y = awkward_table()
    x[:, 0] = 7.0
    x[100], x[101], x[102], x[103], x[104] = np.nan, 0.0, -limits.VALUE, limits.VALUE, 1e-300
    probabilities = make_model(name).test_then_train(x, y)[1:]
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1)


@every_model
def test_rows_without_features_still_get_probabilities(name):
    probabilities = make_model(name).test_then_train(np.zeros((200, 0)), [0, 1, 1, 1] * 50)[1:]
    assert probabilities.sum(axis=1) == pytest.approx(1)


@every_model
def test_ten_times_the_rows_take_no_more_memory(name):
    assert memory_gained(make_model(name)) < 8 * 3_000


def test_a_learner_that_keeps_one_number_for_each_row_fails_the_memory_test():
    class Hoarder(MODELS["majority"]):
        hoard = ()

        def run(self, plan, *rest):
            self.hoard = (*self.hoard, plan.x[:, 0].copy())
            return super().run(plan, *rest)

    assert memory_gained(Hoarder()) >= 8 * 3_000


@every_model
@pytest.mark.parametrize("kind", [np.int64, np.int32, np.float32])
def test_numbers_of_any_type_mean_the_same(name, kind):
    x, y = contacts(10, 3)
    x = np.rint(10 * x)
    usual, other = (
        follow_contacts(make_model(name), rows, y, np.arange(10, dtype=np.int32)) for rows in (x, x.astype(kind))
    )
    assert np.array_equal(usual.pooled, other.pooled)


@every_model
def test_questions_alone_need_no_lessons_and_may_name_classes_that_were_never_learned(name):
    model, (x, _) = trained(name, *table(60)), table(20, seed=1)
    before, passes = knowledge(model), Passes()
    passes.reserve(1)
    plan = Plan(x, np.zeros(20, int), np.zeros(20, int), NO_LESSONS)
    answers = model.run(plan, FEATURES, [*model.labels, "never learned"], passes)
    assert answers.pooled[:, :3].sum(axis=1) == pytest.approx(1)
    assert (knowledge(model), len(model.labels)) == (before, 3)


@every_model
def test_a_clone_has_the_same_settings_and_knows_nothing(name):
    model = make_model(name, conditions=["draft"])
    expected = model.test_then_train(*table(40), FEATURES)
    twin = model.clone()
    assert (twin.labels, twin.conditions) == ([], ("draft",))
    assert np.array_equal(twin.test_then_train(*table(40), FEATURES), expected)


@every_model
def test_the_most_classes_can_come_one_at_a_time(name):
    model = make_model(name)
    model.test_then_train(table(limits.CLASSES)[0], np.arange(limits.CLASSES), FEATURES)
    assert len(model.predict_proba_one(as_dict(SHAPES[0]))) == limits.CLASSES
    with pytest.raises(InputError, match="classes"):
        model.learn_one(as_dict(SHAPES[0]), "one too many")


@every_model
def test_the_state_at_the_limits_fits_in_memory(name):
    def reserved(state):
        return sum(map(reserved, state)) if isinstance(state, tuple) else getattr(state, "nbytes", 0)

    assert reserved(make_model(name).allocate(limits.CLASSES, list(range(limits.FEATURES)))) < 400 * 2**20


@every_model
@pytest.mark.parametrize("value", [math.inf, 1e39, "long"])
def test_a_refused_row_leaves_no_trace(name, value):
    model = trained(name, *table(30))
    before = knowledge(model)
    for label in (0, "new"):
        with pytest.raises(InputError):
            model.learn_one({**as_dict(SHAPES[0]), "beam": value}, label)
    with pytest.raises(InputError):
        model.test_then_train([[1, 2, 3, 4, 5], [1, 2, 3, 4, value]], [0, 1])
    assert knowledge(model) == before


@every_reader
def test_distinct_classes_are_learned(name):
    assert accuracy(trained(name, *table()), *table(seed=1)) > 0.93


@every_reader
def test_whole_contacts_are_learned_and_their_looks_pooled(name):
    x, y = contacts()
    choices = follow_contacts(make_model(name), x, y, range(len(y))).choice.reshape(len(y), -1, 2)
    assert np.mean(choices[50:, -1, POOLED] == y[50:]) > 0.9


@every_reader
def test_the_unit_of_the_features_does_not_matter(name):
    x, y = table(noise=0.6)
    usual, huge = (make_model(name).test_then_train(x * unit, y).argmax(axis=1) for unit in (1, 1e9))
    assert np.mean(usual == huge) > 0.99


@every_reader
def test_one_nan_does_no_harm(name):
    x, y = table()
    x[0, 0] = x[100, 1] = np.nan
    assert accuracy(trained(name, x, y), *table(seed=1)) > 0.93


@every_reader
def test_a_null_reading_is_classified_from_the_others(name):
    model = trained(name, *table())
    for label, shape in enumerate(SHAPES):
        absent = {key: value for key, value in as_dict(shape).items() if key != "beam"}
        assert model.predict_one({**absent, "beam": None}) == label
        assert model.predict_proba_one({**absent, "beam": None}) == model.predict_proba_one(absent)


@every_reader
def test_a_third_class_is_learned(name):
    model = trained(name, *table(classes=2))
    model.test_then_train(*table(seed=1))
    assert model.predict_one(as_dict(SHAPES[2])) == 2


@every_reader
def test_features_first_seen_mid_stream_are_used(name):
    x, y = table(1_500)
    x[:50] = np.nan
    x[:, 0] = np.random.default_rng(1).normal(5, 1, len(x))
    model = trained(name, x[:1_300], y[:1_300])
    assert accuracy(model, x[1_300:], y[1_300:]) > 0.9


@pytest.mark.parametrize("name", GAUSSIAN)
def test_a_class_whose_values_are_all_equal_wins_at_that_value(name):
    model = make_model(name)
    model.test_then_train([[1], [1], [1], [4], [5], [6]], list("AAABBB"))
    assert model.predict_one({0: 1}) == "A"


@pytest.mark.parametrize("name", GAUSSIAN)
def test_a_far_value_does_not_fall_to_the_commoner_class(name):
    model = make_model(name)
    model.test_then_train([[0], [1], [2], [0], [1], [2], [10], [11], [12]], list("AAAAAABBB"))
    assert model.predict_one({0: 30}) in ("B", "unknown")
