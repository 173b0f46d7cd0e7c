import random
import unicodedata

import pytest
import Stemmer

from textsom.collection.pipeline_config import PipelineConfig
from textsom.errors import InputError
from textsom.text import languages
from textsom.text.languages import (
    LANGUAGE_NAMES,
    SNOWBALL_ALGORITHMS,
    detect,
    negations,
    parse_language_code,
    stop_words,
)
from textsom.text.normalization import fold_case, normalize_word
from textsom.text.stemmers import SnowballStemmer

SENTENCES = {
    "ar": "الطابعة في الطابق الثاني لا تعمل منذ صباح اليوم",
    "cs": "Tiskárna ve druhém patře od rána nefunguje a nikdo neví proč.",
    "da": "Printeren har ikke virket siden i morges, og jeg ved ikke hvad jeg skal gøre.",
    "de": "Der Drucker im zweiten Stock funktioniert seit heute Morgen nicht mehr.",
    "el": "Ο εκτυπωτής στον δεύτερο όροφο δεν λειτουργεί από το πρωί.",
    "en": "The printer on the second floor has not worked since this morning.",
    "es": "La impresora del segundo piso no funciona desde esta mañana.",
    "et": "Teise korruse printer ei tööta hommikust saadik ja keegi ei tea, miks.",
    "fi": "Toisen kerroksen tulostin ei ole toiminut aamusta lähtien.",
    "fr": "L'imprimante du deuxième étage ne fonctionne plus depuis ce matin.",
    "hu": "A második emeleti nyomtató reggel óta nem működik.",
    "it": "La stampante del secondo piano non funziona da questa mattina.",
    "ja": "二階のプリンターが今朝から動きません。",
    "ko": "이층에 있는 프린터가 오늘 아침부터 작동하지 않습니다.",
    "nl": "De printer op de tweede verdieping werkt sinds vanochtend niet meer.",
    "no": "Skriveren har ikke virket siden i dag tidlig, og jeg vet ikke hva jeg gjør.",
    "pl": "Drukarka na drugim piętrze nie działa od dzisiejszego ranka.",
    "pt": "A impressora do segundo andar não funciona desde hoje de manhã.",
    "ru": "Принтер на втором этаже не работает с самого утра.",
    "sv": "Skrivaren på andra våningen har inte fungerat sedan i morse.",
    "th": "เครื่องพิมพ์ที่ชั้นสองใช้งานไม่ได้ตั้งแต่เช้า",
    "tr": "İkinci kattaki yazıcı bu sabahtan beri çalışmıyor.",
    "uk": "Принтер на другому поверсі не працює від самого ранку.",
    "zh": "二楼的打印机从今天早上开始就不能用了。",
}


@pytest.mark.parametrize("code", SNOWBALL_ALGORITHMS)
def test_language_code_selects_matching_snowball_stemmer(code):
    words = " ".join(SENTENCES.values()).lower().split() + sorted(stop_words(code))
    assert SnowballStemmer(code).stem(words).terms == Stemmer.Stemmer(code).stemWords(words)


def test_ukrainian_is_stemmed():
    words = (
        PipelineConfig.from_options("uk")
        .create_analyzer()
        .analyze_words("книга книгами м'яч м’яча")
    )
    assert [word.term for word in words] == ["книг", "книг", "м'яч", "м'яч"]


@pytest.mark.parametrize("code", LANGUAGE_NAMES)
def test_stop_words_are_normalized_and_case_folded(code):
    words = stop_words(code)
    assert len(words) >= 15
    assert {fold_case(normalize_word(word)) for word in words} == words
    assert negations(code) and negations(code) < words


def test_content_words_are_not_stop_words():
    assert not stop_words("en") & {"system", "fire", "bill", "down", "up", "back", "first", "call"}
    assert not stop_words("fi") & {"koulu", "hyvä", "aika", "musta", "pitää", "sää", "tee"}
    assert not stop_words("es") & {"estado", "sentido"}
    assert stop_words("fi") >= {"ja", "mä", "niinku"}
    assert stop_words("xx") == stop_words("../en") == frozenset()


@pytest.mark.parametrize("code", SENTENCES)
def test_detect_identifies_single_sentence(code):
    assert detect([SENTENCES[code]]) == code


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (["good teacher", "", "the and", "bad food", "...", "good food"], "en"),
        (["hyvä opettaja", "huono ruoka"], "fi"),
        (["koira", "kissa"], "fi"),
        (["rautatieasemalla"], "fi"),
        ([unicodedata.normalize("NFD", "NÄLÄNHÄTÄ")], "fi"),
        (["vpn error", "ORA-00942 0x80070005"], "en"),
        (["alpha", "beta"], "en"),
        (["no comment"], "en"),
        (["", "123", "?", "\ud800"], "en"),
        ([" the", " ..."], "en"),
        (["a b c"], "en"),
        ([], "en"),
    ],
)
def test_detect_handles_texts_without_function_words(texts, code):
    assert detect(texts) == code


def test_detect_returns_majority_regardless_of_order_and_duplicates():
    finnish = [
        f"{SENTENCES['fi']} Se on nyt {n}. kerta, ja minä en voi sille mitään." for n in range(900)
    ]
    english = [f"{SENTENCES['en']} Room {n}." for n in range(200)]
    texts = english + finnish + ["no comment from me at all"] * 5000
    assert detect(texts) == "fi"
    random.Random(0).shuffle(texts)
    assert detect(texts) == "fi"


def test_detect_skips_model_when_stop_words_suffice(monkeypatch):
    monkeypatch.delattr(languages, "load_identifier")
    assert (
        detect(["It is not what we had in mind, and so I have to ask you for a new one."]) == "en"
    )


@pytest.mark.parametrize(
    "language_name", ["fi", "FI", " fi_FI.UTF-8", "fi-FI", "Finnish", "suomi", "fin"]
)
def test_language_aliases_resolve_to_code(language_name):
    assert parse_language_code(language_name) == "fi"


def test_unknown_language_is_rejected_with_suggestion():
    assert [*map(parse_language_code, ["nb", "uk", "none"])] == ["no", "uk", "xx"]
    with pytest.raises(InputError, match="Did you mean 'finnish'"):
        parse_language_code("finish")
    with pytest.raises(InputError, match="no language named 'fn'"):
        parse_language_code("fn")
