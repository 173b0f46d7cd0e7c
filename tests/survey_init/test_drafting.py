import numpy as np
import polars as pl
import pytest

from textsom.errors import InputError
from textsom.survey.spec_inference.draft import draft_spec

ENGLISH = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
FINNISH = [
    "Täysin eri mieltä",
    "Osittain eri mieltä",
    "Osittain samaa mieltä",
    "Täysin samaa mieltä",
]
RESPONDENT_COUNT = 200


def generate_items(names, scale=(1, 2, 3, 4), seed=0, reverse=()):
    """Synthetic answers to items that measure one trait."""
    random = np.random.default_rng(seed)
    trait = random.normal(size=RESPONDENT_COUNT)
    edges = np.linspace(-1, 1, len(scale) - 1)
    signs = {name: -1 if name in reverse else 1 for name in names}
    return {
        name: [
            scale[index]
            for index in np.digitize(sign * trait + random.normal(0, 0.7, RESPONDENT_COUNT), edges)
        ]
        for name, sign in signs.items()
    }


def get_block_items(spec):
    return [list(block.items) for block in spec.blocks.values()]


def test_column_roles_are_inferred(draft_and_load):
    data = {
        "Aikaleima": [f"1.3.2024 10.{index % 60:02}" for index in range(RESPONDENT_COUNT)],
        "vastaaja": range(RESPONDENT_COUNT),
        "Sähköposti": [f"p{index}@example.test" for index in range(RESPONDENT_COUNT)],
        "paino": [0.5 + index / RESPONDENT_COUNT for index in range(RESPONDENT_COUNT)],
        "sukupuoli": ["tyttö", "poika"] * (RESPONDENT_COUNT // 2),
        "ikä": [12 + index % 4 for index in range(RESPONDENT_COUNT - 1)] + [999],
        **generate_items(["k1_1", "k1_2", "k1_3"], FINNISH, reverse=["k1_2"]),
        **generate_items(["k2a", "k2b"], (1, 2, 3, 4, 5), seed=1),
        "kulkutapa": ["bussi", "pyörä;bussi", "pyörä", "kävely;pyörä"] * (RESPONDENT_COUNT // 4),
        "Mikä on parasta?": [
            f"kaverit ja tunti numero {index % 40}" for index in range(RESPONDENT_COUNT)
        ],
    }
    data["k1_1"][0], data["k2a"][0] = "En osaa sanoa", 9
    draft, spec, answers = draft_and_load(data)
    assert (spec.id, spec.weight) == ("vastaaja", "paino")
    assert spec.background == ("sukupuoli", "ikä", "kulkutapa")
    first, second = spec.blocks.values()
    assert (list(first.scale), first.missing, first.reverse) == (
        FINNISH,
        ("En osaa sanoa",),
        ("k1_2",),
    )
    assert (second.scale, second.missing) == (tuple("12345"), ("9",))
    assert list(answers.text_columns.values()) == ["Mikä on parasta?"]
    assert answers.background["ikä"].max() == 15
    assert answers.background["kulkutapa"].dtype == pl.List(pl.String)
    assert all(
        any(guess in warning for warning in draft.warnings) for guess in ("paino", "k1_2", "'9'")
    )
    assert "Sähköposti" in draft.toml


def test_block_with_inconsistent_labels_gets_one_scale(draft_and_load):
    data = generate_items(["I like school", "My teachers are fair", "I feel safe"], ENGLISH)
    data["I feel safe"] = [cell.replace("Agree", "Disagree") for cell in data["I feel safe"]]
    data["I like school"][:3] = ["agree ", "Don't know", "Agre"]
    draft, spec, _ = draft_and_load(data)
    (block,) = spec.blocks.values()
    assert (len(block.items), list(block.scale)) == (3, ENGLISH)
    assert set(block.missing) == {"Don't know", "Agre"}
    assert any("'Agre'" in warning for warning in draft.warnings)


def test_item_run_is_segmented_by_correlation(draft_and_load):
    names = [[f"q{index}" for index in range(*ends)] for ends in ((1, 5), (5, 11), (11, 14))]
    data = (
        generate_items(names[0])
        | generate_items(names[1], seed=1)
        | generate_items(names[2], seed=2)
    )
    assert get_block_items(draft_and_load(data)[1]) == names
    assert get_block_items(draft_and_load(generate_items(list(data)))[1]) == [list(data)]


def test_interleaved_items_and_centered_scales_are_detected(draft_and_load):
    data = generate_items(["E1", "A1", "E2", "A2", "E3", "A3"], (-2, -1, 0, 1, 2))
    spec = draft_and_load(data)[1]
    assert get_block_items(spec) == [["E1", "E2", "E3"], ["A1", "A2", "A3"]]
    assert spec.blocks["E"].scale == ("-2", "-1", "0", "1", "2")


def test_background_variables_and_blocks_are_distinguished(draft_and_load):
    data = (
        generate_items(["d1"], (1, 2))
        | generate_items(["d2"], range(6))
        | generate_items(["d3"], range(20))
    )
    data |= generate_items(["school_1", "school_2", "school_3"]) | generate_items(["grade"])
    spec = draft_and_load(data)[1]
    assert get_block_items(spec) == [["school_1", "school_2", "school_3"]]
    assert spec.background == ("d1", "d2", "d3", "grade")


def test_slider_scale_includes_unused_steps(draft_and_load):
    answers = draft_and_load(generate_items(["s_1", "s_2"], [0, 7, *range(40, 60), 100]))[2]
    assert answers.blocks["s"].values == tuple(range(101))


def test_labels_without_known_order_give_unordered_block(draft_and_load):
    draft, spec, _ = draft_and_load(generate_items(["p_1", "p_2", "p_3"], ["Cat", "Dog", "Fish"]))
    assert spec.blocks["p"].kind == "unordered"
    assert "order" in draft.warnings[0]


def test_invalid_weights_and_body_weights_are_not_used(draft_and_load):
    data = generate_items(["a1", "a2", "a3"])
    draft, spec, _ = draft_and_load(
        data | {"weight": [None, *np.linspace(0.5, 2, RESPONDENT_COUNT - 1)]}
    )
    assert spec.weight is None and "missing or negative" in draft.warnings[0]
    body = {
        "weight": np.linspace(50, 99, RESPONDENT_COUNT),
        "height": np.linspace(150, 199, RESPONDENT_COUNT),
    }
    assert draft_and_load(data | body)[1].background == ("weight", "height")


def test_qualtrics_headers_are_parsed(draft_and_load):
    rows = "R_1,1,2,x\nR_2,2,3,y\nR_3,3,1,x\n"
    top = 'ResponseId,Q1_1,Q1_2,Q1_2\nResponse ID,"How is\nthe food?",And the staff?,Site\n'
    for import_id_row in ("", ",".join(['"{""ImportId"":""x""}"'] * 4) + "\n"):
        answers = draft_and_load(top + import_id_row + rows)[2]
        assert answers.ids == ["R_1", "R_2", "R_3"]
        assert answers.wording["Q1_1"] == "How is the food?"
        assert answers.table.columns == ["ResponseId", "Q1_1", "Q1_2", "Q1_2_2"]


def test_wording_row_is_not_read_as_respondent(draft_and_load):
    data = generate_items(["a1", "a2", "a3"], ENGLISH)
    answers = draft_and_load(
        {name: [f"I like subject {name}", *cells] for name, cells in data.items()}
    )[2]
    assert (len(answers.ids), answers.wording["a2"]) == (RESPONDENT_COUNT, "I like subject a2")


def test_surveymonkey_headers_are_parsed_in_utf16(draft_and_load, tmp_path):
    text = (
        "Respondent ID,Mitä käytät?,,Ikä\n,Pyörää,Bussia,Response\n"
        "1,Pyörää,,18-29\n2,,Bussia,30-44\n3,Pyörää,Bussia,18-29\n4,,,30-44\n"
    )
    (tmp_path / "monkey.csv").write_text(text, "utf-16")
    answers = draft_and_load(tmp_path / "monkey.csv")[2]
    (block,) = answers.blocks.values()
    assert block.items == ("Mitä käytät? [Pyörää]", "Mitä käytät? [Bussia]")
    assert block.codes.tolist() == [[1, 0], [0, 1], [1, 1], [-1, -1]]


def test_header_text_is_escaped_in_draft(draft_and_load):
    names = ['say "x" \\ \x1b[31m\x7f [a]', 'say "x" \\ \x1b[31m\x7f [b]\nweight = "a"']
    draft, spec, _ = draft_and_load(generate_items(names, ENGLISH))
    assert spec.weight is None and len(get_block_items(spec)[0]) == 2
    assert "\x1b" not in draft.toml


def test_file_without_questions_is_rejected(write_input):
    with pytest.raises(InputError, match="no questions to map"):
        draft_spec(write_input({"id": [1, 2, 3]}), "spec.toml")


@pytest.mark.parametrize(
    ("name", "respondents", "blocks", "texts"),
    [
        ("bfi.csv", 2800, 5, 0),
        ("pisa2009_north_america.csv.gz", 66690, 3, 0),
        ("nonvoters_2020.csv", 5836, 13, 0),
        ("fsd2821_dev_coop_2012_fi.csv", 945, 0, 3),
        ("fsd3134_child_barometer_2016_fi.csv", 414, 0, 3),
        ("gadarian.csv", 341, 0, 1),
        ("patient_joe.csv", 585, 0, 1),
        ("cces2018_open.csv", 1000, 0, 10),
        ("surveymonkey_starwars.csv", 1186, 3, 0),
        ("qualtrics_2016_3header.csv", 15, 9, 0),
        ("qualtrics_legacy_2header.csv", 15, 9, 0),
        ("googleforms_dask_2020.csv", 239, 1, 1),
        ("googleforms_dask_2021.csv", 247, 1, 2),
        ("spss_foreign_testdata.sav", 5, 0, 2),
        ("spss_pyreadstat_sample_missing.sav", 7, 1, 0),
    ],
)
def test_public_surveys_give_expected_structure(
    draft_and_load, data, name, respondents, blocks, texts
):
    answers = draft_and_load(data / "surveys" / name)[2]
    assert (len(set(answers.ids)), len(answers.blocks), len(answers.texts)) == (
        respondents,
        blocks,
        texts,
    )


def test_big_five_reverse_keying_is_recovered(draft_and_load, data):
    blocks = draft_and_load(data / "surveys" / "bfi.csv")[1].blocks.values()
    assert " ".join(item for block in blocks for item in block.reverse) == "A1 C4 C5 E1 E2 O2 O5"
