import unicodedata
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textsom.errors import LimitError
from textsom.kernels.string_arrays import StringArray, merge_sorted, sort_distinct
from textsom.text.analyzer import MAX_WORD_LENGTH, Analyzer
from textsom.text.pretokenizer import intern_words
from textsom.text.stemmers import NoStemmer, SnowballStemmer
from textsom.text.stream import TokenStream
from textsom.text.tokenizers import PatternTokenizer, StandardTokenizer

ENGLISH = Analyzer(StandardTokenizer(), SnowballStemmer("en"), ["the", "mine"])
UNSTEMMED = Analyzer(StandardTokenizer(), NoStemmer(), [])
TEXTS = st.lists(
    st.text("aaabbAn1  .,--'&+#(/\\\n\tä\u0308\u00ad\u00a0東京:_", max_size=40), max_size=8
)


def extract_terms(text, analyzer=UNSTEMMED):
    return [word.term for word in analyzer.analyze_words(text)]


def list_document_terms(stream):
    terms = list(stream.terms)
    return [
        [terms[term] for term in stream.word_terms[stream.tokens[start:stop]]]
        for start, stop in zip(stream.starts, stream.starts[1:], strict=False)
    ]


@pytest.mark.parametrize(
    "identifier",
    ["W-2", "C++", "C#", "R&D", "ORA-00942", "0x80070005", "v2.1.3", "EU:n", "x", "a_b"],
)
def test_identifier_is_one_token(identifier):
    assert extract_terms(f"see ({identifier}), please.") == ["see", identifier.lower(), "please"]


def test_normalization_preserves_diacritics():
    assert extract_terms("Größe sää saa") == ["größe", "sää", "saa"]
    assert extract_terms(unicodedata.normalize("NFD", "Nälänhätä")) == ["nälänhätä"]
    assert extract_terms("hy\u00adphen ﬁle don’t") == ["hyphen", "file", "don't"]


def test_unspaced_scripts_yield_bigrams():
    assert extract_terms("东京大学 abc 猫") == ["东京", "京大", "大学", "abc", "猫"]


def test_stop_words_are_matched_before_stemming():
    mining, mine = ENGLISH.analyze_words("mining mine")
    assert mining.term == mine.term
    assert (mining.is_stop_word, mine.is_stop_word) == (False, True)


def test_spans_index_unnormalized_text():
    text = "Sa\u0308a\u0308, 東京 W-2!"
    assert [text[a:b] for a, b, _ in UNSTEMMED.analyze_spans(text)] == [
        "Sa\u0308a\u0308",
        "東京",
        "W-2",
    ]


def test_overlong_word_raises_limit_error():
    with pytest.raises(LimitError, match="limit"):
        UNSTEMMED.create_stream(["a" * (MAX_WORD_LENGTH + 1)], [""])


@pytest.mark.parametrize("analyzer", [ENGLISH, Analyzer(PatternTokenizer(), NoStemmer(), [])])
@given(texts=TEXTS)
def test_bulk_and_query_analysis_yield_same_terms(analyzer, texts):
    titles = texts[::-1]
    stream = analyzer.create_stream(texts, titles)
    pairs = zip(titles, texts, strict=True)
    assert list_document_terms(stream) == [
        extract_terms(a, analyzer) + extract_terms(b, analyzer) for a, b in pairs
    ]
    assert stream.title_lengths.tolist() == [
        len(extract_terms(title, analyzer)) for title in titles
    ]
    assert list(stream.terms) == sorted(set(stream.terms))


@given(TEXTS, TEXTS)
def test_concatenated_streams_equal_single_stream(first, second):
    def create_stream(texts):
        return ENGLISH.create_stream(texts, [""] * len(texts))

    concatenated, expected = (
        TokenStream.concat([create_stream(first), create_stream(second)]),
        create_stream(first + second),
    )
    assert list_document_terms(concatenated) == list_document_terms(expected)
    assert np.array_equal(concatenated.hash_documents(), expected.hash_documents())
    compacted = concatenated.take(range(len(first))).compact()
    assert list(compacted.terms) == list(create_stream(first).terms)


