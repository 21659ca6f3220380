"""report.html, in a real browser."""

import itertools
import json
import shutil
from contextlib import contextmanager

import pytest
from device_work import DEMO, FASHION
from harness import REPOSITORY, Edgewise
from sweeps import CLASSES, MODEL, hostile_sweep

pytestmark = pytest.mark.browser

SCREENSHOTS = REPOSITORY / "build/screenshots"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def opened(browser, edgewise, width=1000, scheme="light", **options):
    """With no network. It must ask for nothing, complain of nothing, and not scroll sideways."""
    page = browser.new_page(
        viewport={"width": width, "height": 760}, color_scheme=scheme, offline=True, **options
    )
    address, events = (edgewise.folder / "out/report.html").as_uri(), []
    page.on(
        "request",
        lambda request: (
            request.url == address or request.url.startswith("data:") or events.append(request.url)
        ),
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.goto(address)
    yield page
    assert events == [] and page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


@pytest.fixture(scope="module")
def swept(program, tmp_path_factory):
    edgewise = Edgewise(program, tmp_path_factory.mktemp("swept"))
    data = (
        "--data",
        FASHION,
        "--classes",
        DEMO.with_name("classes.txt"),
        "--preprocess",
        "unit",
        "--limit",
        2000,
    )
    ms = {"fp32": 5, "fp16": 4.5, "int8-max": 2, "int8": 2.05, "w4a8": 3, "fp8-max": 50, "int4-rtn": 5.2}
    document = edgewise.json("sweep", DEMO, *data, "--recipes", ",".join(ms), "--runs", 12)
    for row in document["results"]:  # so that no test depends on a timing
        row["latency_ms"] = dict.fromkeys(row["latency_ms"], ms[row["recipe"]])
    (edgewise.folder / "out/results.json").write_text(json.dumps(document))
    edgewise("report", "-o", "out/report.html")
    return edgewise, document


@pytest.mark.parametrize(
    ("width", "scheme"), [(1000, "light"), (1000, "dark"), (360, "light"), (360, "dark")]
)
def test_the_recommendation_comes_first(browser, swept, width, scheme):
    edgewise, document = swept
    with opened(browser, edgewise, width, scheme) as page:
        page.screenshot(path=SCREENSHOTS / f"classifier-{width}-{scheme}.png", full_page=True)
        verdict = "Ship" if document["recommended"]["confirmed"] else "Likely winner, unconfirmed:"
        assert page.locator("h2").inner_text() == f"{verdict} {document['recommended']['recipe']}"
        path = page.locator(".advice code")
        assert path.inner_text() == document["recommended"]["artifact"] and path.bounding_box()["y"] < 600
        paper, ink = (
            int(page.evaluate(f"getComputedStyle(document.body).{part}")[4:].split(",")[0])
            for part in ("backgroundColor", "color")
        )
        assert (paper - ink if scheme == "light" else ink - paper) > 180
        boxes = [label.bounding_box() for label in page.locator("text.name").all()]
        for first, second in itertools.combinations(boxes, 2):
            assert any(
                min(first[start] + first[size], second[start] + second[size])
                - max(first[start], second[start])
                < 3
                for start, size in (("x", "width"), ("y", "height"))
            )
        assert len(boxes) >= 3 and all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in boxes)


def test_the_chart_has_every_variant_and_the_true_front(browser, swept):
    edgewise, document = swept
    rows = {
        row["recipe"]: (row["latency_ms"]["median"], -row["metrics"]["top1"], row["emulated"])
        for row in document["results"]
    }
    real = {name: row for name, row in rows.items() if not row[2]}
    front = {
        name
        for name, row in real.items()
        if not any(o != row and o[0] <= row[0] and o[1] <= row[1] for o in real.values())
    }
    with opened(browser, edgewise) as page:
        dots = {dot.text_content().split(":")[0]: dot for dot in page.locator("circle").all()}
        assert {name for name, dot in dots.items() if dot.get_attribute("class") != "other"} == front | {
            document["recommended"]["recipe"]
        }
        across = [float(dots[name].get_attribute("cx")[:-1]) for name in sorted(rows, key=rows.get)]
        assert across == sorted(across) and page.locator("line.interval").count() == len(rows)
        assert page.locator("line.latency").count() == len(rows)


