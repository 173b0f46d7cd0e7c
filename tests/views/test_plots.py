import json
import logging
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from textsom.errors import InputError
from textsom.views import plots
from textsom.views.plots.figure_layout import FigureLayout, render_image
from textsom.views.plots.label_placement import Label, draw_labels
from textsom.views.plots.lattice_axes import Lattice
from textsom.views.templating import truncate_middle

TEAM = "<u>team $x$"
NODES = np.array([0] * 5 + [6] * 3 + [7, 70, 76] * 4)
"""Twenty rows on 11 x 7: in the corners, and at the start of the second row."""


def get_cells(figure, gid, panel=0):
    """Return the (row, column) of each cell in the collection `gid` of a panel."""
    (collection,) = [
        candidate for candidate in figure.axes[panel].collections if candidate.get_gid() == gid
    ]
    return [
        tuple(int(v) for v in p.vertices[:4].mean(axis=0)[::-1]) for p in collection.get_paths()
    ]


def extract_svg_texts(figure):
    return [
        text.text
        for text in ElementTree.fromstring(render_image(figure, "svg")).iterfind(".//{*}text")
    ]


def test_empty_nodes_are_drawn_as_no_data_in_row_major_order():
    occupied_cells = [(0, 0), (0, 6), (1, 0), (10, 0), (10, 6)]
    for figure in (plots.counts(NODES, (11, 7)), plots.plane(np.zeros(20), NODES, (11, 7))):
        assert get_cells(figure, "nodes") == occupied_cells
        assert len(get_cells(figure, "no-data")) == 72
        box = figure.axes[0].bbox
        assert box.height / box.width == pytest.approx(11 / 7)
        assert figure.axes[0].yaxis_inverted()
    numbers = [text.get_text() for text in plots.counts(NODES, (11, 7)).axes[0].texts]
    assert numbers == ["5", "3", "4", "4", "4"]


def test_counts_by_class_draws_one_panel_per_class():
    figure = plots.counts_by_class(NODES, ["b"] * 5 + ["a"] * 15, (11, 7))
    assert get_cells(figure, "nodes", 0) == [(0, 6), (1, 0), (10, 0), (10, 6)]
    assert get_cells(figure, "nodes", 1) == [(0, 0)]
    assert {"a", "15", "b", "5"} <= set(extract_svg_texts(figure))


def test_bar_heights_are_linear_and_nan_has_no_bar():
    means = [[1, 4], [np.nan, 2.5], [np.nan, np.nan]]
    figure = plots.bar_glyphs(means, ["_a", "$b$"], (1, 3), bounds=(1, 4))
    (bars,) = [
        collection for collection in figure.axes[0].collections if collection.get_gid() == "bars"
    ]
    low, high, middle = (np.ptp(path.vertices[:, 1]) for path in bars.get_paths())
    assert low > 0
    assert middle == pytest.approx((low + high) / 2)
    assert get_cells(figure, "no-data") == [(0, 2)]
    assert {"_a", "$b$"} <= set(extract_svg_texts(figure))


@pytest.mark.parametrize("hexagonal", [False, True])
def test_prototype_plots_support_both_topologies(hexagonal):
    prototypes = np.random.default_rng(0).random((12, 3))
    heights = plots.u_matrix(prototypes, (4, 3), hexagonal=hexagonal)
    assert len(get_cells(heights, "nodes")) == 12
    for draw in (plots.sammon, plots.principal_components):
        lines, dots = draw(prototypes, (4, 3), hexagonal=hexagonal).axes[0].collections
        assert (len(dots.get_offsets()), len(lines.get_paths())) == (12, 23 if hexagonal else 17)
    with pytest.raises(InputError, match="no node 76"):
        plots.counts(NODES, (4, 3))


def test_dense_labels_are_disjoint_and_inside_the_axes():
    figure, rng = FigureLayout.create(5, 5, "", ""), np.random.default_rng(0)
    axes = Lattice((8, 8)).add_panel(figure, side=5)
    words = ["Wide WWW label", "another", "third"]
    draw_labels(axes, [Label(*rng.random(2) * 8, 0.5, 11, words, "#1", "#") for _ in range(40)])
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer).padded(-1) for text in axes.texts]
    assert len(boxes) > 40
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(axes.bbox.contains(*box.p0) and axes.bbox.contains(*box.p1) for box in boxes)


