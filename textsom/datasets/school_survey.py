"""Generator of a synthetic school-satisfaction survey with planted groups.

`python -m textsom.datasets.school_survey DIRECTORY` writes it in English and in Finnish.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import polars as pl

from textsom.datasets import school_survey_text as wording
from textsom.datasets.school_survey_text import Pair
from textsom.errors import create_unknown_name_error
from textsom.storage.output_files import open_output_file

LANGUAGES = ("en", "fi")
YEARS = (2021, 2025)
GROUPS = ("content", "at odds with teachers", "left out", "disengaged")
NOISE = 0.82
"""Item noise at which k-means, given the number of groups, has an adjusted Rand index of 0.85."""

# The generative model. Each array has one row per planted group.
GROUP_PROPORTIONS_BY_YEAR = np.array([[0.46, 0.34], [0.16, 0.30], [0.19, 0.18], [0.19, 0.18]])
BLOCK_MEANS = np.array(
    [
        [3.2, 1.7, 3.2, 3.2, 3.2, 2.9],
        [2.4, 1.9, 2.7, 1.8, 3.3, 3.0],
        [2.5, 2.9, 3.0, 3.0, 1.9, 1.9],
        [1.7, 2.5, 1.9, 2.2, 2.5, 2.1],
    ]
)
CATEGORY_PROPORTIONS = {
    "gender": np.array([[0.62, 0.38], [0.28, 0.72], [0.56, 0.44], [0.42, 0.58]]),
    "area": np.array([[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.3, 0.25, 0.45], [0.5, 0.3, 0.2]]),
    "plans": np.array([[0.7, 0.2, 0.1], [0.4, 0.5, 0.1], [0.6, 0.25, 0.15], [0.15, 0.45, 0.4]]),
}
MEAN_MARKS = np.array([8.4, 7.6, 8.1, 6.9])
_SCHOOL_COUNT = 46


def generate_school_survey(
    language: str = "en", *, seed: int = 0, noise: float = NOISE, pupil_count: int = 1380
) -> tuple[pl.DataFrame, np.ndarray]:
    """Generate the responses of both years.

    Parameters
    ----------
    language : {"en", "fi"}
        Language of the column names and texts. It does not affect the random draws.
    seed : int
        Random seed.
    noise : float
        Standard deviation of an item response around the pupil's latent block score.
    pupil_count : int
        Number of respondents.

    Returns
    -------
    table : polars.DataFrame
        One row per pupil.
    groups : ndarray of shape (pupil_count,)
        Each pupil's planted group, as an index into `GROUPS`.
    """
    language_index = _get_language_index(language)
    rng = np.random.default_rng(seed)
    waves = np.arange(pupil_count) * len(YEARS) // pupil_count
    schools = np.arange(pupil_count) * _SCHOOL_COUNT // pupil_count
    groups = _sample_categories(GROUP_PROPORTIONS_BY_YEAR.T[waves], rng)
    background = {
        "id": np.arange(pupil_count) + 10001,
        "year": np.array(YEARS)[waves],
        "school": [f"S{school + 1:02}" for school in schools],
        "weight": rng.lognormal(4, 0.25, _SCHOOL_COUNT).round(1)[schools],
        **{
            name: [
                wording.CATEGORIES[name][index][language_index]
                for index in _sample_categories(probabilities[groups], rng)
            ]
            for name, probabilities in CATEGORY_PROPORTIONS.items()
        },
        "marks": np.clip(rng.normal(MEAN_MARKS[groups], 0.8), 4, 10).round(1),
        "birth_month": rng.integers(1, 13, pupil_count),
    }
    columns = {wording.COLUMNS[name][language_index]: cells for name, cells in background.items()}
    for means, items in zip(BLOCK_MEANS.T, wording.BLOCKS.values(), strict=True):
        latent_scores = means[groups] + rng.normal(0, 0.35 * noise, pupil_count)
        for names, _ in items:
            answers = np.clip(np.rint(rng.normal(latent_scores + rng.normal(0, 0.12), noise)), 1, 4)
            answers = 5 - answers if names[0] in wording.REVERSED else answers
            answers[rng.random(pupil_count) < 0.01] = np.nan
            columns[names[language_index]] = pl.Series(answers, nan_to_null=True).cast(pl.Int8)
    for (names, _), themes in wording.QUESTIONS.items():
        columns[names[language_index]] = [
            _generate_open_answer(themes, group, language_index, rng) for group in groups
        ]
    return pl.DataFrame(columns), groups


def write_school_survey(
    output_directory: str | os.PathLike[str],
    language: str = "en",
    *,
    seed: int = 0,
    noise: float = NOISE,
    overwrite: bool = False,
) -> Path:
    """Write one CSV file per year, and their specification.

    Parameters
    ----------
    output_directory : path
        Created if it does not exist.
    language, seed, noise
        See `generate_school_survey`.

    Returns
    -------
    Path
        The specification file.
    """
    language_index, output_directory = _get_language_index(language), Path(output_directory)
    table = generate_school_survey(language, seed=seed, noise=noise)[0]
    files = [f"synthetic_{language}_{year}.csv" for year in YEARS]
    for name, year in zip(files, YEARS, strict=True):
        with open_output_file(output_directory / name, overwrite=overwrite) as file:
            table.filter(pl.col(wording.COLUMNS["year"][language_index]) == year).write_csv(file)
    path = output_directory / f"school_{language}.toml"
    with open_output_file(path, overwrite=overwrite) as file:
        file.write(_format_specification(files, language_index).encode())
    return path


def _get_language_index(language: str) -> int:
    if language not in LANGUAGES:
        raise create_unknown_name_error("language of the school survey", language, LANGUAGES)
    return LANGUAGES.index(language)


def _sample_categories(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one column index from each row of `probabilities`."""
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)


