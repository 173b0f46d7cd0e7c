"""The `survey` subcommands: draft a specification, run it, add waves, and compare results."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from textsom.analysis.formatting import format_count
from textsom.cli.codebook import print_codes
from textsom.cli.options import Directory, Encoding, Jobs, Json, OverwriteFile, ResetTopics, Wait
from textsom.cli.output import (
    format_line,
    print_json,
    print_message,
    print_result,
    print_table,
    quote_path,
)
from textsom.errors import format_names
lazy from textsom.analysis.profile import find_representative_texts
lazy from textsom.storage.output_files import open_output_file
lazy from textsom.survey.clustering import STABILITY_THRESHOLD
lazy from textsom.survey.spec_inference.draft import draft_spec
lazy from textsom.survey.study import Study

app = Typer(
    help="Analyse a survey: blocks of statements, open questions and background.",
    no_args_is_help=True,
)

_MAX_PAIRS = 30
_MAX_THEMES = 12


@app.command("init")
def draft_specification(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="The data: one file, or one file per wave.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="SPEC.toml", help="The specification to write.")
    ],
    encoding: Encoding = None,
    sheet: Annotated[str | None, Option(help="The sheet of an Excel workbook.")] = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Infer a draft specification from the data files, for review."""
    draft = draft_spec(files, output, encoding=encoding, sheet=sheet)
    with open_output_file(output, overwrite=overwrite, source_paths=files) as file:
        file.write(draft.toml.encode())
    print_result(draft.summary)
    if draft.warnings:
        print_result("\nUnsure of:")
        for warning in draft.warnings:
            print_result(f"  - {format_line(warning, 600)}")
    study_path = quote_path(output.with_suffix(".textsom"))
    print_result(
        f"\nWrote {output}. Check it, then: textsom survey run {quote_path(output)} -o {study_path}"
    )


@app.command("run")
def run_study(
    spec: Annotated[Path, Argument(metavar="SPEC.toml", help="The survey's specification.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The output directory.")],
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Replace a collection, or a study with added waves that the "
            "specification does not list.",
        ),
    ] = False,
    reset_topics: ResetTopics = False,
    jobs: Jobs = None,
    wait: Wait = 0,
    as_json: Json = False,
) -> None:
    """Map the responses and propose groups. A rerun keeps topics and named groups."""
    study = Study.run(
        spec, output, overwrite=overwrite, reset_topics=reset_topics, jobs=jobs, wait=wait
    )
    if as_json:
        changes = {name: asdict(change) for name, change in study.topic_changes.items()}
        print_json(study.info() | {"topic_changes": changes} if changes else study.info())
        return
    _print_summary(study)
    for name, change in study.topic_changes.items():
        print_result(f"\nTopics of {name}: {change.describe()}")
    quoted_path = quote_path(output)
    print_result(f"\nWho is in a group: textsom profile {quoted_path} --map NAME --topic N")
    if codebooks := list(study.dataset.codebooks.values()):
        options = "".join(f" --map {quote_path(name)}" for name in codebooks[0].maps)
        print_result(f"Edit the themes: textsom codebook init {quoted_path}{options} -o codes.toml")
    if study.snapshot.responses.wave:
        print_result(f"Waves side by side: textsom survey compare {quoted_path}")
    print_result(f"All maps: textsom serve {quoted_path}")


@app.command("show")
def show_study(directory: Directory) -> None:
    """Show a study's maps and proposed groups."""
    _print_summary(Study.open(directory))


@app.command("add")
def add_wave(
    directory: Directory,
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="The new wave's data files, or its own SPEC.toml."),
    ],
    jobs: Jobs = None,
    wait: Wait = 0,
) -> None:
    """Assign a new wave's respondents to a study's maps, without retraining."""
    study = Study.open(directory)
    count = study.add(files, jobs=jobs, wait=wait)
    print_result(f"Placed {count:,} more respondents. The study has {len(study):,}.")
    print_result(f"Waves side by side: textsom survey compare {quote_path(directory)}")


