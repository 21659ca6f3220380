"""Lost links, dead runners and other users."""

import json
import os
import random
import signal

import pytest
from device_work import EVAL, PICTURES, PROBE_BYTES, SWEEP, convolution, scores, sent, started
from harness import Edgewise, wait_for

pytestmark = pytest.mark.rigs

QUICK = ("--runs", 1, "--lock-wait", 20)


@pytest.fixture(scope="module")
def undisturbed(program, tmp_path_factory):
    return Edgewise(program, tmp_path_factory.mktemp("local")).json(*SWEEP)


def file_bytes(sweep):
    return PICTURES * 28 * 28 + sum(row["artifact_bytes"] for row in sweep["results"])


def cut_point(seed, undisturbed, program):
    """Within the runner's upload, the models' and samples', or the scores' return."""
    runner = program.with_name("edgewise-runner").stat().st_size
    replies = PICTURES * 10 * 4 * len(undisturbed["results"])
    dice = random.Random(seed)
    if seed % 5 == 0:
        return "up", dice.randrange(20_000, runner)
    if seed % 5 < 3:
        return "up", runner + dice.randrange(file_bytes(undisturbed))
    return "down", dice.randrange(20_000, replies)


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_link_changes_no_result(edgewise, lab, undisturbed, seed):
    board = (lab.openssh, lab.dropbear, lab.phone)[seed % 3]()
    relay = board.relay()
    relay.fail(*cut_point(seed, undisturbed, edgewise.program))
    done = edgewise(*SWEEP, "--device", board.behind(relay), "--json")
    document = json.loads(done.stdout)
    assert document["links"][0]["reconnects"] == 1 and scores(document) == scores(undisturbed)
    needed = sent(document)["runner"] + file_bytes(undisturbed)
    assert relay.carried["up"] < 1.02 * needed + 300_000  # logins, requests, and the part that was cut
    assert not [file for file in board.stored() if file.suffix == ".part" and file.name.count(".") == 1]
    wait_for(lambda: not board.processes())


@pytest.fixture
def relayed(edgewise, lab):
    """A board that has its runner, a relay to it, and its address by way of that."""
    board = lab.dropbear()
    edgewise("devices", "--device", board.address)
    relay = board.relay()
    return board, relay, board.behind(relay)


@pytest.mark.parametrize("kind", ["dropbear", "phone", "master"])
def test_a_frozen_link_is_given_up(edgewise, lab, kind):
    board = lab.phone() if kind == "phone" else lab.dropbear()
    relay = board.relay()
    address = board.behind(relay)
    if kind == "master":
        lab.share_a_connection(address)
    edgewise("devices", "--device", address)
    relay.fail("down", 20_000, "frozen")
    done = edgewise(*EVAL, "--device", address, "--silence-limit", 2, "--json")
    assert "silent for 2 s" in done.stderr or "fell silent" in done.stderr
    assert scores(json.loads(done.stdout)) == scores(edgewise.json(*EVAL))
    wait_for(lambda: not board.runners())


def test_a_slow_link_and_a_long_timing_are_not_taken_for_death(edgewise, relayed):
    _, relay, address = relayed
    relay.bytes_per_second = 200_000
    model = edgewise.save(convolution(128, 8))  # three seconds' worth
    document = edgewise.json("bench", model, "--device", address, "--silence-limit", 2, "--duration", 3)
    assert document["links"][0]["reconnects"] == 0


def test_what_was_finished_outlasts_a_board_that_stays_away(edgewise, relayed):
    _, relay, address = relayed
    relay.fail("down", 30_000, "lost")
    error = edgewise(*EVAL, "--device", address, "--reconnect-limit", 0.5, status=4).stderr.splitlines()[-1]
    assert error.startswith("error: ") and address in error and "tries" in error
    relay.restore()
    expected = scores(edgewise.json(*EVAL))  # another job's end discards nothing of this one
    resumed = edgewise.json(*EVAL, "--device", address + "?reconnect-limit=100")
    assert 0 < resumed["resumed"] < PICTURES and sent(resumed)["models"] == 0
    assert scores(resumed) == expected
    assert edgewise.json(*EVAL, "--device", address)["resumed"] == 0


@pytest.mark.parametrize(
    ("victim", "ending"), [(0, signal.SIGKILL), (0, signal.SIGSTOP), (1, signal.SIGSEGV), (1, signal.SIGKILL)]
)
def test_a_dead_or_hung_runner_is_replaced(edgewise, relayed, victim, ending):
    board, relay, address = relayed
    relay.bytes_per_second = 1_000_000
    with started(edgewise, *EVAL, "--device", address, "--silence-limit", 2, "--json") as host:
        os.kill(wait_for(lambda: board.runners()[1:] and board.runners())[victim], ending)
        output, remarks = host.communicate()
    assert host.returncode == 0, remarks
    assert ("silent" if ending == signal.SIGSTOP else f"signal {ending.value}") in remarks
    assert scores(json.loads(output)) == scores(edgewise.json(*EVAL))
    wait_for(lambda: not board.processes())


def test_a_board_that_keeps_losing_all_is_given_up(edgewise, relayed, classifier):
    board, _, address = relayed
    with started(edgewise, "bench", classifier, "--device", address, "--duration", 3600) as host:
        for _ in range(3):
            runner, _ = wait_for(lambda: board.runners()[1:] and board.runners())
            for file in board.stored():
                file.unlink()
            os.kill(runner, signal.SIGKILL)
            wait_for(lambda runner=runner: runner not in board.runners() and len(board.runners()) < 2)
        assert "3 tries" in host.communicate(timeout=60)[1] and host.returncode == 4


