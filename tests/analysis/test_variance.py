"""CR2 standard errors, checked against R's clubSandwich 0.5.8 and survey 4.1.1."""

import numpy as np
import pytest
import statsmodels.api as sm

from textsom.analysis import statistics
from textsom.analysis.variables import Variable
from textsom.analysis.variance import SamplingDesign, estimate_variance


def make_sample():
    """Return 900 synthetic rows in 3 strata of 12 clusters, whose sizes are 2 to 48."""
    rng = np.random.RandomState(0)  # The legacy generator's stream is frozen.
    clusters = np.repeat(np.arange(36), np.tile([2, 48, 10, 40, 25, 25], 6))
    strata, weights = clusters // 12, rng.uniform(0.5, 2, 900)
    inside = rng.uniform(size=900) < np.where(clusters % 5 == 0, 0, 0.3 + 0.2 * strata)
    y = rng.normal(size=900) + 0.15 * rng.normal(size=36)[clusters] + (0.2 + 0.3 * strata) * inside
    return y + 0.3 * strata, inside, weights, clusters, strata


Y, INSIDE, WEIGHTS, CLUSTERS, STRATA = make_sample()
NUMBER = Variable("y", "number", Y)
CATEGORY = Variable("y", "category", (Y <= 0.5).astype(np.int32), ("high", "low"))


def estimate_sides(variable, weights=WEIGHTS, clusters=None, strata=None):
    outcomes = statistics.encode_outcomes(variable)
    design = SamplingDesign.create(weights, clusters, strata)
    return [statistics.estimate_mean(outcomes, design, mask) for mask in (INSIDE, ~INSIDE)]


@pytest.mark.parametrize(
    ("variable", "clusters", "expected"),
    [
        (NUMBER, CLUSTERS, (0.697673825, 0.07864848428, 23.69245854, 5.402052382e-09)),
        (NUMBER, None, (0.697673825, 0.07622671397, 516.3654681, 1.289576516e-18)),
        (CATEGORY, CLUSTERS, (0.2672719018, 0.03789482146, 23.69245854, 2.929430883e-07)),
        (CATEGORY, None, (0.2672719018, 0.03502771598, 516.3654681, 1.137491882e-13)),
    ],
)
def test_difference_matches_clubsandwich(variable, clusters, expected):
    # coef_test(lm(y ~ inside, weights = w), "CR2", cluster = clusters or row numbers)
    result = statistics.compare_means(*estimate_sides(variable, clusters=clusters))
    actual = (result.difference[0], result.se[0], result.degrees_of_freedom[0], result.p[0])
    assert actual == pytest.approx(expected, rel=1e-7, abs=0)


def test_interval_of_mean_matches_clubsandwich():
    # conf_int(lm(y ~ 1, weights = w, subset = inside), "CR2", cluster = clusters)
    intervals = statistics.compute_intervals(estimate_sides(NUMBER, clusters=CLUSTERS)[0])
    assert intervals[:, 0] == pytest.approx([0.6835758094, 1.083379849])


@pytest.mark.parametrize(
    ("clusters", "expected", "tolerance"),
    [
        (CLUSTERS, (0.07334273805, 0.07009813785), 0.015),
        (None, (0.0759848847, 0.0595169515), 0.002),
    ],
)
def test_stratified_errors_match_survey_up_to_bias_correction(clusters, expected, tolerance):
    # svyglm(y ~ inside, design) and svymean(~y, subset(design, inside)). With the clusters and no
    # strata, the errors are 6% and 34% greater.
    sides = estimate_sides(NUMBER, clusters=clusters, strata=STRATA)
    actual = np.sqrt([estimate_variance(sides)[0][0], estimate_variance(sides[:1])[0][0]])
    assert (actual >= expected).all()
    assert actual == pytest.approx(expected, rel=tolerance)


def test_stratified_mean_of_equal_clusters_has_textbook_degrees_of_freedom():
    clusters = np.arange(900) // 25
    design = SamplingDesign.create(np.ones(900), clusters, clusters // 12)
    estimate = statistics.estimate_mean(Y[:, None], design, np.ones(900, bool))
    cluster_means = Y.reshape(3, 12, 25).mean(axis=2)
    variance, degrees_of_freedom = estimate_variance([estimate])
    assert variance[0] == pytest.approx(cluster_means.var(axis=1, ddof=1).sum() / 12 / 9)
    assert degrees_of_freedom == pytest.approx(36 - 3)


def test_unweighted_error_matches_statsmodels_hc2():
    fit = sm.OLS(Y, sm.add_constant(INSIDE * 1.0)).fit(cov_type="HC2")
    result = statistics.compare_means(*estimate_sides(NUMBER, np.ones(900)))
    assert result.se[0] == pytest.approx(fit.bse[1])


def test_small_side_without_rare_category_is_not_significant():
    codes = (np.arange(900) % 20 == 19).astype(np.int32)
    outcomes = statistics.encode_outcomes(Variable("c", "category", codes, ("no", "yes")))
    design, mask = SamplingDesign(np.ones(900)), np.arange(900) < 15
    sides = [statistics.estimate_mean(outcomes, design, m) for m in (mask, ~mask)]
    assert (statistics.compare_means(*sides).p > 0.3).all()


@pytest.mark.parametrize("strata", [None, STRATA])
@pytest.mark.parametrize("clusters", [None, CLUSTERS])
def test_batch_of_columns_equals_separate_estimates(clusters, strata):
    design = SamplingDesign.create(WEIGHTS, clusters, strata)
    observed = [Y < 99, Y > 0, CLUSTERS % 4 > 0, CLUSTERS == 1, ~INSIDE, np.arange(900) < 4]
    values = np.where(observed, Y, np.nan)
    with np.errstate(all="ignore"):
        sides = [statistics.estimate_observed_means(values, design, m) for m in (INSIDE, ~INSIDE)]
        actual = np.vstack(
            [*statistics.compare_means(*sides), statistics.compute_intervals(sides[0])]
        )
        for column, is_observed in enumerate(observed):
            masks = (INSIDE & is_observed, ~INSIDE & is_observed)
            sides = [statistics.estimate_mean(Y[:, None], design, mask) for mask in masks]
            expected = np.vstack(
                [*statistics.compare_means(*sides), statistics.compute_intervals(sides[0])]
            )
            np.testing.assert_allclose(actual[:, column], expected[:, 0], rtol=1e-8)