@app.command("conclude")
def train_concluding_map(
    directory: Directory,
    groups: Annotated[
        list[str] | None,
        Argument(metavar="[GROUP]...", help="Group names. Default: all proposed groups."),
    ] = None,
    jobs: Jobs = None,
    wait: Wait = 0,
) -> None:
    """Retrain the concluding map on the memberships of the given groups."""
    Study.open(directory).conclude(groups or (), jobs=jobs, wait=wait)
    print_result(
        "Trained the concluding map on "
        f"{format_names(groups) if groups else 'all proposed groups'}."
    )


@app.command("compare")
def compare_populations(
    directory: Directory,
    by: Annotated[
        str | None,
        Option(metavar="COL", help="The background variable to compare by. Default: the wave."),
    ] = None,
    show_all: Annotated[bool, Option("--all", help="Show the groups of every map.")] = False,
    as_json: Json = False,
) -> None:
    """Compare waves or populations on the same maps."""
    study = Study.open(directory)
    result = study.compare(by)
    if as_json:
        print_json(result)
        return
    main_map = result["measures"][0]["map"] if result["measures"] else None
    measures = [
        measure
        for measure in result["measures"]
        if show_all
        or measure["map"] == main_map
        or measure["kind"] == "score"
        or any(cell["significant"] for cell in measure["values"].values())
    ]
    rows = [["Respondents", *(f"{n:,}" for n in result["n"].values())]]
    rows += [
        [
            format_line(m.get("user_name") or m["name"], 70),
            *(_format_estimate(m["kind"], cell) for cell in m["values"].values()),
        ]
        for m in measures
    ]
    codes = [
        code
        for code in result["codes"]
        if show_all
        or not study.dataset.codebooks[code["codebook"]].is_draft
        or any(cell["significant"] for cell in code["values"].values())
    ]
    rows += [
        [
            format_line(f"{code['codebook']}: {code['name']}", 70),
            *(_format_estimate("share", cell) for cell in code["values"].values()),
        ]
        for code in codes
    ]
    print_table([format_line(name, 30) for name in (result["by"], *result["n"])], rows)
    print_result(
        f"\n* differs from the others, after correction.{' Weighted.' * result['weighted']}"
    )
    if omitted_count := len(result["measures"] + result["codes"]) - len(measures + codes):
        print_result(f"{omitted_count:,} more groups and themes do not differ; --all shows them.")
    for note in result["notes"]:
        print_message(f"Note: {note}")


@app.command("associations")
def list_associations(directory: Directory, as_json: Json = False) -> None:
    """List the association (Cramér's V) between the groups of each pair of maps."""
    pairs = Study.open(directory).associations()
    if as_json:
        print_json(pairs)
        return
    rows = [
        (
            *map(format_line, pair["maps"]),
            pair["n"],
            "too few" if pair["sparse"] else f"{pair['cramers_v']:.2f}",
            "" if pair["sparse"] else f"{pair['ci_low']:.2f}",
            format_line(" + ".join(pair["topics"]), 100) + f" ({pair['topics_n']:,})",
        )
        for pair in pairs
        if pair["cramers_v"] is not None and not pair["circular"]
    ]
    if not rows:
        print_message("The study has no two maps of different questions that both have groups.")
        return
    header = ("Map", "Other map", "n", "Cramér's V", "At least", "Groups that go together most (n)")
    print_table(header, rows[:_MAX_PAIRS])
    if len(rows) > _MAX_PAIRS:
        print_result(f"({len(rows) - _MAX_PAIRS:,} weaker pairs with --json)")


def _format_estimate(kind: str, cell: dict[str, Any]) -> str:
    if cell["value"] is None:
        return ""
    value = f"{cell['value']:.1%} of" if kind == "share" else f"{cell['value']:.2f}, n ="
    return f"{value} {cell['n']:,}" + " *" * cell["significant"]


