"""Detection of a tokenizer or stemmer that has changed since a collection was indexed.

The pipeline's fixed probe text detects broad changes. A release of a stemmer may change only a few
words, so the collection's most frequent words are stemmed again and compared with their stored
terms. This stores nothing, and so leaves no words of a purged document behind.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from textsom.index.index import Index
from textsom.text.analyzer import Analyzer, fold_case
from textsom.text.stemmers import SnowballStemmer
lazy from textsom.collection.snapshot import Snapshot


@dataclass(frozen=True)
class ProbeSizes:
    """The numbers of words to compare, chosen to cost little beside the operation that checks.

    Attributes
    ----------
    search, update : int
        With the built-in Snowball stemmer, which takes about a microsecond per word.
    plugin_divisor : int
        Divides both for other stemmers, which may take a millisecond per word.
    """

    search: int = 1_024
    update: int = 16_384
    plugin_divisor: int = 16


PROBE_SIZES = ProbeSizes()


def has_analyzer_changed(snapshot: Snapshot, *, for_update: bool) -> bool:
    """Return whether the installed analyzer disagrees with the terms that `snapshot` stores."""
    analyzer = snapshot.analyzer
    if not snapshot.pipeline.is_compatible_with(analyzer):
        return True
    word_count = PROBE_SIZES.update if for_update else PROBE_SIZES.search
    if not all(isinstance(a.stemmer, SnowballStemmer) for a in analyzer.analyzers):
        word_count //= PROBE_SIZES.plugin_divisor
    words, stored_terms = _sample_words(snapshot.index, word_count)
    if _has_contextual_lemmas(analyzer):
        return False
    installed_terms: dict[str, set[str]] = {}
    for language_analyzer in analyzer.analyzers:
        for word, term in _analyze_words(language_analyzer, words, in_bulk=for_update):
            installed_terms.setdefault(word, set()).add(term)
    return any(
        word in installed_terms and term not in installed_terms[word]
        for word, term in zip(words, stored_terms, strict=True)
    )


def reconcile_search_analyzer(snapshot: Snapshot) -> bool:
    """Return whether the analyzer has changed, and if so make queries use the stored terms."""
    analyzers = snapshot.analyzer.analyzers
    for analyzer in analyzers:
        analyzer.pin_terms({})  # the previous snapshot may have shared this analyzer
    has_changed = has_analyzer_changed(snapshot, for_update=False)
    for language_index, analyzer in enumerate(analyzers if has_changed else ()):
        analyzer.pin_terms(_collect_stored_terms(snapshot.index, language_index))
    return has_changed


def _analyze_words(analyzer: Analyzer, words: list[str], in_bulk: bool) -> list[tuple[str, str]]:
    """Return (word, term) pairs. The bulk path is faster, but has kernels to load."""
    if not in_bulk:
        return [(word.word, word.term) for word in analyzer.analyze_words(" ".join(words))]
    stream = analyzer.create_stream([" ".join(words)], [""], jobs=1)
    return list(zip(stream.words, stream.terms.take(stream.word_terms), strict=True))


def _collect_stored_terms(index: Index, language_index: int) -> dict[str, list[str]]:
    """Return the terms of each word in one language's documents, the most frequent first.

    A word has several if its lemma depends on the context.
    """
    term_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for segment in index.segments:
        stream = segment.stream
        if stream.languages is not None:
            stream = stream.take(np.flatnonzero(stream.languages == language_index))
        elif language_index:
            continue
        counts = np.bincount(stream.tokens)
        word_ids = np.flatnonzero(counts)
        words, terms = stream.words.take(word_ids), stream.terms.take(stream.word_terms[word_ids])
        for word, term, count in zip(words, terms, counts[word_ids].tolist(), strict=True):
            term_counts[fold_case(word)][term] += count
    return {word: [term for term, _ in c.most_common()] for word, c in term_counts.items()}


def _has_contextual_lemmas(analyzer: Analyzer) -> bool:
    return analyzer.tokenizer.tokenize(["word"]).lemmas is not None


def _sample_words(index: Index, word_count: int) -> tuple[list[str], list[str]]:
    """Return the words of the most frequent terms, and their terms, from the oldest segments."""
    words: list[str] = []
    terms: list[str] = []
    for segment in index.segments:
        stream = segment.stream
        sample_size = min(word_count - len(words), len(stream.words))
        if sample_size:
            frequencies = segment.arrays["occurrences"][stream.word_terms]
            word_ids = np.argpartition(frequencies, -sample_size)[-sample_size:]
            words += stream.words.take(word_ids)
            terms += stream.terms.take(stream.word_terms[word_ids])
    return words, terms
