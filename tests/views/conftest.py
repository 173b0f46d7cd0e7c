import csv

import numpy as np
import pytest

from textsom import Collection, Study

SUBJECTS = {
    "print": "printer toner paper jam cartridge tray",
    "<b>net</b>": "vpn tunnel wifi router firewall proxy",
    "$pay$ \\frac{": "salary payslip bonus tax holiday overtime",
}
MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    """A synthetic collection of three topics, with HTML and dollar signs in every text field."""
    rng, rows = np.random.default_rng(0), []
    for row in range(150):
        team, words = list(SUBJECTS.items())[row % 3]
        text = " ".join(rng.choice(words.split(), 5))
        rows.append(
            {
                "id": f"<i>{row}",
                "title": f"{MARKUP} {text[:12]}",
                "text": f"{text} {MARKUP}",
                "<u>team $x$": team,
                "hours": str(row % 3 * 10 + row % 7),
                "opened": f"2025-{row % 3 + 1:02}-{row % 28 + 1:02}",
            }
        )
    collection = Collection.build(rows, tmp_path_factory.mktemp("c") / "tickets", language="en")
    collection.rename_topic(0, "$5^{ or $6 <em>")
    return collection


@pytest.fixture(scope="session")
def tiny_collection(tmp_path_factory):
    texts = ["good teacher", "bad food", "good food", "", "long days"]
    return Collection.build(texts, tmp_path_factory.mktemp("c") / "five", language="en")


@pytest.fixture(scope="session")
def build_study(tmp_path_factory):
    """Return a factory of synthetic two-group studies, with a rare job and ids in the answers."""

    def run_study(respondent_count):
        directory, rng = tmp_path_factory.mktemp("s"), np.random.default_rng(1)
        with (directory / "answers.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["person", "job", "side", "year", "q1", "q2", "q3", "why"])
            for row in range(respondent_count):
                is_satisfied = row % 2
                job = "lighthouse" if row in (0, 2) else ("baker", "clerk", "nurse")[row % 3]
                words = "kind teachers help friends" if is_satisfied else "cold lunch noise queue"
                text = " ".join(rng.permutation(words.split()))
                text += f" zx-{7000 + (row + 1) % respondent_count}"
                text += f" me@example.org 040 123 {4500 + row} Quimby{row}"
                side = "sunny" if is_satisfied or row == 4 else "shady"
                items = rng.integers(1, 3, 3) + 2 * is_satisfied
                writer.writerow([f"ZX-{7000 + row}", job, side, 2020 + row % 4 // 2, *items, text])
        (directory / "survey.toml").write_text(
            'data = "answers.csv"\nid = "person"\nlanguage = "en"\nwave = "year"\n'
            'background = ["job", "side", "year"]\n'
            '[blocks.mood]\nitems = ["q1", "q2", "q3"]\nscale = [1, 2, 3, 4]\n'
            '[texts.why]\ncolumn = "why"\ntopics = 2\n'
        )
        return Study.run(directory / "survey.toml", directory / "study")

    return run_study


@pytest.fixture(scope="session")
def survey(build_study):
    return build_study(120)
