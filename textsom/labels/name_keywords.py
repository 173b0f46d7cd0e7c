"""The order of a topic's keywords, of which the first few form its name."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from textsom.text.normalization import fold_case
from textsom.text.stream import TokenStream

_MIN_TITLE_COUNT = 2
_MIN_TITLE_PROPORTION = 0.03
_FRAGMENT = re.compile(r"[a-z][a-z0-9]?")
"""A keyword such as *py* or *v2*. An acronym has capitals."""
_WORD_PART = re.compile(r"[^\W_]+")


def order_name_keywords(
    keywords: Sequence[Sequence[str]], stream: TokenStream, doc_topics: np.ndarray
) -> list[list[str]]:
    """Move the keywords that would make a poor name behind the others.

    Those are fragments, keywords that repeat earlier ones, and keywords that the
    topic's titles do not use. Authors keep templates, markup and logs out of their titles.

    Parameters
    ----------
    keywords : sequence of sequence of str
        Each topic's keywords, best first.
    stream : TokenStream
        A sample of each topic's documents.
    doc_topics : ndarray of shape (document_count,)

    Returns
    -------
    list of list of str
    """
    titles: list[list[set[int]]] = [[] for _ in keywords]
    title_words: set[int] = set()
    for document in np.flatnonzero(stream.title_lengths):
        tokens = stream.tokens[stream.starts[document] :][: stream.title_lengths[document]]
        titles[doc_topics[document]].append(set(stream.word_terms[tokens].tolist()))
        title_words.update(tokens.tolist())
    word_ids = np.array(sorted(title_words), np.int32)
    forms = map(fold_case, stream.words.take(word_ids))
    terms = dict(zip(forms, stream.word_terms[word_ids].tolist(), strict=True))
    sizes = np.bincount(doc_topics, minlength=len(keywords))

    def is_in_titles(keyword: str, topic: int) -> bool:
        if 2 * len(titles[topic]) < sizes[topic]:
            return True
        keyword_terms = {terms.get(word, -1) for word in fold_case(keyword).split()}
        title_count = sum(keyword_terms <= title for title in titles[topic])
        return title_count >= max(_MIN_TITLE_COUNT, _MIN_TITLE_PROPORTION * len(titles[topic]))

    ordered = []
    for topic, words in enumerate(keywords):
        candidates = (w for w in words if not _FRAGMENT.fullmatch(w) and is_in_titles(w, topic))
        ordered.append([*dict.fromkeys([*_drop_repetitions(candidates), *words])])
    return ordered


def _drop_repetitions(keywords: Iterable[str]) -> list[str]:
    """Return the keywords that add a part, as *thirdparty* does not after *hadoop-thirdparty*."""
    selected, used_parts = [], set[str]()
    for keyword in keywords:
        parts = set(_WORD_PART.findall(fold_case(keyword)))
        if not parts or not parts <= used_parts:
            selected.append(keyword)
            used_parts |= parts
    return selected
