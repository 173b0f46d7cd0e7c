"""Retrieval commands: search, similar, duplicates and evaluate."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from textsom.cli.hits import (
    print_query_hits,
    serialize_hits,
)
from textsom.cli.options import Directory, Encoding, Jobs, Json, TextMap, parse_settings
from textsom.cli.output import format_line, print_json, print_message, print_result, print_table
from textsom.errors import InputError
lazy from textsom.loader import open_directory
lazy from textsom.retrieval.evaluation import format_trec_lines, read_queries
lazy from textsom.retrieval.options import SearchOptions
lazy from textsom.retrieval.results import Hits
lazy from textsom.sources.files import read_document
lazy from textsom.sources.streams import decode_text


def _create_repeatable_option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{help} May be repeated.")


Count = Annotated[int, typer.Option("-k", min=1, help="The maximum number of hits per query.")]
Where = Annotated[
    list[str] | None,
    _create_repeatable_option(
        "--where", "COL=VALUE", "A filter, such as status=solved, year>=2024 or id=docs/*."
    ),
]
Show = Annotated[
    list[str] | None, _create_repeatable_option("--show", "COL", "Show this column with each hit.")
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Show the query terms and each score's components.")
]
Expand = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The query expansion: auto (the default), none, or a comma-separated list of "
        "expanders such as rocchio, rm3, map and words. auto,NAME adds one to the default.",
    ),
]
Model = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="The scoring model: bm25, or tfidf for tf-idf cosine similarity."
    ),
]
Syntax = Annotated[
    bool, typer.Option("--syntax", help='Parse AND, OR, NOT, "phrases", wild*, fuzzy~ and title:.')
]
SearchSettings = Annotated[
    list[str] | None,
    _create_repeatable_option(
        "--set",
        "KEY=VALUE",
        "A setting of BM25, an expander or the reranker, as in k1=1.5, b=0.5 or rm3.terms=20.",
    ),
]
SynonymFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A synonym file, with lines such as `laptop, notebook`."),
]
Rerank = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Reorder the top hits with a plugin, such as cross-encoder."),
]
Trec = Annotated[bool, typer.Option("--trec", help="Print a TREC run.")]
_QUERIES_OPTION = typer.Option(
    metavar="FILE", help="A table of queries, with the columns _id and text."
)


def search_documents(
    directory: Directory,
    query: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help="The query text.")
    ] = None,
    k: Count = 10,
    page: Annotated[int, typer.Option(min=1, help="The page of k hits to return.")] = 1,
    expand: Expand = None,
    model: Model = "bm25",
    syntax: Syntax = False,
    passages: Annotated[
        bool, typer.Option("--passages", help="List and print passages, several per document.")
    ] = False,
    synonyms: SynonymFile = None,
    rerank: Rerank = None,
    settings: SearchSettings = None,
    where: Where = None,
    show: Show = None,
    facets: Annotated[
        list[str] | None,
        _create_repeatable_option(
            "--facet", "COL", "Count the values of this column, or `topic`, over all matches."
        ),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Order the matches by this column; -COL is descending."),
    ] = None,
    relevant: Annotated[
        list[str] | None,
        _create_repeatable_option("--relevant", "ID", "Relevance feedback: a relevant document."),
    ] = None,
    not_relevant: Annotated[
        list[str] | None,
        _create_repeatable_option(
            "--not-relevant",
            "ID",
            "Relevance feedback: a non-relevant document, which is excluded.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        _create_repeatable_option("--without", "WORD", "Exclude a word from query expansion."),
    ] = None,
    explain: Explain = False,
    queries: Annotated[Path | None, _QUERIES_OPTION] = None,
    trec: Trec = False,
    map: TextMap = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Search the documents, with query expansion by default."""
    if (queries is None) == (not query and not relevant):
        raise InputError("Give either a query, or a file of them with --queries.")
    options = SearchOptions(
        expand,
        model,
        syntax,
        synonyms=synonyms,
        rerank=rerank,
        set=parse_settings(settings),
        passages=passages,
    ).to_keywords()
    if trec and (facets or sort or passages):
        raise InputError("--facet, --sort and --passages cannot be used with --trec.")
    if queries is not None:
        if page > 1 or not_relevant or without or facets or sort:
            raise InputError(
                "--page, --not-relevant, --without, --facet and --sort cannot be used with "
                "--queries."
            )
        query_texts = read_queries(queries)
        results = open_directory(directory).search_many(
            query_texts.values(), k, jobs=jobs, where=where, show=show or (), map=map, **options
        )
        return _print_batch_hits(
            dict(zip(query_texts, results, strict=True)),
            explain,
            trec,
            as_json,
            show_passages=passages,
        )
    text, offset = query if isinstance(query, str) else " ".join(query or ()), (page - 1) * k
    hits = open_directory(directory).search(
        text,
        k,
        offset=offset,
        where=where,
        relevant=relevant or (),
        not_relevant=not_relevant or (),
        without=without or (),
        facets=facets or (),
        sort=sort,
        show=show or (),
        map=map,
        **options,
    )
    if trec:
        return _print_batch_hits({"1": hits}, explain, trec, as_json, offset + 1)
    return print_query_hits(hits, explain, as_json, offset + 1, show_passages=passages)


