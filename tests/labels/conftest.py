import pytest

from textsom.text.analyzer import Analyzer
from textsom.text.languages import negations, stop_words
from textsom.text.stemmers import SnowballStemmer
from textsom.text.tokenizers import StandardTokenizer


@pytest.fixture(scope="session")
def create_stream():
    def analyze_texts(texts, language="en", titles=None, keep_negations=False):
        stop_list = stop_words(language) - (negations(language) if keep_negations else set())
        analyzer = Analyzer(StandardTokenizer(), SnowballStemmer(language), stop_list)
        return analyzer.create_stream(texts, titles or [""] * len(texts))

    return analyze_texts
