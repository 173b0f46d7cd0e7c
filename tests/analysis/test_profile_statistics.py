"""Profile statistics, checked by simulation. test_variance.py has the reference values."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from textsom.analysis import statistics
from textsom.analysis.comparisons import compare_variables
from textsom.analysis.dataset import Dataset
from textsom.analysis.profile import compute_profile
from textsom.analysis.selection import select_by_filter, select_by_mask
from textsom.analysis.statistics import adjust_holm
from textsom.analysis.variables import Variable, infer_variables
from textsom.kernels.string_arrays import StringArray


def make_study_dataset(variables, weights=None, clusters=None, table=None):
    ids = StringArray.from_strings(map(str, range(len(variables[0].values))))
    return Dataset("s", "study", ids, lambda: table, lambda: variables, {}, {}, weights, clusters)


def profile_mask(dataset, mask, defined_by=(), against=None):
    other = None if against is None else select_by_mask(dataset, np.array(against), (), "others")
    return compute_profile(
        dataset, select_by_mask(dataset, np.array(mask), defined_by, "some"), other
    )


def find_significant_variables(dataset, mask):
    """Run a profile's tests. The intervals of each side, half of its cost, are skipped."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistics, "compute_intervals", lambda side: np.zeros((2, len(side.means))))
        entries = compare_variables(dataset, mask, ~mask, ())
    return [name for name, entry in entries.items() if entry["significant"]]


def simulate_questionnaire(rng, n, clusters=None):
    """Simulate 20 correlated items with gaps, 4 scores and skewed background variables."""
    variables = []
    cluster_effects = (
        0 if clusters is None else rng.normal(size=(clusters.max() + 1, 4))[clusters] * 0.6
    )
    traits = rng.normal(size=(n, 4)) + cluster_effects
    for block in range(4):
        answers = np.clip(
            np.rint(traits[:, [block]] + rng.normal(block * 0.4 + 2.5, 1, (n, 5))), 1, 4
        )
        names = tuple(f"q{block}{item}" for item in range(5))
        variables.append(
            Variable(f"b{block}", "number", answers.mean(axis=1), role="score", derived_from=names)
        )
        answers[rng.random(answers.shape) < 0.03] = np.nan
        variables += [
            Variable(q, "number", a, role="item") for q, a in zip(names, answers.T, strict=True)
        ]
    return [
        *variables,
        Variable("age", "number", rng.normal(40, 10, n)),
        Variable("income", "number", rng.lognormal(0, 1, n)),
        Variable("rare", "category", (rng.random(n) < 0.02).astype(np.int32), ("no", "yes")),
        Variable(
            "region", "category", np.minimum(rng.geometric(0.3, n), 12) - 1, tuple("abcdefghijkl")
        ),
        Variable("hobbies", "choices", rng.random((n, 3)) < [0.7, 0.3, 0.03], ("x", "y", "z")),
    ]


def test_mean_and_n_omit_missing_values():
    y, weights = np.array([1.0, np.nan, 4, 2, 3]), np.array([1.0, 5, 2, 1, 1])
    dataset = make_study_dataset([Variable("y", "number", y)], weights)
    entry = profile_mask(dataset, np.arange(5) < 3)["variables"]["y"]
    assert (entry["n"], entry["mean"], entry["rest_n"], entry["rest_mean"]) == (2, 3, 2, 2.5)


