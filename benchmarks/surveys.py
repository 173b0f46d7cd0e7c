"""Survey and profile benchmarks: cluster recovery, false positive rates and speed.

python -m benchmarks.surveys [school] [structures] [answers] [shuffles] [speed] [profile]
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from benchmarks.common import get_data_directory, measure_min_time, print_table
from textsom import Collection, Study
from textsom.analysis.comparisons import compare_variables
from textsom.datasets.school_survey import generate_school_survey, write_school_survey
from textsom.survey.clustering import cluster_respondents
from textsom.survey.fuzzy_coding import encode_fuzzy, encode_positions
from textsom.survey.spec_inference.draft import draft_spec

SEED_COUNT = 10
CLUSTERED_STRUCTURES = (
    "equal groups",
    "one large group",
    "nine groups",
    "groups along one line",
    "150 respondents",
    "yes or no",
    "unequal spreads",
    "a tendency to agree",
    "blocks vary within groups",
    "some answers at random",
)
UNCLUSTERED_STRUCTURES = ("unrelated answers", "one factor", "six factors", "one factor, skewed")
PARTS = ("school", "structures", "answers", "shuffles", "speed", "profile")


def simulate_survey(structure: str, seed: int) -> tuple[Callable[[float], np.ndarray], np.ndarray]:
    """Return a function from noise level to responses (6 blocks of 5 items), and the labels."""
    rng = np.random.default_rng(seed)
    respondent_count = 150 if structure == "150 respondents" else 1380
    max_code = 1 if structure == "yes or no" else 3
    group_count = 9 if structure == "nine groups" else int(rng.integers(3, 6))
    blocks = np.repeat(np.arange(6), 5)
    proportions = np.array(
        [12, 4, 2, 1, 1][:group_count] if structure == "one large group" else [1] * group_count
    )
    groups = rng.choice(group_count, respondent_count, p=proportions / proportions.sum())
    means = rng.uniform(-1, 1, (group_count, 6))[:, blocks]
    errors = rng.normal(size=(respondent_count, 30))
    general_factor = rng.normal(size=(respondent_count, 1))
    block_factors = rng.normal(size=(respondent_count, 6))[:, blocks]
    means = {
        "groups along one line": np.linspace(-1, 1, group_count)[:, None],
        "one factor, skewed": np.full((group_count, 1), 0.8),
    }.get(structure, means * (structure not in UNCLUSTERED_STRUCTURES))
    errors = {
        "unequal spreads": errors * rng.uniform(0.6, 1.4, group_count)[groups, None],
        "a tendency to agree": errors + general_factor / 2,
        "blocks vary within groups": 0.7 * (errors + block_factors),
        "one factor": errors + general_factor,
        "one factor, skewed": errors + general_factor,
        "six factors": errors + block_factors + general_factor / 2,
    }.get(structure, errors)
    careless_draws = rng.random((respondent_count, 30))
    random_responses = rng.integers(4, size=(respondent_count, 30))

    def generate_responses(noise: float) -> np.ndarray:
        if structure == "some answers at random":
            return np.where(
                careless_draws < noise / 3, random_responses, np.rint(1.5 + 1.5 * means[groups])
            )
        return np.clip(
            np.rint(max_code / 2 + (means[groups] + noise * errors) * max_code / 3), 0, max_code
        )

    return generate_responses, groups


def score_kmeans(answers: np.ndarray, groups: np.ndarray) -> float:
    """Return the adjusted Rand index of k-means, given the true number of groups."""
    imputed = np.where(np.isnan(answers), np.nanmean(answers, axis=0), answers)
    labels = KMeans(groups.max() + 1, n_init=5, random_state=0).fit_predict(imputed)
    return adjusted_rand_score(groups, labels)


def iter_calibrated_surveys(structure: str) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield responses, labels and the k-means score, with noise bisected to score about 0.85."""
    for seed in range(10 * SEED_COUNT):
        generate_responses, groups = simulate_survey(structure, seed)
        low, high = 0.1, 3.0
        for _ in range(9):
            noise = (low + high) / 2
            score = score_kmeans(generate_responses(noise), groups)
            if abs(score - 0.85) < 0.03:
                yield generate_responses(noise), groups, score
                break
            low, high = (noise, high) if score > 0.85 else (low, noise)