def test_only_a_confirmed_winner_is_green(browser, edgewise, classifier, colours):
    colours_seen = {}
    for drop in (50, 1):
        flags = ("--data", colours, "--preprocess", "unit", "--recipes", "int8", "--max-drop", drop)
        shutil.rmtree(edgewise.folder / "out", ignore_errors=True)
        document = edgewise.json("sweep", classifier, *flags, "--runs", 12)
        document["models"][0]["recommended_by_device"][0].update(recipe="int8", tied_with=[])
        (edgewise.folder / "out/results.json").write_text(json.dumps(document))
        edgewise("report", "-o", "out/report.html")
        with opened(browser, edgewise) as page:
            page.screenshot(path=SCREENSHOTS / f"budget-{drop}.png", full_page=True)
            colour = page.evaluate("getComputedStyle(document.querySelector('.advice')).borderLeftColor")
            red, green, _ = map(int, colour[4:-1].split(","))
            colours_seen[page.locator("h2").inner_text()] = green > red
    assert colours_seen == {"Ship int8": True, "Likely winner, unconfirmed: int8": False}


def test_the_table_sorts_by_value(browser, swept):
    edgewise, document = swept
    by_size = [row["recipe"] for row in sorted(document["results"], key=lambda row: row["artifact_bytes"])]
    with opened(browser, edgewise) as page:
        table = page.locator("table.variants")
        table.get_by_role("button", name="size").press("Enter")
        assert table.locator("td:first-child").all_inner_texts() == by_size
        table.get_by_role("button", name="size").click()
        assert table.locator("td:first-child").first.inner_text() == by_size[-1]


def test_a_variant_unfolds_into_samples_classes_and_layers(browser, swept):
    edgewise, document = swept
    before, after = (
        next(row for row in document["results"] if row["recipe"] == name) for name in ("fp32", "int4-rtn")
    )
    worst = max(
        zip(before["classes"], after["classes"], strict=True),
        key=lambda pair: pair[0]["recall"] - pair[1]["recall"],
    )
    with opened(browser, edgewise) as page:
        details = page.locator("details", has=page.get_by_text("int4-rtn", exact=True))
        details.evaluate("element => element.open = true")
        assert details.locator("img").evaluate_all(
            "images => images.map(image => image.naturalWidth)"
        ) == 8 * [28]
        assert details.locator(".classes td").first.inner_text() == worst[0]["name"]
        assert (
            details.locator(".layers .bar.time").count() > 5
            and details.locator(".layers .bar.error").count() > 5
        )


def test_a_detectors_changes_have_boxes(browser, edgewise, shared_data):
    data = (
        "--data",
        shared_data / "coco",
        "--decoder",
        "yolox",
        "--limit",
        24,
        "--calib-samples",
        16,
        "--max-drop",
        100,
    )
    document = edgewise.json(
        "sweep", shared_data / "models/yolox_nano.onnx", *data, "--recipes", "int8-max", "--runs", 3
    )
    sample = document["results"][1]["changed"]["shown"][0]
    size = next(
        picture for picture in document["models"][0]["thumbnails"] if picture["index"] == sample["index"]
    )
    with opened(browser, edgewise) as page:
        page.locator("details").evaluate_all("all => all.forEach(element => element.open = true)")
        page.screenshot(path=SCREENSHOTS / "detector.png", full_page=True)
        picture = page.locator(".thumbnail").first
        frame, box = picture.locator("img").bounding_box(), picture.locator(".box").first.bounding_box()
        assert (
            picture.locator(".box").count() == len(sample["boxes"])
            and picture.locator(".lost, .gained").count() > 0
        )
        place = (
            (box["x"] - frame["x"]) / frame["width"] * size["width"],
            (box["y"] - frame["y"]) / frame["height"] * size["height"],
        )
        assert place == pytest.approx([max(value, 0) for value in sample["boxes"][0]["box"][:2]], abs=4)


def test_names_stay_text(browser, edgewise):
    hostile_sweep(edgewise)
    with opened(browser, edgewise, width=360) as page:
        page.locator("details").evaluate_all("all => all.forEach(element => element.open = true)")
        text = page.locator("main").inner_text()
        assert (
            MODEL in text
            and MODEL in page.title()
            and "alert(3)>\\x1b" in page.content().replace("&gt;", ">")
            and any(name in text for name in CLASSES)
        )
        assert page.locator("main :is(script, a, [onerror], [onload], img:not([src^='data:']))").count() == 0