def test_finished_starts_outlast_any_number_of_cuts(edgewise, relayed, classifier):
    board, relay, address = relayed
    timing = ("--duration", 0.3, "--restarts", 7, "--json")
    with started(edgewise, "bench", classifier, "--device", address, *timing) as host:
        seen = set()
        for _ in range(4):
            for _ in range(2):  # the second engine shows that the first has finished
                seen.update(wait_for(lambda: set(board.runners()[1:]) - seen))
            relay.cut()
            wait_for(lambda: not seen & set(board.runners()))
        document = json.loads(host.communicate()[0])
    assert len(document["starts"]) == 8 and document["links"][0]["reconnects"] == 4


@pytest.fixture
def timing(edgewise, lab, request):
    """A board, and a host that would time on it for an hour."""
    board = getattr(lab, getattr(request, "param", "dropbear"))()
    model = edgewise.save(convolution(8, 8))
    with started(
        edgewise, "bench", model, "--device", board.address, "--duration", 3600, "--step-limit", 2
    ) as host:
        wait_for(lambda: len(board.runners()) == 2)
        yield board, host, ("bench", model, "--device", board.address)


def test_a_hung_step_meets_its_limit(edgewise, timing):
    board, host, command = timing
    os.kill(board.runners()[1], signal.SIGSTOP)
    assert "--step-limit" in host.communicate()[1] and host.returncode == 4
    wait_for(lambda: not board.processes())
    edgewise(*command, *QUICK)


@pytest.mark.parametrize("timing", ["openssh", "dropbear", "phone"], indirect=True)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_host_that_ends_leaves_no_process_or_lock(edgewise, timing, ending):
    board, host, command = timing
    host.send_signal(ending)
    assert host.wait(60) == -ending
    wait_for(lambda: not board.processes(), seconds=10)
    edgewise(*command, "--runs", 1, "--lock-wait", 0)


def test_a_waiter_is_told_who_holds_the_board(edgewise, timing):
    board, holder, command = timing
    for other in (command, (*EVAL, "--device", board.address)):
        assert f"(process {holder.pid}," in edgewise.fails(*other, "--lock-wait", 0, status=4)
    with started(edgewise, *command, *QUICK) as waiter:
        remark = waiter.stderr.readline()
        assert "waiting for" in remark and f"(process {holder.pid}," in remark
        holder.kill()
        assert waiter.wait(60) == 0


def test_a_busy_board_does_not_keep_the_others_scores_from_being_saved(edgewise, timing):
    results = edgewise.folder / "out/results.json"
    with started(edgewise, *SWEEP, "--device", timing[0].address, "--device", "local"):
        wait_for(lambda: results.exists() and "metrics" in json.loads(results.read_text())["results"][-1])


def test_identical_boards_share_a_set(edgewise, lab, undisturbed):
    devices = ("--device", lab.dropbear().address, "--device", lab.phone().address)
    shared = edgewise.json(*SWEEP, *devices, "--share-data")
    assert scores(shared) == scores(undisturbed)
    shares = [link["sent_bytes"]["samples"] for link in shared["links"]]
    assert sum(shares) == PICTURES * 28 * 28 + PROBE_BYTES and min(shares) > max(shares) / 2
    each = edgewise.json(*SWEEP, *devices)
    assert scores(each) == 2 * scores(undisturbed) and len(each["recommended_by_device"]) == 2


def test_the_others_take_a_lost_boards_share(edgewise, lab, relayed, undisturbed):
    _, relay, address = relayed
    relay.fail("down", 15_000, "lost")
    devices = ("--device", address, "--device", lab.dropbear().address, "--reconnect-limit", 0)
    done = edgewise(*SWEEP, *devices, "--share-data", "--json")
    document = json.loads(done.stdout)
    assert "take its share" in done.stderr and scores(document) == scores(undisturbed)
    assert all(row["notes"][-1] == f"it was timed on {devices[3]}" for row in document["results"])


def test_a_lost_board_fails_its_own_rows_alone(edgewise, relayed, undisturbed):
    _, relay, address = relayed
    relay.fail("down", 30_000, "lost")
    document = edgewise.json(
        *SWEEP, "--device", address, "--device", "local", "--reconnect-limit", 0, status=4
    )
    assert [row["status"] for row in document["results"]] == 3 * ["failed"] + 3 * ["ok"]
    assert scores({"results": document["results"][3:]}) == scores(undisturbed)


def test_unlike_boards_cannot_share(edgewise, lab):
    arm = lab.dropbear().address + "?abi=aarch64&launcher=qemu-aarch64"
    assert "identical" in edgewise.fails(*EVAL, "--device", "local", "--device", arm, "--share-data")


def test_a_board_that_throttles_is_reported(edgewise, lab, classifier):
    board = lab.dropbear()
    zone, clock = "sys/class/thermal/thermal_zone", "sys/devices/system/cpu/cpu0/cpufreq"
    files = {f"{zone}0/type": "battery", f"{zone}0/temp": 99000, f"{zone}1/type": "cpu-thermal"}
    files |= {f"{zone}1/temp": 61500, f"{clock}/scaling_cur_freq": 1_800_000}
    for path, value in files.items():
        board.write(path, f"{value}\n")
    command = ("bench", classifier, "--device", board.address, "--cores", 0)
    calm = edgewise.json(*command, "--runs", 3)
    assert (calm["temperature_c"]["max"], calm["clock_mhz"]["min"], calm["throttled"]) == (61.5, 1800, False)
    board.write("sys/class/thermal/cooling_device0/type", "cpufreq-cpu0\n")
    board.write("sys/class/thermal/cooling_device0/cur_state", "2\n")
    assert "throttled" in edgewise(*command, "--runs", 3).stdout
