"""`report`, `--post` and `compare`. test_page.py has the page."""

import base64
import copy
import csv
import http.server
import io
import json
import re
import threading
from xml.etree import ElementTree

import openpyxl
import pytest
from harness import Edgewise, colour_classifier, write_colours
from markdown_it import MarkdownIt
from PIL import Image
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from sweeps import CLASSES, DEVICE, MODEL, hostile_sweep

SHOWN_DEVICE = DEVICE.replace("\x1b", "\\x1b")


@pytest.fixture(scope="module")
def swept(program, tmp_path_factory):
    edgewise = Edgewise(program, tmp_path_factory.mktemp("swept"))
    return edgewise, hostile_sweep(edgewise)


@pytest.fixture
def document(edgewise, swept):
    """Its results.json, alone in another folder."""
    (edgewise.folder / "out").mkdir()
    (edgewise.folder / "out/results.json").write_text(json.dumps(swept[1], sort_keys=True))
    return copy.deepcopy(swept[1])


def test_reports_need_nothing_but_the_results(edgewise, swept, document):
    text = edgewise("report").stdout
    assert text == swept[0]("report").stdout and "\x1b" not in text
    assert max(len(line) for line in text.splitlines() if re.match("fp32|int8-max ", line)) <= 100
    assert " ".join(text.split()).endswith(f"Ship out/{MODEL}.fp32.ewp")
    assert edgewise("report", "--format", "html").stdout == (swept[0].folder / "out/report.html").read_text()
    (edgewise.folder / "saved.json").write_bytes(
        json.dumps(document).encode("utf-16")
    )  # as PowerShell redirects
    assert edgewise("report", "saved.json").stdout == text


def test_changed_samples_have_their_thumbnails(swept):
    edgewise, document = swept
    changed = document["results"][1]["changed"]
    assert (
        changed["samples"] > len(changed["shown"]) == 8 and document["results"][0]["changed"]["samples"] == 0
    )
    images = {picture["index"]: picture["jpeg"] for picture in document["models"][0]["thumbnails"]}
    for sample in changed["shown"]:
        colour = sample["index"] % 3
        assert (sample["effect"], sample["label"], sample["before"]) == (
            "lost",
            CLASSES[colour],
            CLASSES[colour],
        )
        pixel = Image.open(io.BytesIO(base64.b64decode(images[sample["index"]], validate=True))).getpixel(
            (4, 4)
        )
        assert pixel.index(max(pixel)) == colour
    assert edgewise.json("sweep", "--thumbnails", 0, "-o", "bare")["models"][0]["thumbnails"] == []


def test_spreadsheets_hold_the_numbers_and_no_formula(edgewise, document):
    edgewise("report", "-o", "a.csv", "-o", "a.xlsx")
    rows = list(csv.DictReader((edgewise.folder / "a.csv").open(newline="")))
    assert [(row["model"], row["device"]) for row in rows] == 3 * [("'" + MODEL, "'" + SHOWN_DEVICE)]
    assert [float(rows[1][key]) for key in ("score", "change_low", "median_ms")] == [
        (int8 := document["results"][1])["metrics"]["top1"],
        int8["change"]["top1"]["low"],
        int8["latency_ms"]["median"],
    ]
    assert [(row["status"], row["recommended"]) for row in rows] == [
        ("ok", "yes"),
        ("ok", "no"),
        ("failed", "no"),
    ]
    book = openpyxl.load_workbook(edgewise.folder / "a.xlsx")
    assert book.sheetnames == ["variants", "metrics", "layers", "classes", "method"]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= {"s", "n"}
    assert (
        book["variants"]["A2"].value == MODEL
        and [cell.value for cell in book["classes"]["F"][1:4]] == CLASSES
    )


def test_markdown_has_a_table_and_no_markup_of_the_users(edgewise, document):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(edgewise("report", "--format", "markdown").stdout)
    inline = [child for token in tokens for child in token.children or []]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert inline[0].content == f"{MODEL} on {SHOWN_DEVICE}"
    assert [token.type for token in tokens].count("tr_open") == 4 and not any(
        "html" in token.type for token in tokens
    )


def test_junit_fails_what_broke_and_skips_what_lost(edgewise, document):
    (suite,) = ElementTree.fromstring(edgewise("report", "--format", "junit").stdout)
    assert suite.attrib == {
        "name": f"{MODEL} on {SHOWN_DEVICE}",
        "tests": "4",
        "failures": "1",
        "errors": "0",
        "skipped": "1",
    }
    assert [case[0].tag for case in suite] == ["system-out", "system-out", "skipped", "failure"]
    document["models"][0]["recommended_by_device"] = []
    (edgewise.folder / "none.json").write_text(json.dumps(document))
    assert (
        ElementTree.fromstring(edgewise("report", "none.json", "--format", "junit").stdout)[0][0][0].tag
        == "failure"
    )


