"""Keyword selection for sets of documents: nodes, topics, or a selection and its complement."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from textsom.errors import PluginError
from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import StringArray
from textsom.labels.label_store import format_keywords
from textsom.labels.parameters import KEYWORD_PARAMETERS, KeywordParameters
from textsom.labels.phrases import (
    FIELD_COUNT,
    FIRST_LETTER_BYTE,
    MAX_PHRASE_LENGTH,
    StreamArrays,
    extract_phrases,
)
from textsom.labels.punctuation import TextReader, verify_keywords
from textsom.labels.term_counts import aggregate_term_counts, count_document_terms, group_by_set
from textsom.protocols import Labeler, NodeTerms
from textsom.text import languages
from textsom.text.stream import TokenStream
from textsom.text.surface_forms import select_surface_forms


def extract_keywords(
    stream: TokenStream,
    set_ids: np.ndarray,
    set_count: int,
    labeler: Labeler,
    *,
    shape: tuple[int, int] | None = None,
    count: int = 10,
    language: str | None = None,
    read_texts: TextReader | None = None,
) -> list[list[str]]:
    """Extract the keywords that distinguish each set of documents from the others.

    Parameters
    ----------
    stream : TokenStream
        Distinct documents, in an order that depends only on their content.
    set_ids : ndarray of shape (document_count,)
        The set of each document, or -1 to omit it.
    set_count : int
    labeler : Labeler
        Scores the terms.
    shape : (int, int), optional
        The lattice shape, if the sets are the nodes of a layer.
    count : int, default 10
        The maximum number of keywords per set.
    language : str, optional
        If given, negations that are not stop words stay attached to the words that they negate.
    read_texts : callable, optional
        Maps document indices to source texts. If given, keywords are checked against their
        punctuation and URLs.

    Returns
    -------
    list of list of str
        The keywords of each set, best first.
    """
    set_ids = np.asarray(set_ids)
    starts, rows = group_by_set(set_ids, set_count)
    rows = rows[np.arange(len(rows)) - starts[set_ids[rows]] < KEYWORD_PARAMETERS.max_documents]
    stream, set_ids = stream.take(rows), set_ids[rows]
    set_terms = aggregate_term_counts(count_document_terms(stream), set_ids, set_count, shape)
    records = KeywordSelector(stream, labeler, language).select_keywords(
        set_terms, set_ids, count + KEYWORD_PARAMETERS.spare_keywords
    )
    read_sample = read_texts and (lambda indices: read_texts(rows[indices]))
    (records,), words = verify_keywords([records], stream.words, read_sample)
    return format_keywords(records[:, :count], words)


class KeywordSelector:
    """Selects keywords from one stream, for any number of partitions of its documents."""

    def __init__(self, stream: TokenStream, labeler: Labeler, language: str | None) -> None:
        self.labeler = labeler
        self.surface_forms = select_surface_forms(stream, stream.count_words())
        self.term_priors = _compute_term_priors(
            stream.terms.data, stream.terms.starts, KEYWORD_PARAMETERS
        )
        self.stream_arrays = StreamArrays(
            stream.tokens,
            stream.starts,
            stream.title_lengths,
            stream.word_terms,
            stream.word_stops,
            match_words(stream, languages.negations(language) if language else ())
            & ~stream.word_stops,
            self.surface_forms.by_word,
            self.surface_forms.by_term,
            stream.terms.data,
            stream.terms.starts,
        )

    def select_keywords(self, nodes: NodeTerms, set_ids: np.ndarray, count: int) -> np.ndarray:
        """Return keyword records (see `phrases`) of shape (set_count, count, FIELD_COUNT)."""
        parameters, set_count = KEYWORD_PARAMETERS, len(nodes.sizes)
        scores, frequencies = _unpack_csr(self._score_terms(nodes)), _unpack_csr(nodes.documents)
        candidate_count = min(parameters.candidates_per_keyword * count, parameters.max_candidates)
        terms = np.full((set_count, candidate_count), -1, np.int32)
        support = np.zeros(terms.shape, np.float32)
        _select_top_terms(scores, frequencies, self.term_priors, terms, support)
        records = np.full((set_count, count, FIELD_COUNT), -1, np.int32)
        budget = parameters.total_token_budget // max(1, set_count)
        budget = min(max(budget, parameters.min_token_budget), parameters.max_token_budget)
        set_documents = group_by_set(set_ids, set_count)
        extract_phrases(
            self.stream_arrays, *set_documents, terms, support, budget, parameters, records
        )
        self._truecase_phrases(records.reshape(-1, FIELD_COUNT)[:, :MAX_PHRASE_LENGTH])
        return records

    def _score_terms(self, nodes: NodeTerms) -> sparse.csr_array:
        scores = self.labeler.score(nodes)
        if not sparse.issparse(scores) or scores.shape != nodes.counts.shape:
            labeler_type = type(self.labeler)
            raise PluginError(
                f"{labeler_type.__module__}.{labeler_type.__name__} must return a sparse array "
                f"of shape {nodes.counts.shape}. Test it with textsom.testing.check_labeler."
            )
        return scores.tocsr()

    def _truecase_phrases(self, phrases: np.ndarray) -> None:
        """Remove sentence-initial capitals in place: *good food*, but *New York*."""
        rows = np.flatnonzero(phrases[:, 1] >= 0)
        words = phrases[rows]
        truecased = np.where(words >= 0, self.surface_forms.by_word[words], -1)
        is_lowercase = (self.surface_forms.is_lowercase[truecased] | (words < 0)).all(axis=1)
        is_proper_name = ~(is_lowercase | self.surface_forms.is_lowercase[words[:, 1]])
        phrases[rows] = np.where(is_proper_name[:, None], words, truecased)


def _unpack_csr(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    terms = np.asarray(matrix.indices, np.int32)
    return matrix.indptr.astype(np.int64), terms, np.asarray(matrix.data, np.float32)


def match_words(stream: TokenStream, words: Iterable[str]) -> np.ndarray:
    """Return a mask of the stream's words that equal one of `words`, in any common casing."""
    variants = [case(word) for word in words for case in (str, str.capitalize, str.upper)]
    if not variants:
        return np.zeros(len(stream.words), bool)
    return np.isin(
        stream.words.compute_hashes(), StringArray.from_strings(variants).compute_hashes()
    )


