"""Somebody else's devices, on a Mosquitto with its default limits."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from rig import DATA, Mosquitto, keelwatch, lines_of, result_of, until

from keelwatch.classifier import make_model, save_model

QUICK = ("--model", "naive-bayes", "--json")


def classify(rig, *options):
    return rig.start("classify", *QUICK, *options).says("Classifying")


def publish(broker, messages, topic="keelwatch/main/detection"):
    text = "".join(json.dumps(message) + "\n" for message in messages)
    command = ["mosquitto_pub", "-p", str(broker.port), "-q", "1", "-l", "-t", topic]
    subprocess.run(command, input=text, text=True, check=True)


def recorded(path):
    return [line["x"] for line in lines_of(path) if line["kind"] == "detection"]


def test_a_burst_is_taken_whole_and_once_though_the_classifier_is_killed_in_it(rig, broker):
    watcher, classifier = rig.watch(broker, "keelwatch/main/metrics"), classify(rig, "--state", "state")
    publish(broker, ({"x": n % 97, "class": "AB"[n % 2]} for n in range(50_000)))
    watcher.latest("metrics", lambda metrics: metrics["detections"] == 50_000)

    publish(broker, ({"x": n} for n in range(900)))
    classifier.kill()
    classifier = classify(rig, "--state", "state")
    watcher.latest("metrics", lambda metrics: metrics["detections"] >= 50_900)
    assert json.loads(classifier.interrupt().stdout)["verdicts"] == 50_900


@pytest.mark.parametrize("stop", ["interrupt", "kill"])
def test_what_is_sent_during_a_restart_is_kept(rig, broker, stop):
    def start():
        return classify(rig), rig.start("record", "r.jsonl.gz", "--append").says("from mqtt")

    watcher, consumers = rig.watch(broker), start()
    publish(broker, [{"contact": "a", "x": 0}])
    watcher.gets(1, "verdict")
    for consumer in consumers:
        getattr(consumer, stop)()
    publish(broker, ({"x": n} for n in range(1, 300)))
    watcher.send("label", {"contact": "a", "class": "Yuan", "id": "mine"})

    classifier, recorder = start()
    assert watcher.gets(1, "receipt")[0].items() >= {"id": "mine", "outcome": "learned", "contact": "a"}.items()
    assert json.loads(classifier.interrupt().stdout)["verdicts"] == 300
    recorder.interrupt()
    keelwatch("convert", "r.jsonl.gz", "--out", "r.jsonl")
    assert recorded("r.jsonl") == list(range(300))


def test_what_the_broker_drops_is_told_from_its_own_count(rig, monkeypatch):
    broker = Mosquitto(rig, "allow_anonymous true\nmax_queued_messages 100\nsys_interval 1")
    monkeypatch.setenv("KEELWATCH_BROKER", broker.url)
    watcher, classifier = rig.watch(broker, "keelwatch/main/metrics"), classify(rig)
    watcher.gets(3, "metrics")
    classifier.interrupt()
    publish(broker, ({"x": n} for n in range(250)))
    classifier = classify(rig).says("The broker has dropped 150 messages").interrupt()
    assert "100 verdicts" in classifier.stderr
    assert json.loads(classifier.stdout)["broker_dropped"] == 150


def test_a_device_that_reboots_and_repeats_is_classified_recorded_and_evaluated_alike(rig, broker):
    watcher, classifier = rig.watch(broker), classify(rig, "--no-state")
    recorder = rig.start("record", "r.jsonl").says("Recording")
    seqs = [*range(1, 40), 4_294_967_295, *range(40, 256), *range(30), *range(20)]
    messages = [{"stream": "buoy", "seq": seq, "x": n, "class": "AB"[n % 2]} for n, seq in enumerate(seqs)]
    publish(broker, [message for message in messages for _ in range(1 + (message["x"] % 10 == 0))])
    watcher.gets(len(seqs), "verdict")
    result = json.loads(classifier.interrupt().stdout)
    assert (result["verdicts"], result["lost"], result["duplicate"]) == (len(seqs), 0, 31)
    recorder.interrupt()
    assert sorted(recorded("r.jsonl")) == list(range(len(seqs)))
    assert sum(line["kind"] == "verdict" for line in lines_of("r.jsonl")) == len(seqs)
    assert result_of("evaluate", "r.jsonl", "--model", "naive-bayes")["detections"] == len(seqs)


def test_a_lossy_stream_gets_all_its_verdicts_and_a_true_count(rig, broker):
    watcher, classifier, chance = rig.watch(broker, "keelwatch/main/verdict"), classify(rig), random.Random(0)
    seqs = [seq for seq in range(2000) if seq in (0, 1999) or chance.random() > 0.07]
    publish(broker, ({"stream": "s", "seq": seq, "x": seq} for seq in seqs))
    assert [verdict["seq"] for verdict in watcher.gets(len(seqs), "verdict")] == seqs
    assert json.loads(classifier.interrupt().stdout)["lost"] == 2000 - len(seqs)
    assert classifier.stderr.count("Lost seq") <= 15


@pytest.mark.parametrize(("pattern", "node"), [("buoys/+/data", "north"), ("#", "buoys/north/data")])
def test_devices_keep_their_own_topics_and_the_wildcard_names_the_node(rig, broker, pattern, node):
    watcher, classifier = rig.watch(broker), classify(rig, "--topic", pattern)
    recorder = rig.start("record", "r.jsonl", "--topic", pattern).says("Recording")
    publish(broker, [{"x": "21.5", "unit": "C", "ok": True}], "buoys/north/data")
    watcher.send("detection", {"x": 3})
    watcher.gets(2, "verdict")
    assert json.loads(classifier.interrupt().stdout).items() >= {"verdicts": 2, "rejected": 0}.items()
    recorder.interrupt()
    detections = [line for line in lines_of("r.jsonl") if line["kind"] == "detection"]
    assert [(line.get("node"), line["x"]) for line in detections] == [(node, 21.5), (None, 3)]
    assert "whole level" in keelwatch("classify", "--topic", "buoy+/data", code=2).stderr


def test_a_contact_closes_when_its_device_falls_silent_and_labels_that_miss_are_told(rig, broker):
    watcher = rig.watch(broker)
    options = ["--model", "naive-bayes", "--silence", 1, "--train", DATA / "training.csv", "--alert", "Yuan:0.4"]
    classifier = rig.start("classify", *options).says("Classifying")
    publish(broker, [{"contact": "a", "length": 82.1, "beam": 6.75}] * 3)
    opened, closed = watcher.gets(2, "contact")
    assert [(one["state"], one["looks"], one["class"]) for one in (opened, closed)] == [
        ("open", 1, "Yuan"),
        ("closed", 3, "Yuan"),
    ]
    assert closed["probability/Yuan"] == closed["probability"]
    assert [(alert["contact"], alert["class"]) for alert in watcher.on("alert")] == [("a", "Yuan")]

    for n, (contact, label) in enumerate([("a", "Yuan"), ("a", "Yuan"), ("a", "Xia"), ("b", "Xia"), ("a", "unknown")]):
        watcher.send("label", {"contact": contact, "class": label, "id": n})
    receipts = {receipt["id"]: receipt["outcome"] for receipt in watcher.gets(5, "receipt")}
    assert receipts == dict(enumerate(["learned", "repeated", "conflict", "unmatched", "rejected"]))
    classifier.says("contact 'a' is labelled 'Yuan'").says("no contact 'b' is known").interrupt()
    assert classifier.stdout.count("closed:") == 1


def test_the_headline_score_is_this_runs_on_what_was_not_learned_before(rig, broker):
    def run(seed):
        classifier = rig.start("classify", "--model", "knn", "--json").says("Classifying")
        keelwatch("replay", f"{seed}.jsonl", "--speed", "max", "--wait-for", "classifier")
        return json.loads(classifier.interrupt().stdout), classifier.stderr

    for seed in (1, 2):
        keelwatch("simulate", "harbour", "--seed", seed, "--detections", 2000, "--out", f"{seed}.jsonl")
    (first, _), (again, said), (other, _) = run(1), run(1), run(2)
    assert (again["accuracy"], again["this_run"]["learned_before"]) == (None, first["labels"])
    assert "2,000 verdicts" in said
    assert "Right: - of detections" in said
    assert other["by_contact"]["scored"] == other["this_run"]["labels"] == other["labels"] - 2 * first["labels"]


def test_two_classifiers_keep_their_metrics_and_verdicts_apart(rig, broker):
    watcher = rig.watch(broker)
    models = ["--model", "naive-bayes", "--model", "majority"]
    result = result_of("run", *models, "--speed", 1000, "--detections", 1500, "--no-dashboard")
    offline = result_of("evaluate", "harbour", *models, "--detections", 1500)["models"]
    for name, model in (("classifier", "naive-bayes"), ("majority", "majority")):
        assert result["classifiers"][name]["accuracy"] == offline[model]["accuracy"]
        assert watcher.latest(f"metrics/{name}", lambda metrics: metrics["detections"] == 1500)["model"] == model
    until(lambda: len(watcher.on("verdict")) == 3000)
    assert sum(verdict["name"] == "majority" for verdict in watcher.on("verdict")) == 1500
    assert {metrics["name"] for metrics in watcher.on("metrics")} == {"classifier"}


def test_a_saved_model_is_deployed_frozen_and_a_newer_one_is_not_hidden_by_old_state(rig, broker):
    watcher = rig.watch(broker)
    for count, name in enumerate(["Old", "New"], 1):
        model = make_model("naive-bayes")
        model.learn_one({"x": 1}, name)
        save_model(model, "m.npz")
        classifier = rig.start("classify", "--model", "m.npz", "--frozen", "--json").says("Classifying")
        publish(broker, [{"x": 5, "class": "Other"}] * 3)
        assert [verdict["class"] for verdict in watcher.gets(3 * count, "verdict")[-3:]] == [name] * 3
        assert json.loads(classifier.interrupt().stdout)["accuracy"] == 0
    assert len(list(Path("data-home/keelwatch/classifiers").iterdir())) == 2


def test_a_backlog_that_was_saved_and_not_acknowledged_is_learned_once(rig, broker):
    """The broker takes verdicts 20 at a time, and acknowledgements wait behind them."""
    watcher, classifier = rig.watch(broker, "keelwatch/main/metrics"), classify(rig, "--state", "state")
    recorder = rig.start("record", "r.jsonl").says("Recording")
    publish(broker, ({"x": 1, "class": "A"} for _ in range(40_000)))
    until(lambda: Path("r.jsonl").stat().st_size > 10**6)
    classifier.kill()
    recorder.kill()
    classifier = classify(rig, "--state", "state")
    recorder = rig.start("record", "r.jsonl").says("Resuming")
    publish(broker, [{"x": 2, "class": "Last"}])
    watcher.latest("metrics", lambda metrics: "class/Last/support" in metrics)
    assert json.loads(classifier.interrupt().stdout)["labels"] == 40_001
    until(lambda: b"Last" in Path("r.jsonl").read_bytes())
    recorder.interrupt()
    assert len(recorded("r.jsonl")) == 40_001


@pytest.mark.parametrize("numbered", [False, True])
def test_a_backlog_gets_its_verdicts_through_two_kills(rig, broker, numbered):
    watcher = rig.watch(broker, ["keelwatch/main/verdict", "keelwatch/main/metrics"])
    classify(rig, "--state", "state").interrupt()
    publish(
        broker, ({"x": n, "contact": n} | ({"stream": "s", "seq": n % 300} if numbered else {}) for n in range(600))
    )
    for _ in range(2):
        classify(rig, "--state", "state").kill()
    classifier = classify(rig, "--state", "state")
    until(lambda: len({verdict["contact"] for verdict in watcher.on("verdict")}) == 600)
    assert json.loads(classifier.interrupt().stdout)["verdicts"] == 600


def test_filters_that_overlap_or_change_bring_each_message_once(rig, broker):
    watcher = rig.watch(broker, "keelwatch/main/verdict")
    for count, filters in enumerate(
        [["buoys/+/data"], ["buoys/#"], ["buoys/north/+", "+/+/data"], ["#"], ["buoys/+/data"]], 1
    ):
        options = [f"--topic={one}" for one in filters]
        classifier, recorder = (
            classify(rig, *options),
            rig.start("record", "r.jsonl", "--append", *options).says("from mqtt"),
        )
        publish(broker, [{"x": count}], "buoys/north/data")
        publish(broker, [{"x": -count}])
        watcher.gets(2 * count, "verdict")
        assert json.loads(classifier.interrupt().stdout)["verdicts"] == 2 * count
        recorder.interrupt()
    assert recorded("r.jsonl") == [x for count in range(1, 6) for x in (count, -count)]


def test_a_broker_that_forgets_the_session_is_reported(rig, broker):
    assert "may be lost" not in classify(rig).interrupt().stderr + classify(rig).interrupt().stderr
    broker.kill()
    broker.start()
    classifier = classify(rig).says("messages may be lost")
    broker.kill()
    broker.start()
    until(lambda: classifier.stderr.count("messages may be lost") == 2)
    assert json.loads(classifier.interrupt().stdout)["session_breaks"] == 2
    assert "messages may be lost" in classifier.stderr.splitlines()[-1]


def test_a_recorder_that_is_done_leaves_no_session(rig, monkeypatch):
    broker = Mosquitto(rig, "allow_anonymous true\nmax_queued_messages 100\nsys_interval 1")
    monkeypatch.setenv("KEELWATCH_BROKER", broker.url)
    counted = rig.start("record", "a.jsonl", "--detections", 5).says("Recording")
    publish(broker, ({"x": n} for n in range(5)))
    counted.ends()
    rig.start("record", "b.jsonl", "--name", "other").says("Recording").interrupt()
    keelwatch(
        "run",
        "--model",
        "majority",
        "--detections",
        50,
        "--speed",
        "max",
        "--no-dashboard",
        "--record",
        "c.jsonl",
        "--name",
        "c",
    )
    publish(broker, ({"x": n} for n in range(300)))
    watcher = rig.watch(broker, ["$SYS/broker/uptime", "$SYS/broker/publish/messages/dropped"])
    until(lambda: sum(topic.endswith("uptime") for topic, _ in watcher.messages) >= 3)
    assert {payload for topic, payload in watcher.messages if topic.endswith("dropped")} == {b"0"}