def test_p_value_interval_and_verdict_agree_with_mixed_cluster_sizes():
    rng = np.random.default_rng(0)
    clusters = np.r_[np.arange(1200), 1200 + np.arange(600) // 30]
    mask, verdicts = np.arange(1800) < 600, set()
    for effect in np.linspace(0, 0.4, 21):
        y = rng.normal(size=1800) + 0.5 * rng.normal(size=1220)[clusters] + effect * mask
        for variable in (
            Variable("y", "number", y),
            Variable("y", "category", (y > 1.2).astype(np.int32), ("no", "yes")),
        ):
            entry = profile_mask(make_study_dataset([variable], None, clusters), mask)["variables"]
            low, high = entry["y"]["effect_interval"]
            assert (entry["y"]["p"] < 0.05) == (low * high > 0) == entry["y"]["significant"]
            verdicts.add(entry["y"]["significant"])
    assert verdicts == {False, True}


def test_effect_size_is_cohens_d():
    a, b = np.array([1.0, 2, 3, 6]), np.array([0.0, 1, 1, 2, 5])
    entry = profile_mask(
        make_study_dataset([Variable("y", "number", np.r_[a, b])]), np.arange(9) < 4
    )["variables"]["y"]
    pooled = np.sqrt((3 * a.var(ddof=1) + 4 * b.var(ddof=1)) / 7)
    assert entry["effect"] == pytest.approx((a.mean() - b.mean()) / pooled)
    assert entry["sd"] == pytest.approx(a.std(ddof=1))


@pytest.mark.parametrize(
    ("size", "weight_sigma", "design"),
    [
        (300, 0, "rows"),
        (300, 1, "rows"),
        (40, 1, "rows"),
        (12, 0, "rows"),
        (3, 0, "rows"),
        (200, 0.5, "within clusters"),
        (100, 0.5, "whole clusters"),
    ],
)
def test_family_wise_error_rate_is_at_most_five_percent(size, weight_sigma, design, full):
    rng, trials = np.random.default_rng(size), 1000 if full else 100
    clusters = None if design == "rows" else np.arange(600) // 20
    flagged_count = 0
    for trial in range(trials):
        if trial % 10 == 0:
            weights = rng.lognormal(0, weight_sigma, 600)
            dataset = make_study_dataset(
                simulate_questionnaire(rng, 600, clusters), weights, clusters
            )
        ranks = (
            rng.permutation(30)[clusters] * 20
            if design == "whole clusters"
            else rng.permutation(600)
        )
        flagged_count += bool(find_significant_variables(dataset, ranks < size))
    print(f"{size} rows, spread {weight_sigma}, {design}: {flagged_count / trials:.1%} flagged")
    assert flagged_count / trials <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


def test_power_for_small_effect_is_at_least_seventy_percent(full):
    rng, trials = np.random.default_rng(1), 1000 if full else 150
    variables, mask, detection_count = simulate_questionnaire(rng, 600), np.arange(600) < 300, 0
    for _ in range(trials):
        planted = Variable("planted", "number", rng.normal(size=600) + 0.3 * mask)
        dataset = make_study_dataset([*variables, planted])
        detection_count += "planted" in find_significant_variables(dataset, mask)
    print(f"found {detection_count / trials:.1%} among {len(variables) + 1} variables")
    assert detection_count / trials >= 0.70 - (0 if full else 2 * np.sqrt(0.7 * 0.3 / trials))


def test_confidence_intervals_have_nominal_coverage():
    rng, coverage_counts = np.random.default_rng(2), np.zeros(3)
    for _ in range(300):
        mask, codes = np.arange(200) < 25, (rng.random(200) < 0.2).astype(np.int32)
        variables = [
            Variable("y", "number", rng.normal(size=200) + mask),
            Variable("c", "category", codes, ("no", "yes")),
        ]
        entries = profile_mask(make_study_dataset(variables, rng.lognormal(0, 0.7, 200)), mask)[
            "variables"
        ]
        intervals = (
            entries["y"]["interval"],
            entries["y"]["difference_interval"],
            entries["c"]["intervals"]["yes"],
        )
        coverage_counts += [
            low <= true_value <= high
            for (low, high), true_value in zip(intervals, (1, 1, 0.2), strict=True)
        ]
    assert (coverage_counts / 300 > 0.925).all()


def test_weights_affect_share_but_not_n_and_are_scale_invariant():
    variables = [Variable("y", "number", np.array([1.0, 2, 4]))]
    single_row_profile = profile_mask(
        make_study_dataset(variables, np.array([1.0, 1, 8])), [False, False, True]
    )
    assert (single_row_profile["share"], single_row_profile["n"]) == (0.8, 1)
    assert single_row_profile["variables"]["y"]["significant"] is False

    rng = np.random.default_rng(3)
    variables, weights, mask = (
        simulate_questionnaire(rng, 200),
        rng.lognormal(size=200),
        rng.random(200) < 0.4,
    )
    assert profile_mask(make_study_dataset(variables, weights), mask) == profile_mask(
        make_study_dataset(variables, weights * 150), mask
    )


def test_profile_is_invariant_to_row_order():
    rng = np.random.default_rng(4)
    clusters, order = rng.integers(9, size=200), rng.permutation(200)
    variables, weights, mask = (
        simulate_questionnaire(rng, 200),
        rng.lognormal(size=200),
        rng.random(200) < 0.4,
    )
    permuted = [Variable(v.name, v.kind, v.values[order], v.categories, v.role) for v in variables]
    assert profile_mask(make_study_dataset(variables, weights, clusters), mask) == profile_mask(
        make_study_dataset(permuted, weights[order], clusters[order]), mask[order]
    )


def test_defining_variables_have_effect_size_but_no_test():
    variables = simulate_questionnaire(np.random.default_rng(5), 300)
    table = pl.DataFrame({v.name: v.values for v in variables if v.kind == "number"})
    dataset = make_study_dataset(variables, table=table)

    def find_untested_variables(selection, against=None):
        entries = compute_profile(dataset, selection, against)["variables"]
        assert all(entry["effect"] is not None for entry in entries.values())
        return {name for name, entry in entries.items() if entry["significant"] is None}

    item, score, older = (select_by_filter(dataset, where) for where in ("q00>2", "b1>3", "age>45"))
    assert find_untested_variables(item) == {"q00", "b0"}
    assert find_untested_variables(score) == {"b1", "q10", "q11", "q12", "q13", "q14"}
    assert (
        find_untested_variables(~(item | older))
        == find_untested_variables(item, older)
        == {"q00", "b0", "age"}
    )


def test_nested_selection_is_compared_with_set_difference():
    dataset = make_study_dataset([Variable("y", "number", np.arange(10.0))])
    small, large = np.arange(10) < 3, np.arange(10) < 7
    for result in (
        profile_mask(dataset, small, against=large),
        profile_mask(dataset, large, against=small),
    ):
        assert {result["variables"]["y"][key] for key in ("mean", "rest_mean")} == {1, 4.5}
        assert "3 are in both" in result["notes"][0]


@pytest.mark.parametrize("clusters", [None, np.zeros(6, int), np.arange(6) // 2])
@pytest.mark.parametrize("size", [1, 2, 5, 6])
def test_degenerate_variables_yield_nulls_and_are_not_significant(clusters, size, recwarn):
    table = pl.DataFrame({"same": [0.1] * 6, "one": ["a"] * 6, "gaps": [None] * 5 + [2.0]})
    unanswered = Variable("nobody", "choices", np.zeros((6, 2), bool), ("x", "y"))
    dataset = make_study_dataset([*infer_variables(table), unanswered], np.arange(1.0, 7), clusters)
    for entry in profile_mask(dataset, np.arange(6) < size)["variables"].values():
        assert entry["significant"] is False
        assert "nan" not in str(entry)
    assert not recwarn.list


def test_holm_matches_statsmodels_with_equal_weights():
    p = np.random.default_rng(6).random(12) ** 4
    assert adjust_holm(p, np.ones(12)) == pytest.approx(sm.stats.multipletests(p, method="holm")[1])


def test_effect_interval_agrees_with_significance_for_cluster_level_variable():
    rng, clusters = np.random.default_rng(0), np.arange(1200) // 30
    years = (clusters % 2).astype(np.int32)
    dataset = make_study_dataset(
        [Variable("year", "category", years, ("early", "late"))], None, clusters
    )
    entry = profile_mask(dataset, rng.random(1200) < 0.2 + 0.15 * years)["variables"]["year"]
    assert (entry["category"], entry["significant"]) == ("late", True)
    assert 0 < entry["effect_interval"][0] < entry["effect"] < entry["effect_interval"][1]


def test_effect_interval_includes_zero_for_perfect_split_of_four_rows():
    dataset = make_study_dataset([Variable("g", "category", np.array([0, 0, 1, 1]), ("a", "b"))])
    entry = profile_mask(dataset, [True, True, False, False])["variables"]["g"]
    assert entry["effect_interval"][0] < 0 < entry["effect"]


def test_omitting_items_does_not_change_significance():
    rng = np.random.default_rng(0)
    mask, omitted_counts = np.arange(200) < 100, set()
    items = [Variable(f"q{i}", "number", rng.normal(size=200), role="item") for i in range(40)]
    noise = rng.normal(size=200)
    for shift in np.linspace(0, 1, 21):
        score = Variable("score", "number", noise + shift * mask, role="score")
        dataset = make_study_dataset([score, *items])
        expected = compare_variables(dataset, mask, ~mask, ())
        actual = compare_variables(dataset, mask, ~mask, (), omit_items=True)
        assert actual["score"]["significant"] == expected["score"]["significant"]
        omitted_counts.add(len(expected) - len(actual))
    assert omitted_counts == {0, 40}
