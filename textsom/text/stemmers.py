"""The built-in stemmers."""

from collections.abc import Sequence

import Stemmer

from textsom.protocols import Stems
from textsom.text.languages import SNOWBALL_ALGORITHMS


class SnowballStemmer:
    """The Snowball stemmer of a language, through PyStemmer.

    Parameters
    ----------
    language : str
        An ISO 639-1 code. If Snowball has no algorithm for it, words are returned unchanged.
    """

    def __init__(self, language: str) -> None:
        self.algorithm = SNOWBALL_ALGORITHMS.get(language)

    def stem(self, words: Sequence[str]) -> Stems:
        if self.algorithm is None:
            return Stems(words)
        # Stemmer objects are not thread-safe, and are cheap to construct with a cache size of 0.
        return Stems(Stemmer.Stemmer(self.algorithm, 0).stemWords(words))


class NoStemmer:
    """The identity stemmer: every word is its own term."""

    def stem(self, words: Sequence[str]) -> Stems:
        return Stems(words)