@pytest.mark.parametrize("kind", [kind for kind in plots.KINDS if kind != "validity"])
def test_every_kind_draws_collections_and_studies(tickets, tiny_collection, survey, kind):
    needs_column = kind in ("plane", "glyphs")
    figures = [plots.plot(tickets, kind, variable="hours" if needs_column else ())]
    figures += [plots.plot(survey, kind, map=name) for name in ("mood", "why")]
    figures += [] if needs_column else [plots.plot(tiny_collection, kind)]
    for figure, name in zip(figures, ("tickets", "mood", "why", "five"), strict=False):
        assert any(name in text for text in extract_svg_texts(figure))


def test_user_text_is_literal_regardless_of_rc_params(tickets):
    with matplotlib.rc_context({"text.usetex": True}):
        labelled, shares = plots.plot(tickets), plots.plot(tickets, variable=TEAM)
        assert matplotlib.rcParams["text.parse_math"]
    assert "$5^{ or $6 <em>" in " ".join(extract_svg_texts(labelled))  # a label may wrap
    assert {"$pay$ \\frac{", "<b>net</b>", f"{TEAM} · tickets"} <= set(extract_svg_texts(shares))
    assert "a b" in extract_svg_texts(plots.plot(tickets, title="a\x1b\x00b"))
    assert labelled._repr_png_().startswith(b"\x89PNG")


def test_layer_plot_shows_node_keywords(tickets):
    texts = extract_svg_texts(plots.plot(tickets, layer=1))
    assert all(words[0] in texts for words in tickets.dataset.get_map().node_labels(1) if words)


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plot_command_output_is_reproducible(cli, tickets, tmp_path, suffix, start):
    first, second = tmp_path / f"a.{suffix}", tmp_path / "new" / f"b.{suffix}"
    for path in (first, second):
        assert not cli(
            "plot", tickets.directory, "-o", path, "--variable", "opened", "--dpi", 40
        ).out
    assert first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()


def test_tiny_collection_is_drawn_as_nodes(tiny_collection):
    assert {"teacher", "food", "days"} <= set(extract_svg_texts(plots.plot(tiny_collection)))


def test_label_wider_than_max_width_wraps():
    axes = Lattice((4, 4)).add_panel(FigureLayout.create(4, 4, "", ""), side=4)
    draw_labels(axes, [Label(2, 2, 0, 12, ["below the poverty line"], max_width=1.3)])
    assert [text.get_text() for text in axes.texts] == ["below the", "poverty line"]


def test_truncate_middle_preserves_the_item_suffix():
    stem = "Please say how far you agree with each of the following statements on school"
    assert truncate_middle(f"{stem} [Lunch is good]", 40) == "Please say how far… [Lunch is good]"


def test_validity_is_drawn_for_a_map_and_from_a_file(cli, tickets, survey, tmp_path):
    assert "Bootstrap" in extract_svg_texts(plots.plot(survey, "validity", map="mood"))
    with pytest.raises(InputError, match="--map: 'mood', 'why'"):
        plots.plot(survey, "validity")
    layers = cli("validate", survey.directory, "--map", "why", "--repeats", 1, "--json").json()
    assert sum(row["recommended"] for row in layers) == 1
    results = cli("validate", tickets.directory, "--shape", "3x2", "--repeats", 1, "--json").json()
    (tmp_path / "fit.json").write_text(json.dumps(results))
    cli("plot", tmp_path / "fit.json", "-o", tmp_path / "fit.svg")
    assert "3 × 2" in (tmp_path / "fit.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "map.gif"], "must end in .png"),
        (["--kind", "umatrix"], "Did you mean 'u-matrix'"),
        (["--kind", "plane"], "--variable"),
        (["--variable", "huors"], "Did you mean 'hours'"),
        (["--variable", TEAM, "--category", "prnt"], "Did you mean 'print'"),
        (["--kind", "counts", "--variable", "hours"], "applies only to"),
        (["--layer", 40], "has layers 0 to"),
    ],
)
def test_invalid_plot_options_report_the_cause(cli, tickets, tmp_path, options, message):
    assert (
        message in cli("plot", tickets.directory, "-o", tmp_path / "a.png", *options, status=1).err
    )
    assert not list(tmp_path.iterdir())


def test_missing_glyphs_are_logged_without_matplotlib_warnings(tmp_path, caplog, recwarn):
    with caplog.at_level(logging.WARNING, "textsom"):
        plots.save(plots.counts([0], (1, 1), title="\U00013000"), tmp_path / "a.png", 30)
    assert "Save as .svg" in caplog.text
    assert not recwarn.list