def test_openmetrics_parses(edgewise, document):
    families = {
        family.name: family.samples
        for family in text_string_to_metric_families(edgewise("report", "--format", "openmetrics").stdout)
    }
    assert [sample.value for sample in families["edgewise_ok"]] == [1, 1, 0]
    median = families["edgewise_latency_seconds"][1]
    assert median.labels == {
        "model": MODEL,
        "recipe": "fp32",
        "device": SHOWN_DEVICE,
        "backend": "cpu",
        "statistic": "median",
    }
    assert median.value == pytest.approx(document["results"][0]["latency_ms"]["median"] / 1000)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:500], "cut short"),
        (lambda text: "[" * 100_000, "nests too deeply"),
        (lambda text: '{"schema": 1, "results": []}', "not the results of a sweep"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "use a later edgewise"),
        (
            lambda text: text.replace('"median": ', '"median": "1", "x": '),
            "results[0].latency_ms.median is not a number",
        ),
        (
            lambda text: text.replace('"jpeg": "', '"jpeg": "\\"><script>'),
            "models[0].thumbnails[0] is not an image",
        ),
    ],
)
def test_what_is_no_results_file_is_refused(edgewise, document, spoil, words):
    (edgewise.folder / "bad.json").write_text(spoil(json.dumps(document)))
    assert words in edgewise.fails("report", "bad.json") and words in edgewise.fails(
        "compare", "out", "bad.json"
    )


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(
            (self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        self.send_response(int(self.path[1:4]))
        self.send_header("Location", "/200")
        self.end_headers()
        self.wfile.write(b"thanks")

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.url, server.posts = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_results_or_the_error_are_posted(edgewise, classifier, colours, collector, monkeypatch):
    monkeypatch.setenv("EDGEWISE_POST_TOKEN", "abc")
    sweep = (
        "sweep",
        classifier,
        "--data",
        colours,
        "--recipes",
        "fp32",
        "--runs",
        1,
        "--post",
        collector.url + "/200",
    )
    edgewise(*sweep, "--preprocess", "unit", "--dry-run")
    document = edgewise.json(*sweep, "--preprocess", "unit")
    edgewise("report", "--post", collector.url + "/204")
    error = edgewise.fails(*sweep)
    (headers, results), (_, again), (_, failure) = collector.posts
    assert results["results"] == document["results"] and results == again
    assert failure["error"] == {"status": 2, "message": error[7:-1]}
    assert (headers["Content-Type"], headers["Authorization"]) == ("application/json", "Bearer abc")


def test_a_post_holds_no_image_and_no_absolute_path(edgewise, collector):
    private = edgewise.folder / "Jo Private"
    private.mkdir()
    model = edgewise.save(colour_classifier(layer="/head/mix/Conv"), private / "model.onnx")
    (write_colours(private / "colours") / "003.png").write_bytes(b"")
    flags = ("--preprocess", "unit", "--mean=-1000", "--runs", 1, "-o", private / "out")
    flags += ("--post", collector.url + "/200")
    assert edgewise.json("sweep", model, "--data", private / "colours", *flags)["models"][0]["thumbnails"]
    edgewise("report", private / "out", "--post", collector.url + "/200")
    edgewise.fails("sweep", model, "--data", edgewise.folder / "my data/Very Private/missing", *flags)
    for _, posted in collector.posts:
        assert "Private" not in json.dumps(posted) and edgewise.folder.name not in json.dumps(posted)
    posted = collector.posts[0][1]
    assert posted["models"][0]["thumbnails"] == [] and posted["model"] == "model.onnx"
    assert posted["results"][0]["skipped_samples"][0].startswith("003.png")
    assert "/head/mix/Conv" in [layer["name"] for layer in posted["results"][0]["profile"]["layers"]]
    (edgewise.folder / "posted.json").write_text(json.dumps(posted))
    assert "Ship model.fp32.ewp" in edgewise("report", "posted.json").stdout


@pytest.mark.parametrize("status", [302, 500])
def test_a_post_that_is_not_taken_fails(edgewise, document, collector, status):
    done = edgewise("report", "--post", f"{collector.url}/{status}?key=secret", status=4)
    assert str(status) in done.stderr and "secret" not in done.stderr and "Ship" in done.stdout
    assert len(collector.posts) == 1 and "http or https" in edgewise.fails(
        "report", "--post", "collector.txt"
    )


def with_hits(row, hits, samples=2000):
    row["pairing"]["hits"] = "1" * hits + "0" * (samples - hits)
    row["metrics"]["top1"] = hits / samples
    row["intervals"]["top1"] = {"low": hits / samples - 0.02, "high": hits / samples + 0.02}


def with_latency(row, least, median, p90):
    row["latency_ms"] = {"min": least, "median": median, "p90": p90, "p99": p90}


@pytest.fixture
def compare(edgewise, document):
    with_hits(document["results"][0], 1600)
    with_latency(document["results"][0], 9.8, 10, 10.3)

    def compare(change, *flags):
        new = copy.deepcopy(document)
        change(new)
        for name, contents in (("old.json", document), ("new.json", new)):
            (edgewise.folder / name).write_text(json.dumps(contents))
        return ("compare", "old.json", "new.json", *flags)

    return compare


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda new: None, []),
        (lambda new: with_hits(new["results"][0], 1598), []),
        (lambda new: with_hits(new["results"][0], 1590), [("top1", "worse")]),  # only pairing shows this
        (lambda new: with_hits(new["results"][0], 1610), [("top1", "better")]),
        (lambda new: (with_hits(new["results"][0], 1590), new["models"][0].update(data_hash="other")), []),
        (
            lambda new: (with_hits(new["results"][0], 1400), new["models"][0].update(data_hash="other")),
            [("top1", "worse")],
        ),
        (lambda new: with_latency(new["results"][0], 10.5, 10.7, 11), []),
        (lambda new: with_latency(new["results"][0], 9.9, 14, 15), []),  # a busy device
        (lambda new: with_latency(new["results"][0], 11.5, 12, 20), []),
        (lambda new: with_latency(new["results"][0], 11.8, 12, 12.3), [("latency", "worse")]),
        (lambda new: with_latency(new["results"][0], 4.9, 5, 5.2), [("latency", "better")]),
        (
            lambda new: (with_latency(new["results"][0], 20, 20, 20), new["results"][0].update(cpu="other")),
            [],
        ),
        (lambda new: new["results"][0].update(peak_rss_bytes=10**10), [("memory", "worse")]),
        (lambda new: new["results"][0].update(artifact_bytes=10**6), [("size", "worse")]),
        (lambda new: new["results"][1].update(status="failed"), [("status", "worse")]),
        (lambda new: new["results"][0].update(budgets_missed=["validation"]), [("budget", "worse")]),
        (lambda new: new["results"].pop(1), [("status", "worse")]),
        (lambda new: new["results"].pop(2), [("status", "changed")]),
        (lambda new: new["models"][0].update(recommended_by_device=[]), [("recommended", "worse")]),
    ],
)
def test_compare_shows_what_is_beyond_noise(edgewise, compare, change, expected):
    status = int(any(verdict == "worse" for _, verdict in expected))
    found = edgewise.json(*compare(change), status=status)
    assert [(one["what"], one["verdict"]) for one in found["changes"]] == expected and found[
        "regressions"
    ] == status
    text = edgewise(*compare(change), status=status).stdout
    assert "\x1b" not in text and ("1 regression" in text) == bool(status)


