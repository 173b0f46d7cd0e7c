"""The display names of topics: users' names, or else unique names made of keywords."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from textsom.topics.topic_tree import TopicTree

NAME_KEYWORD_COUNT = 3
"""The limit on the keywords in a generated name, unless it needs more to be unique."""
_MAX_NAME_KEYWORDS = 6
_SUFFICIENT_WORD_COUNT = 3


def count_name_keywords(keywords: Sequence[str]) -> int:
    """Return how many of `keywords` form a name: the fewest that have three words together."""
    word_counts = accumulate(len(keyword.split()) for keyword in keywords[:NAME_KEYWORD_COUNT])
    return 1 + sum(count < _SUFFICIENT_WORD_COUNT for count in word_counts)


def build_topic_names(
    tree: TopicTree, leaf_keywords: Sequence[Sequence[str]], leaf_names: Sequence[str] | None = None
) -> dict[int, str]:
    """Name every topic of `tree`. No two names are equal.

    Parameters
    ----------
    tree : TopicTree
    leaf_keywords : sequence of sequence of str
        The keywords of each leaf, indexed by topic id.
    leaf_names : sequence of str, optional
        Default names of the leaves that replace the ones made of keywords.

    Returns
    -------
    dict of int to str
        Keywords are joined by commas for a leaf, and by slashes for a broad topic.
    """
    keywords = {
        record.id: tree.collect_keywords(record.id, leaf_keywords) for record in tree.records
    }

    def join_keywords(topic: int, count: int) -> str:
        separator = " / " if tree.list_children(topic) else ", "
        return separator.join(keywords[topic][:count]) or f"topic {topic}"

    def list_duplicates() -> list[int]:
        counts = Counter(names.values())
        return [t for t, name in names.items() if counts[name] > 1 and t not in tree.user_names]

    names = {topic: join_keywords(topic, NAME_KEYWORD_COUNT) for topic in keywords}
    names |= {t: join_keywords(t, count_name_keywords(keywords[t])) for t in tree.leaves}
    if leaf_names is not None:
        names |= {topic: leaf_names[topic] for topic in tree.leaves}
    names |= tree.user_names
    for count in range(NAME_KEYWORD_COUNT, _MAX_NAME_KEYWORDS + 1):
        names |= {topic: join_keywords(topic, count) for topic in list_duplicates()}
    return names | {topic: f"{names[topic]} ({topic})" for topic in list_duplicates()}
