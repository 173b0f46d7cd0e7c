"""Public surveys, from `survey init` to statistics that were computed independently."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm

from benchmarks.surveys import estimate_familywise_error, run_drafted_study


@pytest.fixture(scope="module")
def load_study(data, tmp_path_factory):
    return cache(lambda name: run_drafted_study(data, name, tmp_path_factory.mktemp("public")))


@pytest.mark.parametrize(
    ("name", "respondent_count"),
    [
        ("bfi", 2800),
        pytest.param("cces2018", 1000, marks=pytest.mark.slow),
        ("fsd2821", 945),
        ("fsd3134", 414),
        ("gadarian", 341),
        ("googleforms_dask_2020", 239),
        ("googleforms_dask_2021", 247),
        ("nonvoters", 5836),
        ("patient_joe", 585),
        ("pisa2009", 66690),
        ("qualtrics_2016", 15),
        ("qualtrics_legacy", 15),
        ("spss_foreign", 5),
        ("spss_pyreadstat", 7),
        ("surveymonkey", 1186),
    ],
)
def test_drafted_spec_runs(load_study, cli, name, respondent_count):
    study = load_study(name)
    assert f"{respondent_count:,} respondents" in cli("survey", "show", study.directory).out
    assert len(study.table()) == respondent_count
    assert study.profile(topic=0)["n"] > 0


def test_bfi_alphas_and_effect_sizes_match_reference(load_study):
    study = load_study("bfi")
    info, women = study.info(), study.profile(where="gender=2")["variables"]
    alphas = [info["maps"][block]["alpha"] for block in "ACENO"]
    assert alphas == pytest.approx([0.70, 0.73, 0.76, 0.81, 0.60], abs=0.006)
    effects = [women[block]["effect"] for block in "ACENO"]
    assert effects == pytest.approx([0.45, 0.20, 0.23, 0.27, -0.13], abs=0.006)
    assert not info["distinct_kinds"]


def test_pisa_proportions_match_reference(load_study):
    study = load_study("pisa2009")
    answered = study.select("ST24Q02>=1")
    proportions = [
        len(study.select([f"CNT={country}", "ST24Q02>=3"]))
        / len(answered & study.select(f"CNT={country}"))
        for country in study.dataset.get_variable("CNT").categories
    ]
    assert sorted(proportions) == pytest.approx([0.304, 0.380, 0.483], abs=0.0006)


def test_nonvoter_means_and_weighted_errors_match_statsmodels(load_study):
    study = load_study("nonvoters")
    ages, weights = study.dataset.get_variable("ppage").values, study.dataset.weights
    for category, age in {"always": 56.7, "sporadic": 53.5, "rarely/never": 42.3}.items():
        selection = study.select(f"voter_category={category}")
        assert ages[selection.mask].mean() == pytest.approx(age, abs=0.05)
        fit = sm.WLS(ages, sm.add_constant(selection.mask * 1.0), weights)
        fit = fit.fit(cov_type="HC1", use_t=True)
        entry = study.profile(selection)["variables"]["ppage"]
        assert [entry["rest_mean"], entry["difference"]] == pytest.approx(fit.params, rel=1e-6)
        # CR2 differs from HC1 by a small-sample correction.
        assert entry["se"] == pytest.approx(fit.bse[1], rel=1e-3)


def test_gadarian_treatment_keywords_include_taxes_or_crime(load_study):
    keywords = load_study("gadarian").profile(where="treatment=1")["keywords"][
        "open_ended_response"
    ]
    assert {"tax", "taxes", "crime"} & set(keywords)


def test_finnish_topic_names_contain_expected_keywords(load_study):
    def join_topic_names(study, question):
        return " ".join(
            g["name"] for g in load_study(study).info()["maps"][question]["groups"]
        ).lower()

    assert all(
        word in join_topic_names("fsd2821", "q11_3")
        for word in ("köyhyys", "sodat", "veden", "ahneus")
    )
    assert all(word in join_topic_names("fsd3134", "q7") for word in ("lyö", "potki", "haukku"))
    assert "nimi" not in join_topic_names("fsd3134", "q11").replace(",", " ").split()
    assert load_study("fsd3134").info()["maps"]["q7"]["non_answers"] >= 50


@pytest.mark.parametrize("name", ["fsd2821", "fsd3134"])
def test_familywise_error_is_controlled_under_permutation(load_study, name, full):
    trial_count = 1000 if full else 200
    error_rate = estimate_familywise_error(load_study(name), trial_count)
    assert error_rate <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trial_count)
