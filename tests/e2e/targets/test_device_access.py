"""Reaching a board over ssh and adb, and finding a place on it."""

import json
import os
import pty
import shutil
from pathlib import Path

import numpy as np
import pytest
from detectors import detector, retinanet
from device_work import EVAL, convolution, scores, sent, started
from harness import colour_classifier, snapshot, wait_for
from rigs import free_port

pytestmark = pytest.mark.rigs

ODD = "a b'c\"d$(touch pwned)`touch pwned`;e"


def described(edgewise, *flags):
    return edgewise.json("devices", *flags)["devices"]


@pytest.mark.parametrize("kind", ["openssh", "dropbear", "phone"])
def test_every_command_gives_what_it_does_locally(edgewise, lab, classifier, colours, kind):
    board = getattr(lab, kind)()
    device = ("--device", board.address)
    x = np.random.default_rng(0).random((2, 3, 8, 8), np.float32)
    assert edgewise.run(classifier, [x], *device)[0].tobytes() == edgewise.run(classifier, [x])[0].tobytes()
    data = (classifier, "--data", colours, "--preprocess", "unit")
    for command in (("eval", *data), ("sweep", *data, "--runs", 1)):
        assert scores(edgewise.json(*command, *device)) == scores(edgewise.json(*command))
    checked = [edgewise.json("validate", classifier, "--layers", *flags) for flags in (device, ())]
    assert checked[0]["device"] == board.address and checked[0]["layers"] == checked[1]["layers"] != []
    timed = edgewise.json("bench", classifier, *device, "--runs", 5)
    assert (timed["device"], timed["runs"]) == (board.address, 5)
    assert timed["latency_ms"]["median"] > 0 and timed["peak_rss_bytes"] > 0
    wait_for(lambda: not board.processes())


def test_a_detectors_scores_stay_on_the_board(edgewise, lab, colours):
    board = lab.openssh()
    heads = retinanet()
    heads["cls_logits"] = np.pad(heads["cls_logits"], ((0, 0), (0, 997)), constant_values=-20)  # 3 MB
    command = (
        "eval",
        edgewise.save(detector(heads)),
        "--data",
        colours,
        "--no-labels",
        "--decoder",
        "retinanet",
    )
    relay = board.relay()
    edgewise(*command, "--save-detections", "there.json", "--device", board.behind(relay))
    edgewise(*command, "--save-detections", "here.json")
    assert (edgewise.folder / "there.json").read_text() == (edgewise.folder / "here.json").read_text()
    assert relay.carried["down"] < 100_000


def test_a_talkative_login_does_no_harm(edgewise, lab):
    board = lab.openssh()
    board.write("banner", "Authorised use only\n")
    board.write(".bashrc", "echo Welcome; printf 'EWRP\\0\\377 no newline'; echo careful >&2\n")
    assert scores(edgewise.json(*EVAL, "--device", board.address)) == scores(edgewise.json(*EVAL))


def test_the_users_own_alias_works(edgewise, lab):
    board = lab.dropbear()
    entry = f"Host bench\n HostName 127.0.0.1\n Port {board.port}\n User root\n"
    entry += " RequestTTY force\n RemoteCommand top\n"
    lab.ssh_config.write_text(entry + lab.ssh_config.read_text())
    assert described(edgewise, "--device", "ssh://bench")[0]["folder"] == "/root/.cache/edgewise-0"


@pytest.mark.parametrize("known", ["other", "none"])
def test_host_keys_stay_checked(edgewise, lab, monkeypatch, known):
    board = lab.dropbear(password="yes")  # which would answer the question about a key
    lab.known_hosts.write_text("board " + (lab.kit / "key.pub").read_text() if known == "other" else "")
    before = lab.known_hosts.read_text()
    monkeypatch.setenv("SECRET", "yes")
    for flags in ((), ("--password-env", "SECRET")):
        error = edgewise.fails("devices", "--device", board.address, *flags, status=4, start_new_session=True)
        assert "Host key verification failed" in error
    assert lab.known_hosts.read_text() == before and not board.stored()


def test_a_password_comes_from_a_variable_and_goes_nowhere_else(edgewise, lab, monkeypatch):
    password = "open 'sesame' $x"
    board = lab.dropbear(password)
    command = (
        "bench",
        edgewise.save(convolution(8, 8)),
        "--device",
        board.address,
        "--password-env",
        "SECRET",
    )
    assert "is not set" in edgewise.fails(*command)
    monkeypatch.setenv("SECRET", "wrong sesame")
    error = edgewise.fails(*command, status=4)
    assert "Permission denied" in error and "sesame" not in error

    monkeypatch.setenv("SECRET", password)
    with started(edgewise, *command, "--duration", 1, "--json") as host:
        wait_for(lambda: len(board.runners()) == 2)
        arguments = lab.argument_lists()
        printed = "".join(host.communicate())
    assert host.returncode == 0 and "sesame" not in printed
    assert b"NumberOfPasswordPrompts" in arguments and b"sesame" not in arguments
    written = (
        snapshot(edgewise.folder)
        | snapshot(board.root / "tmp")
        | snapshot(Path(os.environ["EDGEWISE_CACHE"]))
    )
    assert not any(b"sesame" in contents for contents in written.values())
    assert {file.stat().st_uid for file in board.stored()} == {1000}


def test_a_password_can_be_typed(edgewise, lab):
    board = lab.dropbear("sesame")
    process, terminal = pty.fork()
    if process == 0:
        os.execv(edgewise.program, edgewise.command("devices", "--device", board.address))
    shown = b""
    while b"password:" not in shown:
        shown += os.read(terminal, 1000)
    os.write(terminal, b"sesame\n")
    while b"x86_64" not in shown:
        shown += os.read(terminal, 1000)
    assert os.waitpid(process, 0)[1] == 0 and b"sesame" not in shown
    os.close(terminal)