def _generate_open_answer(
    themes: list[list[Pair]], group: int, language_index: int, rng: np.random.Generator
) -> str | None:
    def choose_text(pairs: list[Pair]) -> str:
        return pairs[rng.integers(len(pairs))][language_index]

    verbosity = rng.random()
    if verbosity < 0.1:
        return None if verbosity < 0.05 else choose_text(wording.NON_ANSWERS)
    theme = rng.choice([group, -1, int(rng.integers(len(GROUPS)))], p=[0.72, 0.2, 0.08])
    clauses = [choose_text(themes[theme])]
    if verbosity > 0.6:
        clauses.append(choose_text(themes[theme if verbosity > 0.7 else -1]))
    text = choose_text(wording.OPENINGS) + (" and ", " ja ")[language_index].join(
        dict.fromkeys(clauses)
    )
    return text if rng.random() < 0.3 else f"{text[0].upper()}{text[1:]}."


def _format_specification(files: list[str], language_index: int) -> str:
    def format_entry(key: str, value: object) -> str:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}"

    column = {name: names[language_index] for name, names in wording.COLUMNS.items()}
    background = ["year", *CATEGORY_PROPORTIONS, "marks", "birth_month"]
    lines = [
        "# Synthetic data from `python -m textsom.datasets.school_survey`. No pupil exists.",
        f"# {wording.SCALE_NOTE[language_index]}",
        format_entry("data", files),
        format_entry("encoder", "answers"),
        format_entry("id", column["id"]),
        format_entry("weight", column["weight"]),
        format_entry("cluster", column["school"]),
        format_entry("wave", column["year"]),
        format_entry("language", LANGUAGES[language_index]),
        format_entry("background", [column[name] for name in background]),
    ]
    for block, items in wording.BLOCKS.items():
        lines += [
            "",
            f"[blocks.{block[language_index]}]",
            format_entry("items", [n[language_index] for n, _ in items]),
        ]
        lines.append(format_entry("scale", [1, 2, 3, 4]))
        if reverse := [names[language_index] for names, _ in items if names[0] in wording.REVERSED]:
            lines.append(format_entry("reverse", reverse))
    for names, _ in wording.QUESTIONS:
        lines += [
            "",
            f"[texts.{names[language_index]}]",
            format_entry("column", names[language_index]),
        ]
    questions = [*(item for items in wording.BLOCKS.values() for item in items), *wording.QUESTIONS]
    lines += [
        "",
        "[columns]",
        *(
            format_entry(f"{n[language_index]}.wording", text[language_index])
            for n, text in questions
        ),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for code in LANGUAGES:
        write_school_survey(sys.argv[1], code)
