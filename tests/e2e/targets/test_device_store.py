"""What travels to a board, and what stays there."""

import pytest
from device_work import DATA, DEMO, EVAL, FASHION, PICTURE_BYTES, PROBE_BYTES, SWEEP, scores, sent
from harness import snapshot

pytestmark = pytest.mark.rigs

NOTHING = {"runner": 0, "models": 0, "samples": 0}


def test_cifar_gives_the_same_bits_everywhere(edgewise, lab, shared_data, request):
    cifar = shared_data / "cifar10"
    limit = request.config.getoption("cifar_samples")
    data = ("--data", cifar / "test_batch.bin", "--calib", cifar / "calib_batch.bin", "--limit", limit)
    sweep = ("sweep", cifar / "resnet20.onnx", *data, "--preprocess", "imagenet", "--resize", 32)
    arm = lab.openssh().address + "?abi=aarch64&launcher=qemu-aarch64 -cpu cortex-a76"
    devices = [word for device in ("local", arm, lab.phone().address) for word in ("--device", device)]
    document = edgewise.json(*sweep, "--recipes", "int8-max", "--max-drop", 100, "--runs", 1, *devices)
    rows = [row for row in document["results"] if row["recipe"] == "int8-max"]
    assert [(row["abi"], row["samples"]) for row in rows] == [
        (abi, limit) for abi in ("x86_64", "aarch64", "x86_64")
    ]
    assert len({row["scores_hash"] for row in rows}) == 1
    assert rows[0]["scores_hash"] != document["results"][0]["scores_hash"]
    assert rows[0]["metrics"]["top1"] > 0.75


@pytest.mark.parametrize("kind", ["dropbear", "phone"])
def test_a_second_sweep_uploads_nothing(edgewise, lab, kind):
    board = getattr(lab, kind)()
    relay = board.relay()
    first = edgewise.json(*SWEEP, "--device", board.behind(relay))
    assert sent(first)["samples"] == PICTURE_BYTES + PROBE_BYTES
    assert sent(first)["models"] == sum(row["artifact_bytes"] for row in first["results"])
    carried = relay.carried["up"]
    assert carried > sum(sent(first).values())
    second = edgewise.json(*SWEEP, "--device", board.behind(relay), "--fresh")
    assert sent(second) == NOTHING and scores(second) == scores(first)
    assert relay.carried["up"] - carried < 50_000  # the login and the requests


def test_twelve_variants_upload_the_samples_once(edgewise, lab):
    board = lab.dropbear()
    documents = []
    quantize = ("quantize", DEMO, "--recipe", "int8-max", "--calib", FASHION, "--calib-samples", 8)
    for variant in range(12):
        edgewise(*quantize, "--preprocess", "unit", "--std", 1 - variant / 20, "-o", "variant.onnx")
        documents.append(edgewise.json("eval", "variant.onnx", *DATA, "--device", board.address))
    assert len({document["scores_hash"] for document in documents}) == 12
    assert sum(sent(document)["samples"] for document in documents) == PICTURE_BYTES


def test_a_set_larger_than_the_store_is_sent_once(edgewise, lab):
    board = lab.dropbear()
    sweep = [10_000 if word == 1000 else word for word in SWEEP]
    document = edgewise.json(*sweep, "--device", board.address, "--store-limit", "8MB")
    assert (
        sent(document)["samples"] == 10 * PICTURE_BYTES + PROBE_BYTES
        and document["links"][0]["unstored_bytes"] == 0
    )
    assert sum(map(len, snapshot(board.root / "root/.cache").values())) <= 8_000_000
    assert scores(document) == scores(edgewise.json(*sweep))


def test_variants_that_do_not_fit_together_take_turns(edgewise, lab):
    local = edgewise.json(*SWEEP)
    chunks, largest = 3 * 128 * 28 * 28, local["results"][0]["artifact_bytes"]
    limit = (edgewise.program.with_name("edgewise-runner").stat().st_size + chunks + largest + 1000) * 4 // 3
    document = edgewise.json(*SWEEP, "--device", lab.dropbear().address, "--store-limit", limit)
    assert scores(document) == scores(local) and document["links"][0]["unstored_bytes"] == 0
    assert PICTURE_BYTES < sent(document)["samples"] - PROBE_BYTES <= 2 * PICTURE_BYTES


def test_a_full_disk_costs_only_the_keeping(edgewise, lab):
    board = lab.dropbear()
    board.mount("root/.cache", "size=5m")
    edgewise("devices", "--device", board.address)
    with pytest.raises(OSError, match="No space"):
        (board.root / "root/.cache/theirs").write_bytes(bytes(5 << 20))
    document = edgewise.json(*EVAL, "--device", board.address)
    assert scores(document) == scores(edgewise.json(*EVAL))
    assert document["links"][0]["unstored_bytes"] == sum(sent(document).values()) > PICTURE_BYTES
    assert "no room" in edgewise(*EVAL, "--device", board.address).stdout


@pytest.mark.parametrize("damage", ["flip", "cut"])
@pytest.mark.parametrize(("place", "part"), [(0, "runner"), (1, "models"), (2, "samples")])
def test_a_damaged_file_is_sent_again(edgewise, lab, place, part, damage):
    board = lab.dropbear()
    first = edgewise.json(*EVAL, "--device", board.address)
    file = board.stored()[place]
    whole = file.read_bytes()
    half = len(whole) // 2
    file.unlink()
    file.write_bytes(
        whole[:half] + (bytes([whole[half] ^ 1]) + whole[half + 1 :] if damage == "flip" else b"")
    )
    file.chmod(0o700)
    second = edgewise.json(*EVAL, "--device", board.address)
    assert scores(second) == scores(first) and sent(second) == NOTHING | {part: len(whole)}
    assert file.read_bytes() == whole


def test_cleaning_removes_our_files_and_no_others(edgewise, lab):
    board = lab.dropbear()
    cache, clean = board.root / "root/.cache", ("devices", "--device", board.address, "--clean")
    board.write("root/.cache/neighbour", "theirs")
    edgewise(*EVAL, "--device", board.address)
    board.write("root/.cache/edgewise-0/store/notes.txt", "theirs too")
    (cache / "edgewise-0/store" / ("0" * 32)).symlink_to("../../neighbour")
    before = snapshot(cache)
    removed = edgewise.json(*clean)["devices"][0]["removed"]
    after = snapshot(cache)
    assert sorted(path.name for path in after) == ["0" * 32, "neighbour", "notes.txt"]
    gone = [contents for path, contents in before.items() if path not in after]
    assert removed == {"files": len(gone), "bytes": sum(map(len, gone))}

    for path in (cache / "edgewise-0/store").iterdir():
        path.unlink()
    edgewise(*clean)
    assert [path.name for path in cache.iterdir()] == ["neighbour"]


def test_cleaning_reaches_a_folder_that_is_no_longer_used(edgewise, lab):
    board = lab.dropbear()
    board.mount("root/.cache", "size=5m")
    edgewise(*EVAL, "--device", board.address)
    lab.remount(board.root / "root/.cache", "noexec")
    edgewise("devices", "--device", board.address, "--clean")
    assert not list(board.root.glob("**/edgewise-0"))