@kernel
def _compute_term_priors(
    data: np.ndarray, starts: np.ndarray, parameters: KeywordParameters
) -> np.ndarray:
    """Return a score factor per term that penalizes numbers, single letters and hashes."""
    priors = np.ones(len(starts) - 1, np.float32)
    for term in range(len(priors)):
        letter_count, length = 0, starts[term + 1] - starts[term]
        for offset in range(starts[term], starts[term + 1]):
            letter_count += data[offset] >= FIRST_LETTER_BYTE
        if letter_count == 0 or length > parameters.max_word_bytes:
            priors[term] = parameters.non_word_weight
        elif length == 1:
            priors[term] = parameters.single_letter_weight
    return priors


@kernel
def _select_top_terms(
    scores: tuple,
    frequencies: tuple,
    priors: np.ndarray,
    top_terms: np.ndarray,
    support: np.ndarray,
) -> None:
    """Fill `top_terms` and their document counts `support` for each set, by insertion sort.

    Terms in at least two of the set's documents rank before all others. Ties go to the lower id.
    """
    starts, terms, values = scores
    frequency_starts, frequency_terms, frequency_values = frequencies
    document_counts, width = np.zeros(len(priors), np.float32), top_terms.shape[1]
    top_scores = np.empty(width)
    for set_id in range(len(top_terms) if width else 0):
        entries = range(
            np.uint64(frequency_starts[set_id]), np.uint64(frequency_starts[set_id + 1])
        )
        for entry in entries:
            document_counts[np.uint32(frequency_terms[entry])] = frequency_values[entry]
        for rank in range(width):
            top_scores[rank] = 0.0
        for entry in range(np.uint64(starts[set_id]), np.uint64(starts[set_id + 1])):
            term = np.uint32(terms[entry])
            score = values[entry] * priors[term] * (1.0 if document_counts[term] > 1 else 1e-30)
            if score > top_scores[width - 1] and document_counts[term] > 0:
                rank = width - 1
                while rank > 0 and score > top_scores[rank - 1]:
                    top_scores[rank], top_terms[set_id, rank] = (
                        top_scores[rank - 1],
                        top_terms[set_id, rank - 1],
                    )
                    rank -= 1
                top_scores[rank], top_terms[set_id, rank] = score, term
        for rank in range(width):
            support[set_id, rank] = (
                document_counts[top_terms[set_id, rank]] if top_terms[set_id, rank] >= 0 else 0
            )
        for entry in entries:
            document_counts[np.uint32(frequency_terms[entry])] = 0
