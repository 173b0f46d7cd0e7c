"""Commands that write or verify a collection: build, add, remove, refit and check."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textsom.cli import options
from textsom.cli.options import Directory, Jobs, Json, ResetTopics, Wait, parse_settings
from textsom.cli.output import print_json, print_message, print_result, quote_path
from textsom.cli.topics import print_topics
from textsom.errors import InputError, format_names
lazy from textsom.collection import diagnostics
lazy from textsom.collection.facade import Collection
lazy from textsom.sources.files import read_document

Sources = Annotated[
    list[Path],
    Argument(metavar="SOURCE...", help="Files, directories or globs; - for standard input."),
]
Text = Annotated[
    list[str] | None, Option(metavar="COL", help="The text column. Repeat to concatenate several.")
]
Title = Annotated[str | None, Option(metavar="COL", help='The title column, or "" for none.')]
Id = Annotated[
    str | None, Option(metavar="COL", help='The id column, or "" to derive ids from the content.')
]
Source = Annotated[str | None, Option(help="The source reader. Default: chosen by file extension.")]
Vectors = Annotated[
    str | None, Option(metavar="COL|FILE.npy", help="Precomputed vectors, one per row.")
]
Layers = Annotated[
    int | None,
    Option(
        help="Map depth N: the finest layer has 2^N x 2^N nodes. "
        "Default: chosen from the document count."
    ),
]


def build_collection(
    sources: Sources,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The output directory.")],
    text: Text = None,
    title: Title = None,
    id: Id = None,
    language: options.Language = None,
    stop_word: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="Exclude a word from the map and its labels. May be repeated."),
    ] = None,
    stop_words: Annotated[
        Path | None, Option(metavar="FILE", help="A file of additional stop words.")
    ] = None,
    preprocessor: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A preprocessor; repeat to run several in order. "
            "Default: markup, email, code and boilerplate, which the name default stands for.",
        ),
    ] = None,
    no_preprocess: Annotated[
        bool, Option("--no-preprocess", help="Keep all markup, and mask nothing.")
    ] = False,
    map_text: Annotated[
        list[str] | None,
        Option(
            metavar="COL", help="Map only this column; the others stay searchable. May be repeated."
        ),
    ] = None,
    tokenizer: options.Tokenizer = None,
    stemmer: options.Stemmer = None,
    encoder: Annotated[str | None, Option(help="The document encoder. Default: lsi.")] = None,
    labeler: Annotated[
        str | None, Option(help="The keyword labeler. Default: lagus-kaski.")
    ] = None,
    source: Source = None,
    settings: options.Settings = None,
    encoding: options.Encoding = None,
    vectors: Vectors = None,
    layers: Layers = None,
    no_map: Annotated[bool, Option("--no-map", help="Build only the search index.")] = False,
    segment_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Analyse at most N documents per segment.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="local|ADDRESS", help="Build on a Dask cluster.")
    ] = None,
    overwrite: options.Overwrite = False,
    wait: Wait = 0,
) -> None:
    """Index and map documents, and save them as a collection."""
    if preprocessor and no_preprocess:
        raise InputError("--preprocessor and --no-preprocess contradict each other. Omit one.")
    stop_word_text = " ".join(
        [*(stop_word or ()), *(read_document(stop_words)[1:] if stop_words else ())]
    )
    collection = Collection.build(
        sources,
        output,
        text=text,
        title=title,
        id=id,
        language=language,
        stop_words=stop_word_text.replace(",", " ").split(),
        preprocessors=[] if no_preprocess else preprocessor or None,
        map_text=map_text,
        tokenizer=tokenizer,
        stemmer=stemmer,
        encoder=encoder,
        labeler=labeler,
        source=source,
        set=parse_settings(settings),
        encoding=encoding,
        vectors=vectors,
        layers=layers,
        map=not no_map,
        segment_size=segment_size,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        wait=wait,
    )
    map_info, quoted_path = collection.info()["map"], quote_path(output)
    topics = f" in {map_info['topics']:,} topics" if map_info else ""
    print_result(f"Saved {len(collection):,} documents{topics} to {output}.")
    if map_info and map_info["unplaced"]:
        print_message(
            f"Without usable text, and so off the map: {map_info['unplaced']:,}. Exports mark them."
        )
    map_commands = (
        f"textsom topics {quoted_path}, textsom serve {quoted_path}, or " if map_info else ""
    )
    print_message(f"Next: {map_commands}textsom search {quoted_path} QUERY")


def add_documents(
    directory: Directory,
    sources: Sources,
    prune: Annotated[
        bool, Option("--prune", help="Remove documents that are missing from the sources.")
    ] = False,
    text: Text = None,
    title: Title = None,
    id: Id = None,
    source: Source = None,
    settings: options.Settings = None,
    encoding: options.Encoding = None,
    vectors: Vectors = None,
    wait: Wait = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Add documents with new ids and replace changed ones.

    The exit status is 75 if another process holds the write lock.
    """
    collection = Collection.open(directory)
    changes = collection.add(
        sources,
        prune=prune,
        wait=wait,
        jobs=jobs,
        vectors=vectors,
        set=parse_settings(settings),
        text=text,
        title=title,
        id=id,
        source=source,
        encoding=encoding,
    )
    is_refit_due = collection.info()["refit_due"]
    if as_json:
        print_json(asdict(changes) | {"refit_due": is_refit_due})
        return
    print_result(
        f"{changes.added:,} added, {changes.replaced:,} replaced, {changes.unchanged:,} unchanged, "
        f"{changes.removed:,} removed. Documents now: {changes.documents:,}."
    )
    for name in changes.new_columns:
        print_result(f"New column: {name}")
    if changes.missing_columns:
        missing_names = format_names(changes.missing_columns)
        print_result(f"The source lacks {missing_names}, so those cells are empty in its rows.")
    for name, (old_type, new_type) in changes.changed_types.items():
        print_result(f"The column {name} held {old_type}, and the new rows hold {new_type}.")
    if is_refit_due:
        print_message(
            f"The map no longer fits the documents well. Run: textsom refit {quote_path(directory)}"
        )


