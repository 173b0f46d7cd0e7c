"""The tuning parameters of keyword selection."""

from typing import NamedTuple


class KeywordParameters(NamedTuple):
    """Parameters of candidate selection, phrase extraction and the check against source texts.

    The values were set by hand, to give readable labels within a bounded build time. They were
    not fitted to a labeled data set. Kernels receive this tuple as an argument.
    """

    map_keywords: int = 10
    """Keywords per topic and per node."""
    fine_layer: int = 5
    fine_layer_keywords: int = 5
    """From `fine_layer` on, nodes are small and numerous, and get this many keywords."""
    spare_keywords: int = 4
    """Extra keywords that replace those which the check against source texts rejects."""
    max_documents: int = 2_000
    """Documents per set that `extract_keywords` reads. More would only reorder near ties."""
    min_term_limit: int = 200
    median_term_limit: int = 4
    """A document contributes at most max(`min_term_limit`, this times the median) terms."""
    candidates_per_keyword: int = 3
    max_candidates: int = 120
    """Candidate terms per set. Kernels store their ranks as int8, so the maximum is 127."""
    non_word_weight: float = 0.02
    """The score factor of a term without letters, or of more than `max_word_bytes`."""
    max_word_bytes: int = 60
    single_letter_weight: float = 0.1
    total_token_budget: int = 2_000_000
    min_token_budget: int = 2_000
    max_token_budget: int = 60_000
    """Tokens scanned for occurrences: the total is divided among the sets, within these bounds."""
    occurrences_per_document: int = 3
    """Sampled occurrences of a term per document. Small sets get more."""
    min_phrase_proportion: float = 0.4
    """A phrase replaces a term if it accounts for this proportion of the term's occurrences."""
    trigram_bonus: float = 0.25
    """The relative score bonus of a recurring three-word phrase."""
    min_keywords: int = 3
    """Terms that occur in only one document are used until a set has this many keywords."""
    max_checked_keywords: int = 1_500
    """Keywords, and as many phrases, that are checked against source texts. The fine layers of a
    large map come last and remain unchecked."""
    max_checked_characters: int = 20_000
    """The prefix of a source text that is searched."""


KEYWORD_PARAMETERS = KeywordParameters()