@given(TEXTS)
def test_pretoken_fast_path_matches_general_path(texts):
    expected = ENGLISH.create_stream(texts, texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textsom.text.analyzer._FAST_PATH_MIN_PRETOKENS", 1)
        assert list_document_terms(ENGLISH.create_stream(texts, texts)) == list_document_terms(
            expected
        )


@given(st.text("aabA1 --.", max_size=20))
def test_ascii_fast_path_matches_full_pattern(text):
    tokenizer = StandardTokenizer()
    assert tokenizer.tokenize([text]).words == tokenizer.tokenize([text], spans=True).words


@pytest.mark.parametrize("tokenizer", [StandardTokenizer(), PatternTokenizer()])
def test_stream_is_independent_of_tokenizer_batch_size(tokenizer, monkeypatch):
    analyzer = Analyzer(tokenizer, NoStemmer(), [])
    texts = [f"x-{index} hard-disk{index % 7}" for index in range(200)]
    monkeypatch.setattr("textsom.text.analyzer._TOKENIZER_BATCH_SIZE", 3)
    expected = [extract_terms(text, analyzer) for text in texts]
    assert list_document_terms(analyzer.create_stream(texts, [""] * len(texts))) == expected


@given(st.lists(st.text("ab", min_size=7, max_size=20), max_size=30))
def test_interning_distinguishes_long_similar_words(words):
    assert list_document_terms(UNSTEMMED.create_stream([". ".join(words * 2)], [""])) == [words * 2]


def test_stream_is_independent_of_thread_count():
    texts = [f"w{index % 977} x{index % 13}, y{index}" for index in range(150_000)]
    serial, parallel = (UNSTEMMED.create_stream(texts, [""] * len(texts), jobs) for jobs in (1, 2))
    assert list_document_terms(serial) == list_document_terms(parallel)


@given(st.lists(st.sets(st.text("abä東", max_size=3)), min_size=1, max_size=4))
def test_union_merges_sorted_strings(sets):
    lists = [sorted(items) for items in sets]
    merged, index_maps = merge_sorted([StringArray.from_strings(items) for items in lists])
    assert list(merged) == sorted(set().union(*sets))
    for items, indices in zip(lists, index_maps, strict=True):
        assert list(merged.take(indices)) == items
        assert merged.find([*items, "z"]).tolist() == [*indices, -1]


def test_ascii_fast_path_matches_standard_pattern():
    random, tokenizer = Random(0), StandardTokenizer()
    pieces = [*"aaB1_'&.,:-+#@$ " * 6, "n", "ssa", "lle", "ksi", "hin", "ta", "ab.fi", "++"]
    pieces += map(chr, range(128))
    texts = ["".join(random.choices(pieces, k=12)) for _ in range(5_000)]
    reference = PatternTokenizer(tokenizer.pattern.pattern)
    for spans in (False, True):
        assert tokenizer.tokenize(texts, spans) == reference.tokenize(texts, spans)


@given(st.lists(st.text("ab\0ä", max_size=12)))
def test_sort_distinct_matches_sorted_set(strings):
    distinct, indices = sort_distinct(strings)
    assert list(distinct) == sorted(set(strings))
    assert [distinct[index] for index in indices] == strings


def test_sort_distinct_sorts_many_strings_with_long_common_prefixes():
    random = Random(0)
    strings = [
        "p" * random.choice([0, 6, 7, 14, 69, 90]) + "".join(random.choices("ab\0ä", k=length))
        for length in random.choices(range(9), k=3000)
    ]
    distinct, indices = sort_distinct(strings)
    assert list(distinct) == sorted(set(strings))
    assert list(distinct.take(indices)) == strings


def test_intern_words_matches_split_across_table_resizes():
    random = Random(0)
    vocabulary = [
        "x" * random.choice([0, 7, 15, 30]) + "".join(random.choices("abä", k=random.randint(1, 6)))
        for _ in range(2000)
    ]
    texts = [" ".join(random.choices(vocabulary, k=count)) for count in (0, 1, 3000, 5, 0, 900)]
    texts += [" ".join("a" * 5000), "b"]
    words, (starts, ids) = intern_words(StringArray.from_strings(texts))
    assert list(words) == list(dict.fromkeys(" ".join(texts).split()))
    assert [list(words.take(row)) for row in np.split(ids, starts[1:-1])] == [
        text.split() for text in texts
    ]
