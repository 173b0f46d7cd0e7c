"""The `demo` command: build and search a collection without downloading any data."""

import inspect
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Option

from textsom.cli.output import print_message, print_result, quote_path
from textsom.progress import track_progress
lazy from textsom.cli.search import search_documents
lazy from textsom.cli.survey import run_study
lazy from textsom.cli.topics import list_topics
lazy from textsom.collection.facade import Collection
lazy from textsom.datasets.school_survey import write_school_survey
lazy from textsom.kernels.precompilation import start_precompilation

_MODULES = {
    "numpy": "fft linalg ma polynomial.polynomial random strings testing",
    "scipy": "cluster.hierarchy cluster.vq fft integrate interpolate io linalg ndimage optimize "
    "signal signal.windows sparse sparse.csgraph sparse.linalg spatial spatial.distance special "
    "stats",
    "sklearn": "cluster covariance datasets decomposition ensemble feature_extraction.text "
    "feature_selection gaussian_process impute linear_model manifold metrics metrics.pairwise "
    "mixture model_selection naive_bayes neighbors neural_network preprocessing svm tree",
}
_SECTION = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", re.MULTILINE)
# Directives, code, formulas and references.
_MARKUP = re.compile(
    r"^ *(?:\.\. |>>> |\*\*Array API).*(?:\n +.*|\n(?=\n +))*"
    r"|:math:`[^`]*`|:\w+:(?=`)|\[\w+\]_|[`*~]",
    re.MULTILINE,
)
# A paragraph is boilerplate if this many paragraphs share its last _SUFFIX_LENGTH characters.
_BOILERPLATE_MIN_COUNT = 10
_SUFFIX_LENGTH = 60
DEMO_QUERY = "find the shortest route through a graph"


def run_demo(
    survey: Annotated[
        bool, Option("--survey", help="Analyse a synthetic school survey instead.")
    ] = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The output directory. Default: demo.textsom, or school.textsom with --survey.",
        ),
    ] = None,
) -> None:
    """Map the documentation of NumPy, SciPy and scikit-learn, show its topics, and search it."""
    output_directory = output or Path("school.textsom" if survey else "demo.textsom")
    next_commands = (
        _run_survey_demo(output_directory) if survey else _run_collection_demo(output_directory)
    )
    program, quoted_path = quote_path(Path(sys.argv[0])), quote_path(output_directory)
    if not program.endswith("textsom"):
        program = f"{quote_path(Path(sys.executable))} -m textsom"
    print_result("\nTry next:")
    for command in [
        *next_commands,
        "serve {}    # the explorer: browse and search the map in your browser",
    ]:
        print_result(f"  {program} {command.format(quoted_path)}")


def _run_collection_demo(output_directory: Path) -> list[str]:
    """Build and search the collection; return command templates to suggest."""
    if (output_directory / "manifest.json").exists():
        print_message(f"Showing {output_directory}, which is there already.")
    else:
        start_precompilation()
        with track_progress("Collecting the docstrings of NumPy, SciPy and scikit-learn"):
            rows = remove_boilerplate(list(iter_docstring_rows()))
        Collection.build(rows, output_directory, language="en", encoder="lsi")
    list_topics(output_directory, examples=0)
    print_result(f'\nA search for "{DEMO_QUERY}":')
    search_documents(output_directory, [DEMO_QUERY], k=5)
    return [
        'search {} "split data for testing a model" --explain',
        "similar {} --id scipy.optimize.curve_fit",
        "build YOUR_FILE.csv -o yours.textsom",
    ]


def _run_survey_demo(output_directory: Path) -> list[str]:
    """Generate and analyse the survey; return command templates to suggest."""
    input_directory = output_directory.with_name(f"{output_directory.stem}-survey")
    specification = next(input_directory.glob("*.toml"), None) or write_school_survey(
        input_directory
    )
    print_message(f"The synthetic answers and their specification are in {input_directory}.")
    run_study(specification, output_directory)
    return ["profile {} --topic 0", "report {} -o school.html"]


def iter_docstring_rows() -> Iterator[dict[str, str]]:
    """Yield a row for each public function and class, with its summary line and prose."""
    seen = set()
    names = [
        "numpy",
        *(
            f"{package}.{submodule}"
            for package, submodules in _MODULES.items()
            for submodule in submodules.split()
        ),
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in map(import_module, names):
            for name in sorted(getattr(module, "__all__", ())):
                member = vars(module).get(name)
                title, text = _extract_prose(inspect.getdoc(member) or "")
                if callable(member) and title and (title, text) not in seen:
                    seen.add((title, text))
                    library = module.__name__.split(".")[0]
                    id_ = f"{module.__name__}.{name}"
                    yield {"id": id_, "title": title, "text": text, "library": library}


def remove_boilerplate(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Remove templated paragraphs, which would otherwise form topics of their own."""
    paragraphs = [row["text"].split("\n\n") for row in rows]
    suffix_counts = Counter(
        paragraph[-_SUFFIX_LENGTH:] for row_paragraphs in paragraphs for paragraph in row_paragraphs
    )
    return [
        row
        | {
            "text": "\n\n".join(
                paragraph
                for paragraph in row_paragraphs
                if suffix_counts[paragraph[-_SUFFIX_LENGTH:]] < _BOILERPLATE_MIN_COUNT
            )
        }
        for row, row_paragraphs in zip(rows, paragraphs, strict=True)
    ]


def _extract_prose(docstring: str) -> tuple[str, str]:
    """Return the summary and the description plus Notes of a numpydoc string, without markup."""
    description, *rest = _SECTION.split(docstring)
    notes = dict(zip(rest[::2], rest[1::2], strict=True)).get("Notes", "")
    text = _MARKUP.sub("", f"{description}\n\n{notes.split('**Array API')[0]}")
    paragraphs = [" ".join(part.split()) for part in text.split("\n\n")]
    prose = [part for part in paragraphs if part and not re.match(r"[\w.]+\(", part)]
    return (prose[0], "\n\n".join(prose[1:])) if prose else ("", "")
