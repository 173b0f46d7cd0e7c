"""Conformance checks for plugin authors: one for each component kind, and one for the hooks.

A check takes a component's class and settings, runs it on edge cases, and raises `AssertionError`
with the requirement that was violated. It needs no test framework.
"""

import inspect
import json
import tempfile
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
lazy import typer

from textsom.collection.facade import Collection
from textsom.collection.snapshot import Snapshot
from textsom.errors import InputError, PluginError
from textsom.kernels.threads import thread_map
from textsom.labels.term_counts import aggregate_term_counts, count_document_terms
from textsom.preprocessors.chain import check_edits
from textsom.protocols import Expansion, Query, Stems, SupportsCodedRead, TextEdit, Tokens
from textsom.registry import COMPONENT_KINDS, CORE_PLUGIN, Registry, get_keyword_defaults
from textsom.retrieval.reranking import get_rerank_settings, run_reranker
from textsom.sources.column_metadata import CodedTable
from textsom.text.analyzer import Analyzer
from textsom.text.languages import stop_words
from textsom.text.normalization import fold_case
from textsom.text.stemmers import SnowballStemmer
from textsom.text.stream import TextBatch
from textsom.text.tokenizers import StandardTokenizer

Factory = Callable[..., Any]

EDGE_CASE_TEXTS = (
    "The printers weren't working, so we filed a W-2 in C++ (v2.1.3).",
    "",
    " \t\n ",
    "...",
    "Nälänhätä ja sää: Größe, café, İstanbul, книгами",
    unicodedata.normalize("NFD", "nälänhätä kouluissa"),
    "东京大学 😀 after the emoji",
    "two  spaces,\r\na line break and a soft\u00adhyphen",
    "a" * 80 + " 0x80070005 x",
)
_TOPIC_VOCABULARIES = (
    "printer toner paper tray jam scanner cartridge page",
    "password login account reset locked token access user",
    "invoice payment refund price receipt billing card tax",
    "network router cable signal wireless speed outage modem",
)


def check_plugin(plugin: object) -> None:
    """Check that a plugin's hooks exist, its names are unused, and its components import.

    Parameters
    ----------
    plugin : object
        A module or object with `hookimpl` functions.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    registry = Registry(installed=False)
    registry.problems.clear()
    registry.add(plugin)
    _require(not registry.problems, plugin, " ".join(registry.problems))
    for kind in COMPONENT_KINDS:
        for name, entry in registry.entries[kind].items():
            if entry.plugin != CORE_PLUGIN:
                registry.load(kind, name)


def check_default_encoder(plugin: object, languages: Sequence[str] = ("en",)) -> None:
    """Check that a plugin's `textsom_default_encoder` selects a usable encoder, or none.

    The selected encoder must pass `check_encoder` with its default settings, and encode queries.

    Parameters
    ----------
    plugin : object
        A module or object with `hookimpl` functions.
    languages : sequence of str, default ("en",)
        The language codes that the hook receives.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    _require(hasattr(plugin, "textsom_default_encoder"), plugin, "lacks textsom_default_encoder")
    registry = Registry([plugin], installed=False)
    name, repeated_name = (registry.select_default_encoder(languages, {}) for _ in range(2))
    _require(not registry.problems, plugin, " ".join(registry.problems))
    _require(name == repeated_name, plugin, "must select the same encoder on every call")
    if name is not None:
        encoder = registry.load("encoder", name)
        check_encoder(encoder)
        encodes_queries = _create_component(encoder, {}).encodes_queries
        _require(encodes_queries, plugin, "must select an encoder that needs only text")