def _print_summary(study: Study) -> None:
    study_info = study.info()
    weighted = f", shares weighted by {study_info['weight']}" if study_info["weight"] else ""
    print_result(
        format_count(study_info["documents"], "respondent")
        + format_line(weighted, 80) * bool(weighted)
    )
    main, *others = study_info["maps"].items()
    for name, map_info in [*others, main]:
        print_result(
            f"\n{format_line(_format_map_heading(name, map_info, study_info['documents']), 400)}"
        )
        if map_info["kind"] == "concluding":
            print_result(study_info["conclusion"])
        if contrary_items := map_info.get("contrary_items"):
            print_result(
                f"These run against the rest, so check `reverse`: {format_names(contrary_items)}"
            )
        _print_themes(study, name)
        if map_info["groups"]:
            _print_groups(study, name, map_info)
    if main[1]["kind"] != "concluding":
        print_result(f"\n{study_info['conclusion']}")
    if any(
        g["stability"] < STABILITY_THRESHOLD
        for map_info in study_info["maps"].values()
        for g in map_info["groups"]
    ):
        print_result(
            f"\nA group with a stability under {STABILITY_THRESHOLD} has other borders in "
            "resamples: read its "
            "answers before you quote its share."
        )


def _print_themes(study: Study, map_name: str) -> None:
    """Print the leading codes of the codebooks whose first open question is `map_name`."""
    for name, codebook in study.dataset.codebooks.items():
        maps = [question for question in codebook.maps if question in study.dataset.texts]
        if maps[0] != map_name:
            continue
        summaries, kind = study.codes(name, examples=1), "Theme" if codebook.is_draft else "Code"
        pooled = f", pooled from {format_names(maps)}" * (len(maps) > 1)
        print_result(f"{kind}s ({format_line(name)}{pooled}). An answer can mention several.")
        print_codes(summaries[:_MAX_THEMES], kind)
        if len(summaries) > _MAX_THEMES:
            print_result(f"({len(summaries) - _MAX_THEMES:,} more with `textsom codebook show`)")
        print_result("\nTopics of the map. An answer has one.")


def _print_groups(study: Study, name: str, map_info: dict[str, Any]) -> None:
    groups, source_map = map_info["groups"], study.dataset.get_map(name)
    columns = {
        "Topic": [group["topic"] for group in groups],
        "n": [group["size"] for group in groups],
        f"Share of {sum(g['size'] for g in groups):,}": [f"{g['share']:4.0%}" for g in groups],
        "Stability": [f"{group['stability']:.2f}" for group in groups],
    }
    if map_info.get("alpha") is not None:
        columns["Score"] = ["" if g["score"] is None else f"{g['score']:.2f}" for g in groups]
    columns["Group"] = [
        format_line(source_map.format_topic_label(group["topic"]), 200) for group in groups
    ]
    if map_info["kind"] == "text":
        texts = find_representative_texts(study.dataset, name)
        columns["Typical answer"] = [format_line(texts[group["topic"]], 90) for group in groups]
    print_table(list(columns), list(zip(*columns.values(), strict=True)))


def _format_scale(labels: list[str], values: list[float]) -> str:
    """Format the scale's endpoints, which define the meaning of low and high scores."""
    endpoints = [(f"{values[index]:g}", format_line(labels[index], 40)) for index in (0, -1)]
    return "from " + " to ".join(n if n == label else f"{n} ({label})" for n, label in endpoints)


def _format_map_heading(name: str, map_info: dict[str, Any], respondent_count: int) -> str:
    kind_labels = {
        "block": "Block",
        "text": "Open question",
        "concluding": "All together, on the map",
    }
    parts = []
    if map_info["kind"] == "block":
        parts.append(format_count(len(map_info["items"]), "item"))
        parts += (
            [_format_scale(map_info["scale"], map_info["values"])] if map_info["values"] else []
        )
        parts += [] if map_info["alpha"] is None else [f"alpha {map_info['alpha']:.2f}"]
        parts += [f"{n:,} × {label!r} off the scale" for label, n in map_info["off_scale"].items()]
    if map_info["kind"] == "text":
        parts += [
            format_count(map_info["answered"], "answer"),
            format_count(map_info["non_answers"], "non-answer"),
        ]
        parts.append(f"{map_info['empty']:,} empty")
        if unassigned_count := map_info["answered"] - map_info["placed"]:
            parts.append(f"{unassigned_count:,} with no word on the map")
    elif unassigned_count := respondent_count - map_info["placed"]:
        parts.append(f"{unassigned_count:,} left out with no answer")
    parts += [f"map {map_info['shown']}"] if "shown" in map_info else []
    title = f" ({format_line(map_info['title'], 80)})" if map_info.get("title") else ""
    return f"{kind_labels[map_info['kind']]} {name}{title}: {', '.join(parts)}"
