"""The stored form of a map's keywords, and its conversion to text. It does not import SciPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from textsom.kernels.string_arrays import StringArray, compute_row_starts
from textsom.text.surface_forms import join_words


def format_keywords(word_ids: np.ndarray, words: Sequence[str]) -> list[list[str]]:
    """Convert word ids of shape (set_count, keyword_count, 3), padded with -1, to strings."""
    return [
        [join_words([words[word] for word in row if word >= 0]) for row in rows if row[0] >= 0]
        for rows in word_ids.tolist()
    ]


@dataclass(frozen=True)
class MapLabels:
    """The keywords of a map's topics, and of its nodes on every layer, best first."""

    words: StringArray
    word_ids: Sequence[np.ndarray]
    """Per layer, then for the topics: indices into `words` of shape (sets, keywords, 3), or -1."""
    _cache: dict[int, list[list[str]]] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_word_ids(cls, word_ids: Sequence[np.ndarray], words: StringArray) -> MapLabels:
        """Drop the unused `words`, and renumber the others in order of first use."""
        flat_ids = np.concatenate([level.ravel() for level in word_ids])
        flat_ids = flat_ids[flat_ids >= 0]
        first_positions = np.full(len(words), len(flat_ids))
        first_positions[flat_ids[::-1]] = np.arange(len(flat_ids))[::-1]
        used_ids = flat_ids[np.sort(first_positions[first_positions < len(flat_ids)])]
        new_ids = np.full(len(words) + 1, -1, np.int32)
        new_ids[used_ids] = np.arange(len(used_ids))
        return cls(words.take(used_ids), [new_ids[level] for level in word_ids])

    @property
    def depth(self) -> int:
        return len(self.word_ids) - 2

    @property
    def topics(self) -> list[list[str]]:
        return self._format_level(self.depth + 1)

    def with_topics(self, keywords: Sequence[Sequence[str]]) -> MapLabels:
        """Return a copy with other topic keywords. Each phrase is stored as one word."""
        word_ids = np.full((len(keywords), max([1, *map(len, keywords)]), 3), -1, np.int32)
        phrases: list[str] = []
        for topic, topic_phrases in enumerate(keywords):
            first_id = len(self.words) + len(phrases)
            word_ids[topic, : len(topic_phrases), 0] = first_id + np.arange(len(topic_phrases))
            phrases += topic_phrases
        words = StringArray.concat([self.words, StringArray.from_strings(phrases)])
        return MapLabels.from_word_ids([*self.word_ids[:-1], word_ids], words)

    def get_layer_keywords(self, layer: int) -> list[list[str]]:
        """Return the keywords of each node of `layer` in row-major order; [] if it is empty."""
        return self._format_level(range(self.depth + 1)[layer])

    def get_node_keywords(self, layer: int, nodes: Sequence[int] | np.ndarray) -> list[list[str]]:
        """Return the keywords of the given `nodes`, without formatting the whole layer."""
        return format_keywords(self.word_ids[:-1][layer][np.asarray(nodes, np.intp)], self.words)

    def _format_level(self, level: int) -> list[list[str]]:
        if level not in self._cache:
            word_ids = self.word_ids[level]
            words = list(self.words) if word_ids.size > len(self.words) else self.words
            self._cache[level] = format_keywords(word_ids, words)
        return self._cache[level]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self.words.to_arrays("words") | {
            "shapes": np.array([level.shape for level in self.word_ids]),
            "keywords": np.concatenate([level.ravel() for level in self.word_ids]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> MapLabels:
        shapes = arrays["shapes"]
        levels = np.split(arrays["keywords"], compute_row_starts(shapes.prod(axis=1))[1:-1])
        word_ids = [level.reshape(shape) for level, shape in zip(levels, shapes, strict=True)]
        return cls(StringArray.from_arrays(arrays, "words"), word_ids)