def check_source(source: Factory, location: str | Path, **settings: Any) -> None:
    """Check a `protocols.Source`, and `read_coded` if it has that method.

    Parameters
    ----------
    source : class
        The source's class.
    location : str or Path
        A small file or directory, with at least one row, that the source reads.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    instance, location = _create_component(source, settings), Path(location)
    _require(
        instance.accepts(location) in (True, False), instance, "must return a bool from accepts"
    )
    _require(
        not instance.accepts(Path("no-such.file-type")), instance, "must not accept every location"
    )
    first, second = list(instance.read(location)), list(instance.read(location))
    _require(
        all(isinstance(rows, pl.DataFrame) for rows in first), instance, "must yield Polars frames"
    )
    _require(sum(map(len, first)) > 0, instance, "must yield the sample's rows")
    is_deterministic = len(first) == len(second) and all(
        map(pl.DataFrame.equals, first, second, strict=True)
    )
    _require(is_deterministic, instance, "must return the same rows each time")
    if isinstance(instance, SupportsCodedRead):
        table = instance.read_coded(location)
        _require(isinstance(table, CodedTable), instance, "must return CodedTable from read_coded")
        has_all_rows = len(table.rows) == sum(map(len, first))
        _require(has_all_rows, instance, "must return the same row count from read and read_coded")


def check_preprocessor(preprocessor: Factory, texts: Sequence[str] = (), **settings: Any) -> None:
    """Check a `protocols.Preprocessor`, and `triggers` and `transform_titles` if it has them.

    Parameters
    ----------
    preprocessor : class
        The preprocessor's class.
    texts : sequence of str
        Texts to test in addition to the built-in ones. Include some that the preprocessor edits.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    messages = [f"Hello,\n{text}\n\nKind regards\nAda" for text in _generate_documents()]
    sample = list(dict.fromkeys([*texts, *messages, *EDGE_CASE_TEXTS]))
    instance, refitted, restored = (_create_component(preprocessor, settings) for _ in range(3))

    def transform(
        component: Any, batch: Sequence[str], method: str = "transform"
    ) -> list[TextEdit]:
        try:
            edits = check_edits(type(instance).__name__, getattr(component, method), batch)
        except PluginError as error:
            raise AssertionError(str(error)) from error
        return [edits.get(row, TextEdit(None, [])) for row in range(len(batch))]

    instance.fit(sample)
    edits = transform(instance, sample)
    single_edits = [transform(instance, [text])[0] for text in sample]
    _require(single_edits == edits, instance, "must edit a text alone as in a batch")
    refitted.fit(sample)
    _require(transform(refitted, sample) == edits, instance, "must be deterministic: seed it")
    restored.restore(_require_numeric_arrays(instance))
    _require(transform(restored, sample) == edits, instance, "must restore its fitted state")
    if getattr(instance, "rewrites", True) is False:
        _require(
            all(e.text is None for e in edits), instance, "must not rewrite: rewrites is False"
        )
    if hasattr(instance, "transform_titles"):
        title_edits = transform(instance, sample, "transform_titles")
        _require(all(e.text is None for e in title_edits), instance, "must not rewrite titles")
    triggers = getattr(instance, "triggers", ())
    are_literals = not isinstance(triggers, str) and all(t and isinstance(t, str) for t in triggers)
    _require(are_literals, instance, "must set triggers to a sequence of non-empty strings")
    _create_component(preprocessor, settings).fit([])


def check_tokenizer(tokenizer: Factory, texts: Sequence[str] = (), **settings: Any) -> None:
    """Check a `protocols.Tokenizer`, and `separators` and `trailing` if it has them.

    Parameters
    ----------
    tokenizer : class
        The tokenizer's class.
    texts : sequence of str
        Texts to test in addition to the built-in edge cases.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    instance, texts = _create_component(tokenizer, settings), [*EDGE_CASE_TEXTS, *texts]
    _require_flag(instance, "context_free")
    tokens, tokens_with_spans = instance.tokenize(texts), instance.tokenize(texts, spans=True)
    _require(isinstance(tokens, Tokens), instance, "must return Tokens")
    words = _require_string_lists(tokens.words, len(texts), instance, "words")
    _require(any(words) and all(map(all, words)), instance, "must find words, none of them empty")
    _require(not instance.tokenize([]).words, instance, "must return no lists for no texts")
    if tokens.lemmas is not None:
        lemmas = _require_string_lists(tokens.lemmas, len(texts), instance, "lemmas")
        _require(
            [*map(len, lemmas)] == [*map(len, words)], instance, "must return one lemma per word"
        )
    _require(tokens_with_spans.spans is not None, instance, "must return spans when spans=True")
    slices = [
        [text[start:end] for start, end in spans]
        for text, spans in zip(texts, tokens_with_spans.spans, strict=False)
    ]
    _require(slices == words, instance, "must return spans that match its words exactly")
    single_results = thread_map(lambda text: list(instance.tokenize([text]).words[0]), texts, 4)
    _require(
        single_results == words, instance, "must split a text alone as in a batch, on any thread"
    )
    if instance.context_free:
        presplit_words = [
            [w for ws in instance.tokenize(text.split()).words for w in ws] for text in texts
        ]
        _require(
            presplit_words == words,
            instance,
            "is not context_free: splitting at spaces changes words",
        )
        _check_pretokenization(instance, texts, words)


def check_stemmer(stemmer: Factory, words: Sequence[str] = (), **settings: Any) -> None:
    """Check a `protocols.Stemmer` for output shape, batch independence and thread safety.

    Parameters
    ----------
    stemmer : class
        The stemmer's class.
    words : sequence of str
        Words to test in addition to the built-in edge cases.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    instance = _create_component(stemmer, settings)
    edge_case_words = [
        fold_case(word.word)
        for text in EDGE_CASE_TEXTS
        for word in _create_analyzer().analyze_words(text)
    ]
    words = list(dict.fromkeys([*edge_case_words, *words]))

    def stem_batch(batch: Sequence[str]) -> list[tuple[str, list[str]]]:
        stems = instance.stem(batch)
        _require(isinstance(stems, Stems), instance, "must return Stems")
        _require(len(stems.terms) == len(batch), instance, "must return one term per word")
        _require_string_lists([stems.terms], 1, instance, "terms")
        extra = [[]] * len(batch) if stems.extra is None else stems.extra
        return [
            *zip(
                stems.terms,
                _require_string_lists(extra, len(batch), instance, "extra terms"),
                strict=True,
            )
        ]

    expected = stem_batch(words)
    stem_batch([])
    single_results = [stem_batch([word])[0] for word in words]
    _require(single_results == expected, instance, "must stem a word alone as in a batch")
    concurrent_results = thread_map(stem_batch, [words] * 16, 4)
    _require(
        all(result == expected for result in concurrent_results), instance, "must be thread-safe"
    )


