"""Learning *formulas*: short recurring phrases that are unrelated to their texts' subjects.

Courtesies, closings, job titles and company names vary too much for any one of them to be common,
and share their line with the content once line breaks are lost. A repeated phrase of content
differs from them in that the texts which have it also resemble each other in their other words.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy import sparse

from textsom.preprocessors.frame_words import is_capitalized
from textsom.preprocessors.shingles import CLAUSE, COLON, LINE, NUMBER_HASH, HashedWords, Ranges


@dataclass(frozen=True)
class FormulaParameters:
    """Set by hand, with synthetic mail and the clean benchmark corpora in view.

    Attributes
    ----------
    min_text_share : float
        The share of the texts that must have a formula.
    max_similarity_ratio, max_standard_errors : float
        The mean cosine of a formula's texts, without their repeated phrases, is at most this many
        times that of all texts, plus this many standard errors.
    min_label_share, min_ubiquitous_share : float
        A phrase in this share of the texts is a formula in any corpus: before a colon, or anywhere.
    min_own_words, max_bare_share : int, float
        A phrase is content if over `max_bare_share` of its texts have under `min_own_words` others.
    min_sentence_words, min_bound_share : int, float
        A phrase of under `min_sentence_words` words needs one word that has `min_bound_share` of
        its uses in repeated phrases. This protects a product's name.
    min_run_words, min_affected_share : int, float
        Formulas are a trait of a corpus: `min_affected_share` of the texts must have a run of
        `min_run_words` words of formulas that ends a clause, or one between a form's labels.
    max_dominant_share : float
        One phrase is not a trait, so none may end over this share of the runs.
    """

    min_text_share: float = 0.003
    max_similarity_ratio: float = 1.6
    max_standard_errors: float = 2.0
    min_label_share: float = 0.15
    min_ubiquitous_share: float = 0.6
    min_own_words: int = 3
    max_bare_share: float = 0.3
    min_sentence_words: int = 4
    min_bound_share: float = 0.7
    min_run_words: int = 3
    min_affected_share: float = 0.1
    max_dominant_share: float = 0.8


PARAMETERS = FormulaParameters()


def list_phrases(words: HashedWords) -> Ranges:
    """Split the texts at punctuation, numbers and capitals, which may start a lost line."""
    data = words.texts.data
    is_number = words.hashes == NUMBER_HASH
    is_cut = words.boundaries >= CLAUSE
    is_cut[:-1] |= is_capitalized(data, words.byte_starts) | is_number
    is_cut[1:] |= (data.take(words.byte_ends, mode="clip") == ord(",")) | is_number
    is_cut[1:] |= (data.take(words.byte_ends + 1, mode="clip") == ord("-")) & (
        data.take(words.byte_ends, mode="clip") == ord(" ")
    )
    cuts = np.flatnonzero(is_cut)
    return words.hash_ranges(cuts[:-1], cuts[1:])


def select_formulas(
    words: HashedWords, phrases: Ranges, shares: np.ndarray, is_masked: np.ndarray
) -> Ranges:
    """Return the occurrences of formulas.

    Parameters
    ----------
    words : HashedWords
        A sample of distinct texts.
    phrases : Ranges
        The occurrences of the repeated phrases.
    shares : ndarray of shape (phrase_count,)
        The share of the texts that has each phrase.
    is_masked : ndarray of shape (word_count,)
        The words that are already known to be boilerplate.
    """
    groups = np.unique(phrases.hashes, return_inverse=True)[1]
    # A frequent subject precedes a colon in some texts too, but a label does in most.
    colon_counts = np.bincount(groups, words.boundaries[phrases.ends] == COLON)
    is_label = (2 * colon_counts > np.bincount(groups))[groups]
    is_common = shares >= np.where(
        is_label, PARAMETERS.min_label_share, PARAMETERS.min_ubiquitous_share
    )
    if (is_common & (words.hashes[phrases.starts] != NUMBER_HASH)).any():
        is_common &= _can_be_formula(words, phrases, groups, is_masked)
    is_masked = is_masked | words.cover(phrases.starts[is_common], phrases.ends[is_common])
    if _is_trait(words, phrases, is_masked):  # a cheap upper bound rejects clean text
        is_repeated = is_masked | words.cover(phrases.starts, phrases.ends)
        term_ids = np.unique(words.hashes, return_inverse=True)[1]
        is_formula = _is_unrelated(words, phrases, groups, term_ids, ~is_repeated)
        is_formula &= _can_be_formula(words, phrases, groups, is_masked)
        if _is_trait(words, phrases.select(is_formula), is_masked):
            return phrases.select(is_formula | is_common)
    return phrases.select(is_common)


def _can_be_formula(
    words: HashedWords, phrases: Ranges, groups: np.ndarray, is_masked: np.ndarray
) -> np.ndarray:
    """Exclude a phrase that is all that its texts say, and a short one of freely used words."""
    is_repeated = is_masked | words.cover(phrases.starts, phrases.ends)
    term_ids = np.unique(words.hashes, return_inverse=True)[1]
    bound_shares = np.bincount(term_ids, is_repeated) / np.bincount(term_ids)
    bound_counts = np.cumsum(np.append(0, bound_shares[term_ids] >= PARAMETERS.min_bound_share))
    has_bound_word = bound_counts[phrases.ends] > bound_counts[phrases.starts]
    is_own = ~is_repeated & (words.hashes != NUMBER_HASH)
    is_bare = np.bincount(words.documents, is_own) < PARAMETERS.min_own_words
    bare_shares = np.bincount(groups, is_bare[words.documents[phrases.starts]]) / np.bincount(
        groups
    )
    is_long = phrases.lengths >= PARAMETERS.min_sentence_words
    return (has_bound_word | is_long) & (bare_shares <= PARAMETERS.max_bare_share)[groups]


def _is_trait(words: HashedWords, phrases: Ranges, is_masked: np.ndarray) -> bool:
    starts, ends = words.find_runs(words.cover(phrases.starts, phrases.ends) & ~is_masked)
    precedes_mask = np.append(is_masked, False)[ends]
    is_sentence = (words.boundaries[ends] >= CLAUSE) | precedes_mask
    is_sentence &= ends - starts >= PARAMETERS.min_run_words
    is_value = (words.boundaries[starts] == COLON) & is_masked[starts - 1]
    is_value &= precedes_mask & (words.boundaries[ends] < LINE)
    ends = ends[is_sentence | is_value]
    affected_count = len(np.unique(words.documents[ends - 1]))
    if affected_count <= PARAMETERS.min_affected_share * len(words.texts):
        return False
    counts = np.unique(words.hashes[ends - 1], return_counts=True)[1]
    return bool(counts.max() <= PARAMETERS.max_dominant_share * len(ends))


def _is_unrelated(
    words: HashedWords,
    phrases: Ranges,
    groups: np.ndarray,
    term_ids: np.ndarray,
    is_own: np.ndarray,
) -> np.ndarray:
    """Return whether the texts of each phrase are dissimilar in their other words."""
    text_count = len(words.texts)
    shape = text_count, int(term_ids.max()) + 1
    # Rare names would relate the texts of one sender.
    all_phrases = list_phrases(words)
    singles = all_phrases.starts[all_phrases.lengths == 1]
    is_own = is_own.copy()
    is_own[singles[is_capitalized(words.texts.data, words.byte_starts[singles])]] = False
    vectors = _build_indicator(words.documents[is_own], term_ids[is_own], shape)
    idf = np.log(text_count / np.maximum(vectors.sum(axis=0), 1))
    vectors = vectors.multiply(idf).tocsr()
    norms = np.sqrt(vectors.power(2).sum(axis=1))
    vectors = vectors.multiply(1 / np.maximum(norms, 1e-9)[:, None]).tocsr()
    # The last group has all texts.
    group_ids = np.append(groups, np.full(text_count, groups.max() + 1))
    documents = np.append(words.documents[phrases.starts], np.arange(text_count))
    members = _build_indicator(group_ids, documents, (int(groups.max()) + 2, text_count))
    sizes = members @ (norms > 0).astype(float)
    centroids = members @ vectors
    centroids.data **= 2  # `power` would sort the indices first
    pair_sums = centroids.sum(axis=1) - sizes
    pair_counts = np.maximum(sizes * (sizes - 1), 1)
    similarities = pair_sums / pair_counts
    errors = vectors[1:].multiply(vectors[:-1]).sum(axis=1).std() / np.sqrt(pair_counts / 2)
    is_unrelated = similarities <= (
        PARAMETERS.max_similarity_ratio * similarities[-1] + PARAMETERS.max_standard_errors * errors
    )
    return is_unrelated[groups]


def _build_indicator(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape).sign()
