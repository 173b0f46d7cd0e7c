"""The word map in both codings, and the WEBSOM encoder."""

from itertools import combinations

import numpy as np
import pytest

from textsom.encoders.websom import WebsomEncoder
from textsom.encoders.word_map import WordMap, fit_word_map
from textsom.errors import InputError
from textsom.text.stream import TextBatch

DAYS = ["Monday", "Tuesday", "Friday", "Sunday"]
NAMES = ["Anna", "Boris", "Chen", "Dora"]
FOODS = ["rice", "soup", "bread", "fish"]


@pytest.fixture(scope="module")
def texts():
    return [f"{n} ate some {f} for lunch on {d}" for n in NAMES for f in FOODS for d in DAYS]


def find_neighbor_words(word_map, term, k):
    return {
        word_map.surface_forms[term_index] for term_index, _ in word_map.find_neighbors(term, k)
    }


def test_words_with_similar_contexts_are_neighbors(create_stream, texts):
    word_map = fit_word_map(create_stream(texts))
    for words in (DAYS, NAMES, FOODS):
        assert find_neighbor_words(word_map, words[0].lower(), 3) == set(words[1:])
    assert "for" not in list(word_map.terms)
    assert word_map.counts[word_map.terms.find(["soup"])] == 16
    assert word_map.find_neighbors("unheard") == []
    assert sorted(word_map.list_node_words(0, 2)[0]) == ["ate", "lunch"]


def test_spelling_features_group_typos_and_handle_unknown_words(create_stream):
    stream = create_stream(["printer prnter printre keyboard keybaord monitor moniter cable"], "xx")
    word_map = fit_word_map(stream, coding="spelling")
    assert find_neighbor_words(word_map, "printer", 2) == {"prnter", "printre"}
    assert find_neighbor_words(word_map, "keybord", 2) == {"keyboard", "keybaord"}


@pytest.mark.parametrize("coding", ["context", "spelling"])
def test_word_map_is_invariant_to_threads_and_serialization(create_stream, texts, coding):
    first = fit_word_map(create_stream(texts), coding=coding, layers=3, jobs=1)
    renumbered = create_stream(texts[::-1]).take(np.arange(len(texts))[::-1])
    second = WordMap.from_arrays(
        fit_word_map(renumbered, coding=coding, layers=3, jobs=2).to_arrays()
    )
    assert second.coding_name == coding
    assert (first.nodes == second.nodes).all()
    assert first.find_neighbors("soup") == second.find_neighbors("soup")


def test_default_layer_depends_on_classes_not_vocabulary_size(create_stream):
    rng = np.random.default_rng(0)
    texts = [
        f"before{word % 6}x{rng.integers(8)} word{word} after{word % 6}x{rng.integers(8)}"
        for word in np.repeat(np.arange(3000), 6)
    ]
    word_map = fit_word_map(create_stream(texts))
    assert 2 <= word_map.default_layer < word_map.layer
    assert len(word_map.list_node_words()) == 4**word_map.default_layer


def test_fewer_than_two_terms_yield_no_map(create_stream):
    assert fit_word_map(create_stream(["the word", "word", ""])) is None
    assert find_neighbor_words(fit_word_map(create_stream(["two words"])), "word", 10) == {"two"}


@pytest.mark.parametrize("settings", [{"coding": "speling"}, {"layers": 0}, {"terms": "many"}])
def test_invalid_setting_error_names_setting(create_stream, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        fit_word_map(create_stream(["two words"]), **settings)


@pytest.mark.parametrize("coding", ["context", "spelling"])
def test_websom_is_invariant_to_batch_and_serialization(create_stream, texts, coding):
    def create_batch(batch_texts):
        return TextBatch(create_stream(batch_texts), [""] * len(batch_texts), batch_texts)

    encoder, restored = WebsomEncoder(coding, layers=3), WebsomEncoder(coding, layers=3)
    encoder.fit(create_batch(texts))
    restored.restore(encoder.arrays())
    vectors = encoder.transform(create_batch(texts))
    assert vectors.shape == (64, 64)
    assert (restored.transform(create_batch(texts[9:10])) == vectors[9]).all()
    word_vector, typo_vector, stop_word_vector = encoder.transform(
        create_batch(["bread", "breadd", "the of"])
    )
    assert not stop_word_vector.any()
    assert word_vector @ typo_vector > 0.9 if coding == "spelling" else not typo_vector.any()


def test_inflected_forms_are_on_adjacent_nodes(data):
    from benchmarks.words import compute_lemma_adjacency

    adjacency_rate, chance_rate = compute_lemma_adjacency("tdt-dev")
    assert adjacency_rate >= max(0.6, 60 * chance_rate)


@pytest.mark.slow
def test_newsgroups_word_classes_and_websom_purity(data):
    from benchmarks import words

    batch, classes = words.load_corpus("20newsgroups", "en")
    word_map, analyzer = fit_word_map(batch.stream), words.create_analyzer("en")
    for members in words.CLASSES.values():
        terms = [word.term for word in analyzer.analyze_words(members)]
        adjacency_rate, chance_rate = words.compute_adjacency_rate(
            word_map, list(combinations(terms, 2))
        )
        assert adjacency_rate > 20 * chance_rate
    assert all(word.endswith("day") for word in find_neighbor_words(word_map, "monday", 5))
    projection_purity, *websom_purities = (
        words.compute_node_purity(batch, classes, e) for e in words.ENCODERS.values()
    )
    assert min(websom_purities) >= 0.85 * projection_purity
