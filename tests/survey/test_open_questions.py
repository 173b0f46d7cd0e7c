"""Open questions: negation, non-answers, topics and search."""

import numpy as np
import pytest

from textsom.errors import InputError
from textsom.survey.non_answers import STATUSES, classify_answers, find_placeholders

ONE_QUESTION = '[texts.t]\ncolumn = "t"'


@pytest.mark.parametrize(
    ("language", "positive_text", "negated_text", "negation"),
    [
        ("en", "I like school", "I do not like school", "not"),
        ("en", "I like school", "I don't like school", "don't"),
        ("fi", "pidän koulusta", "en pidä koulusta", "en"),
    ],
)
def test_negation_separates_topics_and_appears_in_labels(
    run_study, language, positive_text, negated_text, negation
):
    columns = {"n": range(20), "t": [positive_text] * 10 + [negated_text] * 10}
    study = run_study(columns, f'language = "{language}"\n{ONE_QUESTION}')
    table = study.table()
    for column in ("node", "topic"):
        assert table[column][:10].n_unique() == table[column][10:].n_unique() == 1
        assert table[column][0] != table[column][10]
    positive_label, negated_label = (
        table["t_group"][row].replace(",", "").split() for row in (0, 10)
    )
    assert negation in negated_label
    assert negation not in positive_label
    assert negation in study.profile(topic=table["topic"][10])["keywords"]["t"]


@pytest.mark.parametrize(
    ("language", "status", "texts"),
    [
        ("en", "non-answer", ["-", "?", "N/A", "No comment.", "I really don’t know", "no answer"]),
        ("en", "non-answer", ["Can't think of anything", "not familiar enough with this topic"]),
        ("fi", "non-answer", ["En tiedä.", "emmä tiiä", "EOS", "Ei tule mitään mieleen", "idk"]),
        ("en", "answered", ["nothing", "no", "I don't know anyone here", "Not sure. Maybe lunch"]),
        ("fi", "answered", ["ei mikään", "En tiedä. Leikkiminen.", "en osaa lukea"]),
        ("en", "empty", ["", " \n"]),
    ],
)
def test_classify_answers_returns_expected_status(language, status, texts):
    assert [STATUSES[code] for code in classify_answers(texts, language)] == [status] * len(texts)


def test_non_answers_are_counted_and_unassigned(run_study):
    texts = ["good food", "bad food", "good teacher", "-", None, "see above", *["no comment"] * 200]
    study = run_study({"n": range(206), "t": texts}, f'{ONE_QUESTION}\nnon_answers = ["See above"]')
    summary, table = study.info()["maps"]["t"], study.table()
    assert (summary["answered"], summary["non_answers"], summary["empty"]) == (3, 202, 1)
    assert table["node"].is_not_null().arg_true().to_list() == [0, 1, 2]
    assert len(study.select("t_status=non-answer")) == 202


def test_topic_labels_exclude_placeholders_and_non_answer_phrases(run_study):
    texts = [f"[Name] plays {game}" for game in ("chess", "ball", "cards", "tag")]
    texts += [f"I don't know. Maybe {food}" for food in ("soup", "cake", "bread", "soup and cake")]
    study = run_study({"n": range(40), "t": texts * 5}, f'language = "en"\n{ONE_QUESTION}')
    words = {w.lower() for group in study.info()["maps"]["t"]["groups"] for w in group["traits"]}
    assert any("plays" in word for word in words)
    assert not words & {"name", "don't know"}
    assert find_placeholders(["[the] doctor", "[the] nurse", "the end"]) == []


def test_unanswered_question_logs_warning_and_other_maps_are_built(run_study, caplog):
    columns = {"t": ["-", None, "idk"], "q": [1, 2, 3]}
    study = run_study(columns, f'{ONE_QUESTION}\n[blocks.x]\nitems = ["q"]')
    assert "No answer to 't'" in caplog.text
    assert study.table()["t_node"].null_count() == 3
    assert study.profile(where="q=1")["n"] == 1


def test_search_and_similar_query_the_selected_question(school, cli):
    table = school.table()
    text_by_id = dict(table.select("id", "worst").rows())
    boys = set(table.filter(gender="boy")["id"])
    options = ("--map", "worst", "--json")
    hits = cli("search", school.directory, "bullied", "--where", "gender=boy", *options).json()
    assert len(hits) == 10
    assert all("bullying" in text_by_id[hit["id"]].lower() and hit["id"] in boys for hit in hits)
    similar_hits = cli("similar", school.directory, "--id", hits[0]["id"], *options).json()
    assert all(
        "bullying" in text_by_id[h["id"]].lower() and h["id"] != hits[0]["id"] for h in similar_hits
    )
    assert "--map" in cli("search", school.directory, "bullied", status=1).err
    with pytest.raises(InputError, match="gave no answer"):
        school.similar(table.filter(worst_status="empty")["id"][0], map="worst")


def test_topics_recover_planted_themes(school):
    text_map = school.dataset.get_map("worst")
    for word in ("unfair", "bullying", "exams"):
        topics = text_map.topics[school.select(query=word, map="worst").mask]
        assert np.mean([word in " ".join(text_map.topic_labels[topic]) for topic in topics]) > 0.8


def test_frequent_duplicate_answers_get_separate_topics(run_study):
    frequent_answers = [
        "I like school",
        "my friends are nice",
        "the teachers help me",
        "music is fun",
    ]
    frequent_answers += [
        "I do not like school",
        "the food is bad",
        "too much homework",
        "tests are unfair",
    ]
    table = run_study({"n": range(240), "t": frequent_answers * 30}, ONE_QUESTION).table()
    assert table["topic"].n_unique() == table["node"].n_unique() >= len(frequent_answers) - 1


def test_topic_labels_are_weighted_by_answer_frequency(run_study):
    rare_answers = [f"I hate the bus driver of route {n}" for n in range(30)]
    frequent_answers = [
        "my friends are nice",
        "music is fun",
        "the food is bad",
        "too much homework",
    ]
    table = run_study(
        {"n": range(270), "t": rare_answers + frequent_answers * 60}, ONE_QUESTION
    ).table()[30:34]
    assert table["topic"].n_unique() == len(frequent_answers)
    for text, group in table.select("t", "t_group").rows():
        assert set(group.replace(",", "").split()) & set(text.split())
