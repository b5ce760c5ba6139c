import json
import signal

import pytest
from rig import DATA, Mosquitto, keelwatch, result_of, timeless, until

from keelwatch import limits

QUERY = {"length": 70.1, "beam": 6.75, "pressure": 700}


@pytest.fixture
def watcher(rig, broker):
    return rig.watch(broker)


def classify(rig, *options):
    return rig.start("classify", "--no-state", "--json", *options).says("Classifying")


def test_bad_messages_are_rejected_with_reasons_and_do_no_harm(rig, watcher):
    classifier = classify(rig, "--train", DATA / "training.csv")
    watcher.send("detection", QUERY)
    bad = ["{", b"\xff\xfe", '{"length": "long", "class": "Xia"}', '{"length": Infinity, "class": "Xia"}']
    bad += [" " * 2_000_000 + "{}"]
    for payload in bad:
        watcher.send("detection", payload)
    for topic in ("label", "batch/events", "resend/classifier", "source/x", "status/classifier"):
        watcher.send(topic, "[1")
    watcher.send("detection", QUERY)

    first, second = timeless(watcher.gets(2, "verdict"))
    assert first == second
    assert first["class"] == "Yuan"
    rejected = watcher.gets(8, "rejected")
    for message, reason in zip(rejected, ["not JSON", "not JSON", "length", "is inf", "past the limit"], strict=False):
        assert (message["topic"], reason in message["reason"]) == ("keelwatch/main/detection", True)
        assert len(message["payload"]) <= 256
    watcher.latest("metrics", lambda metrics: metrics["rejected"] == 8)
    assert json.loads(classifier.interrupt().stdout)["rejected"] == 8


def test_labelled_examples_are_tested_then_learned_and_shown_on_model(rig, watcher):
    classify(rig, "--model", "naive-bayes")
    for depth, name in [(1, "a/b"), (2, "a/b"), (9, "=c"), (10, "=c"), (1.5, "a/b")]:
        watcher.send("detection", {"depth": depth, "class": name})
    assert [verdict["class"] for verdict in watcher.gets(5, "verdict")][::4] == ["unknown", "a/b"]
    assert watcher.latest("model", lambda model: model.get("count/a%2Fb/depth") == 3)["mean/=c/depth"] == 9.5


def test_a_foreign_publishers_gap_shows_in_metrics_the_log_and_its_position(rig, watcher):
    classifier = classify(rig)
    for seq in (0, 2, 1, 1, 7):
        watcher.send("detection", {"stream": "buoy/#1", "seq": seq, **QUERY})
    assert [verdict["seq"] for verdict in watcher.gets(4, "verdict")] == [0, 1, 2, 7]
    assert watcher.latest("metrics", lambda metrics: metrics["lost"] == 4)["duplicate"] == 1
    assert watcher.latest("position/classifier/buoy%2F%231", lambda position: position["seq"] == 8)["lost"] == 4
    classifier.says("Lost seq 3 to 6")


def test_a_retained_detection_is_not_learned_at_every_start(rig, watcher):
    watcher.send("detection", {**QUERY, "class": "Stale"}, retain=True)
    classify(rig)
    watcher.send("detection", {**QUERY, "contact": "fresh"})
    assert timeless(watcher.gets(1, "verdict"))[0].items() >= {"contact": "fresh", "class": "unknown"}.items()


def test_names_are_unique_and_a_death_is_announced(rig, watcher):
    classifier = classify(rig)
    watcher.latest("status/classifier", lambda status: status["online"])
    assert "already online" in keelwatch("classify", "--no-state", code=1).stderr
    classifier.kill()
    watcher.latest("status/classifier", lambda status: not status["online"])


def test_a_stalled_classifier_loses_nothing_on_a_default_mosquitto(rig, broker):
    watcher, classifier = rig.watch(broker, "keelwatch/main/source/+"), classify(rig)
    source = rig.start("simulate", "harbour", "--detections", 30_000, "--speed", "max", "--stream", "s", "--json")
    watcher.latest("source/s", lambda progress: progress["seq"] > 0)
    classifier.popen.send_signal(signal.SIGSTOP)
    until(lambda: len({progress["seq"] for progress in watcher.on("source/s")[-3:]}) == 1)  # the source has stopped too
    assert watcher.on("source/s")[-1]["seq"] < 30_000
    classifier.popen.send_signal(signal.SIGCONT)
    assert json.loads(source.ends().stdout)["confirmed_by"] == ["classifier"]
    result = json.loads(classifier.interrupt().stdout)
    assert (result["verdicts"], result["lost"]) == (30_000, 0)


