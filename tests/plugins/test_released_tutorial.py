"""The plugin of the tutorial in release 0.1.0, which users have copied, still works."""

import unicodedata

from textsom import Collection, hookimpl, testing
from textsom.protocols import Stems
from textsom.registry import default_registry
from textsom.text.stemmers import SnowballStemmer


class AccentsStemmer:
    def __init__(self, language):
        self.snowball = SnowballStemmer(language)

    def stem(self, words):
        unaccented = self.snowball.stem([strip_accents(word) for word in words]).terms
        return Stems(self.snowball.stem(words).terms, extra=[[term] for term in unaccented])


def strip_accents(word):
    decomposed = unicodedata.normalize("NFD", word)
    return "".join(c for c in decomposed if not unicodedata.combining(c))


class TutorialPlugin:
    @hookimpl
    def textsom_stemmers(self):
        return {"accents": AccentsStemmer}


def test_accents_stemmer_matches_letters_that_filters_preserve(tmp_path, request):
    testing.check_stemmer(AccentsStemmer, language="fr")
    request.addfinalizer(default_registry.cache_clear)
    default_registry().add(TutorialPlugin())
    texts = ["el niño", "la playa"]
    collection = Collection.build(
        texts, tmp_path / "c", language="es", stemmer="accents", map=False
    )
    assert [hit.snippet.text for hit in collection.search("nino", expand="none")] == ["el niño"]
