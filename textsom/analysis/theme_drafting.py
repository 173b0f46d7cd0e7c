"""Drafting of codes from a map: the words that separate its topics, with their wordings joined.

A topic holds a whole answer, but an answer can mention several themes, so a theme is a word set.
Themes are selected by information gain about the topics (Yang and Pedersen, 1997), and a word that
mostly occurs with a commoner theme is subsumed by it (Sanderson and Croft, 1999).
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from textsom.analysis.codebook import Code
from textsom.analysis.theme_vocabulary import Expression, ThemeVocabulary
from textsom.labels.punctuation import is_joined_phrase
from textsom.text.stream import TokenStream
from textsom.text.thesaurus import GENERIC_WORDS, SYNONYM_SETS
from textsom.text.wordings import is_same_root

_QUESTION_EXAMPLES = re.compile(
    r"\([^()]*\)|\b(?:e\.g\.|for example|such as|esim\b|esimerkiksi|kuten\b).*", re.IGNORECASE
)
"""The words of these parts of a question are possible answers."""
_MIN_QUESTION_WORD_COUNT = 3
_PHRASE_CHECK_COUNT = 10
"""The number of texts in which a phrase's punctuation is checked."""


@dataclass(frozen=True)
class ThemeParameters:
    """Set by hand, with the drafts of six public surveys in view; no benchmark tunes them.

    Attributes
    ----------
    max_theme_count : int
        The size of a draft, unless the maps have more topics.
    min_count, min_share : int, float
        The number and the proportion of texts that must have a theme's leading word.
    max_candidate_count : int
        Only this many of the commonest words can lead a theme.
    max_word_count : int
        The number of words in a query.
    significance : float
        The level of the G-test of a theme's association with the topics.
    subsumption, subsumption_lift : float
        A word is subsumed by a theme that occurs in this proportion of its texts, if that exceeds
        the theme's overall proportion by `subsumption_lift`.
    min_leading_share, min_content_share : float
        Of a theme's texts, the proportions that must have its words other than at the end of a
        compound, and other than in masked text, such as a form's headings.
    phrase_coverage, name_coverage : float
        A phrase can replace a word if it is in the first proportion of the word's texts. From the
        second, a phrase or a compound names the word's theme.
    sample_size : int
        The number of texts that are read from each text field.
    """

    max_theme_count: int = 25
    min_count: int = 3
    min_share: float = 0.005
    max_candidate_count: int = 1000
    max_word_count: int = 8
    significance: float = 0.01
    subsumption: float = 0.9
    subsumption_lift: float = 0.4
    min_leading_share: float = 0.6
    min_content_share: float = 1 / 3
    phrase_coverage: float = 0.5
    name_coverage: float = 0.7
    sample_size: int = 10_000


PARAMETERS = ThemeParameters()


@dataclass(frozen=True)
class _Theme:
    """A candidate code. `terms` starts with the leading one, and `mask` is over the sample."""

    name: str
    terms: list[int]
    clauses: list[str]
    mask: np.ndarray

    @property
    def query(self) -> str:
        return " OR ".join(self.clauses)


class _Sample:
    """A sample of the documents of `snapshots` that have a visible topic, with its index."""

    def __init__(self, snapshots: Sequence[Any]) -> None:
        self._parts: list[tuple[Any, np.ndarray]] = []
        streams, topics, offset = [], [], 0
        for snapshot in snapshots:
            index, stored = snapshot.index, snapshot.require_topics()
            is_visible = np.isin(stored.doc_topics, stored.tree.visible_leaves)
            docs = np.flatnonzero(index.live & is_visible)
            order = np.argsort(index.get_ids(docs).compute_hashes(), kind="stable")
            docs = docs[order[: PARAMETERS.sample_size]]
            self._parts.append((snapshot, docs))
            streams.append(index.get_content_stream(docs).compact())
            topics.append(stored.doc_topics[docs] + offset)
            offset += stored.tree.next_id
        self.stream = TokenStream.concat(streams)
        self.topics = np.unique(np.concatenate(topics), return_inverse=True)[1]

    def count_matches(self, query: str) -> int:
        """Count the documents that a code with `query` would mark."""
        masks = (s.searcher.match_documents(query, syntax=True)[docs] for s, docs in self._parts)
        return sum(int(mask.sum()) for mask in masks)

    def iter_texts(self, documents: np.ndarray) -> Iterator[str]:
        """Yield the title and the text of each of `documents`."""
        for snapshot, docs in self._parts:
            local_docs = docs[documents[(documents >= 0) & (documents < len(docs))]]
            if len(local_docs):
                titles, texts = snapshot.index.get_titles, snapshot.index.get_texts
                yield from map("{}. {}".format, titles(local_docs), texts(local_docs), strict=True)
            documents = documents - len(docs)