def test_what_a_full_broker_queue_drops_is_repaired(rig, monkeypatch):
    limits = "max_queued_messages 20\nmax_inflight_bytes 5000\nmax_queued_bytes 5000"
    monkeypatch.setenv("KEELWATCH_BROKER", Mosquitto(rig, f"allow_anonymous true\n{limits}").url)
    classifier = classify(rig)
    receipt = result_of("simulate", "harbour", "--detections", 3000, "--speed", "max", "--wait-for", "classifier")
    assert receipt["resent"] > 0
    live, offline = json.loads(classifier.interrupt().stdout), result_of("evaluate", "harbour", "--detections", 3000)
    assert live["by_detection"] == offline["models"]["conditional"]["by_detection"]


def test_a_repair_that_comes_before_its_sources_heartbeat_is_no_reboot(rig, watcher):
    classifier = classify(rig)
    watcher.send("detection", {"stream": "s", "seq": 200, "x": 200})
    for seqs in (list(range(100)), list(range(100, 202))):
        columns = {"kind": ["detection"] * len(seqs), "stream": ["s"] * len(seqs), "seq": seqs, "x": seqs}
        watcher.send("resend/classifier", columns)
    assert [verdict["seq"] for verdict in watcher.gets(202, "verdict")] == list(range(202))
    assert json.loads(classifier.interrupt().stdout)["verdicts"] == 202


def test_a_classifier_that_joins_late_catches_up_and_dashboards_see_no_repeats(rig, broker):
    watcher = rig.watch(broker, "keelwatch/main/detection")
    source = rig.start("simulate", "harbour", "--speed", 600, "--json")
    watcher.gets(100, "detection")
    classifier = classify(rig).says("verdicts (")
    sent = json.loads(source.interrupt().stdout)
    assert json.loads(classifier.interrupt().stdout)["verdicts"] == sent["detections"]
    assert sent["resent"] >= 100
    seqs = [detection["seq"] for detection in watcher.gets(sent["detections"], "detection")]
    assert seqs == sorted(set(seqs))


def test_sources_share_an_array_without_their_contacts_mixing(rig, broker):
    classifier = classify(rig)
    options = ["--detections", 6000, "--speed", "max", "--wait-for", "classifier", "--json"]
    sources = [rig.start("simulate", "harbour", "--seed", seed, *options) for seed in (1, 2, 3)]
    labels = sum(json.loads(source.ends().stdout)["labels"] for source in sources)
    result = json.loads(classifier.interrupt().stdout)
    assert [result[key] for key in ("verdicts", "labels", "conflicts", "unmatched")] == [18_000, labels, 0, 0]
    assert result["contact_accuracy"] > 0.85


def test_a_source_says_what_was_not_confirmed(rig, broker):
    classifier = classify(rig)
    source = rig.start("simulate", "harbour", "--detections", 1500, "--speed", 600, "--patience", 1)
    classifier.says("verdicts (").kill()
    assert "classifier did not confirm seq" in source.ends(1).stderr
    assert (
        "no consumer named" in keelwatch("simulate", "harbour", "--wait-for", "nobody", "--patience", 1, code=1).stderr
    )


def test_classify_stops_at_exactly_the_detections_asked_for(rig, broker):
    classifier = classify(rig, "--detections", 777)
    rig.start("simulate", "harbour", "--speed", "max", "--wait-for", "classifier")
    assert json.loads(classifier.ends().stdout)["verdicts"] == 777


def test_new_classes_past_the_limit_are_rejected(rig, watcher):
    classify(rig, "--model", "naive-bayes")
    names = [f"class {n}" for n in range(limits.CLASSES + 1)]
    watcher.send("batch/events", {"kind": ["detection"] * len(names), "class": names, "x": [1] * len(names)})
    assert "past the limit of 256 classes" in watcher.gets(1, "rejected")[0]["reason"]


def test_a_node_that_is_broken_by_a_command_is_named_on_health_and_again_after_a_kill(rig, broker):
    watcher = rig.watch(broker, ["keelwatch/main/health/+", "keelwatch/main/reply"])
    command = ["classify", "--model", "majority", "--state", "state"]
    classifier = rig.start(*command).says("Classifying")
    source = rig.start("simulate", "harbour", "--speed", 3000, "--wait-for", "classifier")
    assert watcher.gets(1, "health/n3")[0]["state"] == "sound"
    assert watcher.ask("fault n3 stuck")["done"]
    stuck = watcher.latest("health/n3", lambda health: health["state"] == "stuck")
    source.interrupt()
    classifier.says("node n3").kill()
    told = len(watcher.on("health/n3"))
    rig.start(*command)
    assert timeless(watcher.gets(told + 1, "health/n3")[-1:]) == timeless([stuck])
    assert {health["state"] for n in (1, 2, 4, 5) for health in watcher.on(f"health/n{n}")} == {"sound"}
