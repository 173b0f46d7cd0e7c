"""Learned boilerplate: what is masked in a noisy corpus, and what must remain content."""

import re
from collections import Counter
from random import Random

import pytest

from benchmarks.noise import NOISES, add_noise
from benchmarks.preprocessing import NOISY_CORPORA, measure_nmi, sample_corpus
from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.preprocessors.chain import NO_EDIT
from textsom.text.content import remove_spans


def generate_texts(count):
    random = Random(0)
    words = ["".join(random.choices("bdfgklmnprstv", k=3)) + "ola" for _ in range(300)]
    return [" ".join(random.choices(words, k=random.randint(5, 12))) + "." for _ in range(count)]


def extract_contents(texts):
    chain = PreprocessingConfig.from_options().create_chain("en")
    chain.fit(list(dict.fromkeys(texts)))
    edits = chain.transform(texts)
    pairs = ((text, edits.get(row, NO_EDIT)) for row, text in enumerate(texts))
    return [remove_spans(edit.text or text, edit.spans) for text, edit in pairs]


def count_words(texts):
    return Counter(re.findall(r"[^\W\d_]+", " ".join(texts)))


@pytest.mark.parametrize("noise", NOISES)
def test_content_is_the_clean_text(noise):
    texts = generate_texts(600)
    expected, actual = count_words(texts), count_words(extract_contents(add_noise(texts, noise)))
    assert (expected - actual).total() <= 0.01 * expected.total()
    assert (actual - expected).total() <= 0.1 * expected.total()


def test_short_answer_remains_content_under_unknown_footers():
    footers = [f"Posted through the {name} feedback kiosk" for name in ("north", "south", "east")]
    texts = generate_texts(200) + ["Too expensive"] * 200
    contents = extract_contents([f"{text}\n{footers[i % 3]}" for i, text in enumerate(texts)])
    assert contents == texts


@pytest.mark.parametrize("separator", ["\n", " "])
def test_error_message_remains_content(separator):
    message = (
        "Could not open the mail store because the profile of this user is locked by a process"
    )
    texts = generate_texts(400)
    texts[:50] = [f"{text}{separator}{message}" for text in texts[:50]]
    assert extract_contents(texts) == texts


OPENINGS = ["Ahoy crew, Pardon the bother.", "Yo, One quick query.", "Salut, Hope all goes well."]
ENDINGS = ["Please do advise.", "Write back soon.", "Much obliged, Bo Sample, Civil engineer"]


def test_varied_formulas_on_the_line_of_the_content_are_masked():
    random, texts = Random(0), generate_texts(400)
    noisy = [
        " ".join([random.choice([*OPENINGS, *[""] * 6]), text, random.choice(ENDINGS + [""] * 6)])
        for text in texts
    ]
    assert count_words(extract_contents(noisy)) == count_words(texts)


def test_label_after_unpunctuated_content_is_masked():
    texts = [text.strip(".") for text in generate_texts(100)]
    assert count_words(extract_contents([f"{t} Best time: 9" for t in texts])) == count_words(texts)


def test_frequent_subject_that_sometimes_precedes_a_colon_is_content():
    templates = ["{} Scala", "{} Scala", "{} Scala: {}", *["{}"] * 7]
    texts = [text.strip(".") for text in generate_texts(400)]
    texts = [templates[i % 10].format(texts[i], texts[200 + i]) for i in range(200)]
    texts += [f"{text} Scala {text[::-1]}" for text in texts[3:200:10]]
    assert count_words(extract_contents(texts))["Scala"] == count_words(texts)["Scala"]


def test_subject_that_is_both_a_prefix_and_a_common_word_is_content():
    templates = ["{} Scala: {}", "{} scala {}", "{} {}", "{} {}"]
    texts = [text.strip(".") for text in generate_texts(400)]
    texts = [templates[i % 4].format(texts[i], texts[200 + i]) for i in range(200)]
    assert extract_contents(texts) == texts


def test_phrase_that_is_all_that_its_texts_say_is_content():
    texts = [f"paper jam {number}" for number in range(10)]
    assert extract_contents(texts) == texts


def test_values_of_a_form_on_one_line_are_masked():
    random, texts = Random(0), generate_texts(300)
    names = [f"{letter}ame{suffix}" for letter in "BDFGKLMN" for suffix in ("n", "s", "r")]
    forms = [
        f"Sender: {' '.join(random.sample(names, 2))} Urgency: low Fault: {text}" for text in texts
    ]
    assert count_words(extract_contents(forms)) == count_words(texts)


def test_repeated_sentences_on_the_subject_of_their_texts_remain_content():
    subjects = [text.strip(".").split() for text in generate_texts(9)]
    random, texts = Random(0), []
    for index in range(400):
        words = subjects[index % len(subjects)]
        sentence = f"Report about number{index % 9} item{index % 9}."
        texts.append(f"{' '.join(random.sample(words, 4))} extra{index}. {sentence}")
    assert extract_contents(texts) == texts


def test_quotes_on_the_subject_of_their_replies_remain_content():
    texts = [f"> {text}\n{' '.join(text.split()[1:4])}" for text in generate_texts(100)]
    assert extract_contents(texts) == texts


def test_topics_of_public_corpora_survive_noise(data, full):
    for name in NOISY_CORPORA if full else NOISY_CORPORA[:1]:
        texts, labels = sample_corpus(name, 2_000 if full else 800, 15)
        clean_nmi, _ = measure_nmi(texts, labels, preprocessors=[])
        assert measure_nmi(add_noise(texts, "whole mail"), labels)[0] >= 0.95 * clean_nmi
