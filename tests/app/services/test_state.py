import json
import resource
import shutil
from pathlib import Path

import pytest
from rig import DATA, keelwatch, result_of

from keelwatch.classifier import load_model
from keelwatch.classifier.storage import archive

STREAM = ["simulate", "harbour", "--speed", "max", "--stream", "s", "--wait-for", "classifier", "--detections"]


def classify(rig, *options, **settings):
    return rig.start("classify", "--json", *options, **settings).says("Classifying")


def offline(detections):
    scores = result_of("evaluate", "harbour", "--detections", detections)["models"]["conditional"]
    return {key: scores[key] for key in ("by_detection", "by_contact", "waiting", "detections")}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_it_resumes_with_its_pending_detections_and_scores_after_a_stop_or_a_kill(rig, broker):
    for detections, stop in ((1000, "interrupt"), (2000, "kill"), (3000, "interrupt")):
        classifier = classify(rig)
        assert ("Starting afresh" if detections == 1000 else f"{detections - 1000:,} verdicts") in classifier.stderr
        keelwatch(*STREAM, detections)
        getattr(classifier, stop)()
    assert json.loads(classifier.stdout).items() >= offline(3000).items()
    assert "Starting afresh" in classify(rig, "--array", "../elsewhere").stderr
    assert len(list(Path("data-home/keelwatch/classifiers").iterdir())) == 2
    classify(rig)
    assert "had other events" in keelwatch(*STREAM, 4000, "--seed", 9, code=2).stderr


def test_a_training_file_is_learned_once(rig, broker):
    assert "Learned 10 labels" in classify(rig, "--train", DATA / "training.csv").interrupt().stderr
    assert "already" in classify(rig, "--train", DATA / "training.csv").stderr


def test_a_second_classifier_is_locked_out(rig, broker):
    classify(rig, "--state", "state")
    assert "locked by another classifier" in keelwatch("classify", "--state", "state", "--name", "b", code=1).stderr


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


def make_newer(path):
    with path.open("rb") as file:
        saved = archive.read(file)
    with path.open("wb") as file:
        archive.write(file, saved | {"format": 99})


def test_state_that_is_damaged_newer_or_another_models_is_refused_and_untouched(rig, broker):
    classifier = classify(rig, "--state", "sound")
    keelwatch(*STREAM, 2000)
    classifier.kill()
    cases = [
        ("snapshot.npz", lambda path: path.write_bytes(path.read_bytes()[:100]), [], "is damaged"),
        ("snapshot.npz", Path.unlink, [], "snapshot.npz is missing"),
        ("snapshot.npz", make_newer, [], "from a newer Keelwatch"),
        ("journal.sqlite", flip_a_byte, [], "is damaged"),
        ("journal.sqlite", Path.unlink, [], "is damaged"),
        ("journal.sqlite", Path.exists, ["--model", "knn"], "belongs to the model conditional, not knn"),
    ]
    for number, (name, harm, options, cause) in enumerate(cases):
        folder = Path(shutil.copytree("sound", f"case-{number}"))
        if name == "journal.sqlite" and not options:
            (folder / "journal.sqlite-wal").unlink()  # it holds second copies of the pages
        harm(folder / name)
        before = contents(folder)
        complaint = keelwatch("classify", "--state", folder, *options, code=2, timeout=100).stderr
        assert f"the state in {folder}" in complaint
        assert cause in complaint
        assert contents(folder) == before


def test_a_full_disk_stops_it_with_nothing_confirmed_that_was_not_saved(rig, broker):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    expected, watcher = offline(20_000), rig.watch(broker, "keelwatch/main/position/#")
    classifier = classify(rig, "--state", "state", preexec_fn=small_disk)
    source = rig.start(*STREAM, 20_000)
    assert "is the disk full?" in classifier.ends(1).stderr
    confirmed = max(position["seq"] for position in watcher.on("position/classifier/s"))

    earlier = len(watcher.messages)
    classifier = classify(rig, "--state", "state")
    assert watcher.gets(earlier + 1, "position/classifier/s")[earlier]["seq"] >= confirmed > 0
    source.ends()
    assert json.loads(classifier.interrupt().stdout).items() >= expected.items()


def test_state_stays_bounded_on_disk(rig, broker):
    classifier = classify(rig, "--state", "state", "--batch", "--model", "majority")
    sizes, snapshots = [], []
    for detections in (1_200_000, 2_400_000):
        keelwatch(*STREAM, detections, "--batch")
        sizes.append(sum(path.stat().st_size for path in Path("state").iterdir()))
        snapshots.append(Path("state/snapshot.npz").stat().st_size)
    classifier.interrupt()
    assert max(sizes) < 150e6  # the events alone come to 270 MB
    assert snapshots[1] < 1.5 * snapshots[0], snapshots  # the journal rises and falls between snapshots


@pytest.mark.parametrize("version", sorted(path.name for path in (DATA / "formats").iterdir()))
def test_files_of_every_format_version_still_open_whole(rig, broker, version):
    folder = Path(shutil.copytree(DATA / "formats" / version, version))
    expected = json.loads((folder / "expected.json").read_text())
    assert result_of("evaluate", folder / "recording.jsonl.gz")["detections"] == 400
    assert result_of("scenarios", "check", folder / "scenario.toml")[0]["classes"] == 2
    shutil.unpack_archive(folder / "models.tar.xz", "models", filter="data")
    models = [load_model(path) for path in Path("models").iterdir()]
    assert {model.predict_one({"x": 5, "y": 3, "z": 1}) for model in models if model.name != "majority"} == {"B"}
    classifier = classify(rig, "--state", folder / "state")
    result = json.loads(classifier.interrupt().stdout)
    assert {key: result[key] for key in expected} == expected


def test_a_journal_that_cannot_be_forced_to_disk_stops_it(rig, broker):
    classify(rig, "--state", "state").interrupt()
    watcher, classifier = rig.watch(broker, "keelwatch/main/metrics"), classify(rig, "--state", "state")
    watcher.gets(6, "metrics")  # resumed and idle, it has forced the journal more than once by now
    Path("state/journal.sqlite-wal").unlink()
    assert "the state in state cannot be saved" in classifier.ends(1).stderr
