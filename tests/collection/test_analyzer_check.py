"""A stemmer release that changes a single word of a collection is detected."""

import pytest

from textsom import Collection
from textsom.errors import PluginError
from textsom.protocols import Stems
from textsom.text.stemmers import SnowballStemmer


@pytest.mark.parametrize("language", ["en", "en,sv"])
def test_changed_stem_of_one_word_requires_reanalysis(tmp_path, monkeypatch, caplog, language):
    def stem_differently(stemmer, words):
        terms = stem(stemmer, words).terms
        return Stems([t + "x" if w == "added" else t for w, t in zip(words, terms, strict=True)])

    stem, directory = SnowballStemmer.stem, tmp_path / "c"
    texts = ["we added a printer", "the password expired"]
    Collection.build(texts, directory, language=language, map=False).search("added")
    assert "--reanalyze" not in caplog.text
    monkeypatch.setattr(SnowballStemmer, "stem", stem_differently)
    collection = Collection.open(directory)
    assert [hit.text for hit in collection.search("Added")] == texts[:1]
    assert "--reanalyze" in caplog.text
    with pytest.raises(PluginError, match="--reanalyze"):
        collection.add(["a new scanner"])
    collection.refit(reanalyze=True)
    assert collection.add(["a new scanner"]).added == len(collection.search("added")) == 1
