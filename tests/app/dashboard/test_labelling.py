"""Teaching from the page."""

import re

from playwright.sync_api import expect


def choose(page, name):
    expect(page.locator("#latest li")).to_have_count(4)  # until then the rows are moving
    page.locator("#latest button", has=page.get_by_text(name, exact=True)).click()
    page.mouse.move(0, 0)
    expect(page.locator("#contact-title")).to_have_text(f"Contact {name}")


def teach(page, label):
    page.get_by_label("Label it").fill(label)
    page.locator("#teach").dblclick()


def test_a_class_is_spelled_one_way_and_a_label_is_sent_once(array, page):
    array.watch(page)
    array.pass_by("c0", label="Orca")
    for name in ("c1", "c2", "c3"):
        array.pass_by(name)
    report = page.locator("#label-report")

    choose(page, "c1")
    teach(page, " orca")
    expect(report).to_have_text("Learned Orca.")
    choose(page, "c3")
    teach(page, "Unknown")
    expect(report).to_contain_text("is not one")
    choose(page, "c2")
    expect(page.get_by_label("Label it")).to_have_value("")
    teach(page, "Kraken")
    expect(report).to_contain_text("is a new class")
    page.get_by_role("button", name="Add the class").dblclick()
    expect(report).to_have_text("Learned Kraken.")
    expect(page.locator("#legend li")).to_have_text(["Kraken", "Orca", "unknown"])
    labels = {label.get("id"): (label["contact"], label["class"]) for label in array.sensor.on("label")}
    assert list(labels.values()) == [("c0", "Orca"), ("c1", "Orca"), ("c2", "Kraken")]

    expect(page.locator("#teach")).to_have_text("Replace")
    teach(page, "orca")
    expect(report).to_have_text("Changed its label to Orca.")
    expect(page.locator("#legend li")).to_have_text(["Orca", "unknown"])
    teach(page, "unknown")
    expect(report).to_have_text("Removed its label.")
    expect(page.locator("#teach")).to_have_text("Teach")


def test_labels_taught_while_the_classifier_is_down_are_delivered_later_each_with_its_own_receipt(array, page):
    classifier, dashboard = array.watch(page, "--state", "state")
    array.pass_by("c0", label="Orca")
    array.pass_by("c1", label="Xia", length=200)
    array.pass_by("c2")
    array.pass_by("c3")
    choose(page, "c3")
    classifier.interrupt()
    expect(page.locator("#notices")).to_contain_text(re.compile("is down|No stream"))
    array.sensor.send("label", {"stream": "s", "contact": "c3", "class": "Xia"})  # somebody else is first
    for name in ("c3", "c2"):
        choose(page, name)
        teach(page, "Orca")
        expect(page.locator("#label-report")).to_contain_text("Orca is not delivered yet")
    expect(page.locator("#contact-verdict")).not_to_contain_text("label")

    dashboard.kill()
    array.dashboard(port=dashboard.port)
    expect(page.locator("#state")).not_to_have_text("Disconnected")
    array.classifier("--state", "state")
    expect(page.locator("#sent li", has_text="c2")).to_have_text("c2 Delivered later. Learned Orca.")
    expect(page.locator("#sent li", has_text="c3")).to_contain_text(
        "Orca was not learned: contact 'c3' is labelled 'Xia'"
    )
    choose(page, "c3")
    expect(page.locator("#contact-verdict .outcome")).to_contain_text("Xia")


def test_a_closed_contact_is_offered_for_labelling_and_the_report_is_its_receipt(array, run, page):
    page.goto(run("recalibration", "--speed", 1000))
    expect(page.locator("#uncertain li")).to_have_count(9)
    for taught in range(1, 4):
        page.get_by_role("button", name="Find one unlabelled").click()
        teach(page, "Xia")
        receipt = array.sensor.gets(taught, "receipt")[-1]
        outcomes = {"learned": "Learned Xia.", "repeated": "already had", "conflict": "not learned"}
        said = outcomes.get(receipt["outcome"], "Changed its label")
        expect(page.locator("#contact-title")).to_have_text(f"Contact {receipt['contact']}")
        expect(page.locator("#label-report")).to_contain_text(said)
