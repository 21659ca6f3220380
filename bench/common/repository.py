"""The repository's folder and scripts."""

import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def run_script(script: str, *arguments: str | Path) -> None:
    if subprocess.run([REPOSITORY / script, *arguments], stdout=sys.stderr).returncode != 0:
        raise SystemExit(f"{script} failed")
