"""Models that are downloaded, from a server on loopback, or converted, by a stand-in for tf2onnx."""

import hashlib
import http.server
import io
import json
import shlex
import ssl
import subprocess
import sys
import threading
import zipfile

import pytest
from harness import colour_classifier, open_to_others, snapshot

MODEL = colour_classifier().SerializeToString()
CHECKSUM = "#sha256=" + hashlib.sha256(MODEL).hexdigest()
TFLITE = b"\x1c\0\0\0TFL3" + bytes(24)

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    files = ["-keyout", path.with_name("key.pem"), "-out", path]
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True)
    return path


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        name = self.path.split("?")[0]
        redirects = {"/moved": "/net.onnx", "/plain": f"http://127.0.0.1:{self.server.server_port}/net.onnx"}
        body = TFLITE if name == "/net.tflite" else MODEL
        self.send_response(302 if name in redirects else 404 if name == "/gone" else 200)
        if name in redirects:
            self.send_header("Location", redirects[name])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:20] if name in ("/cut", "/stalls") else body)
        if name == "/stalls":
            self.server.has_stalled.set()
            self.server.may_go_on.wait(60)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.requests = f"https://127.0.0.1:{server.server_port}", []
        server.has_stalled, server.may_go_on = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_go_on.set()
        server.shutdown()


def test_a_download_is_fetched_once_for_all_commands(edgewise, server, cache):
    address = f"{server.url}/net.onnx{CHECKSUM}"
    assert edgewise.json("inspect", address)["models"][0]["macs"] == 576
    assert edgewise.json("compile", address, "-o", "net.ewp")["model"] == f"{server.url}/net.onnx"
    assert server.requests == ["/net.onnx"]
    ((path, contents),) = snapshot(cache).items()
    assert not open_to_others(cache)
    assert (path.name, contents) == ("net.onnx", MODEL)

    path.write_bytes(MODEL[:-1])
    edgewise("inspect", address)
    assert len(server.requests) == 2 and path.read_bytes() == MODEL


