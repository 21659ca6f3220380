"""The small models of tests/cases."""

import csv

from harness import REPOSITORY

FOLDER = REPOSITORY / "tests/cases"
CASES = list(csv.DictReader((FOLDER / "manifest.tsv").read_text().splitlines(), delimiter="\t"))