@pytest.mark.parametrize("scheme", ["ssh", "adb"])
def test_an_absent_board_is_a_device_failure(edgewise, lab, scheme):
    lab.phone()
    assert "refused" in edgewise.fails("devices", "--device", f"{scheme}://127.0.0.1:{free_port()}", status=4)


def test_phones_are_chosen_by_soc_and_abi(edgewise, lab):
    taro, lahaina = lab.attach(lab.phone("taro")), lab.attach(lab.phone("lahaina", abis="x86"))

    def names(*flags):
        return [device["name"] for device in described(edgewise, *flags)]

    assert names("--device", "adb://", "--soc", "lahaina") == [lahaina.address]
    assert names("--device", "adb://?abi=x86_64") == [taro.address]
    assert names("--device", "adb://*") == sorted([taro.address, lahaina.address])
    assert "several" in edgewise.fails("devices", "--device", "adb://")
    assert "no device with" in edgewise.fails("devices", "--device", "adb://?soc=kona", status=4)
    assert taro.address[6:] in edgewise.fails("devices", "--device", "adb://R58M", status=4)


def test_another_adb_server_can_be_named(edgewise, lab, monkeypatch):
    phone = lab.attach(lab.phone())
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", "1")
    (found,) = described(edgewise, "--device", "adb://", "--adb-server", f"127.0.0.1:{lab.adb_port}")
    assert (found["name"], found["folder"]) == (phone.address, "/data/local/tmp/edgewise-0")


def test_the_list_has_what_is_named_or_attached(edgewise, lab, monkeypatch):
    board, phone = lab.dropbear(), lab.attach(lab.phone())
    board.write("sys/firmware/devicetree/base/compatible", "raspberrypi,4-model-b\0brcm,bcm2711\0")
    devices = {"pi": board.address, "off": {"address": f"ssh://127.0.0.1:{free_port()}"}}
    (edgewise.folder / "devices.yaml").write_text(json.dumps({"devices": devices}))
    monkeypatch.setenv("EDGEWISE_DEVICES", "devices.yaml")
    local, pi, off, attached = described(edgewise)
    assert (pi["name"], pi["soc"], attached["name"], attached["soc"]) == (
        "pi",
        "brcm,bcm2711",
        phone.address,
        "taro",
    )
    for key in ("abi", "cores", "features"):
        assert pi[key] == attached[key] == local[key]
    assert pi["backends"] == attached["backends"] == ["cpu"]
    assert off["status"] == "failed" and "refused" in off["reason"]
    text = edgewise("devices").stdout
    assert "brcm,bcm2711" in text and "taro" in text and max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("options", ["noexec", "ro", "size=64k"])
def test_a_useless_folder_is_passed_over(edgewise, lab, options):
    board = lab.dropbear()
    board.mount("root/.cache", options)
    assert described(edgewise, "--device", board.address)[0]["folder"] == "/tmp/edgewise-0"
    assert not list((board.root / "root/.cache").iterdir())


def test_each_useless_folder_is_named(edgewise, lab):
    board = lab.dropbear()
    board.mount("root/.cache", "size=64k")
    board.mount("tmp", "noexec")
    error = edgewise.fails("devices", "--device", board.address, status=4)
    assert "~/.cache is full" in error and "/tmp is noexec" in error and "--device-dir" in error


def test_a_folder_that_leads_elsewhere_is_not_used(edgewise, lab):
    board = lab.dropbear()
    board.write("precious/file", "mine")
    (board.root / "tmp/edgewise-0").symlink_to("../precious")
    assert "not ours" in edgewise.fails(
        "devices", "--device", board.address, "--device-dir", "/tmp", status=4
    )
    assert os.listdir(board.root / "precious") == ["file"]


def test_a_board_without_head_gets_its_runner(edgewise, lab):
    board = lab.openssh()
    board.replace_tool("head", "exit 127")
    assert described(edgewise, "--device", board.address)[0]["status"] == "ok"


def test_a_board_of_another_kind_gets_its_own_runner_or_a_refusal(edgewise, lab, classifier):
    board = lab.openssh()
    command = ("bench", classifier, "--device", board.address)
    board.replace_tool("uname", "echo riscv64")
    assert "riscv64" in edgewise.fails(*command, status=4)
    board.replace_tool("uname", "echo aarch64")
    assert described(edgewise, "--device", board.address, "--launcher", "qemu-aarch64")[0]["abi"] == "aarch64"
    assert "never timed" in edgewise.fails(*command, "--launcher", "qemu-aarch64")
    board.replace_tool("uname", "echo armv7l")
    x = np.ones((1, 3, 8, 8), np.float32)
    assert edgewise.run(classifier, [x], *command[2:], "--launcher", "qemu-arm")[0].tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("kind", ["openssh", "phone"])
def test_odd_names_stay_text(edgewise, lab, colours, kind):
    board = getattr(lab, kind)()
    model = edgewise.save(colour_classifier(layer=ODD), f"{ODD}.onnx")
    data = shutil.move(colours, edgewise.folder / ODD)
    flags = ("--preprocess", "unit", "--device", board.address, "--device-dir", f"~/{ODD}")
    document = edgewise.json("eval", model, "--data", data, *flags)
    assert document["metrics"]["top1"] == 0.8 and sent(document)["samples"] == 30 * 8 * 8 * 3
    assert {file.parents[2].name for file in board.stored()} == {ODD}
    assert not [*board.root.rglob("pwned"), *edgewise.folder.rglob("pwned")]
