import base64
import html
import re
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

from textsom import Collection, Study
from textsom.views.disclosure.policy import DisclosurePolicy
from textsom.views.disclosure.redaction import Redactor
from textsom.views.plots.topic_map import MapView
from textsom.views.report import report_html

INJECTED_TAGS = {"script", "b", "i", "u", "em"}


class ParsedPage(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(re.sub(r"(?s)<style>.*?</style>", "", page))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += " ".join(data.split()) + " "

    @property
    def image_text(self):
        """The text inside the page's embedded SVG images."""
        images = [
            base64.b64decode(link.split(",")[1]).decode()
            for link in self.links
            if "svg" in link[:20]
        ]
        return html.unescape(" ".join(re.findall(r">([^<>]*)</text>", "".join(images))))


def test_collection_report_is_self_contained_and_escapes_html(cli, tickets, tmp_path):
    cli("report", tickets.directory, "-o", tmp_path / "report.html", "--title", "<i>Q1</i>")
    page = ParsedPage((tmp_path / "report.html").read_text("utf-8"))
    assert not page.tags & INJECTED_TAGS
    assert all(link.startswith(("data:", "#")) for link in page.links)
    for text in (
        "<i>Q1</i>",
        "<script>alert(1)",
        "<u>team $x$: <b>net</b>",
        "$5^{ or $6 <em>",
        "Method",
    ):
        assert text in page.text
    for topic in tickets.topics():
        assert topic.keywords[0] in page.text
        assert f"n = {topic.size}" in page.image_text


def test_tiny_and_mapless_collections_have_reports(tiny_collection, tmp_path):
    assert "good teacher" in ParsedPage(report_html(tiny_collection)).text
    mapless = Collection.build(["a printer"], tmp_path / "bare", map=False, language="en")
    assert "no map" in ParsedPage(report_html(mapless)).text
    assert "no map" in mapless._repr_html_()


def test_study_report_redacts_ids_and_suppresses_small_groups(survey, caplog):
    survey.group("Keepers", where="job=lighthouse")
    survey.group("Clerks", where="job=clerk")
    survey.group("Clerks and one", survey.select("job=clerk") | survey.select(ids="ZX-7003"))
    survey.group("Friends of ZX-7003", ids=[f"ZX-{7000 + row}" for row in range(3, 40)])
    page = ParsedPage(report_html(survey, quotations=5))
    all_text = (page.text + page.image_text).lower()
    assert not re.search(r"zx|70\d\d|71[01]\d|@|4[56]\d\d|lighthouse|keepers|quimby", all_text)
    assert "clerks and one" not in all_text
    assert "'Keepers' is left out" in caplog.text
    for text in ("Clerks", "Friends of […]", "[…] […] […] […]", "By year", "Cronbach"):
        assert text in page.text
    assert "side: shady most few" in " ".join(page.text.split())
    assert min(map(int, re.findall(r"n = (\d+)", all_text))) >= 5


def test_quotation_section_has_no_background_variables(survey):
    sections = [ParsedPage(part) for part in report_html(survey).split("<h2")[1:]]
    quotation_sections = [page for page in sections if "blockquote" in page.tags]
    assert len(quotation_sections) == 1
    assert not re.search("baker|clerk|nurse|sunny|shady|202[01]", quotation_sections[0].text, re.I)
    assert "blockquote" not in ParsedPage(report_html(survey, quotations=0)).tags


@pytest.fixture(scope="module")
def staff_sections(tmp_path_factory):
    """Report sections by id. All but one who mention pay are in grade 9; one wave has few."""
    directory, rng, rows = tmp_path_factory.mktemp("staff"), np.random.default_rng(0), []
    for row in range(90):
        is_dissatisfied = row < 30
        words = rng.permutation(
            ("pay rent debt low" if is_dissatisfied else "team fun help kind").split()
        )
        rows.append(
            {
                "id": f"emp-{row:03}",
                "boss": f"emp-{row % 2:03}",
                "grade": 9 if is_dissatisfied and row else 1 + row % 7,
                "year": 2020 if row < 2 or row >= 70 else 2021 + row % 2,
                **{f"q{item}": rng.integers(1, 3) + 2 * (not is_dissatisfied) for item in range(3)},
                "why": " ".join(words) + f", says Person{row}" * (row % 3 > 0),
            }
        )
    pl.DataFrame(rows).write_csv(directory / "staff.csv")
    (directory / "staff.toml").write_text(
        'data = "staff.csv"\nid = "id"\nlanguage = "en"\nwave = "year"\n'
        'background = ["boss", "grade", "year"]\n'
        '[blocks.mood]\nitems = ["q0", "q1", "q2"]\nscale = [1, 2, 3, 4]\n'
        '[texts.why]\ncolumn = "why"\ntopics = 2\n'
    )
    page = report_html(Study.run(directory / "staff.toml", directory / "study"))
    return {re.search(r'id="(\w+)', part)[1]: part for part in page.split("<h2")[1:]}


def test_ids_in_category_names_are_redacted(staff_sections):
    assert "boss" in staff_sections["who"]
    assert "emp-" not in "".join(staff_sections.values())


def test_mean_that_discloses_one_outlier_is_suppressed(staff_sections):
    assert "8.73" not in "".join(staff_sections.values())  # 29 nines and a one


def test_answers_without_names_are_quoted_first(staff_sections):
    assert staff_sections["question"].count("<blockquote") == 12  # two themes and two topics
    assert not re.search("Person|…", staff_sections["question"])


def test_wave_shares_get_complementary_suppression(staff_sections):
    shares = [row for row in staff_sections["waves"].split("<tr>") if ">share<" in row]
    assert shares
    assert all((row.count("–"), row.count("%")) == (2, 1) for row in shares)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I am ZX-7001.", "I am […]."),
        ("zx 7001:n and ZX7001s, myid_zx7001", "[…]:n and […]s, myid_[…]"),
        ("zx-70011 is another, and so is a7", "zx-70011 is another, and so is a7"),
        ("nr61617 or B12", "nr[…] or […]"),
        ("see https://example.org/me or @someone", "see […] or […]"),
        ("born 1.2.1990, call +358 (40) 123-456", "born 1.2.1990, call […]"),
    ],
)
def test_redaction_ignores_case_and_punctuation(text, expected):
    assert DisclosurePolicy(5, frozenset({"zx7001", "61617", "b12"})).redact(text) == expected


