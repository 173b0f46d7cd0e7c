from collections.abc import Sequence

from textsom.protocols import Stems
from textsom.text.stemmers import SnowballStemmer

EXPANSIONS = {"pwd": "password", "acct": "account", "mtg": "meeting", "db": "database"}


class AbbreviationsStemmer:
    """Snowball stems, with each known abbreviation stemmed as the word that it stands for."""

    def __init__(self, language: str) -> None:
        self.snowball = SnowballStemmer(language)

    def stem(self, words: Sequence[str]) -> Stems:
        terms = self.snowball.stem([EXPANSIONS.get(word, word) for word in words]).terms
        return Stems(terms, extra=[[word] if word in EXPANSIONS else [] for word in words])
