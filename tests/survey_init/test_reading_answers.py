import pandas as pd
import polars as pl
import pyreadstat
import pytest

from textsom.errors import InputError
from textsom.survey.scale_lexicon import is_off_scale, sort_scale_labels
from textsom.survey.spec import load_spec

BLOCK = '[blocks.b]\nitems = ["a", "b"]\n'
AGREEMENT = 'scale = ["Disagree", "Neutral", "Agree"]'
SMALL = {"a": [1, 2, 3], "b": [3, 2, 1]}


def test_label_variants_map_to_one_scale(load_answers, caplog):
    data = {"a": ["Agree", "agree ", "Don’t know", None], "b": ["Disagree", "Neutral"] * 2}
    for scale in (AGREEMENT, ""):
        block = load_answers(data, BLOCK + scale).blocks["b"]
        assert block.labels == ("Disagree", "Neutral", "Agree")
        assert block.codes.tolist() == [[2, 0], [2, 1], [-2, 0], [-1, 1]]
        assert block.off_scale == ("Don’t know",)
    assert "off the scale" in caplog.text


def test_unknown_label_is_reported(load_answers):
    with pytest.raises(InputError, match=r"'b' are not on the scale.*'Agre'"):
        load_answers({"a": ["Agree"], "b": ["Agre"]}, BLOCK + AGREEMENT)


def test_scale_order_follows_specification(load_answers):
    block = load_answers({"a": [9, 2], "b": ["4.0", "5"]}, BLOCK + "scale = [9, 2, 4, 5]").blocks[
        "b"
    ]
    assert block.codes.tolist() == [[0, 2], [1, 3]]
    assert block.values == (1, 2, 3, 4)


@pytest.mark.parametrize(
    ("codes", "is_reordered"), [((9, 2, 3, 4), True), ((5, 2, 3, 4), True), ((1, 2, 4, 3), False)]
)
def test_value_labels_order_arbitrary_spss_codes(
    load_answers, draft_and_load, tmp_path, caplog, codes, is_reordered
):
    names = ("Strongly disagree", "Disagree", "Somewhat agree", "Agree")
    labels = dict(zip(codes, names, strict=True))
    columns = dict.fromkeys(("a1", "a2", "a3"), [*labels] * 5)
    pyreadstat.write_sav(
        pd.DataFrame(columns),
        tmp_path / "in.sav",
        variable_value_labels=dict.fromkeys(columns, labels),
    )
    codes = [*labels] if is_reordered else sorted(labels)
    block = load_answers(None, 'data = "in.sav"\n[blocks.a]\nitems = ["a1", "a2"]').blocks["a"]
    draft, _, result = draft_and_load(tmp_path / "in.sav")
    assert block.labels == result.blocks["a"].labels == tuple(labels[code] for code in codes)
    assert "the labels" in caplog.text
    assert "the labels" in " ".join(draft.warnings)


def test_multi_select_cells_in_ordered_block_suggest_kind(load_answers):
    for scale in ("", "scale = [1, 2, 5]"):
        with pytest.raises(InputError, match='kind = "multi"'):
            load_answers({"a": ["2,5", "1,2,5", "1"]}, f'[blocks.b]\nitems = ["a"]\n{scale}')


def test_non_numeric_values_in_numeric_background_are_logged(load_answers, caplog):
    ages = [*map(str, range(20, 50))]
    data = {"a": [1, 2] * 16, "b": [1, 2] * 16, "age": [*ages, "Don't know", "NA"]}
    data["typed"] = [*ages, "twelve", "NA"]
    background = load_answers(data, f'background = ["age", "typed"]\n{BLOCK}').background
    assert (background["age"].mean(), background["age"].null_count()) == (34.5, 2)
    assert "Don't know" in caplog.text
    assert "'typed' is read as categories, since it has 'twelve'" in caplog.text


