"""Crosstabs, trends and adjusted effects, checked against statsmodels and by simulation."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from textsom.analysis.categories import categorize, count_values
from textsom.analysis.crosstab import compute_crosstab
from textsom.analysis.dataset import Dataset
from textsom.analysis.regression import compute_effects
from textsom.analysis.trends import compute_trends
from textsom.analysis.variables import Variable
from textsom.errors import InputError
from textsom.kernels.string_arrays import StringArray

ROW_COUNT = 3000
RNG = np.random.default_rng(0)
CLUSTERS, WEIGHTS = RNG.integers(100, size=ROW_COUNT), RNG.uniform(0.5, 2, ROW_COUNT)
REGIONS = RNG.choice(3, ROW_COUNT, p=[0.5, 0.3, 0.2]).astype(np.int32)
AGES = RNG.integers(18, 80, ROW_COUNT).astype(float)
SCORES = RNG.normal(0.4 * (REGIONS == 1) + 0.01 * AGES) + 0.4 * RNG.normal(size=100)[CLUSTERS]
AGREES = (SCORES > 0.7).astype(np.int32)
VARIABLES = [
    Variable("region", "category", REGIONS, ("north", "south", "west")),
    Variable("age", "number", AGES),
    Variable("score", "number", SCORES, role="score"),
    Variable("agrees", "category", AGREES, ("no", "yes"), role="item"),
]


def make_dataset(variables, weights=None, clusters=None, strata=None):
    ids = StringArray.from_strings(map(str, range(len(variables[0].values))))
    fields = ("s", "study", ids, pl.DataFrame, lambda: variables, {}, {}, weights, clusters)
    return Dataset(*fields, strata=strata)


def make_dated_dataset(days, codes, *design):
    labels = tuple(f"v{index}" for index in range(codes.max() + 1))
    variables = [Variable("day", "date", days), Variable("kind", "category", codes, labels)]
    return make_dataset(variables, *design)


def test_weighted_clustered_cells_match_statsmodels():
    frame = compute_crosstab(make_dataset(VARIABLES, WEIGHTS, CLUSTERS), "agrees", ["region"])
    total, *cells = frame.filter(value="yes").to_dicts()
    assert (total["by"], total["base"], total["adjusted_p"]) == (None, ROW_COUNT, None)
    assert total["share"] == pytest.approx(np.average(AGREES, weights=WEIGHTS))
    for region, cell in enumerate(cells):
        rows = region == REGIONS
        options = {"cov_type": "cluster", "use_t": True}
        fit = sm.WLS(AGREES[rows], np.ones(rows.sum()), WEIGHTS[rows])
        fit = fit.fit(cov_kwds={"groups": CLUSTERS[rows]}, **options)
        assert (cell["count"], cell["base"]) == (AGREES[rows].sum(), rows.sum())
        assert cell["share"] == pytest.approx(fit.params[0])
        assert [cell["ci_low"], cell["ci_high"]] == pytest.approx(fit.conf_int()[0], abs=0.002)
        fit = sm.WLS(AGREES, sm.add_constant(rows * 1.0), WEIGHTS)
        fit = fit.fit(cov_kwds={"groups": CLUSTERS}, **options)
        assert np.log(cell["p"]) == pytest.approx(np.log(fit.pvalues[1]), rel=0.06)
    expected = sm.stats.multipletests([cell["p"] for cell in cells], method="holm")[1]
    for value in ("no", "yes"):
        assert frame.filter(value=value)["adjusted_p"][1:].to_list() == pytest.approx(expected)


def test_unweighted_interval_is_wilsons():
    cell = compute_crosstab(make_dataset(VARIABLES), "region").row(2, named=True)
    expected = proportion_confint(cell["count"], cell["base"], method="wilson")
    assert (cell["ci_low"], cell["ci_high"]) == pytest.approx(expected, abs=2e-5)


def test_scale_item_has_all_levels_and_boxes():
    values, labels = np.array([1, 2, 4, 4, np.nan]), ("never", "rarely", "often", "always")
    dataset = make_dataset([Variable("q", "number", values, labels, "item", levels=(1, 2, 3, 4))])
    assert compute_crosstab(dataset, "q").select("value", "count", "base").rows() == [
        *zip(labels, (1, 1, 0, 2), [4] * 4, strict=True),
        ("Top 2 (often, always)", 2, 4),
        ("Bottom 2 (never, rarely)", 2, 4),
    ]
    assert compute_crosstab(dataset, "q", mean=True)["mean"].to_list() == [2.75]


def test_bands_partition_a_number():
    frame = compute_crosstab(make_dataset(VARIABLES), "age", bands={"age": [30, 65]})
    assert frame["value"].to_list() == ["18 to 29", "30 to 64", "65 to 79"]
    assert frame["count"].to_list() == np.histogram(AGES, [0, 30, 65, 99])[0].tolist()
    for values in (AGES, SCORES, np.where(AGES < 74, 0, np.exp(SCORES))):
        bands = categorize(Variable("x", "number", values))
        assert 3 <= len(bands.categories) <= 7
        assert (np.diff(bands.values[np.argsort(values)]) >= 0).all()


def test_multi_valued_variable_uses_its_own_base():
    indicators = np.array([[1, 1], [1, 0], [0, 0], [0, 0]], bool)
    codes = Variable("codes", "choices", indicators, ("a", "b"), base=np.arange(4) < 3)
    dataset = make_dataset([codes])
    assert compute_crosstab(dataset, "codes")["share"].to_list() == pytest.approx([2 / 3, 1 / 3])
    assert count_values(dataset, "codes", np.arange(4) > 0) == [
        {"value": "a", "index": 0, "count": 1, "base": 2}
    ]


def test_empty_selection_gives_empty_crosstab():
    mask = np.zeros(ROW_COUNT, bool)
    assert compute_crosstab(make_dataset(VARIABLES), "agrees", ["region"], mask).is_empty()


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("clusters", [None, CLUSTERS])
def test_regressions_match_statsmodels(clusters):
    dataset = make_dataset(VARIABLES, WEIGHTS, clusters)
    exog = sm.add_constant(np.column_stack([REGIONS == 1, REGIONS == 2, AGES]))
    options = {"cov_type": "HC1", "use_t": True}
    if clusters is not None:
        options |= {"cov_type": "cluster", "cov_kwds": {"groups": clusters}}
    linear = sm.WLS(SCORES, exog, WEIGHTS).fit(**options)
    logistic = sm.GLM(AGREES, exog, sm.families.Binomial(), var_weights=WEIGHTS).fit(**options)
    for outcome, fit in (("score", linear), ("agrees", logistic)):
        frame = compute_effects(dataset, outcome)
        assert frame.filter("reference")["value"].to_list() == ["north"]
        actual = frame.filter(~pl.col("reference")).select("estimate", "se", "p").to_numpy()
        assert actual == pytest.approx(np.transpose([fit.params, fit.bse, fit.pvalues])[1:], 1e-5)


def test_first_of_two_categories_is_the_reference():
    treatment = Variable("treated", "category", (AGES > 30).astype(np.int32), ("no", "yes"))
    frame = compute_effects(make_dataset([*VARIABLES, treatment]), "score", ["treated"])
    assert frame.filter("reference")["value"].to_list() == ["no"]


def test_regression_does_not_test_separated_or_aliased_terms():
    codes = np.where((AGES < 20) & (AGREES == 1), 1, 0).astype(np.int32)
    extra = [Variable("rare", "category", codes, ("no", "yes")), Variable("born", "number", -AGES)]
    frame = compute_effects(make_dataset([*VARIABLES, *extra]), "agrees")
    untested = frame.filter(~pl.col("reference"), pl.col("p").is_null())
    assert untested["variable"].to_list() == ["rare", "born"]
    with pytest.raises(InputError, match="determine the outcome"):
        compute_effects(make_dataset(VARIABLES), "agrees", ["score"])
    with pytest.raises(InputError, match="'north', 'south'"):
        compute_effects(make_dataset(VARIABLES), "region")


def test_planted_rising_value_ranks_first():
    rng = np.random.default_rng(1)
    days = 19_723 + rng.uniform(0, 366, ROW_COUNT)  # the year 2024
    codes = np.minimum(rng.geometric(0.15, ROW_COUNT), 20).astype(np.int32) - 1
    codes[rng.random(ROW_COUNT) < 0.1 * (days - days.min()) / 366] = 12
    days[0] = 0  # A placeholder date must not distort the test.
    frame = compute_trends(make_dated_dataset(days, codes), "day", "kind", "quarter")
    assert frame.select("value", "direction", "rank").row(0) == ("v12", "rising", 1)
    cells = frame.filter(value="v12")
    assert cells["by"].to_list() == [
        None,
        "1970-01-01",
        *(f"2024-{m:02}-01" for m in (1, 4, 7, 10)),
    ]
    assert cells["base"][1:].sum() == ROW_COUNT
    assert cells["late_share"][0] > cells["early_share"][0]


@pytest.mark.parametrize("design", [(), (WEIGHTS, CLUSTERS)], ids=["simple", "complex"])
def test_shuffled_dates_flag_a_trend_in_at_most_five_percent(design, full):
    rng, trials = np.random.default_rng(2), 500 if full else 20
    days = 19_723 + 366 * rng.random(ROW_COUNT) ** 0.5
    codes = np.minimum(rng.geometric(0.35, ROW_COUNT), 12).astype(np.int32) - 1
    flagged_count = 0
    for _ in range(trials):
        dataset = make_dated_dataset(rng.permutation(days), codes, *design)
        frame = compute_trends(dataset, "day", "kind", "quarter")
        flagged_count += (frame["direction"] != "steady").any()
    print(f"{len(design)} design columns: {flagged_count / trials:.1%} flagged")
    assert flagged_count / trials <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


def test_weeks_start_on_monday():
    dataset = make_dated_dataset(np.array([19_729.9, 19_730]), np.array([0, 1], np.int32))
    frame = compute_trends(dataset, "day", "kind", "week").filter(value="v0")
    assert frame.select("by", "count").rows() == [(None, 1), ("2024-01-01", 1), ("2024-01-08", 0)]


@pytest.mark.parametrize("family", [sm.families.Gaussian(), sm.families.Binomial()])
def test_stratified_effects_match_the_jackknife(family):
    clusters, strata = CLUSTERS % 24, CLUSTERS % 4
    y = SCORES + 0.03 * (AGES - 49) * (strata - 1.5)  # The slope differs by stratum.
    y = y if isinstance(family, sm.families.Gaussian) else (y > 0.7) * 1.0
    variables, mask = [VARIABLES[1], Variable("y", "number", y, role="score")], REGIONS > 0

    def estimate_slope(weights):
        exog = sm.add_constant(AGES[mask])
        return sm.GLM(y[mask], exog, family, var_weights=weights[mask]).fit().params[1]

    slope, variance = estimate_slope(WEIGHTS), 0
    for cluster in range(24):
        factors = np.where(strata == cluster % 4, 6 / 5, 1) * np.where(clusters == cluster, 1e-9, 1)
        variance += 5 / 6 * (estimate_slope(WEIGHTS * factors) - slope) ** 2
    stratified, unstratified = (
        compute_effects(make_dataset(variables, WEIGHTS, clusters, s), "y", mask=mask).row(
            0, named=True
        )
        for s in (strata, None)
    )
    assert stratified["estimate"] == pytest.approx(slope)
    assert stratified["se"] == pytest.approx(variance**0.5, rel=0.02)
    assert stratified["ci_high"] == pytest.approx(slope + 2.08596 * stratified["se"])  # 20 df
    assert unstratified["se"] > 2 * stratified["se"]
