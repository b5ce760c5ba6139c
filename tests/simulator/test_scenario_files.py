import json
import re
from pathlib import Path

import pytest
from rig import keelwatch, result_of

from keelwatch.errors import InputError
from keelwatch.simulator import bundled_scenarios, load_scenario


def scenario_file(text, encoding="utf-8"):
    Path("mine.toml").write_bytes(f'extends = "harbour"\n{text}\n'.encode(encoding))
    return "mine.toml"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[traffic]\nevery = "banana"', "traffic.every: expected `float`, got `str`"),
        ("[traffic]\nevrey = 5", "traffic: unknown key `evrey`; expected one of every"),
        ("sead = 5", "unknown key `sead`; expected one of"),
        ("[labels]\nmissing = 1.5", "labels.missing: expected `float` <= 1.0"),
        ("pace = nan", "pace: expected `float` > 0"),
        ("[classes.Xia]\nlength = -3", "classes.Xia.length: expected `float` >="),
        ("[classes.Whale]\nlength = 30", "classes.Whale: missing key `beam`"),
        ('[[fault]]\nnode = "n1"\nkind = "sleepy"', "fault[0].kind: Invalid enum value 'sleepy'; expected one of dead"),
        ('[[fault]]\nnode = "n99"\nkind = "dead"', "fault[0].node: expected a node from n1 to n8"),
        ('[[pass]]\nat = 1\nclass = "Nessie"', "pass[0].class: expected one of Yuan"),
        ("[[change]]\nat = 1\ngain = { sonar = 2 }", "change[0].gain: Invalid enum value 'sonar'; expected one of"),
        ("[array]\nnodes = 900\nspacing = 5\ninterval = 0.1", "array.interval: expected a longer one"),
        ("format = 2", "format: Invalid enum value 2; expected one of 1"),
        ("[sea", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_with_its_file_its_key_and_what_was_expected(text, expected):
    with pytest.raises(InputError, match=re.escape(f"mine.toml: {expected}")):
        load_scenario(scenario_file(text))


def test_a_file_changes_only_what_it_names_in_the_scenario_that_it_extends():
    mine = load_scenario(scenario_file("[classes.Xia]\r\nspeed = 9\r\n", "utf-8-sig"))
    assert (mine.classes["Xia"].speed, mine.classes["Xia"].length, len(mine.classes)) == (9, 120, 5)


def test_a_file_cannot_extend_itself():
    Path("loop.toml").write_text('extends = "loop.toml"')
    with pytest.raises(InputError, match=r"loop\.toml: extends"):
        load_scenario("loop.toml")


def test_scenarios_are_listed_shown_and_checked():
    listed = result_of("scenarios")
    assert [entry["name"] for entry in listed] == list(bundled_scenarios())
    assert len({entry["purpose"] for entry in listed}) == len(listed) >= 9
    Path("copy.toml").write_text(keelwatch("scenarios", "show", "storm").stdout)
    assert load_scenario("copy.toml") == load_scenario("storm")
    assert "is sound" in keelwatch("scenarios", "check", "copy.toml").stdout
    assert json.loads(keelwatch("scenarios", "show", "storm", "--json").stdout)["change"][0]["state"] == 7
    assert "mine.toml: pace" in keelwatch("scenarios", "check", scenario_file("pace = 0"), code=2).stderr
    assert "harbour" in keelwatch("simulate", "harbor", code=2).stderr
