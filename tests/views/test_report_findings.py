"""The report's findings, toplines, themes and trends. Answers are synthetic, except Dask's."""

import html
import re
from pathlib import Path
from string import Formatter

import numpy as np
import polars as pl
import pytest

from textsom import Study, views
from textsom.errors import InputError
from textsom.views.disclosure.panels import find_hidden_shares
from textsom.views.disclosure.policy import suppress_table
from textsom.views.report import report_html
from textsom.views.report.translation import Translator

SPEC = """data = "answers.csv"
language = "en"
wave = "year"
background = ["year", "need", "team", "age", "sent"]
[columns]
need = { wording = "What would <b>help</b> most?" }
[blocks.mood]
title = "How is work?"
items = ["calm", "fair"]
scale = [1, 2, 3, 4]
groups = 1
[texts.why]
column = "why"
title = "What should change?"
topics = 2
"""


def split_sections(page):
    """Return the plain text of each section by id."""
    return {
        re.search(r'id="([\w-]+)', part)[1]: " ".join(
            html.unescape(re.sub(r"<[^>]*>", " ", part.partition(">")[2])).split()
        )
        for part in page.split("<h2")[1:]
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two waves of 150. Manuals and salary rise; two of the red team skip the open question."""
    directory, rng, rows = tmp_path_factory.mktemp("waves"), np.random.default_rng(0), []
    for row in range(300):
        is_late, index = divmod(row, 150)
        is_about_pay = index % 10 < (7 if is_late else 2)
        words = "salary bonus rent" if is_about_pay else "parking garage cars"
        text = " ".join(rng.permutation(words.split())) + ", says Jennifer" * (row % 7 == 0)
        rows.append(
            {
                "year": 2020 + is_late,
                "sent": f"{2020 + is_late}-{1 + index % 11:02}-15",
                "need": "manuals"
                if index < (75 if is_late else 30)
                else ("speed", "fixes")[row % 2],
                "team": "red" if (row % 9 < 7) == is_about_pay or row < 2 else "blue",
                "age": 97 if row == 5 else 20 + row % 23 + 20 * is_about_pay,
                "calm": 4 if row % 4 else 1 + row % 3,
                "fair": 1 + row % 5 % 4,
                "why": None if row < 2 else text,
            }
        )
    pl.DataFrame(rows).write_csv(directory / "answers.csv")
    (directory / "survey.toml").write_text(SPEC)
    return Study.run(directory / "survey.toml", directory / "study")


@pytest.fixture(scope="module")
def page(study):
    return report_html(study, by="team")


@pytest.fixture(scope="module")
def sections(page):
    return split_sections(page)


def test_report_opens_with_findings(sections):
    assert next(iter(sections)) == "findings"
    expected = "What would <b>help</b> most? “manuals” rose from 20% (2020) to 50% (2021)."
    assert expected in sections["findings"]
    assert re.search(r"Differences by team.*% \(red\) against \d+% \(blue\)", sections["findings"])
    assert "most frequent for “calm” (83%) and least for “fair” (40%)" in sections["findings"]


def test_toplines_have_wording_and_crosstab_shares(page, sections):
    assert "<b>" not in page
    assert "manuals 35% 20% ▼ 50% ▲" in sections["who"]
    assert "calm 300 8% 8% 8% 75% 83%" in sections["toplines"]
    assert "What should change? n = 298" in sections["toplines"]


def test_themes_have_shares_and_redacted_quotations(study, page, sections):
    theme = study.codes("why_codes")[0]
    assert f"{theme.name} {theme.count} respondents · {theme.share:.0%}" in sections["question-1"]
    assert re.search(r'(?s)class="card theme">(?:(?!</article).)*<blockquote', page)
    assert "jennifer" not in " ".join(sections.values()).lower()


def test_trends_cover_waves_and_dates(sections):
    assert "manuals 20% 50% +30" in sections["trends"]
    assert re.search(r"(salary|bonus|rent) rising 19% 70%", sections["trends"])


def test_map_with_one_region_is_omitted(sections):
    assert "block-1" not in sections


def test_few_non_respondents_are_not_revealed(sections):
    """The writers' shares, means and bases would give the two others' by subtraction."""
    assert re.search(r"team: red most against few", sections["writers"])
    assert not re.search(r"team: \w+ \d+%|\bage \d", sections["writers"])
    assert re.search(r"blue n ≈ \d+0 red n ≈ \d+0", sections["toplines"])


def test_bands_hide_the_maximum(sections):
    assert "≥" in sections["who"]
    assert not re.search(r"\b97\b(?!%)", sections["who"])


def test_finnish_frame(cli, study, tmp_path):
    cli("report", study.directory, "-o", tmp_path / "fi.html", "--language", "fi", "--by", "team")
    page = (tmp_path / "fi.html").read_text("utf-8")
    text = " ".join(split_sections(page).values())
    assert '<html lang="fi">' in page
    assert "”manuals” yleistyi: ensin 20 % (2020), sitten 50 % (2021)." in text
    assert not re.search(r"\b(the|of|and|respondents|most against)\b", text)


def test_finnish_catalog_has_every_message_with_its_fields():
    catalog, root = Translator.load("fi").catalog, Path(views.__file__).parent
    paths = [*root.glob("templates/*.html"), *root.glob("report/*.py")]
    source = " ".join(path.read_text("utf-8") for path in paths)
    pattern = r"""(?:\b_|translate)\(\s*(["'])(.+?)\1\s*[,)]|(")(“\{value}[^"]*)\""""
    messages = {match[2] or match[4] for match in re.finditer(pattern, source)}
    assert len(messages) > 100
    assert not messages - catalog.keys()
    for pair in catalog.items():
        english, finnish = ({f for _, f, _, _ in Formatter().parse(text) if f} for text in pair)
        assert english == finnish


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "sv"}, "language"),
        ({"by": "tema"}, "team"),
        ({"by": "team", "smallest": 200}, "two categories"),
        ({"date": "team"}, "neither dates nor years"),
    ],
)
def test_invalid_option_is_named(study, options, message):
    with pytest.raises(InputError, match=message):
        report_html(study, **options)


def test_collection_report_has_trends_and_columns(tickets):
    sections = split_sections(report_html(tickets, by="hours"))
    assert "Differences by hours" in sections["findings"]
    assert "rising" in sections["trends"] and "falling" in sections["trends"]
    assert not re.search(r"\d{4}-\d\d-01", report_html(tickets))  # A month is not its first day.


def test_complementary_cell_is_not_alone_in_its_row():
    counts = np.array([[2, 20], [30, 40], [50, 60]])
    assert suppress_table(counts, 5).tolist() == [[True, True], [True, True], [False, False]]


def test_published_shares_and_margins_determine_no_small_cell():
    rng, published_count = np.random.default_rng(0), 0
    for _ in range(200):
        counts = rng.integers(1, 40, rng.integers(2, 6, 2))  # The last column is not published.
        table = np.column_stack([counts.sum(axis=1), counts[:, :-1]])
        bases = np.broadcast_to(table.sum(axis=0), table.shape)
        is_hidden = find_hidden_shares(table, bases, np.ones(len(table), bool), 5)
        cells = np.eye(counts.size).reshape(*counts.shape, -1)
        known = np.vstack([cells.sum(axis=0), cells.sum(axis=1), cells[:, :-1][~is_hidden]])
        leverages = np.diag(np.linalg.pinv(known) @ known).reshape(counts.shape)
        assert (leverages[counts < 5] < 1 - 1e-9).all()
        published_count += (~is_hidden).sum()
    assert published_count > 800


def test_quoted_theme_of_one_column_has_no_columns():
    counts, bases = np.array([[30, 30, 0], [30, 20, 10]]), np.array([[100, 50, 50]] * 2)
    is_hidden = find_hidden_shares(counts, bases, np.zeros(2, bool), 5, is_quoted=True)
    assert is_hidden.tolist() == [[True, True], [False, False]]


@pytest.mark.slow
def test_dask_exports_give_the_rise_of_documentation(cli, data, tmp_path):
    files = [data / "surveys" / f"googleforms_dask_{year}.csv" for year in (2020, 2021)]
    cli("survey", "init", *files, "-o", tmp_path / "dask.toml")
    cli("survey", "run", tmp_path / "dask.toml", "-o", tmp_path / "dask")
    cli("report", tmp_path / "dask", "-o", tmp_path / "dask.html")
    findings = split_sections((tmp_path / "dask.html").read_text("utf-8"))["findings"]
    assert "“More documentation” rose from 13% (2020) to 31% (2021)." in findings
