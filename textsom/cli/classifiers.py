"""The `train` and `agreement` commands."""

from typing import Annotated

from typer import Argument, Option

from textsom.cli.options import Directory, Jobs, Json, TextMap, Wait
from textsom.cli.output import format_line, print_json, print_result, print_table
from textsom.loader import open_directory
lazy from textsom.classifiers.evaluation import AgreementScores


def train_classifier(
    directory: Directory,
    column: Annotated[
        str, Option("--column", metavar="COLUMN", help="A categorical or multi-valued column.")
    ],
    remove: Annotated[
        bool, Option("--remove", help="Delete the column's classifier and predictions instead.")
    ] = False,
    map: TextMap = None,
    jobs: Jobs = None,
    wait: Wait = 0,
    as_json: Json = False,
) -> None:
    """Learn a column from the rows that have it, and predict it for all rows, also later ones."""
    source = open_directory(directory)
    if remove:
        source.remove_classifier(column, map=map, wait=wait)
        if as_json:
            print_json({"removed": column})
        else:
            print_result(f"Removed the classifier of {column!r}.")
        return
    scores = source.train_classifier(column, map=map, jobs=jobs, wait=wait)
    if as_json:
        print_json(scores)
        return
    print_result(
        f"Learned {len(scores['classes']):,} classes from {scores['examples']:,} rows. "
        f"Cross-validated on {scores['evaluated']:,}: accuracy {_format_summary(scores)}.\n"
    )
    keys = ["examples", "precision", "recall", "f1", "kappa"]
    _print_classes(scores, dict(zip(keys, keys, strict=True)))


def show_agreement(
    directory: Directory,
    first: Annotated[str, Argument(metavar="COLUMN", help="One coder's column.")],
    second: Annotated[str, Argument(metavar="OTHER", help="The other coder's column.")],
    where: Annotated[
        list[str] | None, Option(metavar="FILTER", help="Compare only these rows. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure the agreement of two columns of labels, on the rows where both are filled."""
    scores = open_directory(directory).compute_agreement(first, second, where=where)
    if as_json:
        print_json(scores)
        return
    print_result(f"Compared {scores['examples']:,} rows: agreement {_format_summary(scores)}.\n")
    _print_classes(scores, {"support": first, "predicted": second, "f1": "f1", "kappa": "kappa"})


def _format_summary(scores: AgreementScores) -> str:
    kappa = "undefined" if scores["kappa"] is None else f"{scores['kappa']:.3f}"
    return f"{scores['accuracy']:.1%}, macro F1 {scores['macro_f1']:.3f}, kappa {kappa}"


def _print_classes(scores: AgreementScores, headers: dict[str, str]) -> None:
    """Print a row per class. `headers` maps the keys of `ClassScores` to column headers."""
    rows = (
        [format_line(name, 60), *map(values.get, headers)]
        for name, values in scores["classes"].items()
    )
    print_table(["class", *headers.values()], rows)
