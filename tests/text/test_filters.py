"""Token filters: a search finds what people type, and the typed spelling ranks first."""

import shutil
from itertools import compress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textsom import Collection
from textsom.collection.pipeline_config import PipelineConfig
from textsom.errors import InputError
from textsom.text.british_spelling import find_american_spellings

CORPORA = {
    "en": {
        "accent": "The new café beside the car park closes early on public holidays.",
        "plain": "A cafe for night staff, and more vending machines upstairs, would be welcome.",
        "name": "Dr Muñoz lost access.",
        "wi-fi": "Wi-Fi is slow.",
        "wifi": "Visitors in the north wing ask daily about the wifi voucher and its expiry.",
        "camel": "Import aborts with SocketTimeoutException.",
        "it": "Nobody at the IT helpdesk answers calls about locked accounts during lunch.",
        "helpdesk": "It is the helpdesk.",
        "sign-on": "Single sign on rejects contractors whose tokens were issued last winter.",
        "sign": "Sign a single form.",
        "address": "Replies to kim.ray@example.com vanish, which annoys our biggest customers.",
        "addresses": "Ray wants kim.fox@example.com and bo.ray@example.com merged.",
        "thumb": "Great lunch 👍🏽👍",
        "frown": "👎",
        "price": "Parking costs 5€.",
        "dollars": "The invoice for last week's deliveries shows $40.",
        "pounds": "Pay £40.",
        "uk": "Printed colours look washed out on glossy paper from the basement shelf.",
        "us": "Wrong color.",
        "apostrophe": "Ask O’Neill.",
        "closed": "ONeill booked the large meeting hall twice for the same afternoon.",
        "wrapped": "The boiler needs main-\r\n  tenance, pre-\nand post-inspection.",
        "phrase": "The hard-disk failed.",
        "code": "GPT-4 and non-COVID-19 topics",
        "HD-1042": "The projector flickers.",
        "mention": "See HD-1042",
    },
    "fr": {"a": "L'hôpital manque de sécurité.", "b": "Les élèves sont en retard."},
    "fi": {
        "sää": "Sää on kaunis.",
        "saa": "Täällä saa ruokaa.",
        "inequality": "Epätasa-arvo kasvaa.",
        "equality": "Tasa-arvo on tärkeä arvo.",
    },
    "tr": {"upper": "KAPI AÇIK", "lower": "Ön kapı kapalı", "light": "Işık yok", "w": "WIFI'ye"},
    "de": {
        "modifier": "Der Druckertreiber fehlt.",
        "head": "Der Farbdrucker streikt.",
        "word": "Der Drucker im dritten Stock ist seit gestern leer.",
        "driver": "Ein Treiber stürzt ab.",
        "prefix": "Ein guter Eindruck.",
    },
    "sv": {"compound": "Skolmaten är kall.", "word": "Mer mat till vår skola.", "x": "Fel format."},
    "ja": {
        "wide": "ＵＳＢが壊れた",
        "narrow": "USBの線",
        "half": "ﾌﾟﾘﾝﾀｰ故障",
        "full": "プリンター用紙",
    },
    "ko": {
        "a": "프린터가 고장",
        "b": "프린터를 주문",
        "c": "프린터에서 소리",
        "cat": "고양이가 잔다",
    },
    "he": {"a": "המדפסת תקועה", "b": "מדפסת חדשה", "c": "נייר ובמדפסת", "d": "מִכְתָּב הגיע"},
}


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    directory = tmp_path_factory.mktemp("filters")
    return {
        code: Collection.build(
            [{"id": id_, "text": text} for id_, text in texts.items()],
            directory / code,
            language=code,
            map=False,
        )
        for code, texts in CORPORA.items()
    }


@pytest.mark.parametrize(
    ("language", "query", "expected"),
    [
        ("en", "cafe", ["plain", "accent"]),
        ("en", "café", ["accent", "plain"]),
        ("en", "Munoz", ["name"]),
        ("en", "wifi", ["wifi", "wi-fi"]),
        ("en", "wi-fi", ["wi-fi", "wifi"]),
        ("en", "socket timeout", ["camel"]),
        ("en", "IT helpdesk", ["it", "helpdesk"]),
        ("en", "single sign on", ["sign-on", "sign"]),
        ("en", "kim.ray@example.com", ["address", "addresses"]),
        ("en", "👍", ["thumb"]),
        ("en", "€", ["price"]),
        ("en", "$40", ["dollars", "pounds"]),
        ("en", "colour", ["uk", "us"]),
        ("en", "colors", ["us", "uk"]),
        ("en", "ONeill", ["closed", "apostrophe"]),
        ("en", "O'Neill", ["apostrophe", "closed"]),
        ("en", "maintenance", ["wrapped"]),
        ("en", "gpt4", ["code"]),
        ("en", "covid-19", ["code"]),
        ("en", "hd-1042", ["HD-1042", "mention"]),
        ("fr", "hopital", ["a"]),
        ("fr", "securite", ["a"]),
        ("fr", "eleves", ["b"]),
        ("tr", "ışık", ["light"]),
        ("tr", "wifi", ["w"]),
        ("de", "Drucker", ["word"]),
        ("de", "Druckertreiber", ["modifier"]),
        ("he", "מכתב", ["d"]),
    ],
)
def test_search_ranks_typed_spelling_first(collections, language, query, expected):
    hits = collections[language].search(query)
    assert [hit.id for hit in hits[: len(expected)]] == expected
    assert hits[0].snippet.spans or "id" in hits[0].parts
    assert sum(hits[0].parts.values()) == pytest.approx(hits[0].score, rel=1e-4)