def check_encoder(encoder: Factory, **settings: Any) -> None:
    """Check a `protocols.Encoder`, and `sample_size` and `transform_queries` if it has them.

    The encoder is fitted on synthetic English texts, whose batches include precomputed `vectors`.

    Parameters
    ----------
    encoder : class
        The encoder's class.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    texts = _generate_documents()
    input_vectors = np.random.default_rng(0).normal(size=(len(texts) + len(EDGE_CASE_TEXTS), 8))
    all_texts = [*texts, *EDGE_CASE_TEXTS]

    def make_batch(rows: Sequence[int], jobs: int = 1) -> TextBatch:
        analyzed = _create_analyzer().create_batch([all_texts[row] for row in rows], jobs=jobs)
        return replace(analyzed, vectors=input_vectors[list(rows)])

    instance, refitted, restored = (_create_component(encoder, settings) for _ in range(3))
    _require_flag(instance, "encodes_queries")
    _require_flag(instance, "semantic")
    sample_size = getattr(instance, "sample_size", None)
    is_integer = isinstance(sample_size, int | np.integer)
    is_valid_size = sample_size is None or (is_integer and sample_size > 0)
    _require(is_valid_size, instance, "must set sample_size to a positive integer or None")
    instance.fit(make_batch(range(len(texts))))
    rows = range(len(all_texts))
    vectors = _require_vectors(instance, instance.transform(make_batch(rows)), len(rows))
    _require(
        len(np.unique(vectors, axis=0)) > 1, instance, "must map distinct texts to distinct vectors"
    )
    for row in (0, 1, *rows[len(texts) :]):
        single_vector = _require_vectors(instance, instance.transform(make_batch([row])), 1)
        _require(
            _are_close(single_vector[0], vectors[row]),
            instance,
            "must encode a text alone as in a batch",
        )

    refitted.fit(make_batch(range(len(texts)), jobs=2))
    refitted_vectors = refitted.transform(make_batch(rows, jobs=2))
    _require(
        _are_close(refitted_vectors, vectors),
        instance,
        "must return the same vectors after another fit: seed it",
    )
    restored.restore(_require_numeric_arrays(instance))
    _require(
        _are_close(restored.transform(make_batch(rows)), vectors),
        instance,
        "must restore its fitted state",
    )
    if instance.encodes_queries:
        transform = getattr(restored, "transform_queries", restored.transform)
        query = _require_vectors(
            instance, transform(_create_analyzer().create_batch(["printer jam"])), 1
        )
        _require(
            query.shape[1] == vectors.shape[1],
            instance,
            "must encode queries and documents with equal dimensions",
        )


def check_labeler(labeler: Factory, **settings: Any) -> None:
    """Check a `protocols.Labeler` on a lattice with empty nodes, on topics, and on one node.

    Parameters
    ----------
    labeler : class
        The labeler's class.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    instance, stream = (
        _create_component(labeler, settings),
        _create_analyzer().create_batch(_generate_documents()).stream,
    )
    topics = np.arange(len(stream)) % len(_TOPIC_VOCABULARIES)
    for assignments, node_count, shape in (
        (topics * 5, 16, (4, 4)),
        (topics, len(_TOPIC_VOCABULARIES), None),
        (topics * 0, 1, (1, 1)),
    ):
        nodes = aggregate_term_counts(count_document_terms(stream), assignments, node_count, shape)
        before = nodes.counts.toarray(), nodes.documents.toarray()
        scores = instance.score(nodes)
        is_valid = sparse.issparse(scores) and scores.shape == nodes.counts.shape
        _require(is_valid, instance, "must return a sparse array of nodes by terms")
        dense, after = scores.toarray(), (nodes.counts.toarray(), nodes.documents.toarray())
        _require(np.array_equal(before, after), instance, "must not modify its input counts")
        _require(
            np.isfinite(dense).all(), instance, "must return finite scores, for empty nodes too"
        )
        has_keyword = ((dense > 0) & (before[0] > 0)).any(axis=1)
        _require(
            node_count == 1 or has_keyword[assignments].all(),
            instance,
            "must score some of each node's terms",
        )
        _require(
            _are_close(instance.score(nodes).toarray(), dense),
            instance,
            "must score the same each time",
        )