def test_spss_missing_codes_apply_per_block(load_answers, tmp_path):
    short = {1: "low", 2: "middle", 3: "high", 7: "Refusal", 8: "En osaa sanoa"}
    pyreadstat.write_sav(
        pd.DataFrame(
            {"a": [1, 7, 8], "b": [2, 2, 1], "c": [7, 77, 0], "d": [88, 99, 10], "sex": [1, 2, 9]}
        ),
        tmp_path / "in.sav",
        column_labels={"a": "I like school"},
        variable_value_labels={"a": short, "b": short, "sex": {1: "boy", 2: "girl"}},
        missing_ranges={"a": [7], "b": [7], "c": [77], "d": [{"lo": 77, "hi": 99}], "sex": [9]},
    )
    spec = f'data = "in.sav"\nbackground = ["sex"]\n{BLOCK}[blocks.long]\nitems = ["c", "d"]'
    result = load_answers(None, spec)
    first, second = result.blocks.values()
    assert (first.labels, first.off_scale) == (
        ("low", "middle", "high"),
        ("Refusal", "En osaa sanoa"),
    )
    assert first.codes[:, 0].tolist() == [0, -2, -3]
    assert (second.values, second.off_scale) == (tuple(range(11)), ("77", "88", "99"))
    assert second.codes.tolist() == [[7, -3], [-2, -4], [0, 10]]
    assert result.background["sex"].to_list() == ["boy", "girl", None]
    assert result.wording == {"a": "I like school"}


def test_multi_select_cells_are_parsed_as_sets(load_answers):
    data = SMALL | {"m": ["2,5", "1,2,5", None]}
    background = load_answers(data, 'background = ["m"]\n' + BLOCK).background
    assert background["m"].to_list() == [["2", "5"], ["1", "2", "5"], None]
    block = load_answers(data, '[blocks.m]\nitems = "m"\nkind = "multi"').blocks["m"]
    assert block.items == ("m [1]", "m [2]", "m [5]")
    assert block.codes.tolist() == [[0, 1, 1], [1, 1, 1], [-1, -1, -1]]


def test_choices_may_contain_commas_and_mix_separators(load_answers):
    cells = ["Bus;Car, as driver", "Car, as driver, Bus", "Bike (own, rented), Bus"]
    result = load_answers(SMALL | {"m": cells}, 'background = ["m"]\n' + BLOCK)
    assert result.background["m"].to_list() == [
        ["Bus", "Car, as driver"],
        ["Bus", "Car, as driver"],
        ["Bus", "Bike (own, rented)"],
    ]


def test_background_types_are_inferred(load_answers):
    data = SMALL | {
        "age": ["30", "NA", "-1"],
        "country": ["NA", "FI", "fi "],
        "band": ["> 60", "Under 18", "18-60"],
        "why": ["Yes, often", "Yes, rarely", "No"],
    }
    spec = 'background = ["age", "country", "band", "why"]\ncolumns.age.missing = -1\n'
    background = load_answers(data, spec + BLOCK).background
    assert background["age"].to_list() == [30, None, None]
    assert background["country"][0] == "NA" and background["country"][1] == background["country"][2]
    assert background["band"].dtype == pl.Enum(["Under 18", "18-60", "> 60"])
    assert background["why"].to_list() == data["why"]


def test_multiple_files_are_keyed_by_file(load_answers, write_input, caplog):
    write_input({"id": [1, 2], "a": [1, 2], "b": [2, 1]}, "2023.csv")
    write_input({"ID": [1], "A": [2]}, "2024.csv")
    result = load_answers(None, 'data = ["2023.csv", "2024.csv"]\nid = "id"\n' + BLOCK)
    assert result.ids == ["2023.csv:1", "2023.csv:2", "2024.csv:1"]
    assert result.background[result.wave].to_list() == ["2023.csv", "2023.csv", "2024.csv"]
    assert result.blocks["b"].codes[2].tolist() == [1, -1]
    assert "2024.csv lacks 'b'" in caplog.text


def test_weights_accept_decimal_commas(load_answers):
    result = load_answers(SMALL | {"w": ["1,250", "1", "8"]}, 'weight = "w"\n' + BLOCK)
    assert result.weights.tolist() == [1.25, 1, 8]


