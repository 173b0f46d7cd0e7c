"""Headline phrases, which lead a topic's keywords and so form its name.

A keyword such as *delete* does not say what a topic is about, and *delete my account* does. A
headline is an n-gram that contains a top keyword, recurs in the topic, and is rare outside it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textsom.labels.keywords import match_words
from textsom.labels.name_keywords import order_name_keywords
from textsom.labels.punctuation import TextReader
from textsom.labels.term_counts import group_by_set
from textsom.text import languages
from textsom.text.normalization import fold_case
from textsom.text.stream import TokenStream


@dataclass(frozen=True)
class HeadlineParameters:
    """Constants of `prepend_headlines`, set by reading names on BANKING77 and GitHub issues.

    Attributes
    ----------
    max_documents, max_tokens : int
        The documents that are read per topic, and the leading tokens per document.
    max_length : int
        The limit on a phrase's words, including stop words.
    min_documents, min_coverage
        The number and the proportion of the topic's documents that must contain a phrase.
    min_precision : float
        The topic's proportion of the documents with the phrase. Above 1/2, no two topics share one.
    word_bonus : float
        The relative score bonus of each content word between the first and the last.
    anchor_count, candidate_count, headline_count : int
        Per topic: the keywords of which a phrase must contain a word, the phrases that are checked
        against the source texts, and those that are selected.
    """

    max_documents: int = 300
    max_tokens: int = 40
    max_length: int = 5
    min_documents: int = 5
    min_coverage: float = 0.04
    min_precision: float = 0.51
    word_bonus: float = 0.5
    anchor_count: int = 3
    candidate_count: int = 8
    headline_count: int = 2


HEADLINES = HeadlineParameters()
_QUESTION_WORDS = frozenset({"how", "kuinka", "hur"})
"""Stop words that, like negations, change the next word's meaning: *how long*."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Candidate(NamedTuple):
    score: float
    length: int
    positions: np.ndarray
    """The phrase's first token in each of the topic's documents that contain it."""


def prepend_headlines(
    keywords: Sequence[Sequence[str]],
    stream: TokenStream,
    doc_topics: np.ndarray,
    language: str,
    read_texts: TextReader,
) -> list[list[str]]:
    """Put each topic's headline phrases before its keywords, and drop the keywords they contain.

    Parameters
    ----------
    keywords : sequence of sequence of str
        Each topic's keywords, best first.
    stream : TokenStream
        Documents in an order that depends only on their content.
    doc_topics : ndarray of shape (document_count,)
        Each document's topic, or -1.
    language : str
        Language codes, separated by commas. A phrase keeps the negation that precedes it.
    read_texts : callable
        Maps document indices to source texts. A phrase must occur in them verbatim.

    Returns
    -------
    list of list of str
        In the order of `order_name_keywords`.
    """
    starts, rows = group_by_set(doc_topics, len(keywords))
    rows = rows[np.arange(len(rows)) - starts[doc_topics[rows]] < HEADLINES.max_documents]
    sample = stream.take(rows)
    documents = np.repeat(np.arange(len(sample)), np.diff(sample.starts))
    candidates: list[list[_Candidate]] = [[] for _ in keywords]
    topic_sizes = np.diff(starts)
    for topic, candidate in _iter_candidates(sample, doc_topics[rows], topic_sizes, language):
        candidates[topic].append(candidate)

    def iter_phrases(topic: int) -> Iterator[tuple[str, set[int], set[str]]]:
        """Yield the verified phrases, their content terms and all their word forms, best first."""
        anchors = set(fold_case(" ".join(keywords[topic][: HEADLINES.anchor_count])).split())
        ranked = sorted(candidates[topic], key=lambda candidate: -candidate.score)
        for _, length, positions in ranked[: HEADLINES.candidate_count]:
            spans = sample.tokens[positions[:, None] + np.arange(length)]
            forms = [" ".join(sample.words[word] for word in span) for span in spans[:20].tolist()]
            phrase = Counter(forms).most_common(1)[0][0]
            words = set(fold_case(" ".join(forms)).split())
            if anchors & words:
                matches = [i for i, form in enumerate(forms) if form == phrase][:3]
                texts = read_texts(rows[documents[positions[matches]]])
                if 2 * sum(phrase in text for text in texts) > len(texts):
                    content_words = spans[0][~sample.word_stops[spans[0]]]
                    terms = set(sample.word_terms[content_words])
                    yield _truecase_phrase(phrase, forms, keywords[topic]), terms, words

    merged = [_merge_keywords(iter_phrases(topic), words) for topic, words in enumerate(keywords)]
    return order_name_keywords(merged, sample, doc_topics[rows])


