import numpy as np

from textsom.text.analyzer import Analyzer
from textsom.text.stemmers import SnowballStemmer
from textsom.text.surface_forms import lookup_surface_forms, select_surface_forms
from textsom.text.tokenizers import StandardTokenizer

ANALYZER = Analyzer(StandardTokenizer(), SnowballStemmer("en"), ["the", "mine"])


def create_sample(text):
    stream = ANALYZER.create_stream([text], [""])
    return stream, *np.unique(stream.tokens, return_counts=True)


def test_lookup_sums_counts_across_streams():
    samples = [create_sample("studying " * 3 + "studies " * 2), create_sample("studies studies")]
    assert lookup_surface_forms(["studi"], samples[:1]) == {"studi": "studying"}
    assert lookup_surface_forms(["studi"], samples) == {"studi": "studies"}


def test_lookup_skips_stop_words_and_absent_terms():
    samples = [create_sample("the mine mine mining")]
    assert lookup_surface_forms(["the", "mine", "zebra"], samples) == {"mine": "mining"}
    assert lookup_surface_forms(["zebra"], samples) == lookup_surface_forms([], samples) == {}


def test_lookup_agrees_with_selection_over_whole_stream():
    sample = create_sample("NASA NASA Printer Printer printer jam jams cats cat")
    stream, terms = sample[0], list(sample[0].terms)
    expected = list(stream.words.take(select_surface_forms(stream, stream.count_words()).by_term))
    assert {"NASA", "printer"} <= set(expected)
    assert lookup_surface_forms(terms, [sample]) == dict(zip(terms, expected, strict=True))