@pytest.mark.parametrize(
    ("extra", "spec", "message"),
    [
        ({"w": [1, None, -2]}, 'weight = "w"\n' + BLOCK, "missing for 1 .* row 2.* negative for 1"),
        ({"w": ["1", "heavy", "2"]}, 'weight = "w"\n' + BLOCK, "'heavy'"),
        ({"id": [1, 1, 2]}, 'id = "id"\n' + BLOCK, "repeats '1'"),
        ({"c": [1, None, 2]}, 'cluster = "c"\n' + BLOCK, "row 2"),
        ({"age": [1, 2, 3]}, 'background = ["agee"]\n' + BLOCK, "Did you mean 'age'"),
        ({}, 'background = ["a"]\n' + BLOCK, "both background and mapped"),
        ({}, BLOCK + "scale = [1, 2]", "not on the scale .* '3'"),
        (
            {},
            BLOCK + "scale = [1, 2, 3]\nmissing = [3]",
            "'3' is in `scale` twice, or in `missing`",
        ),
        ({}, BLOCK + 'reverse = ["c"]', "`reverse` lists 'c'"),
        ({}, BLOCK + "scael = [1]", "Did you mean 'scale'"),
        ({}, BLOCK + 'weight = "w"', "Move it to the top"),
        ({}, BLOCK + 'kind = "likert"', "'multi' or 'ranking'"),
        ({}, "[texts.t]", "`texts.t.column` is required"),
        ({}, "[blocks.b]\nitems = [a]", "line 3"),
        ({}, "", "nothing to map"),
    ],
)
def test_invalid_specification_error_reports_cause(load_answers, extra, spec, message):
    with pytest.raises(InputError, match=message):
        load_answers(SMALL | extra, spec)


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree|Disagree|Slightly disagree|Neither agree nor disagree"
        "|Somewhat agree|Agree|Strongly agree",
        "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
        "Not at all important|Not very important|Somewhat important|Important|Extremely important",
        "Not at all|A little|Moderately|Quite a bit|Extremely",
        "Never|Rarely|Sometimes|Often|Very often|Almost always|Always",
        "Never|Less than once a month|Monthly|2-3 times a month|Once a week"
        "|Several times a week|Every day",
        "Not at all|Several days|More than half the days|Nearly every day",
        "Not at all difficult|Not very difficult|Somewhat difficult|Very difficult",
        "Ei lainkaan vaikea|Hieman vaikea|Melko vaikea|Erittäin vaikea",
        "Not at all|A little|A moderate amount|A lot|A great deal",
        "Never|Once in a while|About half the time|Most of the time|Always",
        "Under $25,000|$25,000-$99,999|$100,000-$999,999|$1 million or more",
        "Very poor|Poor|Fair|Good|Very good|Excellent",
        "Much worse|Worse|About the same|Better|Much better",
        "Definitely not|Probably not|Might or might not|Probably yes|Definitely yes",
        "1 - Awful|2|3|4|5 - Lovely",
        "Less than $40k|$40-75k|$75-125k|$125k or more",
        "Less than 3 months|3 months - 1 year|1 - 3 years|More than 3 years",
        "Täysin eri mieltä|Jokseenkin eri mieltä|Ei samaa eikä eri mieltä"
        "|Jokseenkin samaa mieltä|Täysin samaa mieltä",
        "Erittäin tyytymätön|Melko tyytymätön|Melko tyytyväinen|Erittäin tyytyväinen",
        "Ei lainkaan tärkeä|Ei kovin tärkeä|Melko tärkeä|Erittäin tärkeä",
        "En koskaan|Hyvin harvoin|Harvoin|Joskus|Melko usein|Usein|Aina",
        "Ei lainkaan|Vähän|Jonkin verran|Melko paljon|Erittäin paljon",
        "Erittäin huonosti|Melko huonosti|Kohtalaisesti|Melko hyvin|Erittäin hyvin",
        "Huono|Välttävä|Tyydyttävä|Hyvä|Erinomainen",
        "En koskaan|Harvemmin|Kerran kuukaudessa|Kerran viikossa|Päivittäin",
        "Ei pidä lainkaan paikkaansa|Ei pidä paikkaansa|Pitää osittain paikkansa"
        "|Pitää paikkansa|Pitää täysin paikkansa",
    ],
)  # fmt: skip
def test_scale_labels_are_sorted_ascending(scale):
    labels = scale.split("|")
    assert sort_scale_labels(sorted(labels)) == labels
    assert not any(map(is_off_scale, labels))


@pytest.mark.parametrize(
    "labels", ["Red|Green|Blue", "Agree|Disagree|Banana", "High school|Some college|Graduate"]
)
def test_unordered_labels_give_no_order(labels):
    assert sort_scale_labels(labels.split("|")) is None


def test_data_file_passed_as_specification_suggests_init(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"a": [1.1, 2.2]}), tmp_path / "in.sav")
    with pytest.raises(InputError, match="survey init"):
        load_spec(tmp_path / "in.sav")
