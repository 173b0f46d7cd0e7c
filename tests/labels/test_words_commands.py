"""Word neighbors, concordances and the word expander on a built collection."""

import pytest

from textsom import Collection

DAYS, FOODS = ["Monday", "Tuesday", "Friday"], ["rice", "soup", "bread", "fish"]
NOTES = [
    ("Studies", "She studies hard.  He is\nstudying, too."),
    ("Not so hard", "Disk space: a hard-disk, and two hard disks \x1b[31m"),
    ("Mining", "That is mine."),
    ("", "我在北京大学读书"),
]


def create_rows():
    meals = [("", f"We ate some {food} for lunch on {day}") for food in FOODS for day in DAYS]
    return [
        {"id": f"d{index:02}", "title": title, "text": text}
        for index, (title, text) in enumerate([*NOTES, *meals])
    ]


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    return Collection.build(create_rows(), tmp_path_factory.mktemp("c") / "notes", language="en")


def test_words_command_lists_neighbors(cli, collection):
    result = cli("words", collection.directory, "mondays", "-k", 2, "--json").json()
    assert {(neighbor["word"], neighbor["documents"]) for neighbor in result} == {
        ("Tuesday", 4),
        ("Friday", 4),
    }
    assert "Tuesday" in cli("words", collection.directory, "Monday").out


def test_words_command_explains_empty_result(cli, collection, tmp_path):
    for word, reason in (("the", "stop word"), ("zebra", "No document")):
        run = cli("words", collection.directory, word, "--json")
        assert run.json() == []
        assert reason in run.err
    assert "Give one word" in cli("words", collection.directory, "two words", status=1).err
    unmapped = Collection.build(create_rows(), tmp_path / "bare", map=False, language="en")
    assert "no word map" in cli("words", unmapped.directory, "soup", status=1).err
    assert unmapped.concordance("soup").occurrences == 3


def test_neighbors_reflect_added_and_removed_documents(tmp_path):
    collection = Collection.build(create_rows(), tmp_path / "notes", language="en")
    collection.add([{"id": "new", "title": "", "text": "They had soup on Sunday"}])
    assert {neighbor.word for neighbor in collection.words("Sunday", 3)} == set(DAYS)
    collection.remove([row["id"] for row in create_rows() if "Friday" in row["text"]])
    assert "Friday" not in [neighbor.word for neighbor in collection.words("Monday", 50)]
    assert collection.concordance("Friday").occurrences == 0
    assert collection.words("Friday") == []
    assert [line.id for line in collection.concordance("soup").lines] == ["d07", "d08", "new"]


def test_neighbor_count_is_met_after_many_removals(tmp_path):
    texts = {f"d{index}": f"we met on day{index}x at noon" for index in range(60)}
    texts["other"] = "soup tastes good"
    collection = Collection.build([{"id": i, "text": t} for i, t in texts.items()], tmp_path / "c")
    collection.remove([f"d{index}" for index in range(1, 60)])
    assert len(collection.words("day0x", 3)) == 3


def test_emptied_collection_explains_missing_topics(cli, tmp_path):
    collection = Collection.build(create_rows(), tmp_path / "notes", language="en")
    collection.remove([row["id"] for row in create_rows()])
    assert "no topics" in cli("topics", collection.directory).err
    assert "No document" in cli("words", collection.directory, "soup").err


def test_topics_command_reports_duplicates(cli, tmp_path):
    texts = [row["text"] for row in create_rows()] + ["no comment"] * 200
    collection = Collection.build(texts, tmp_path / "notes", language="en")
    warning = cli("topics", collection.directory, "-n", 1).err
    assert "200 of the 215 documents of topic 0 are copies of 'no comment'" in warning


def test_concordance_finds_all_surface_forms(collection):
    result = collection.concordance("study")
    assert (result.occurrences, result.documents) == (3, 1)
    assert result.forms == {"studies": 2, "studying": 1}
    assert [(line.before, line.match, line.after) for line in result.lines[::2]] == [
        ("", "Studies", ""),
        ("She studies hard. He is ", "studying", ", too."),
    ]
    (line,) = collection.concordance("study", 5, offset=2, width=8).lines
    assert line.before == "…He is "


def test_concordance_handles_phrases_stop_words_and_unspaced_scripts(collection):
    assert [line.match for line in collection.concordance("hard disk").lines] == [
        "hard-disk",
        "hard disks",
    ]
    assert collection.concordance("mining").forms == {"mining": 1}
    assert collection.concordance("北京大学").forms == {"北京大学": 1}
    assert collection.concordance("...").occurrences == 0


def test_every_label_has_concordance_matches(collection):
    labels = collection.snapshot.labels
    layers = [
        *labels.topics,
        *(
            keywords
            for layer in range(labels.depth + 1)
            for keywords in labels.get_layer_keywords(layer)
        ),
    ]
    for label in {label for keywords in layers for label in keywords}:
        assert label.lower().replace("-", " ") in collection.concordance(label).forms
    assert collection.concordance("soup").documents == len(collection.select(query="soup"))


def test_concordance_command_aligns_matches_and_strips_escape_codes(cli, collection):
    heading, _, *lines = cli("concordance", collection.directory, "disk").out.splitlines()
    assert heading == "2 times in 1 document: disk 1, disks 1"  # hard-disk is another word
    assert len({line.index("[") for line in lines}) == 1
    assert "\x1b" not in "".join(lines)
    assert cli("concordance", collection.directory, "hard", "disk").out.startswith("2 times")
    assert "end at number 2" in cli("concordance", collection.directory, "disk", "--offset", 2).err
    assert cli("concordance", collection.directory, "zebra", "--json").json()["lines"] == []


def test_word_expander_matches_typos_with_spelling_features(tmp_path):
    texts = ["printer offline", "the printre jams", "vpn down", "password reset", "new laptop"]
    settings = {"words.coding": "spelling"}
    collection = Collection.build(texts, tmp_path / "notes", language="en", set=settings)
    assert [hit.text for hit in collection.search("printer", expand="none")] == texts[:1]
    assert [hit.text for hit in collection.search("printer", expand="words")] == texts[:2]


def test_word_expander_does_not_substitute_context_neighbors(collection):
    assert all("Monday" in hit.text for hit in collection.search("Monday", expand="words"))
