"""`cmake --install`, and what helps with an installation. scripts/check-install tries the other ways."""

import os
import shutil

import pytest
from harness import COMMANDS, OCLGRIND
from packages import succeed


def checks_of(document):
    return {(check["device"], check["name"]): check for check in document["checks"]}


@pytest.mark.slow
def test_an_installed_program_finds_its_runners_wherever_it_is_moved(edgewise, classifier, colours):
    succeed("cmake", "--install", edgewise.program.parents[1], "--prefix", edgewise.folder / "first")
    prefix = (edgewise.folder / "first").rename(edgewise.folder / "my tools")
    edgewise.program = prefix / "bin/edgewise"
    edgewise("sweep", classifier, "--data", colours, "--preprocess", "unit", "--runs", 1)
    edgewise("package", "out", "-o", "app.tgz")
    edgewise("inspect", classifier, "--target", "kl720")
    assert (prefix / "share/man/man1/edgewise.1").read_text() == edgewise("manual").stdout
    for shell, file in {"bash": "edgewise", "zsh": "_edgewise", "fish": "edgewise.fish"}.items():
        assert (
            next(prefix.glob(f"share/{shell}*/*/{file}")).read_text() == edgewise("completion", shell).stdout
        )


def test_doctor_gives_a_remedy_for_all_that_is_missing(edgewise, monkeypatch):
    (alone := edgewise.folder / "alone").mkdir()
    for name in ("edgewise", "edgewise-runner"):
        shutil.copy(edgewise.program.with_name(name), alone)
    edgewise.program = alone / "edgewise"
    monkeypatch.setenv("PATH", str(alone))
    checks = checks_of(edgewise.json("doctor"))
    assert checks["local", "cpu"]["ok"] and checks[None, "cache"]["ok"]
    assert "openssh-client" in checks[None, "ssh"]["remedy"]
    assert "scripts/build aarch64" in checks[None, "runners-aarch64"]["remedy"]
    assert not checks["local", "tensorrt"]["ok"] and not checks["local", "opencl"]["ok"]
    assert [name for name, check in checks.items() if not check["ok"] and not check["remedy"]] == []
    assert "To get it: on Debian, apt install adb" in edgewise("doctor").stdout


def test_doctor_fails_only_for_what_was_asked(edgewise):
    doctor = ("doctor", "--device", "local", "--backend", "opencl", "--opencl-library")
    assert "Oclgrind" in checks_of(edgewise.json(*doctor, OCLGRIND))["local", "opencl"]["detail"]
    assert "gone.so" in checks_of(edgewise.json(*doctor, "/gone.so", status=1))["local", "opencl"]["detail"]
    without_ssh = os.environ | {"PATH": str(edgewise.folder)}
    assert (
        "missing  link"
        in edgewise("doctor", "--device", "ssh://127.0.0.1:1", status=1, env=without_ssh).stdout
    )
    assert "choose from" in edgewise.fails("doctor", "--backend", "npu")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("co", ["compare", "compile", "completion"]),
        ("sweep m --max-dr", ["--max-drop"]),
        ("bench --backend ope", ["opencl"]),
    ],
)
def test_completion_in_bash_and_fish(edgewise, typed, offered):
    script = edgewise("completion", "bash").stdout
    script += 'COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))\n'
    script += '_edgewise "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    assert sorted(succeed("bash", "-c", script, "bash", "edgewise", *typed.split()).split()) == offered
    script = edgewise("completion", "fish").stdout + f"complete --do-complete 'edgewise {typed}'"
    lines = succeed(
        "fish", input=script, env={"HOME": edgewise.folder, "PATH": os.environ["PATH"]}
    ).splitlines()
    assert sorted(line.split("\t")[0] for line in lines) == offered


def test_completion_for_zsh_parses_and_other_shells_are_refused(edgewise):
    succeed("zsh", "--no-exec", input=edgewise("completion", "zsh").stdout)
    assert "bash, zsh or fish" in edgewise.fails("completion", "csh")


def test_the_manual_page_has_every_command(edgewise):
    page = edgewise("manual").stdout
    assert succeed("sh", "-c", "groff -man -Tutf8 -ww -z 2>&1", input=page) == ""
    text = succeed("groff", "-man", "-Tascii", "-P-cbou", input=page)
    assert all(f"edgewise {command}" in text for command in COMMANDS) and "--max-drop" in text