def check_expander(expander: Factory, **settings: Any) -> None:
    """Check a `protocols.Expander` on a small collection, with and without maps.

    The expander may reject the collection without maps by raising `InputError`.

    Parameters
    ----------
    expander : class
        The expander's class.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    instance = _create_component(expander, settings)
    for has_maps in (True, False):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            rows = [{"text": text} for text in _generate_documents()]
            Collection.build(rows, Path(directory) / "sample", language="en", map=has_maps)
            with nullcontext() if has_maps else suppress(InputError):
                _check_expansions(instance, Snapshot.open(Path(directory) / "sample"))


def check_reranker(reranker: Factory, **settings: Any) -> None:
    """Check a `protocols.Reranker` on edge cases, in other batches and on several threads.

    Parameters
    ----------
    reranker : class
        The reranker's class.
    **settings
        Constructor keywords.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    instance = _create_component(reranker, settings)
    texts = [*EDGE_CASE_TEXTS, "printer paper " * 2000]

    def score_texts(batch: Sequence[str], query: str = "printer is not working") -> np.ndarray:
        return run_reranker(type(instance).__name__, instance, query, batch)

    try:
        get_rerank_settings(type(instance).__name__, instance)
        scores = score_texts(texts)
        score_texts(texts[:2], " ".join(EDGE_CASE_TEXTS) * 20)
        batches = thread_map(score_texts, [texts[:2], texts[2:5], texts[5:]], 3)
    except (InputError, PluginError) as error:
        raise AssertionError(str(error)) from error
    _require(
        np.allclose(np.concatenate(batches), scores, rtol=1e-3, atol=1e-3),
        instance,
        "must give a text the same score in any batch and on any thread",
    )


def check_command(command: Any) -> None:
    """Check that Typer accepts a command, and that a function has a docstring for its help.

    Parameters
    ----------
    command : callable or typer.Typer
        The command.

    Raises
    ------
    AssertionError
        If a requirement is violated.
    """
    app = command
    if not isinstance(command, typer.Typer):
        _require(inspect.getdoc(command), command, "must have a docstring, which is its help")
        app = typer.Typer()
        app.command("alone")(command)
    try:
        typer.main.get_command(app)
    except Exception as error:
        _require(False, command, f"must have parameters that Typer understands: {error}")


def _check_pretokenization(instance: Any, texts: Sequence[str], expected: list[list[str]]) -> None:
    """Check that applying `separators` and `trailing` to `texts` gives the `expected` words."""
    separators, trailing = getattr(instance, "separators", ""), getattr(instance, "trailing", "")
    is_ascii = all(isinstance(value, str) and value.isascii() for value in (separators, trailing))
    _require(is_ascii, instance, "must set separators and trailing to ASCII strings")
    to_spaces = str.maketrans(separators, " " * len(separators))
    for text, expected_words in zip(texts, expected, strict=True):
        pretokens = [part.rstrip(trailing) for part in text.translate(to_spaces).split()]
        words = [word for word_list in instance.tokenize(pretokens).words for word in word_list]
        _require(words == expected_words, instance, "has separators or trailing that change words")