def find_similar(
    directory: Directory,
    id: Annotated[str | None, typer.Option(help="The id of the query document.")] = None,
    text: Annotated[str | None, typer.Option(help="A text to use as the query document.")] = None,
    file: Annotated[
        Path | None,
        typer.Option(help="A text, HTML, PDF, office or e-mail file; - for standard input."),
    ] = None,
    queries: Annotated[Path | None, _QUERIES_OPTION] = None,
    k: Count = 10,
    where: Where = None,
    show: Show = None,
    explain: Explain = False,
    encoding: Encoding = None,
    trec: Trec = False,
    map: TextMap = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Find the documents most similar to a document or a text, and show their shared words."""
    if [id, text, file, queries].count(None) != 3:
        raise InputError("Give one of --id, --text, --file and --queries.")
    source = open_directory(directory)
    options: dict[str, Any] = {"where": where, "show": show, "map": map}
    if queries is not None:
        query_texts = read_queries(queries, titles=True)
        results = source.similar_many(k=k, texts=query_texts.values(), jobs=jobs, **options)
        return _print_batch_hits(
            dict(zip(query_texts, results, strict=True)),
            explain,
            trec,
            as_json,
            show_shared_terms=True,
        )
    hits = source.similar(
        id, k, text=_read_query_document(file, encoding) if file else text, **options
    )
    if trec:
        return _print_batch_hits({id or "1": hits}, explain, trec, as_json)
    return print_query_hits(hits, explain, as_json, show_shared_terms=True)


def find_duplicates(
    directory: Directory,
    threshold: Annotated[
        float,
        typer.Option(help="The minimum proportion of shared distinct words, from 0.5 to 1."),
    ] = 0.8,
    k: Annotated[
        int | None,
        typer.Option(
            "-k", min=1, help="The number of sets to list. Default: 20, or all with --json."
        ),
    ] = None,
    where: Where = None,
    map: TextMap = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """List sets of duplicate or near-duplicate documents, largest first."""
    duplicate_sets = open_directory(directory).duplicates(
        threshold, where=where, jobs=jobs, map=map
    )
    document_count = sum(len(duplicate_set.ids) for duplicate_set in duplicate_sets)
    print_message(
        f"Sets of near-duplicates: {len(duplicate_sets):,}, with {document_count:,} documents."
    )
    if as_json:
        print_json([asdict(duplicate_set) for duplicate_set in duplicate_sets[:k]])
    elif duplicate_sets:
        rows = [
            (
                len(item.ids),
                min(item.similarities),
                format_line(item.title, 60),
                format_line(" ".join(item.ids), 60),
            )
            for item in duplicate_sets[: k or 20]
        ]
        print_table(("Size", "Least overlap", "First document", "Ids"), rows)


def evaluate_search(
    directory: Directory,
    queries: Annotated[Path, _QUERIES_OPTION],
    qrels: Annotated[
        Path,
        typer.Option(metavar="FILE", help="Relevance judgements: query id, document id and grade."),
    ],
    measure: Annotated[
        list[str] | None,
        _create_repeatable_option("--measure", "NAME", "An ir-measures metric, such as P@5."),
    ] = None,
    k: Count = 1000,
    expand: Expand = None,
    model: Model = "bm25",
    syntax: Syntax = False,
    synonyms: SynonymFile = None,
    rerank: Rerank = None,
    settings: SearchSettings = None,
    where: Where = None,
    map: TextMap = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Evaluate search against relevance judgements: nDCG, MAP, precision, recall and MRR."""
    options = SearchOptions(
        expand, model, syntax, synonyms=synonyms, rerank=rerank, set=parse_settings(settings)
    ).to_keywords()
    means = open_directory(directory).evaluate(
        queries, qrels, measures=measure, k=k, jobs=jobs, where=where, map=map, **options
    )
    if as_json:
        return print_json(means)
    width = max(len(name) for name in means)
    return print_result("\n".join(f"{name:{width}}  {mean:.4f}" for name, mean in means.items()))


def _read_query_document(file: Path, encoding: str | None) -> str:
    if str(file) == "-":
        return decode_text(sys.stdin.buffer.read(), "Standard input", encoding)
    if not file.exists() or file.is_dir():
        raise InputError(f"There is no file {file}. Check its name, or give the text with --text.")
    return "\n".join(read_document(file, encoding))


def _print_batch_hits(
    hits_by_query: dict[str, Hits],
    explain: bool,
    trec: bool,
    as_json: bool,
    first_rank: int = 1,
    show_shared_terms: bool = False,
    show_passages: bool = False,
) -> None:
    if trec and as_json:
        raise InputError("Choose one of --trec and --json.")
    for id_, hits in hits_by_query.items() if trec or as_json else ():
        for note in hits.notes:
            print_message(f"Note on query {format_line(id_)}: {note}")
    if as_json:
        print_json(
            {
                id_: serialize_hits(hits, explain, show_shared_terms)
                for id_, hits in hits_by_query.items()
            }
        )
    elif trec:
        for hits_text in (
            "\n".join(format_trec_lines(id_, hits, first_rank))
            for id_, hits in hits_by_query.items()
            if hits
        ):
            print_result(hits_text)
    else:
        for id_, hits in hits_by_query.items():
            print_result(f"Query {format_line(id_)}")
            print_query_hits(hits, explain, False, 1, show_shared_terms, show_passages)
            print_result()