def test_redirects_secrets_and_the_usual_variables(edgewise, server, certificate, monkeypatch, tmp_path):
    for name in ("EDGEWISE_CACHE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    address = server.url.replace("//", "//me:secret@") + f"/moved?token=secret{CHECKSUM.upper()}"
    refusal = edgewise.fails("inspect", address, status=4)
    assert "certificate" in refusal and "secret" not in refusal and server.requests == []
    monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
    assert "secret" not in edgewise("inspect", address, "--json").stdout
    assert server.requests == ["/moved?token=secret", "/net.onnx"]
    assert list(snapshot(tmp_path / "xdg/edgewise").values()) == [MODEL]


@pytest.mark.parametrize(
    ("scheme", "rest", "status", "words", "requests"),
    [
        ("https", "/net.onnx", 2, "no checksum", 0),
        ("https", "/net.onnx#sha256=abc", 2, "not a SHA-256", 0),
        ("http", "/net.onnx" + CHECKSUM, 2, "only https", 0),
        ("https", "/net.onnx#sha256=" + "0" * 64, 2, CHECKSUM[8:], 1),
        ("https", "/plain" + CHECKSUM, 2, "not https", 1),
        ("https", "/gone" + CHECKSUM, 4, "404", 1),
        ("https", "/cut" + CHECKSUM, 4, "download failed", 1),
    ],
)
def test_a_refused_download_leaves_nothing(edgewise, server, cache, scheme, rest, status, words, requests):
    assert words in edgewise.fails("inspect", server.url.replace("https", scheme) + rest, status=status)
    assert len(server.requests) == requests and not cache.exists()


def test_an_interrupted_download_leaves_nothing(edgewise, server, cache):
    with subprocess.Popen(edgewise.command("inspect", f"{server.url}/stalls{CHECKSUM}")) as process:
        has_stalled = server.has_stalled.wait(60)
        process.kill()
    assert has_stalled and not cache.exists()


STAND_IN = f"""\
import json, os, pathlib, sys
with open("calls.jsonl", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
behaviour = os.environ.get("BEHAVIOUR")
pathlib.Path(sys.argv[sys.argv.index("--output") + 1]).write_bytes({MODEL!r}[: 9 if behaviour else None])
if behaviour == "fails":
    print("chatter\\n" * 50000)
    raise ValueError("no such op")
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Puts a python3 on PATH that sees no package but those in the folder that it returns."""
    folder = tmp_path / "python"
    folder.mkdir()
    (folder / "python3").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
    (folder / "python3").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


def install_stand_in(folder):
    (folder / "tf2onnx").mkdir()
    (folder / "tf2onnx/convert.py").write_text(STAND_IN)


@pytest.fixture
def calls(python, tmp_path):
    """Installs the stand-in, and lists the arguments of its calls."""
    install_stand_in(python)
    return lambda: [json.loads(line) for line in (tmp_path / "calls.jsonl").read_text().splitlines()]


def field(number, contents):
    return bytes([number << 3 | 2, len(contents)]) + contents


def graph_def(*nodes):
    numbered = [zip([1, 2, 3, 3], node.encode().split(), strict=False) for node in nodes]
    return b"".join(field(1, b"".join(field(*pair) for pair in node)) for node in numbered)


def keras_archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.weights.h5", "")
    return file.getvalue()


FROZEN = graph_def("x Placeholder", "w Const", "product MatMul x w:0", "y Relu product", "end NoOp ^x")


@pytest.mark.parametrize(
    ("file", "contents", "given", "expected"),
    [
        ("net.bin", TFLITE, "net.bin", "--tflite net.bin"),
        ("net.h5", b"\x89HDF\r\n\x1a\n", "net.h5", "--keras net.h5"),
        ("net.keras", keras_archive(), "net.keras", "--keras net.keras"),
        ("net.pb", FROZEN, "net.pb", "--graphdef net.pb --inputs=x:0 --outputs=y:0"),
        ("net/saved_model.pb", b"\x08\x01", "net/", "--saved-model net/"),
        ("net/saved_model.pb", b"\x08\x01", "net/saved_model.pb", "--saved-model net"),
    ],
)
def test_each_kind_is_converted_once(edgewise, calls, cache, file, contents, given, expected):
    (edgewise.folder / "net").mkdir()
    (edgewise.folder / file).write_bytes(contents)
    assert edgewise.json("inspect", given)["models"][0]["macs"] == 576
    assert edgewise.json("compile", given, "-o", "net.ewp")["model"] == given
    assert "overwrite" in edgewise.fails("compile", given, "-o", file)
    assert [call[:-1] for call in calls()] == [[*expected.split(), "--opset", "17", "--output"]]
    assert [path.name for path in snapshot(cache)] == ["net.onnx"] and not open_to_others(cache)


def test_new_weights_are_converted_again(edgewise, calls):
    (edgewise.folder / "net/variables").mkdir(parents=True)
    (edgewise.folder / "net/saved_model.pb").write_bytes(b"\x08\x01")
    for weights in ("old", "new", "old"):
        (edgewise.folder / "net/variables/variables.data").write_text(weights)
        edgewise("inspect", "net")
    assert len(calls()) == 2


def test_a_sweep_and_errors_name_what_the_user_gave(edgewise, server, calls, colours):
    (edgewise.folder / "net.tflite").write_bytes(TFLITE)
    address = f"{server.url}/net.onnx"
    for given, name in [(f"{address}?token=secret{CHECKSUM}", address), ("net.tflite", "net.tflite")]:
        document = edgewise.json(
            "sweep", given, "--data", colours, "--preprocess", "unit", "--recipes", "fp32"
        )
        assert (document["model"], document["results"][0]["model"]) == (name, "out/net.fp32.onnx")
        for command in ["inspect"], ["compile", "-o", "net.ewp"]:
            assert edgewise.fails(*command, given, "--outputs", "nope").startswith(f"error: {name}: ")


def test_a_download_can_be_converted(edgewise, server, calls):
    edgewise("inspect", f"{server.url}/net.tflite#sha256={hashlib.sha256(TFLITE).hexdigest()}")
    assert calls()[0][0] == "--tflite"


@pytest.mark.parametrize(
    ("behaviour", "words"), [("fails", "ValueError: no such op"), ("lies", "wrote no model")]
)
def test_a_failed_conversion_is_not_cached(edgewise, calls, cache, monkeypatch, behaviour, words):
    monkeypatch.setenv("BEHAVIOUR", behaviour)
    (edgewise.folder / "net.tflite").write_bytes(TFLITE)
    assert words in edgewise.fails("inspect", "net.tflite", status=4)
    assert snapshot(cache) == {}


@pytest.mark.parametrize("has_python", [True, False])
def test_without_tf2onnx_the_command_is_given_and_works(edgewise, python, monkeypatch, has_python):
    name = "it's $HOME; *"
    (edgewise.folder / f"{name}.tflite").write_bytes(TFLITE)
    install_stand_in(edgewise.folder)  # which must not be imported unasked
    with monkeypatch.context() as changed:
        changed.setenv("PATH", str(python if has_python else python / "absent"))
        line = edgewise.fails("inspect", f"{name}.tflite", status=3)
    assert "a TFLite model" in line
    subprocess.run(["/bin/sh", "-c", line.split("with: ")[1]], cwd=edgewise.folder, check=True)
    assert (edgewise.folder / f"{name}.onnx").read_bytes() == MODEL
