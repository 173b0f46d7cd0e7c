"""Keyword extraction: surface forms, phrases, punctuation and deduplication."""

import re

import numpy as np
import pytest

from textsom.errors import PluginError
from textsom.labels.keywords import extract_keywords
from textsom.labels.labelsom import LabelSOM
from textsom.labels.lagus_kaski import LagusKaski

FILLERS = [a + b for a in ("zo", "qui", "fra", "ble", "mu", "ty") for b in "bdfgklmnprtvxz"]
BACKGROUND_TEXTS = ["Lunch was cold", "Cold soup for lunch", "Soup again"]


@pytest.fixture(params=[LagusKaski, LabelSOM])
def label_sets(request, create_stream):
    def extract_set_keywords(*sets, language="en", count=10, **options):
        texts = np.array([text for texts in sets for text in texts], object)
        stream = create_stream(list(texts), language, **options)
        set_ids = np.repeat(np.arange(len(sets)), [len(texts) for texts in sets])
        return extract_keywords(
            stream,
            set_ids,
            len(sets),
            request.param(),
            count=count,
            language=language,
            read_texts=texts.take,
        )

    return extract_set_keywords


def embed_in_fillers(*phrases, repeat_count=3):
    """Return `repeat_count` texts per phrase, each with unique words before and after it."""
    fillers = iter(FILLERS)
    return [f"{next(fillers)} {p} {next(fillers)}" for p in phrases for _ in range(repeat_count)]


def test_keyword_uses_most_frequent_surface_form(label_sets):
    assert (
        label_sets(embed_in_fillers("studies", "studies", "studying"), BACKGROUND_TEXTS)[0][0]
        == "studies"
    )
    finnish = embed_in_fillers("koulussa", "koulussa", "kouluun")
    assert label_sets(finnish, ["ruoka"], language="fi")[0][0] == "koulussa"


def test_surface_form_is_selected_per_set(label_sets):
    labels = label_sets(
        embed_in_fillers("universe"),
        embed_in_fillers("university", "university"),
        BACKGROUND_TEXTS * 9,
    )
    assert [labels[0][0], labels[1][0]] == ["universe", "university"]


def test_truecasing_keeps_capitals_of_proper_nouns_only(label_sets):
    texts = ["Printer jam at NASA", "Printer ink", "NASA has no printer", "NASA"]
    assert set(label_sets(texts, BACKGROUND_TEXTS)[0][:2]) == {"printer", "NASA"}


def test_diacritics_are_preserved_and_stop_words_excluded(label_sets):
    labels = label_sets(
        ["nälänhätä ja sota", "sota ja nälänhätä ja"], ["sää ja Größe"], language="fi"
    )
    assert [set(words) for words in labels] == [{"nälänhätä", "sota"}, {"sää", "Größe"}]


def test_phrases_replace_their_words(label_sets):
    texts = embed_in_fillers("hard disk", "equation of state", "New York Times", repeat_count=6)
    assert set(label_sets(texts, BACKGROUND_TEXTS)[0]) == {
        "hard disk",
        "equation of state",
        "New York Times",
    }


def test_hyphens_are_restored_and_comma_lists_rejected(label_sets):
    texts = embed_in_fillers("NP-hard", "poverty, crime", "ice\ncream", repeat_count=4)
    labels = set(label_sets(texts, BACKGROUND_TEXTS)[0])
    assert labels - {"poverty", "crime"} == {"NP-hard", "ice cream"}
    assert len(labels) > 2


def test_inflected_phrase_keeps_hyphen(label_sets):
    texts = embed_in_fillers("hard-disks", *["hard-disk"] * 6, "hard-disks", repeat_count=1)
    assert "hard-disk" in label_sets(texts, BACKGROUND_TEXTS)[0]


def test_suspended_hyphen_is_kept_and_thousands_group_dropped(label_sets):
    texts = embed_in_fillers(
        "maa- ja metsätalous", *(f"{n} 000 hehtaaria" for n in range(1, 4)), repeat_count=6
    )
    labels = label_sets(texts, ["ruoka"], language="fi")[0]
    assert {"maa- ja metsätalous", "hehtaaria"} <= set(labels)