def remove_documents(
    directory: Directory,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The documents' ids.")],
    purge: Annotated[
        bool, Option("--purge", help="Also erase their data from disk. This refits the maps.")
    ] = False,
    wait: Wait = 0,
    as_json: Json = False,
) -> None:
    """Remove documents from a collection."""
    changes = Collection.open(directory).remove(ids, purge=purge, wait=wait)
    if as_json:
        print_json({"removed": changes.removed, "documents": changes.documents})
    else:
        print_result(f"{changes.removed:,} removed. Documents now: {changes.documents:,}.")


def refit_maps(
    directory: Directory,
    reset_topics: ResetTopics = False,
    stop_word: Annotated[
        list[str] | None,
        Option(metavar="WORD", help="Exclude a word from the map and its labels. May be repeated."),
    ] = None,
    reanalyze: Annotated[
        bool,
        Option("--reanalyze", help="Tokenize and stem again, as needed after a stemmer upgrade."),
    ] = False,
    layers: Layers = None,
    wait: Wait = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Retrain the maps on the current documents. Topics keep their ids, names and edits."""
    collection = Collection.open(directory)
    changes = collection.refit(
        reset_topics=reset_topics,
        stop_words=stop_word or (),
        reanalyze=reanalyze,
        layers=layers,
        wait=wait,
        jobs=jobs,
    )
    if as_json:
        print_json({"documents": len(collection)} | asdict(changes))
        return
    print_result(f"Refitted on {len(collection):,} documents.")
    if collection.dataset.maps:
        print_result(changes.describe())
    if changes.new_topics:
        print_topics([topic for topic in collection.topics() if topic.topic in changes.new_topics])


def check_integrity(
    directory: Directory,
    repair: Annotated[bool, Option("--repair", help="Rebuild the whoosh/ directory.")] = False,
) -> None:
    """Verify the checksum of every file of a collection or a study."""
    print_result(f"All {diagnostics.verify_directory(directory, repair):,} files are intact.")
