"""Disclosure control in reports and plots. All answers are synthetic."""

import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from textsom import Study
from textsom.errors import InputError
from textsom.views import plots
from textsom.views.disclosure.differencing import exposes_small_cell
from textsom.views.disclosure.personal_names import NameDetector
from textsom.views.report import report_html


@pytest.mark.parametrize(
    ("language", "answers"),
    [
        ("en", ["<Will> is rude, and <May> will not help", "Will not return in May", "Ask <Will>"]),
        ("en", ["<Sarah> <Brown>'s desk is brown", "thanks <sarah>", "<SARAH> IS GREAT"]),
        ("en", ["Mr. <Okonkwo> shouts", "<Okonkwo> was late", "I like <Zorblina> a lot"]),
        ("en", ["<Priya> helps", "<Mark> is kind", "Hope you mark it", "Parking is bad"]),
        ("en", ["On Monday I use Excel in English", "We meet in Tampere", "Log in to Teams"]),
        ("en", ["It is slow in Zorbix", "Zorbix crashes", "The Canteen Food Is Very Cold"]),
        (
            "en",
            [
                "Too much Work",
                "work is fun",
                "I like <Cook>",
                "I think I'm fine",
                "HR is slow",
                "Price is too high",
            ],
        ),
        ("fi", ["<Matti> <Virtanen> huutaa", "kiitos <matille>", "<Virtasen> tunnit Helsingissä"]),
        (
            "fi",
            ["<Kai> on kiva", "Kai se on hyvä", "Pidän <Sadun> tunneista", "<Pekkaakin> kaipaan"],
        ),
        ("fi", ["Toivon parempaa ruokaa", "Ruoka on pian ainoa ilo", "Suomessa on hyvä koulu"]),
        ("fi", ["<Markuksen> ja <Liisan> kanssa", "<Korhosta> en kestä", "Anna meille aikaa"]),
    ],
)
def test_names_are_found_at_any_frequency(language, answers):
    texts = [re.sub("[<>]", "", answer) for answer in answers]
    detector = NameDetector(texts * 9, [language])
    names = [[text[start:end] for start, end in detector.find_spans(text)] for text in texts]
    assert names == [re.findall("<(.*?)>", answer) for answer in answers]


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    """A study with frequent names, two pilots, and one manager among 20 nurses."""
    directory, rng = tmp_path_factory.mktemp("staff"), np.random.default_rng(0)
    subjects = ["ask Jennifer about {} on Monday", "I told Will about {} in Excel"]
    words = [["pay", "rent", "debt", "bonus"], ["shifts", "nights", "rota", "breaks"]]
    rows = [
        {
            "id": row,
            "job": "pilot" if row < 2 else "nurse" if row < 22 else ("clerk", "cook")[row % 2],
            "site": "abc"[row // 40],
            "age": 20 + 20 * (row % 2) + int(rng.integers(15)),
            **{f"q{item}": int(rng.integers(1, 4)) + 2 * (row % 2) for item in range(3)},
            "why": subjects[row % 2].format(" ".join(rng.permutation(words[row % 2])[:3])),
        }
        for row in range(120)
    ]
    pl.DataFrame(rows).write_csv(directory / "staff.csv")
    (directory / "staff.toml").write_text(
        'data = "staff.csv"\nid = "id"\nlanguage = "en"\nbackground = ["job", "site", "age"]\n'
        '[blocks.mood]\nitems = ["q0", "q1", "q2"]\n[texts.why]\ncolumn = "why"\ntopics = 2\n'
    )
    return Study.run(directory / "staff.toml", directory / "study")


def extract_figure_text(figure):
    return " ".join(text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text")))


def test_report_omits_frequent_names_and_groups_that_expose_cells(staff, caplog):
    def save_group(name, rows):
        staff.group(name, ids=list(map(str, rows)))

    save_group("A nurses", range(2, 22))  # the pooled "others" are the nurses and two pilots
    save_group("B first", range(40, 60))
    save_group("C rest", range(60, 78))  # with "B first", all but two of site b
    save_group("D against Jennifer", range(90, 110))
    page = re.sub(r'src="[^"]*"|(?s:<style>.*</style>)', "", report_html(staff))
    assert not re.search(r"(?i)jennifer|\bwill\b", page)
    assert "on Monday" in page and "in Excel" in page and "I told […] about" in page
    assert re.findall(r"group '(\w) .*left out", caplog.text) == ["A", "C"]
    assert "B first" in page and "D against […]" in page


def test_audit_finds_every_derivable_small_set():
    rng, exposed_count = np.random.default_rng(0), 0
    small_sets = [np.isin(range(12), rows) for k in (1, 2) for rows in combinations(range(12), k)]

    def count_derivable(masks):
        rank = np.linalg.matrix_rank(np.array(masks, float))
        return sum(np.linalg.matrix_rank(np.array([*masks, s], float)) == rank for s in small_sets)

    for _ in range(60):
        *published, mask = np.ones(12, bool), *(rng.random((5, 12)) < 0.5)
        if not count_derivable(published) and count_derivable([*published, mask]):
            exposed_count += 1
            assert exposes_small_cell(published, mask, 3)
    assert exposed_count > 5


@pytest.mark.parametrize("layer", [None, 1, 2])
def test_study_map_plot_has_no_names_or_small_nodes(staff, layer):
    text = extract_figure_text(plots.plot(staff, map="why", layer=layer))
    assert "jennifer" not in text.lower()
    assert min(map(int, re.findall(r"n = (\d+)", text))) >= 5


@pytest.mark.parametrize(("kind", "variable"), [("counts", ()), ("classes", "job")])
def test_study_count_plots_have_no_small_cells(staff, kind, variable):
    for smallest in (None, 8):
        figure = plots.plot(staff, kind, map="mood", layer=2, variable=variable, smallest=smallest)
        panels = [axes for axes in figure.axes if any(c.get_gid() for c in axes.collections)]
        counts = [int(t.get_text()) for a in panels for t in a.texts if t.get_text().isdigit()]
        assert min(counts) >= (smallest or 5)
        assert "pilot" not in extract_figure_text(figure)


def test_study_planes_hide_small_nodes_and_categories(staff):
    sizes = staff.dataset.get_map("mood").sum_by_node(2)
    assert ((sizes > 0) & (sizes < 5)).any()
    figure = plots.plot(staff, "plane", map="mood", layer=2, variable="age")
    (nodes,) = (c for c in figure.axes[0].collections if c.get_gid() == "nodes")
    assert 0 < len(nodes.get_paths()) <= (sizes >= 5).sum()
    for kind in ("plane", "glyphs"):
        assert "pilot" not in extract_figure_text(plots.plot(staff, kind, variable="job"))
    with pytest.raises(InputError, match="fewer than 5"):
        plots.plot(staff, smallest=1)