@pytest.mark.parametrize(("spread", "regressions"), [(0.01, 1), (0.5, 0)])
def test_compare_goes_by_the_spread_of_the_rounds(edgewise, document, compare, spread, regressions):
    def with_rounds(row, median):
        with_latency(row, median * 0.5, median, median)
        row["rounds"] = [{"median_ms": median * (1 + spread * (i % 3 - 1))} for i in range(12)]

    with_rounds(document["results"][0], 10)
    found = edgewise.json(*compare(lambda new: with_rounds(new["results"][0], 12.5)), status=regressions)
    assert len(found["changes"]) == regressions
    for change in found["changes"]:
        assert change["speedup"] == pytest.approx({"value": 0.8, "low": 0.789, "high": 0.811}, abs=1e-3)


def test_compare_has_tolerances(edgewise, compare):
    edgewise(*compare(lambda new: with_latency(new["results"][0], 11.8, 12, 12.3), "--latency-tolerance", 25))
    edgewise(*compare(lambda new: new["results"].pop(1), "--allow-missing"))
    assert "variant in common" in edgewise.fails(
        *compare(lambda new: [row.update(backend="x") for row in new["results"]])
    )


def test_compare_finds_a_model_that_got_worse(edgewise, classifier, colours):
    sweep = (
        "sweep",
        classifier,
        "--data",
        colours,
        "--preprocess",
        "unit",
        "--recipes",
        "fp32",
        "--only",
        "evaluate",
    )
    edgewise(*sweep)
    edgewise(*sweep, "--bgr", "--no-diagnosis", status=1)
    found = edgewise.json("compare", "out/results.previous.json", "out", status=1)
    assert (found["changes"][0]["old"], found["changes"][0]["what"]) == (
        0.8,
        "top1",
    ) and "preprocessing" in found["notes"][0]


def test_without_scores_compare_goes_by_the_outputs(edgewise, classifier):
    (edgewise.folder / "edgewise.yaml").write_text("models: model.onnx\nrecipes: fp16\n")
    document = edgewise.json("sweep", "--only", "validate")
    document["results"][1]["validation"]["outputs"][0]["sqnr_db"] = 30
    (edgewise.folder / "new.json").write_text(json.dumps(document))
    assert [one["what"] for one in edgewise.json("compare", "out", "new.json", status=1)["changes"]] == [
        "SQNR"
    ]