def measure_cluster_recovery() -> Iterator[list[object]]:
    for structure in CLUSTERED_STRUCTURES:
        results = []
        for (answers, groups, kmeans_score), _ in zip(
            iter_calibrated_surveys(structure), range(SEED_COUNT), strict=False
        ):
            clustering = cluster_respondents(answers, np.ones(30), force_partition=True)
            assert clustering.partition is not None
            score = adjusted_rand_score(groups, clustering.partition.assign(answers))
            has_true_count = len(clustering.partition) == groups.max() + 1
            results.append((kmeans_score, score, has_true_count, clustering.verdict == "distinct"))
        kmeans_scores, scores, true_count_flags, distinct_flags = np.array(results, float).T
        counts = (
            f"{int(flags.sum())} of {len(flags)}" for flags in (true_count_flags, distinct_flags)
        )
        yield [structure, kmeans_scores.mean(), scores.mean(), scores.min(), *counts]


def measure_false_positives() -> Iterator[list[object]]:
    for structure in UNCLUSTERED_STRUCTURES:
        surveys = (
            simulate_survey(structure, seed)[0](0.4 + 0.03 * seed) for seed in range(2 * SEED_COUNT)
        )
        verdicts = [cluster_respondents(answers, np.ones(30)).verdict for answers in surveys]
        yield [structure, f"{verdicts.count('distinct')} of {len(verdicts)}"]


def measure_school_recovery(directory: Path) -> Iterator[list[object]]:
    for seed in range(SEED_COUNT):
        study = Study.run(
            write_school_survey(directory, seed=seed, overwrite=True), directory / "school.textsom"
        )
        groups, labels = generate_school_survey(seed=seed)[1], study.table()["topic"].to_numpy()
        answers = np.hstack(
            [encode_positions(block)[0] for block in study.snapshot.responses.blocks.values()]
        )
        topic = int(np.bincount(labels[groups == 1]).argmax())
        profile, change = study.profile(topic=topic), study.compare()["measures"][topic]["values"]
        yield [
            seed,
            score_kmeans(answers, groups),
            adjusted_rand_score(groups, labels),
            int(labels.max() + 1),
            profile["variables"]["gender"]["significant"],
            "unfair" in profile["keywords"]["worst"],
            change["2025"]["significant"],
        ]


def run_drafted_study(data: Path, name: str, directory: Path) -> Study:
    """Run the public survey whose file name starts with `name`, with a drafted specification."""
    files = (data / "surveys").glob(f"{name}*")
    file = min(f for f in files if f.suffix != ".pdf" and "dictionary" not in f.name)
    spec = directory / f"{name}.toml"
    spec.write_text(draft_spec(file, spec).toml, "utf-8")
    return Study.run(spec, directory / f"{name}.textsom")


def iter_labelled_answers() -> Iterator[tuple[str, pl.DataFrame]]:
    yield "patient_joe", pl.read_csv(get_data_directory() / "surveys/patient_joe.csv")
    for name in ("stackoverflow", "banking77"):
        rows = pl.read_ndjson(get_data_directory() / f"topics/{name}.jsonl.gz")
        text = pl.concat_str(
            pl.selectors.matches("^(title|text)$"), separator=" ", ignore_nulls=True
        )
        for seed, size in enumerate((300, 900)):
            classes = rows["label"].unique().sort().sample(10, seed=seed).implode()
            sample = rows.filter(pl.col("label").is_in(classes)).sample(size, seed=seed)
            yield f"{name}, ten classes", sample.with_columns(text=text)


def measure_topic_quality(directory: Path) -> Iterator[list[object]]:
    """Yield adjusted mutual information scores. The baselines use textsom's topic count."""
    (spec := directory / "answers.toml").write_text('data = "a.csv"\n[texts.t]\ncolumn = "text"')
    for name, rows in iter_labelled_answers():
        rows.select("text").with_row_index().write_csv(directory / "a.csv")
        topics = Study.run(spec, directory / "answers.textsom").dataset.get_map().topics
        topic_count = int(topics.max() + 1)
        vectorizer = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2)
        matrix = vectorizer.fit_transform(rows["text"])
        k_means = KMeans(topic_count, n_init=10, random_state=0).fit_predict(matrix)
        factors = NMF(topic_count, init="nndsvd", max_iter=1000, random_state=0).fit_transform(
            matrix
        )
        labelings = (topics, k_means, factors.argmax(axis=1))
        yield [
            name,
            len(rows),
            *(adjusted_mutual_info_score(rows["label"], labels) for labels in labelings),
        ]


