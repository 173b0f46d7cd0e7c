"""The bases of shares, comparisons of waves whose questionnaires differ, and strata."""

import numpy as np
import polars as pl
import pytest

from textsom import Study
from textsom.errors import InputError

ANSWERS = (
    "the price is too high and it costs too much",
    "delivery was slow and the parcel came late",
    "the support staff were rude on the phone",
)
SCALE = "scale = [1, 2, 3, 4, 5]"


def write_waves(directory):
    """Write two waves that differ only in the item q4 and the option Chat."""
    rng = np.random.default_rng(0)
    level = rng.integers(1, 5, 200)
    first = pl.DataFrame(
        {f"q{i}": level + (rng.random(200) < 0.2) for i in (1, 2, 3)}
        | {"channel": ["Mail; Phone", "Web", "Phone", "Web; Mail"] * 50}
        | {"device": ["laptop", "phone"] * 100}
    ).with_row_index("id")
    is_changed = pl.col("id") % 8 < 4
    second = first.with_columns(
        q4=5,
        channel=pl.when(is_changed).then(pl.col("channel") + "; Chat").otherwise("channel"),
        device=pl.when(is_changed).then(pl.lit("watch")).otherwise("device"),
    )
    for name, frame in (("w1.csv", first), ("w2.csv", second)):
        frame.with_columns(used="channel").write_csv(directory / name)
    (directory / "waves.toml").write_text(
        'data = ["w1.csv", "w2.csv"]\nid = "id"\nbackground = ["channel", "device"]\n'
        '[columns]\nchannel = {kind = "multi"}\n'
        f'[blocks.sat]\nitems = ["q1", "q2", "q3", "q4"]\n{SCALE}\n'
        '[blocks.use]\nitems = ["used"]\nkind = "multi"'
    )
    return directory / "waves.toml"


@pytest.fixture(scope="module")
def waves(tmp_path_factory):
    directory = tmp_path_factory.mktemp("waves")
    return Study.run(write_waves(directory), directory / "waves.textsom")


def test_topic_is_compared_with_others_who_answered(run_study):
    why = [f"{ANSWERS[i % 3]} {['often', 'lately', 'sadly', 'again'][i % 4]}" for i in range(90)]
    study = run_study(
        {"id": range(180), "customer": ["yes"] * 90 + ["no"] * 90, "why": why + [""] * 90},
        'id = "id"\nbackground = ["customer"]\n[texts.why]\ncolumn = "why"\ntopics = 3',
    )
    study.group("price", study.select(query="price"))
    for selection in (study.select(topic=0), study.select(group="price")):
        profile = study.profile(selection)
        assert (profile["n"], profile["rest_n"], profile["base"]) == (30, 60, 90)
        assert profile["share"] == pytest.approx(1 / 3)
        assert profile["base_description"] == "those who answered why"
        assert not profile["variables"]["customer"]["significant"]
    assert study.profile(where="customer=yes")["base"] == 180
    assert study.profile(~study.select(topic=0))["base"] == 180


def test_wave_comparison_ignores_added_item_and_option(waves):
    comparison = waves.compare()
    assert {"sat"} < {measure["name"] for measure in comparison["measures"]}
    for measure in comparison["measures"]:
        first, second = measure["values"].values()
        assert first["value"] == pytest.approx(second["value"])
        assert not second["significant"]
    assert any("'q4'" in note for note in comparison["notes"])


def test_profile_of_wave_marks_options_that_were_not_offered(waves):
    variables = waves.profile(where="file=w2.csv")["variables"]
    assert not any(entry["significant"] for entry in variables.values())
    assert variables["channel"]["not_offered"] == {"Chat": ["w1.csv"]}
    assert variables["device"]["shares"] == variables["device"]["rest_shares"]
    assert variables["used [Chat]"]["rest_n"] == 0


def test_comparison_within_waves_keeps_every_item_and_option(waves):
    entry = waves.profile(where="q1>2")["variables"]["channel"]
    assert "Chat" in entry["shares"]
    assert "not_offered" not in entry


def test_association_among_ten_respondents_ranks_last(run_study):
    rng = np.random.default_rng(0)
    a = rng.choice([1, 5], 300)
    b = np.where(rng.random(300) < 0.7, a, 6 - a)
    columns = {"id": range(300), "a": a, "b": b, "c": [*a[:10].tolist(), *[None] * 290]}
    blocks = "".join(f'[blocks.{n}]\nitems = ["{n}"]\n{SCALE}\ngroups = 2\n' for n in "abc")
    study = run_study(columns, f'id = "id"\n{blocks}')
    pairs = [pair for pair in study.associations() if not pair["circular"]]
    assert (pairs[0]["maps"], pairs[0]["n"], pairs[0]["sparse"]) == (["a", "b"], 300, False)
    assert 0.1 < pairs[0]["ci_low"] < pairs[0]["cramers_v"]
    assert (pairs[1]["n"], pairs[1]["sparse"], pairs[1]["cramers_v"]) == (10, True, 1)


def test_strata_narrow_intervals_and_nest_clusters(run_study):
    rng, rows = np.random.default_rng(0), np.arange(240)
    columns = {"id": rows, "region": rows // 80, "psu": rows % 8, "half": rows // 8 % 2}
    columns["q"] = 1 + rows // 80 + rng.integers(2, size=240)
    spec = f'id = "id"\ncluster = "psu"\nbackground = ["half"]\n[blocks.b]\nitems = ["q"]\n{SCALE}'
    study = run_study(columns, f'strata = "region"\n{spec}')
    assert study.dataset.design.stratum_sizes.tolist() == [8, 8, 8]
    low, high = study.profile(where="half=1")["variables"]["q"]["interval"]
    assert high - low < 0.3
    with pytest.raises(InputError, match="strata 'region' is empty"):
        run_study(columns | {"region": [None, *rows[1:] // 80]}, f'strata = "region"\n{spec}')