def test_url_and_email_fragments_are_excluded(label_sets):
    links = "https://en.wikipedia.org/wiki/Toner", "<help@example.com>", "www.acme.net", r"$\leq$"
    labels = label_sets(
        embed_in_fillers(*links, "wiki", "printer", repeat_count=4)[::-1], BACKGROUND_TEXTS
    )[0]
    assert "printer" in labels
    assert not {"https", "en", "wikipedia", "org", "example", "com", "www", "acme", "leq"} & {
        fragment for keyword in labels for fragment in re.split(r"\W", keyword)
    }
    assert label_sets(["https://example.com/toner"] * 2, BACKGROUND_TEXTS)[0], (
        "a set with only URLs must still have a keyword"
    )


def test_phrase_does_not_cross_title_boundary(label_sets):
    texts, titles = [f"disk {f}" for f in FILLERS[:6]], [f"{f} hard" for f in FILLERS[6:12]]
    labels = label_sets(texts, BACKGROUND_TEXTS, titles=titles + [""] * 3)[0]
    assert {"hard", "disk"} == set(labels[:2])


def test_chinese_bigrams_are_merged(label_sets):
    texts = [f"{a}北京大学{b}" for a, b in zip("我你他她它谁", "好大新老远近", strict=True)]
    assert label_sets(texts, ["今天下雨"], language="zh")[0][0] == "北京大学"


def test_suffix_variants_are_deduplicated_but_identifiers_are_not(label_sets):
    texts = embed_in_fillers("Israel", "Israeli", "GPU", "GPUs", "ORA-00942", "ORA-00943")
    labels = label_sets(texts, BACKGROUND_TEXTS)[0]
    assert sorted(word[:3] for word in labels) == ["GPU", "Isr", "ORA", "ORA"]


def test_single_long_text_does_not_determine_label(label_sets):
    labels = label_sets(
        [*embed_in_fillers("printer"), "printer " + "xyzzy plugh " * 500], BACKGROUND_TEXTS
    )
    assert labels[0][0] == "printer"


def test_repeated_signature_ranks_below_topical_words(label_sets):
    texts = embed_in_fillers("printer", "toner", "paper")
    for index in (0, 3, 6, 7):
        texts[index] += " -- sent from so far off by Zebedee Quux who is not at his own"
    assert set(label_sets(texts, BACKGROUND_TEXTS)[0][:3]) == {"printer", "toner", "paper"}


def test_negation_stays_attached_to_negated_word(label_sets):
    liking, not_liking = label_sets(
        ["I like school"], ["I do not like school"], keep_negations=True
    )
    assert "like" in liking
    assert not_liking[0] == "not like"
    assert "like" not in not_liking
    sets = (["pidän koulusta"], ["en pidä koulusta"])
    assert "en pidä" in label_sets(*sets, language="fi", keep_negations=True)[1]


def test_word_more_frequent_in_other_sets_is_excluded(create_stream):
    stream = create_stream(
        [*embed_in_fillers("printer"), "school printer", "school", "school", "a school"]
    )
    labels = extract_keywords(stream, np.array([0, 0, 0, 0, 1, 1, 1]), 2, LagusKaski())
    assert labels[0][0] == "printer"
    assert "school" not in labels[0]


def test_tiny_and_empty_sets(label_sets):
    assert label_sets(["good teacher"], [], ["the and"], ["..."]) == [
        ["good", "teacher"],
        [],
        [],
        [],
    ]
    assert label_sets(["alike"], ["alike"]) == [["alike"], ["alike"]]
    assert label_sets([]) == label_sets([""]) == [[]]
    assert label_sets(["good teacher"], count=1) == [["good"]]


def test_invalid_labeler_output_raises_plugin_error(create_stream):
    class ListLabeler:
        def score(self, nodes):
            return [1.0]

    with pytest.raises(PluginError, match="ListLabeler must return a sparse array"):
        extract_keywords(create_stream(["word"]), np.zeros(1, int), 1, ListLabeler())