def draft_codes(snapshots: Sequence[Any], questions: Sequence[str] = ()) -> dict[str, Code]:
    """Draft a code for each theme of one or more pooled text fields, the commonest first.

    Parameters
    ----------
    snapshots : sequence of Snapshot
        The text fields. Each must have a map.
    questions : sequence of str
        The titles and column names of open questions. Answers repeat their words, so those lead no
        theme. A text of under three words is a heading or an identifier, and is ignored.

    Returns
    -------
    dict of str to Code
        Keyed by the theme's leading word or phrase.
    """
    sample = _Sample(snapshots)
    if not len(sample.stream):
        return {}
    languages = sorted({code for s in snapshots for code in s.pipeline.language_codes})
    vocabulary = ThemeVocabulary(sample.stream, languages)

    def find_terms(text: str) -> list[int]:
        terms = (t for word in snapshots[0].analyzer.analyze_words(text) for t in word.all_terms)
        return [vocabulary.term_ids[term] for term in terms if term in vocabulary.term_ids]

    sentences = (q for q in questions if len(q.split()) >= _MIN_QUESTION_WORD_COUNT)
    excluded_texts = [_QUESTION_EXAMPLES.sub(" ", sentence) for sentence in sentences]
    excluded_texts += [GENERIC_WORDS.get(language, "") for language in languages]
    synonym_sets = (s for code in languages for s in SYNONYM_SETS.get(code, "").split(","))
    synonyms = {term: terms for terms in map(find_terms, synonym_sets) for term in terms}
    themes = _group_terms(vocabulary, {*find_terms(" ".join(excluded_texts))}, synonyms)
    count = max(PARAMETERS.max_theme_count, int(sample.topics.max()) + 1)
    # The checks that read the index and the texts run only on a shortlist.
    themes = _select_informative(themes, sample.topics, 2 * count)
    themes = _join_phrases(
        [t for t in themes if _is_precise(t, vocabulary, sample)], vocabulary, sample
    )
    return {t.name: Code(t.query) for t in _select_informative(themes, sample.topics, count)}


def _group_terms(
    vocabulary: ThemeVocabulary, excluded_terms: set[int], synonyms: dict[int, list[int]]
) -> list[_Theme]:
    """Return a theme for each set of wordings. Commoner terms choose their wordings first."""
    frequencies, terms = vocabulary.frequencies, vocabulary.terms
    # Of words that always occur together, the first is usually the subject.
    order = sorted(
        vocabulary.words.keys() - excluded_terms,
        key=lambda t: (-frequencies[t], vocabulary.mean_positions[t], t),
    )
    terms_by_prefix = defaultdict(list)
    for term in order:
        terms_by_prefix[terms[term][:2]].append(term)
    min_count = max(PARAMETERS.min_count, PARAMETERS.min_share * len(vocabulary.stream))
    leaders = [
        term
        for term in order[: PARAMETERS.max_candidate_count]
        if frequencies[term] >= min_count and vocabulary.word_counts[term] >= PARAMETERS.min_count
    ]
    themes: list[_Theme] = []
    masks, shares = np.zeros((len(leaders), len(vocabulary.stream)), bool), np.zeros(len(leaders))
    assigned = set(excluded_terms)
    synonyms = vocabulary.find_closed_compounds(leaders) | synonyms
    for leader in (term for term in leaders if term not in assigned):
        roots = {leader, *synonyms.get(leader, ())} - assigned
        documents = np.concatenate([vocabulary.get_documents(root) for root in roots])
        overlaps = masks[: len(themes), documents].mean(axis=1)
        thresholds = np.maximum(PARAMETERS.subsumption, shares + PARAMETERS.subsumption_lift)
        if (overlaps >= thresholds[: len(themes)].clip(max=1)).any():
            continue
        wordings = roots.union(
            term
            for root in roots
            for term in terms_by_prefix[terms[root][:2]]
            if term not in assigned and is_same_root(terms[root], terms[term], vocabulary.languages)
        )
        assigned |= wordings
        others = sorted(wordings - {leader}, key=lambda term: (-frequencies[term], term))
        theme = _create_theme(vocabulary, [leader, *others], masks[len(themes)])
        shares[len(themes)] = theme.mask.mean()
        themes.append(theme)
    return themes