def _truecase_phrase(phrase: str, forms: Sequence[str], keywords: Sequence[str]) -> str:
    """Remove a sentence-initial capital if the word has none in another form or in a keyword."""
    first_word, _, remainder = phrase.partition(" ")
    is_common_word = first_word.lower() in " ".join([*forms, *keywords]).split()
    return f"{first_word.lower()} {remainder}" if is_common_word and remainder.islower() else phrase


def _merge_keywords(
    phrases: Iterator[tuple[str, set[int], set[str]]], keywords: Sequence[str]
) -> list[str]:
    """Select phrases that share no term, and append the keywords that add a word."""
    headlines: list[str] = []
    used_terms: set[int] = set()
    used_words: set[str] = set()
    for phrase, terms, words in phrases:
        if not terms & used_terms:
            headlines.append(phrase)
            used_terms |= terms
            used_words |= words
        if len(headlines) == HEADLINES.headline_count:
            break
    others = [word for word in keywords if not used_words.issuperset(fold_case(word).split())]
    # A top keyword that no headline contains is more representative than they are.
    index = int(others[:1] == list(keywords[:1]))
    return [*others[:index], *headlines, *others[index:]][: len(keywords)]


def _iter_candidates(
    stream: TokenStream, doc_topics: np.ndarray, topic_sizes: np.ndarray, language: str
) -> Iterator[tuple[int, _Candidate]]:
    """Yield each n-gram that is frequent in one topic and specific to it, with that topic."""
    sample_sizes = np.bincount(doc_topics, minlength=len(topic_sizes))
    doc_weights = (topic_sizes / np.maximum(sample_sizes, 1))[doc_topics]
    min_counts = np.maximum(HEADLINES.min_coverage * sample_sizes, HEADLINES.min_documents)
    content_counts = np.append(0, np.cumsum(~stream.word_stops[stream.tokens]))
    for length, positions, documents, hashes in _iter_ngrams(stream, language):
        phrases = np.unique(hashes, return_inverse=True)[1]
        first = np.unique(phrases * len(stream) + documents, return_index=True)[1]
        positions, documents, phrases = positions[first], documents[first], phrases[first]
        totals = np.bincount(phrases, doc_weights[documents])
        # The documents are ordered by topic, so a topic's occurrences of a phrase are consecutive.
        pairs = phrases * len(topic_sizes) + doc_topics[documents]
        _, starts, counts = np.unique(pairs, return_index=True, return_counts=True)
        topics = doc_topics[documents[starts]]
        precisions = counts * doc_weights[documents[starts]] / totals[phrases[starts]]
        is_eligible = (counts >= min_counts[topics]) & (precisions >= HEADLINES.min_precision)
        for i in np.flatnonzero(is_eligible):
            occurrences = positions[starts[i] : starts[i] + counts[i]]
            inner_count = np.ptp(content_counts[occurrences[0] + np.array([1, length - 1])])
            bonus = 1 + HEADLINES.word_bonus * inner_count
            yield topics[i], _Candidate(counts[i] * precisions[i] * bonus, length, occurrences)


def _iter_ngrams(
    stream: TokenStream, language: str
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each length with the positions, documents and term hashes of its n-grams.

    An n-gram ends with a content word, and starts with one, a negation or a question word.
    """
    documents = np.repeat(np.arange(len(stream)), np.diff(stream.starts))
    offsets = np.arange(len(documents)) - stream.starts[documents]
    is_modifier = match_words(stream, languages.negations(language) | _QUESTION_WORDS)[
        stream.tokens
    ]
    is_content = ~stream.word_stops[stream.tokens] & ~is_modifier
    is_modified = np.roll(is_modifier, 1) & (offsets > 0)
    is_start = (is_content | is_modifier) & ~is_modified & (offsets < HEADLINES.max_tokens)
    terms = stream.terms.compute_hashes()[stream.word_terms[stream.tokens]]
    positions = np.flatnonzero(is_start)
    hashes = terms[positions]
    for length in range(2, HEADLINES.max_length + 1):
        is_inside = positions + length <= stream.starts[documents[positions] + 1]
        positions = positions[is_inside]
        last = positions + length - 1
        hashes = hashes[is_inside] * _HASH_MULTIPLIER + terms[last]
        is_valid = is_content[last] & (terms[last] != terms[positions])
        yield length, positions[is_valid], documents[positions[is_valid]], hashes[is_valid]