def test_study_below_min_count_reports_no_answers(build_study):
    page = ParsedPage(report_html(build_study(4)))
    assert "too few" in page.text
    assert not re.search("sunny|lunch|teachers", page.text + page.image_text)


@pytest.mark.parametrize(
    ("counts", "expected_mask"),
    [([9, 2, 30], [1, 1, 0]), ([3, 2, 30], [1, 1, 0]), ([5, 0, 30], [0, 1, 0]), ([1, 30], [1, 1])],
)
def test_small_cells_get_complementary_suppression(counts, expected_mask):
    assert DisclosurePolicy(5, frozenset()).find_suppressed_cells(
        np.array(counts)
    ).tolist() == list(map(bool, expected_mask))


def test_ungrouped_respondent_triggers_complementary_suppression(tmp_path):
    rows = [
        {"age": 20 + 30 * (row % 2) + row % 7, **dict.fromkeys("abc", 1 + 3 * (row % 2))}
        for row in range(40)
    ]

    def count_age_rows(rows):
        pl.DataFrame(rows).write_csv(tmp_path / "a.csv")
        (tmp_path / "a.toml").write_text(
            'data = "a.csv"\nbackground = ["age"]\n'
            '[blocks.mood]\nitems = ["a", "b", "c"]\nscale = [1, 2, 3, 4]\ngroups = 2\n'
        )
        page = report_html(Study.run(tmp_path / "a.toml", tmp_path / "study"))
        return page.count("<bdi>age</bdi>")

    assert (count_age_rows(rows), count_age_rows([*rows, {"age": 99}])) == (2, 1)


def test_suppressed_node_total_is_zero_or_at_least_min_count(survey):
    for min_count in (5, 9, 20):
        redactor = Redactor(survey.dataset, DisclosurePolicy(min_count, frozenset()))
        view = MapView.from_source(survey, "mood", redactor)
        for layer in range(view.map.depth + 1):
            assert not 0 < len(survey) - view.count_hits(layer).sum() < min_count


def test_smallest_option_rejects_values_below_five(cli, survey, tmp_path):
    command = ("report", survey.directory, "-o", tmp_path / "a.html", "--smallest")
    assert "fewer than 5" in cli(*command, 2, status=1).err
    cli(*command, 100)
    assert "blockquote" not in ParsedPage((tmp_path / "a.html").read_text("utf-8")).tags
    assert "end in .html" in cli("report", survey.directory, "-o", tmp_path / "a.pdf", status=1).err


def test_notebook_html_escapes_text_and_highlights_matches(tickets, survey):
    for source, text in ((tickets, "$5^{ or $6 <em>"), (survey, "120 respondents")):
        page = ParsedPage(source._repr_html_())
        assert text in page.text
        assert page.image_text
        assert not page.tags & INJECTED_TAGS
    hits_html = tickets.search("toner", show=["<u>team $x$"])._repr_html_()
    assert "<mark>toner</mark>" in hits_html
    assert not ParsedPage(hits_html).tags & INJECTED_TAGS
    empty_hits = tickets.search("qqqq")
    assert empty_hits.reason in ParsedPage(empty_hits._repr_html_()).text
