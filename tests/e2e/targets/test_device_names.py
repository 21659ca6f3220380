"""Addresses, their options, and the file of named devices. Nothing here reaches a network."""

import os

import pytest

FILE = "format: 1\ndevices:\n  here: local\n  patient:\n    address: local\n    step-limit: 900\n"


@pytest.fixture(autouse=True)
def no_clients(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def named(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWISE_DEVICES", str(tmp_path / "devices.yaml"))
    return tmp_path / "devices.yaml"


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("board", "unknown device 'board'"),
        ("http://127.0.0.1", "unknown device"),
        ("ssh://", "not the name or address"),
        ("ssh://-oProxyCommand=x", "not the name or address"),
        ("ssh://$(id)", "not the name or address"),
        ("ssh://`id`@127.0.0.1", "not the name of a user"),
        ("ssh://127.0.0.1:70000", "not a port"),
        ("ssh://pi:sesame@127.0.0.1", "must not hold a password"),
        ("pi:sesame@127.0.0.1", "must not hold a password"),
        ("ssh://127.0.0.1?password=sesame", "must not hold a password"),
        ("ssh://pi:12?sesame@127.0.0.1", "must not hold a password"),
        ("local?abi=aarch64", "cannot apply"),
        ("ssh://127.0.0.1?soc=taro", "cannot apply"),
        ("local?store-limit=lots", "500MB"),
        ("local?silence-limit=0", "from 0.1"),
        ("local?silence-limit=nan", "from 0.1"),
        ("local?speed=9", "unknown option 'speed'"),
        ("local?abi=mips", "aarch64"),
        ("adb://serial?soc=taro", "give one of them"),
    ],
)
def test_a_wrong_address_is_refused(edgewise, address, words):
    error = edgewise.fails("devices", "--device", address)
    assert words in error and "sesame" not in error


@pytest.mark.parametrize(("address", "package"), [("ssh://127.0.0.1", "openssh-client"), ("adb://x", "adb")])
def test_a_missing_client_is_named(edgewise, address, package):
    assert f"the package {package}" in edgewise.fails("devices", "--device", address, status=4)


def test_this_machine_is_always_listed(edgewise):
    (local,) = edgewise.json("devices")["devices"]
    assert (local["name"], local["backends"][0], local["features"][0]) == ("local", "cpu", "scalar")
    assert local["cores"] == len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    "contents",
    [
        FILE.encode(),
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        b"---\n# our lab\n" + FILE.rstrip().encode(),
    ],
)
def test_named_devices_as_people_save_them(edgewise, classifier, named, contents):
    named.write_bytes(contents)
    listed = edgewise.json("devices")["devices"]
    assert [(row["name"], row["status"]) for row in listed] == [
        (n, "ok") for n in ("local", "here", "patient")
    ]
    assert edgewise.json("bench", classifier, "--device", "patient", "--runs", 1)["device"] == "patient"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format: 1", "format: 2", "line 1: this version reads format 1"),
        ("devices:", "boards:", "line 2: unknown key 'boards'"),
        ("patient", "here", "line 4: 'here' is given twice"),
        ("step-limit", "step_limit", "line 6: unknown option 'step_limit'"),
        ("900", "long", "line 6: step-limit: expected seconds"),
        ("    address: local\n", "", "line 4: 'patient' has no address"),
        ("here", "local", "cannot be a device's name"),
        ("address: local", "address: here", "not the address of one device"),
        ("address: local", "address: ssh://pi:sesame@127.0.0.1", "must not hold a password"),
    ],
)
def test_a_mistake_in_the_file_is_placed(edgewise, named, old, new, words):
    named.write_text(FILE.replace(old, new))
    error = edgewise.fails("devices", "--device", "patient")
    assert words in error and "sesame" not in error