def _create_theme(vocabulary: ThemeVocabulary, wordings: list[int], mask: np.ndarray) -> _Theme:
    """Join those of `wordings` that add documents, and mark the documents in the empty `mask`."""
    terms: list[int] = []
    for term in wordings:
        documents = vocabulary.get_documents(term)
        if len(terms) < PARAMETERS.max_word_count and not mask[documents].all():
            mask[documents] = True
            terms.append(term)
    words = [vocabulary.words[term] for term in terms]
    return _Theme(words[0].lower(), terms, words, mask)


def _select_informative(themes: list[_Theme], topics: np.ndarray, count: int) -> list[_Theme]:
    """Return up to `count` themes with the highest significant gain, the commonest first."""
    gains = np.array([_compute_information_gain(theme.mask, topics) for theme in themes])
    if topics.max() > 0:
        p_values = special.chdtrc(topics.max(), 2 * len(topics) * gains)
        gains[p_values > PARAMETERS.significance] = -1
    best = np.argsort(-gains.round(10), kind="stable")
    indices = best[gains[best] >= 0][:count].tolist()
    return [themes[i] for i in sorted(indices, key=lambda i: (-themes[i].mask.sum(), i))]


def _is_precise(theme: _Theme, vocabulary: ThemeVocabulary, sample: _Sample) -> bool:
    documents = [vocabulary.get_documents(term, is_leading=True) for term in theme.terms]
    leading_count, content_count = len(np.unique(np.concatenate(documents))), theme.mask.sum()
    return bool(
        leading_count >= PARAMETERS.min_leading_share * content_count
        and content_count >= PARAMETERS.min_content_share * sample.count_matches(theme.query)
    )


def _join_phrases(
    themes: list[_Theme], vocabulary: ThemeVocabulary, sample: _Sample
) -> list[_Theme]:
    """Name, replace or drop each of `themes`, the commonest first, by its dominant expression.

    "check" is named "background check". After "security", "social" becomes the phrase "social
    security". After "health", most of whose texts have "health care", "care" is dropped.
    """
    results: list[_Theme] = []
    for theme in themes:
        if (phrase := _find_dominant_phrase(theme, vocabulary, sample)) is None:
            results.append(_name_by_compound(theme, vocabulary))
            continue
        name = " ".join(phrase.words)
        partner = next((t for t in results if not {*phrase.terms}.isdisjoint(t.terms)), None)
        if partner is None:
            is_named = _compute_coverage(phrase, theme) >= PARAMETERS.name_coverage
            results.append(replace(theme, name=name) if is_named else theme)
        elif sample.count_matches(f'"{name}"') < PARAMETERS.phrase_coverage * partner.mask.sum():
            mask = np.isin(np.arange(len(theme.mask)), phrase.documents)
            results.append(replace(theme, name=name, clauses=[f'"{name}"'], mask=mask))
    return results


def _compute_coverage(expression: Expression, theme: _Theme) -> float:
    return float(theme.mask[expression.documents].sum() / theme.mask.sum())


def _find_dominant_phrase(
    theme: _Theme, vocabulary: ThemeVocabulary, sample: _Sample
) -> Expression | None:
    """Return a pair with the leading word that most of the texts have, and not as list items."""
    for phrase in vocabulary.iter_phrases(theme.terms[0]):
        if _compute_coverage(phrase, theme) < PARAMETERS.phrase_coverage:
            break
        texts = sample.iter_texts(phrase.documents[:_PHRASE_CHECK_COUNT])
        votes = [is_joined_phrase(phrase.words, text) for text in texts]
        if votes.count(True) > votes.count(False):
            return phrase
    return None


def _name_by_compound(theme: _Theme, vocabulary: ThemeVocabulary) -> _Theme:
    """Name `theme` by the compound that most of its texts have, if there is one."""
    compound = vocabulary.find_commonest_compound(theme.terms[0])
    if compound is None or _compute_coverage(compound, theme) < PARAMETERS.name_coverage:
        return theme
    clauses = list(dict.fromkeys([*compound.words, *theme.clauses]))
    return replace(theme, name=clauses[0].lower(), clauses=clauses)


def _compute_information_gain(mask: np.ndarray, topics: np.ndarray) -> float:
    """Return the mutual information of `mask` and `topics` in nats, or 0 for a constant mask."""
    joint = np.bincount(2 * topics + mask, minlength=2 * topics.max() + 2).reshape(-1, 2) / len(
        mask
    )
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return max(float(special.rel_entr(joint, independent).sum()), 0.0)