def _check_expansions(instance: Any, corpus: Snapshot) -> None:
    node_count = 0 if corpus.document_map is None else 4**corpus.document_map.tree.depth
    texts = list(corpus.index.get_texts(np.arange(corpus.index.size)))
    cases = [("printer", 10), ("invoice", 1)]
    for word, hit_count in cases if getattr(instance, "needs_hits", 0) else [*cases, ("zebra", 0)]:
        hits = np.flatnonzero([word in text for text in texts])[:hit_count]
        terms = {corpus.analyzer.analyze_words(word)[0].term: 1.0} if hit_count else {}
        query = Query(word, terms, hits, np.linspace(2.0, 1.0, len(hits)))
        try:
            expansion = instance.expand(query, corpus)
        except LookupError, ValueError, ArithmeticError:
            _require(hit_count, instance, "must accept a query without hits, or set needs_hits")
            raise
        _require(isinstance(expansion, Expansion), instance, "must return an Expansion")
        parts = expansion.terms, expansion.words, expansion.nodes
        weights = np.array([weight for part in parts for weight in part.values()], float)
        _require(
            (np.isfinite(weights) & (weights >= 0)).all(),
            instance,
            "must return finite weights >= 0",
        )
        _require_string_lists([expansion.terms, expansion.words], 2, instance, "terms and words")
        _require(
            all(0 <= node < node_count for node in expansion.nodes),
            instance,
            "must name nodes that exist",
        )
        concurrent_results = thread_map(
            lambda repeated_query: instance.expand(repeated_query, corpus), [query] * 8, 4
        )
        _require(
            all(result == expansion for result in concurrent_results),
            instance,
            "must return the same expansion on every thread",
        )


def _generate_documents() -> list[str]:
    """Generate distinct texts that cycle through four topics."""
    random = Random(0)
    return [
        "The {} and the {} of my {} {} is not {} {}.".format(*random.sample(vocabulary.split(), 6))
        for vocabulary in _TOPIC_VOCABULARIES * 30
    ]


def _create_analyzer() -> Analyzer:
    return Analyzer(StandardTokenizer(), SnowballStemmer("en"), stop_words("en"))


def _create_component(factory: Factory, settings: Mapping[str, Any]) -> Any:
    """Instantiate as textsom does: with `language` if accepted, and JSON round-tripped settings."""
    context = {"language": "en"} if "language" in get_keyword_defaults(factory) else {}
    return factory(**context | json.loads(json.dumps(settings, default=str)))


def _require(condition: Any, component: Any, requirement: str) -> None:
    if not condition:
        raise AssertionError(
            f"{getattr(component, '__name__', type(component).__name__)}: {requirement}"
        )


def _require_numeric_arrays(instance: Any) -> dict[str, np.ndarray]:
    """Return a copy of the component's fitted state."""
    arrays = instance.arrays()
    is_numeric = isinstance(arrays, Mapping) and all(
        isinstance(name, str) and isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
        for name, array in arrays.items()
    )
    _require(is_numeric, instance, "must map names to numeric arrays in `arrays`")
    return {name: array.copy() for name, array in arrays.items()}


def _require_flag(instance: Any, name: str) -> None:
    _require(
        isinstance(getattr(instance, name, None), bool),
        instance,
        f"must set {name} to True or False",
    )


def _require_string_lists(
    lists: Any, expected_count: int, instance: Any, description: str
) -> list[list[str]]:
    _require(
        len(lists) == expected_count,
        instance,
        f"must return {expected_count} lists of {description}, not {len(lists)}",
    )
    is_valid = all(
        not isinstance(strings, str) and all(isinstance(x, str) for x in strings)
        for strings in lists
    )
    _require(is_valid, instance, f"must return {description} as lists of strings")
    return [list(strings) for strings in lists]


def _require_vectors(instance: Any, vectors: Any, row_count: int) -> np.ndarray:
    is_valid = isinstance(vectors, np.ndarray) and vectors.ndim == 2 and len(vectors) == row_count
    _require(
        is_valid and vectors.shape[1], instance, "must return a 2-D array with one row per text"
    )
    _require(vectors.dtype == np.float32, instance, f"must return float32, not {vectors.dtype}")
    _require(
        np.isfinite(vectors).all(), instance, "must return finite numbers, for empty texts too"
    )
    return vectors


def _are_close(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-5, atol=1e-6)