@pytest.mark.parametrize(
    ("language", "query", "expected"),
    [
        ("en", "e-mail", set()),
        ("en", "car-park", set()),
        ("en", "kim.ray@example.com", {"address"}),
        ("en", "👎", {"frown"}),
        ("fi", "sää", {"sää"}),
        ("fi", "epätasa-arvo", {"inequality"}),
        ("tr", "kapı", {"upper", "lower"}),
        ("de", "Drucker", {"modifier", "head", "word"}),
        ("sv", "mat", {"compound", "word"}),
        ("ja", "USB", {"wide", "narrow"}),
        ("ja", "プリンター", {"half", "full"}),
        ("ko", "프린터", {"a", "b", "c"}),
        ("ko", "고양이", {"cat"}),
        ("he", "מדפסת", {"a", "b", "c"}),
    ],
)
def test_query_selects_exactly_its_spellings(collections, language, query, expected):
    selection = collections[language].select(query=query)
    assert set(compress(selection.ids, selection.mask)) == expected


def test_phrase_matches_hyphenated_spelling(collections):
    for query in '"hard disk"', '"the hard disk failed"', "hard-disk":
        assert [hit.id for hit in collections["en"].search(query, syntax=True)] == ["phrase"]


def test_concordance_shows_word_hyphenated_at_line_end(collections):
    (line,) = collections["en"].concordance("maintenance").lines
    assert (line.before, line.match) == ("The boiler needs ", "main- tenance")
    assert collections["en"].concordance("pre").occurrences == 1  # a suspended hyphen


def test_hyphenated_word_is_one_label(tmp_path):
    texts = [f"Epätasa-arvo ja {word}" for word in ["nälkä", "sota", "köyhyys", "velka"] * 3]
    texts += [f"Ilmastonmuutos ja {word}" for word in ["kuivuus", "tulvat", "saasteet"] * 3]
    topics = Collection.build(texts, tmp_path / "c", language="fi").topics()
    keywords = {keyword.lower() for topic in topics for keyword in topic.keywords}
    assert "epätasa-arvo" in keywords
    assert not keywords & {"epätasa", "arvo"}


def test_british_spellings_convert_and_lookalikes_do_not():
    british = "favourite organisations analysed centres licence catalogue anaemia emphasise tyres"
    american = "favorite organizations analyzed centers license catalog anemia emphasize tires"
    assert find_american_spellings(british.split()) == dict(enumerate(american.split()))
    lookalikes = "hour contour advise precise promised exercise noise surprise programmer acre"
    assert find_american_spellings(lookalikes.split()) == {}


ANALYZERS = [PipelineConfig.from_options(code).create_analyzer() for code in ("en", "tr")]
FRAGMENTS = [*"aIé-'\n @.$ｰﾟא이1", "👍", "\ufe0f", "colour", "The", "IT", "xY", "-\n"]


@pytest.mark.parametrize("analyzer", ANALYZERS)
@given(texts=st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=15).map("".join), max_size=4))
def test_bulk_and_query_analysis_agree(analyzer, texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textsom.text.analyzer._FAST_PATH_MIN_PRETOKENS", 1)
        stream = analyzer.create_stream(texts, [""] * len(texts))
    actual = [
        (
            stream.words[word],
            stream.terms[stream.word_terms[word]],
            tuple(stream.terms.take(stream.extra_terms[slice(*stream.extra_starts[word:][:2])])),
            stream.word_stops[word],
        )
        for word in stream.tokens
    ]
    assert actual == [word[:4] for text in texts for _, _, word in analyzer.analyze_spans(text)]
    assert analyzer.count_tokens(texts).tolist() == [len(analyzer.analyze_words(t)) for t in texts]


def test_skip_setting_disables_filter():
    config = PipelineConfig.from_options("en", settings={"analyzer.skip": "accents"})
    assert [word.term for word in config.create_analyzer().analyze_words("café colour")] == [
        "café",
        "color",
    ]
    with pytest.raises(InputError, match="Did you mean 'accents'"):
        PipelineConfig.from_options("en", settings={"analyzer.skip": "accent"})


def test_format_1_collection_keeps_its_analysis_until_reanalyzed(tmp_path):
    source = Path(__file__).parents[1] / "storage" / "format1" / "collection"
    collection = Collection.open(shutil.copytree(source, tmp_path / "c"))

    def list_terms():
        return [word.term for word in collection.snapshot.analyzer.analyze_words("wi-fi café 👍")]

    collection.refit()
    assert list_terms() == ["wi", "fi", "café"]
    collection.refit(reanalyze=True)
    assert list_terms() == ["wifi", "cafe", "👍"]


def test_hyphenated_word_selects_those_who_wrote_it(data, tmp_path):
    survey = data / "surveys" / "fsd2821_dev_coop_2012_fi.csv"
    collection = Collection.build(survey, tmp_path / "c", text="q11_3", id="fsd_id", map=False)
    assert len(collection.select(query="epätasa-arvo")) == 111
