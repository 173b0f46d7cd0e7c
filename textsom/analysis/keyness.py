"""Keyness: the terms that distinguish a selection, and representative texts that contain them.

Terms are ranked by Dunning's (1993) log-likelihood ratio over weighted document frequencies.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textsom.index.index import Index
from textsom.kernels.compilation import kernel
from textsom.text.stream import TokenStream
from textsom.text.surface_forms import lookup_surface_forms

_WEIGHT_SCALE = 1 << 20
"""Fixed-point scale of row weights. Integer sums do not depend on the order of rows."""


@dataclass(frozen=True)
class KeynessParameters:
    """Tuning constants of keyword and quotation selection.

    They are heuristic defaults, not fitted to a benchmark.

    Attributes
    ----------
    min_row_counts : tuple of int
        Minimum document frequencies of a keyword, tried in order until enough terms qualify.
    min_candidate_count : int
        Terms required at the first threshold. At the later thresholds, one term is enough.
    scored_term_count : int
        Minimum number of top terms that are retained for scoring quotations.
    max_sample_size : int
        Maximum number of rows considered as quotations, which bounds the time of a profile.
    min_pivot_length : float
        Lower bound, in terms, of the pivot in the length normalization of quotations.
    redundancy_discount : float
        Factor applied to a term's weight each time a selected quotation contains it.
    """

    min_row_counts: tuple[int, ...] = (3, 2, 1)
    min_candidate_count: int = 5
    scored_term_count: int = 40
    max_sample_size: int = 2000
    min_pivot_length: float = 4.0
    redundancy_discount: float = 0.5


PARAMETERS = KeynessParameters()


@dataclass(frozen=True)
class DocumentFrequencies:
    """Document frequencies of all index terms within a set of rows.

    Attributes
    ----------
    weighted : ndarray of shape (term_count,)
        Total weight of the rows that contain each term, in units of ``1 / _WEIGHT_SCALE``.
    rows : ndarray of shape (term_count,)
        Number of rows that contain each term.
    total : int
        Total weight of the rows, in the units of `weighted`.
    """

    weighted: np.ndarray
    rows: np.ndarray
    total: int

    def __sub__(self, other: DocumentFrequencies) -> DocumentFrequencies:
        weighted, rows = self.weighted - other.weighted, self.rows - other.rows
        return DocumentFrequencies(weighted, rows, self.total - other.total)


class TermCounter:
    """Computes document frequencies for subsets of a dataset's rows.

    A subset costs time proportional to the smaller of it and its complement.

    Parameters
    ----------
    index : Index
        The index of the text field.
    documents : ndarray of shape (row_count,)
        Each row's document number, or -1 if it has no terms.
    weights : ndarray of shape (row_count,)
        Row weights.
    count_duplicates : bool
        If False, each row's weight is divided by the number of rows with an identical text.
    """

    def __init__(
        self, index: Index, documents: np.ndarray, weights: np.ndarray, count_duplicates: bool
    ) -> None:
        self.index = index
        self.documents = documents
        self.has_terms = documents >= 0
        self.word_terms = {
            id(segment): np.append(global_terms, np.int32(-1))[segment.stream.mask_stop_words()]
            for segment, global_terms in zip(index.segments, index.to_global, strict=True)
        }
        self.content_keys = np.append(index.keys, np.uint64(0))[documents]
        _, text_indices, duplicate_counts = np.unique(
            self.content_keys, return_inverse=True, return_counts=True
        )
        row_weights = weights if count_duplicates else weights / duplicate_counts[text_indices]
        self.fixed_weights = np.where(
            self.has_terms, np.rint(row_weights * _WEIGHT_SCALE), 0
        ).astype(np.int64)

    @cached_property
    def corpus_frequencies(self) -> DocumentFrequencies:
        return self._count_rows(np.flatnonzero(self.has_terms))

    def compute_frequencies(self, mask: np.ndarray) -> DocumentFrequencies:
        """Return the document frequencies within the rows of `mask`."""
        inside, outside = (
            np.flatnonzero(mask & self.has_terms),
            np.flatnonzero(~mask & self.has_terms),
        )
        if len(inside) <= len(outside):
            return self._count_rows(inside)
        return self.corpus_frequencies - self._count_rows(outside)

    def get_surface_forms(self, terms: np.ndarray) -> list[str]:
        """Return the most frequent surface form, over all rows, of each of `terms`."""
        term_texts = list(self.index.terms.take(terms))
        surface_forms = lookup_surface_forms(term_texts, self._word_counts)
        return [surface_forms[term] for term in term_texts if term in surface_forms]

    def select_representative_rows(
        self, rows: np.ndarray, terms: np.ndarray, scores: np.ndarray, count: int
    ) -> list[int]:
        """Greedily select rows with distinct texts that cover the keywords.

        Parameters
        ----------
        rows : ndarray of shape (candidate_count,)
            Candidate row indices.
        terms, scores : ndarray of shape (keyword_count,)
            Term ids and their keyness. A term's weight is discounted once a selected row has it.
        count : int
            Maximum number of rows to select.

        Returns
        -------
        list of int
            Row indices in order of selection.
        """
        if not len(rows) or count <= 0:
            return []
        term_positions = self._index_terms(terms)
        incidence = np.zeros((len(rows), len(terms)), bool)
        for segment, local_docs, positions in self.index.group_by_segment(self.documents[rows]):
            word_positions = term_positions[self.word_terms[id(segment)]]
            _fill_incidence(
                segment.content_stream.starts,
                segment.content_stream.tokens,
                word_positions,
                local_docs,
                positions,
                incidence,
            )
        lengths = self.index.lengths[self.documents[rows]]
        # Pivoted length normalization penalizes long texts without favouring one-word texts.
        length_norms = np.sqrt(
            lengths + max(PARAMETERS.min_pivot_length, float(np.median(lengths)))
        )
        term_weights, selected_rows = np.sqrt(scores), list[int]()
        is_candidate = np.ones(len(rows), bool)
        while is_candidate.any() and len(selected_rows) < count:
            row_scores = np.where(
                is_candidate, (incidence * term_weights).sum(axis=1) / length_norms, -1.0
            )
            best = int(row_scores.argmax())
            selected_rows.append(int(rows[best]))
            is_candidate &= self.content_keys[rows] != self.content_keys[rows[best]]
            term_weights = np.where(
                incidence[best], term_weights * PARAMETERS.redundancy_discount, term_weights
            )
        return selected_rows

    def _index_terms(self, terms: np.ndarray) -> np.ndarray:
        """Map each index term to its position in `terms`, or -1; a final -1 maps term id -1."""
        positions = np.full(len(self.index.terms) + 1, -1, np.int32)
        positions[terms] = np.arange(len(terms))
        return positions

    @cached_property
    def _word_counts(self) -> list[tuple[TokenStream, np.ndarray, np.ndarray]]:
        """Per segment: its token stream, the ids of the words that rows use, and their counts."""
        counts = []
        for segment, local_docs, _ in self.index.group_by_segment(self.documents[self.has_terms]):
            word_counts = np.zeros(len(segment.stream.words), np.int64)
            _count_words(
                segment.content_stream.starts,
                segment.content_stream.tokens,
                local_docs,
                word_counts,
            )
            word_ids = np.flatnonzero(word_counts)
            counts.append((segment.stream, word_ids, word_counts[word_ids]))
        return counts

    def _count_rows(self, rows: np.ndarray) -> DocumentFrequencies:
        sums = np.zeros((len(self.index.terms) + 1, 4), np.int64)
        for segment, local_docs, positions in self.index.group_by_segment(self.documents[rows]):
            stream, weights = segment.content_stream, self.fixed_weights[rows[positions]]
            sums[:, 0] = -1
            _count_terms(
                stream.starts,
                stream.tokens,
                self.word_terms[id(segment)],
                local_docs,
                weights,
                sums,
            )
        return DocumentFrequencies(
            sums[1:, 1].copy(), sums[1:, 2].copy(), int(self.fixed_weights[rows].sum())
        )


def compute_keyness(
    inside: DocumentFrequencies, outside: DocumentFrequencies, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rank the terms that are overrepresented in a selection.

    Parameters
    ----------
    inside, outside : DocumentFrequencies
        Frequencies in the selection and in the reference rows.
    count : int
        Number of keywords required. Up to ``max(count, scored_term_count)`` terms are returned.

    Returns
    -------
    terms : ndarray of shape (keyword_count,)
        Term ids by descending score.
    scores : ndarray of shape (keyword_count,)
        Log-likelihood ratio of the 2 x 2 table of rows with and without the term. If `outside`
        is empty, the proportion of rows that contain the term.
    """
    if inside.total == 0:
        return np.zeros(0, np.int64), np.zeros(0)
    # Lower the minimum document frequency only if too few terms reach it.
    for min_row_count in PARAMETERS.min_row_counts:
        terms = np.flatnonzero((inside.rows >= min_row_count) & (inside.weighted > 0))
        inside_df, outside_df = (
            inside.weighted[terms] / _WEIGHT_SCALE,
            outside.weighted[terms] / _WEIGHT_SCALE,
        )
        inside_total, outside_total = inside.total / _WEIGHT_SCALE, outside.total / _WEIGHT_SCALE
        is_overrepresented = (
            inside_df * outside_total > outside_df * inside_total
            if outside_total
            else inside_df > 0
        )
        is_first = min_row_count == PARAMETERS.min_row_counts[0]
        if is_overrepresented.sum() >= (PARAMETERS.min_candidate_count if is_first else 1):
            break
    terms, inside_df, outside_df = (
        terms[is_overrepresented],
        inside_df[is_overrepresented],
        outside_df[is_overrepresented],
    )
    scores = (
        _compute_log_likelihood(inside_df, inside_total)
        + _compute_log_likelihood(outside_df, outside_total)
        - _compute_log_likelihood(inside_df + outside_df, inside_total + outside_total)
        if outside_total
        else inside_df / inside_total
    )
    order = np.lexsort((terms, -scores))[: max(count, PARAMETERS.scored_term_count)]
    return terms[order], np.maximum(scores[order], 0.0)


