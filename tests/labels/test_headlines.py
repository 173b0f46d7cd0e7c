"""Headline phrases, and the topic names that they form."""

import numpy as np

from textsom.collection.pipeline_config import PipelineConfig
from textsom.labels.headlines import prepend_headlines
from textsom.labels.name_keywords import order_name_keywords
from textsom.topics.names import build_topic_names
from textsom.topics.topic_tree import TopicTree

create_batch = PipelineConfig.from_options("en").create_analyzer().create_batch


def add_headlines(keywords, *templates):
    texts = [template.format(f"word{i}") for template in templates for i in range(20)]
    stream, topics = create_batch(texts).stream, np.repeat(np.arange(len(templates)), 20)
    return prepend_headlines(keywords, stream, topics, "en", lambda rows: [texts[i] for i in rows])


def test_phrase_replaces_keywords_that_it_contains():
    keywords = add_headlines(
        [["delete", "close", "account"], ["long"]],
        "{} please delete my account",
        "{}, how long does it take",
    )
    assert keywords[0][0].endswith("delete my account") and keywords[0][1:] == ["close"]
    assert keywords[1] == ["how long does it take"]
    names = build_topic_names(TopicTree.create_flat(2), keywords)
    assert list(names.values()) == [keywords[0][0], keywords[1][0]]


def test_phrase_shared_by_topics_is_not_used():
    assert add_headlines([["card"], ["card"]], "{} credit card", "credit card {}") == [["card"]] * 2


def test_phrase_keeps_negation_and_does_not_cross_punctuation():
    keywords = add_headlines([["working"], ["refund"]], "{}: not working", "{}. refund. thanks")
    assert keywords == [["not working"], ["refund"]]


def test_phrase_loses_sentence_initial_capital_but_name_does_not():
    keywords = add_headlines([["noise"], ["Paris"]], "Noise in class. {}", "Paris office. {}")
    assert keywords == [["noise in class"], ["Paris office"]]


def test_keywords_that_titles_use_come_first():
    texts = [f"word{i} Makefile word{i}x linker py thirdparty" for i in range(20)]
    titles = [f"linkers word{i} py word{i} hadoop-thirdparty thirdparty" for i in range(19)]
    stream = create_batch(texts, [*titles, "linker"]).stream
    keywords = ["Makefile", "py", "linker", "hadoop-thirdparty", "thirdparty"]
    [ordered] = order_name_keywords([keywords], stream, np.zeros(20, int))
    assert ordered == ["linker", "hadoop-thirdparty", "Makefile", "py", "thirdparty"]