def estimate_familywise_error(study: Study, trial_count: int) -> float:
    """Return the proportion of profiles with a significant variable under permuted background."""
    dataset, rng = study.dataset, np.random.default_rng(0)
    background = [v for v in dataset.variables.values() if v.role == "background"]
    masks, rejection_count = [group.selection.mask for group in study.groups()], 0
    for trial in range(trial_count):
        order, mask = rng.permutation(len(dataset)), masks[trial % len(masks)]
        permuted = [replace(variable, values=variable.values[order]) for variable in background]
        comparisons = compare_variables(
            replace(dataset, load_variables=permuted.copy), mask, ~mask, ()
        )
        rejection_count += any(entry["significant"] for entry in comparisons.values())
    return rejection_count / trial_count


def measure_familywise_errors(directory: Path) -> Iterator[list[object]]:
    studies = {
        "school": Study.run(
            write_school_survey(directory, overwrite=True), directory / "school.textsom"
        )
    }
    for name in ("bfi", "nonvoters", "fsd2821", "fsd3134"):
        studies[name] = run_drafted_study(get_data_directory(), name, directory)
    for name, study in studies.items():
        weights = study.dataset.row_weights
        weight_ratio = f"{weights.max() / weights.min():.0f}"
        yield [name, weight_ratio, f"{estimate_familywise_error(study, 1000):.1%}"]


def time_study(directory: Path) -> Iterator[list[object]]:
    from minisom import MiniSom

    study = run_drafted_study(get_data_directory(), "pisa2009", directory)
    fuzzy_codes = encode_fuzzy(study.snapshot.responses.blocks["ST24"]).astype(np.float64)
    fuzzy_codes = np.where(np.isnan(fuzzy_codes), np.nanmean(fuzzy_codes, axis=0), fuzzy_codes)
    textsom_seconds = measure_min_time(
        partial(Study.run, directory / "pisa2009.toml", study.directory)
    )
    minisom_seconds = measure_min_time(
        lambda: MiniSom(16, 16, fuzzy_codes.shape[1], random_seed=0).train(
            fuzzy_codes, len(fuzzy_codes)
        ),
        2,
    )
    yield [textsom_seconds, minisom_seconds, minisom_seconds / textsom_seconds]


def time_profiles(directory: Path) -> Iterator[list[object]]:
    source, directory = get_data_directory() / "topics/arxiv.jsonl.zst", directory / "arxiv"
    build_seconds = measure_min_time(
        partial(Collection.build, source, directory, overwrite=True), 2
    )
    papers = Collection.open(directory)
    selections = {
        "the largest topic": papers.select(topic=0),
        "hits of a query": papers.select(query="quantum"),
        "half of all": papers.select(ids=papers.table()["id"][::2]),
    }
    cold_seconds = measure_min_time(lambda: Collection.open(directory).profile(topic=0))
    yield [
        "the largest topic, with opening",
        len(papers.select(topic=0)),
        cold_seconds,
        build_seconds / cold_seconds,
    ]
    for name, selection in selections.items():
        seconds = measure_min_time(partial(papers.profile, selection), 5)
        yield [name, len(selection), seconds, build_seconds / seconds]


def main(parts: tuple[str, ...] = PARTS) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        if "school" in parts:
            header = ["Seed", "k-means", "textsom", "Groups", "Background", "Words", "Change"]
            print_table(
                "The school survey's planted groups", header, measure_school_recovery(directory)
            )
        if "structures" in parts:
            header = ["Structure", "k-means", "textsom", "Worst", "Right number", "Called distinct"]
            print_table(
                "Other planted groups: adjusted Rand index", header, measure_cluster_recovery()
            )
            print_table(
                "No planted groups", ["Structure", "Called distinct"], measure_false_positives()
            )
        if "answers" in parts:
            header = ["Answers", "n", "textsom", "k-means", "NMF"]
            print_table(
                "Short answers: adjusted mutual information",
                header,
                measure_topic_quality(directory),
            )
        if "shuffles" in parts:
            header = ["Survey", "Largest weight / smallest", "Profiles that flag anything"]
            print_table(
                "Shuffled background, 1,000 times", header, measure_familywise_errors(directory)
            )
        if "speed" in parts:
            header = ["textsom, whole study (s)", "MiniSom, one pass over ST24 (s)", "Ratio"]
            print_table("PISA: 66,690 pupils", header, time_study(directory))
        if "profile" in parts:
            header = ["Selection", "Documents", "Profile (s)", "Build / profile"]
            print_table("A profile among 100,000 abstracts", header, time_profiles(directory))


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or PARTS)
