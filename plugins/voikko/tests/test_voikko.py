import gzip
import os
from pathlib import Path

import pytest

pytest.importorskip("textsom_voikko", reason="needs the plugin: pip install ./plugins/voikko")

import libvoikko

import textsom_voikko
from textsom import Collection, testing
from textsom.collection.pipeline_config import PipelineConfig
from textsom.errors import InputError, PluginError
from textsom_voikko import routes
from textsom_voikko.stemmer import VoikkoStemmer


@pytest.fixture(params=["libvoikko", "pyvoikko"])
def route(request):
    try:
        routes.open_route(request.param)
    except PluginError:
        pytest.skip("needs libvoikko: apt install libvoikko1 voikko-fi")
    return request.param


@pytest.fixture
def treebank():
    """The alphabetic tokens of UD Finnish-TDT's development set, with their lemmas."""
    if not os.environ.get("TEXTSOM_DATA"):
        pytest.skip("needs the public data: set TEXTSOM_DATA (see corpora/README.md)")
    path = Path(os.environ["TEXTSOM_DATA"], "lemmas", "tdt-dev.tsv.gz")
    rows = [
        line.lower().split("\t") for line in gzip.decompress(path.read_bytes()).decode().split("\n")
    ]
    return [(row[0], row[1].replace("#", "")) for row in rows if row[0].isalpha()]


EXPECTED_LEMMAS = {
    "kouluissa": "koulu",
    "rautatieasemalla": "rautatieasema",
    "tehnyt": "tehdä",
    "kirjoitettu": "kirjoittaa",
    "lukemisessa": "lukeminen",
    "nopeastikin": "nopeasti",
    "opettajalle": "opettaja",
    "käytettävyyden": "käytettävyys",
    "parempi": "hyvä",
    "helsingissä": "helsinki",
    "tasavallan": "tasavalta",
    "päiväkodissa": "päiväkoti",
    "vuoteen": "vuosi",
    "takaisin": "takaisin",
    "eu:n": "eu",
    "hsl:ssä": "hsl",
    "en": "ei",
    "mulla": "minä",
    "punanen": "punainen",
    "oikeesti": "oikeasti",
    "sää": "sää",
    "säällä": "sää",
    "suomi": "suomi",
    "kirjoja": "kirja",
    "teknologia": "teknologia",
    "saa": "saada",
    "ora-00942": "ora-00942",
    "postauksessa": "postauks",
}


def test_plugin_passes_conformance_checks(route):
    testing.check_plugin(textsom_voikko)
    testing.check_stemmer(VoikkoStemmer, list(EXPECTED_LEMMAS), route=route)


def test_lemmas_match_expected(route):
    terms = VoikkoStemmer(route).stem(list(EXPECTED_LEMMAS)).terms
    assert dict(zip(EXPECTED_LEMMAS, terms, strict=True)) == EXPECTED_LEMMAS


def test_compound_parts_are_extra_terms(route):
    words = ["rautatieasemalla", "maailman", "epäselvä", "linja-autossa"]
    assert VoikkoStemmer(route, prefix=0).stem(words).extra == [
        ["rauta", "tie", "asema", "rautatie", "tieasema"],
        [],
        ["selvä"],
        ["linja", "auto"],
    ]


def test_ambiguous_word_is_indexed_under_both_lemmas(route):
    stems = VoikkoStemmer(route, prefix=0).stem(["seuraa"])
    assert {stems.terms[0], *stems.extra[0]} >= {"seura", "seurata"}


def test_repeated_boundary_vowel_is_not_decompounded(route):
    assert VoikkoStemmer(route, prefix=0).stem(["vaunuunia", "kalaaita"]).extra == [[], []]


def test_overlong_word_falls_back_to_snowball(route):
    assert VoikkoStemmer(route, prefix=0).stem(["maailma" * 11]).extra == [[]]


@pytest.mark.parametrize("route", ["libvoikko"], indirect=True)
def test_compiled_loop_matches_libvoikko_binding(route):
    binding = libvoikko.Voikko("fi")
    for words in (["maailma" * 5], [*EXPECTED_LEMMAS, "matti", "xyzzy", "😀"] * 200):
        expected = {
            word: [
                analysis["FSTOUTPUT"]
                for analysis in binding.analyze(word)
                if "FSTOUTPUT" in analysis
            ]
            for word in set(words)
        }
        assert list(routes.open_route(route)(words)) == [expected[word] for word in words]


def test_control_characters_do_not_misalign_output(route):
    words = ["", "a\0b", "kaksi\tsanaa", "rivi\nrivi", "[Bc]", "kouluissa"]
    assert VoikkoStemmer(route).stem(words).terms[-1] == "koulu"


def test_auto_route_falls_back_to_pyvoikko(monkeypatch):
    def raise_missing_library():
        raise OSError("no such library")

    monkeypatch.setattr(libvoikko.VoikkoLibrary, "open", raise_missing_library)
    assert "[Xp]koulu[X]" in next(routes.open_route.__wrapped__("auto")(["kouluissa"]))[0]
    with pytest.raises(PluginError, match="apt install libvoikko1 voikko-fi"):
        routes.open_route.__wrapped__("libvoikko")
    with pytest.raises(InputError, match="Did you mean 'pyvoikko'"):
        routes.open_route("pyvoiko")


def test_voikko_is_default_finnish_stemmer(tmp_path):
    texts = [
        "Kouluissa syödään lounasta aikaisin.",
        "Juna seisoi rautatieasemalla tunnin.",
        "Sää oli eilen kaunis ja lämmin.",
        "Hän saa palkkansa huomenna.",
    ]
    rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
    collection = Collection.build(rows, tmp_path / "fi")
    for query, expected_id in {"koulu": "0", "asema": "1", "rautatie": "1", "säällä": "2"}.items():
        assert [hit.id for hit in collection.search(query, expand="none")] == [expected_id]


@pytest.mark.parametrize("route", ["libvoikko"], indirect=True)
def test_routes_are_interchangeable_for_collection(route):
    native, fallback = (
        PipelineConfig.from_options("fi", None, {"voikko.route": name})
        for name in (route, "pyvoikko")
    )
    assert native.is_compatible_with(fallback.create_analyzer())


def test_lemma_accuracy_on_treebank(route, treebank):
    words = sorted({word for word, _ in treebank})
    terms = dict(zip(words, VoikkoStemmer(route).stem(words).terms, strict=True))
    assert sum(terms[word] == lemma for word, lemma in treebank) >= 0.91 * len(treebank)


@pytest.mark.parametrize("route", ["libvoikko"], indirect=True)
def test_routes_agree_on_treebank(route, treebank):
    words = sorted({word for word, _ in treebank})
    first, second = VoikkoStemmer(route).stem(words), VoikkoStemmer("pyvoikko").stem(words)
    pairs = zip(first.terms, first.extra, second.terms, second.extra, strict=True)
    assert sum((a, b) == (c, d) for a, b, c, d in pairs) >= 0.995 * len(words)