def sample_rows(
    rows: np.ndarray, row_hashes: np.ndarray, size: int = PARAMETERS.max_sample_size
) -> np.ndarray:
    """Return the `size` rows with the smallest `row_hashes`, in hash order."""
    if len(rows) > size:
        rows = rows[np.argpartition(row_hashes[rows], size)[:size]]
    return rows[np.argsort(row_hashes[rows])]


def _compute_log_likelihood(successes: np.ndarray, trials: float) -> np.ndarray:
    """Return the binomial log-likelihood at the maximum likelihood estimate."""
    counts = np.maximum([successes, trials - successes], 1e-12)
    return np.asarray((counts * np.log(counts / trials)).sum(axis=0))


@kernel
def _count_terms(
    starts: np.ndarray,
    tokens: np.ndarray,
    word_terms: np.ndarray,
    documents: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Accumulate weighted and unweighted document frequencies into `sums`.

    ``sums[t + 1]`` holds the last document that contained term t, the weighted frequency and the
    unweighted frequency. Stop words go to ``sums[0]``. The loop is branchless, because the test
    for a first occurrence is unpredictable.
    """
    for i in range(len(documents)):
        weight = weights[i]
        for offset in range(starts[documents[i]], starts[documents[i] + 1]):
            row = np.uint32(word_terms[np.uint32(tokens[offset])] + 1)
            is_first = np.int64(sums[row, 0] != i)
            sums[row, 0] = i
            sums[row, 1] += weight * is_first
            sums[row, 2] += is_first


@kernel
def _count_words(
    starts: np.ndarray, tokens: np.ndarray, documents: np.ndarray, counts: np.ndarray
) -> None:
    for document in documents:
        for offset in range(starts[document], starts[document + 1]):
            counts[tokens[offset]] += 1


@kernel
def _fill_incidence(
    starts: np.ndarray,
    tokens: np.ndarray,
    word_positions: np.ndarray,
    documents: np.ndarray,
    rows: np.ndarray,
    incidence: np.ndarray,
) -> None:
    """Set ``incidence[rows[i], p]`` if document i contains the keyword at position p."""
    for i in range(len(documents)):
        for offset in range(starts[documents[i]], starts[documents[i] + 1]):
            if word_positions[tokens[offset]] >= 0:
                incidence[rows[i], word_positions[tokens[offset]]] = True
