"""Topics, names and edits through refits, rebuilds and the migration from format 1."""

import shutil
from pathlib import Path

import pytest

from textsom import Collection, storage
from textsom.loader import open_directory
from textsom.storage import checksummed_json

TESTS = Path(__file__).parents[1]
NEW_SUBJECT = "bicycle saddle pedal chain helmet puncture tyre handlebar spoke"


def describe_tree(collection):
    return [(t.topic, t.parent, t.name, t.hidden) for t in collection.topics(tree=True)]


def edit_topics(collection):
    collection.merge_topics([0, 1])
    collection.rename_topic(collection.split_topic(0, 2)[0], "Part")
    collection.rename_topic(2, "Named")
    collection.hide_topic(3)


def test_refit_keeps_rows_names_and_edits(tickets, create_rows):
    edit_topics(tickets)
    tickets.add(create_rows(75))
    topics, tree = tickets.table()["topic"], describe_tree(tickets)
    changes = tickets.refit()
    assert (changes.kept, changes.moved, changes.new_topics) == (375, 0, [])
    assert tickets.table()["topic"].equals(topics)
    assert describe_tree(tickets) == tree


def test_new_subject_becomes_new_topic(tickets, create_rows, cli):
    topics = tickets.table()["topic"]
    tickets.add(create_rows(30) + create_rows(25, NEW_SUBJECT, "bike"))
    [new_topic] = cli("refit", tickets.directory, "--json").json()["new_topics"]
    table = Collection.open(tickets.directory).table()
    assert table["topic"][:300].equals(topics)
    assert table.filter(topic=new_topic)["id"].to_list() == [f"bike{n}" for n in range(25)]


def test_subject_that_grows_over_several_refits_becomes_new_topic(tickets, create_rows):
    rows, new_topics = create_rows(16, NEW_SUBJECT), []
    for start in range(0, 16, 4):
        tickets.add(rows[start : start + 4])
        new_topics += tickets.refit().new_topics
    assert len(new_topics) == 1
    assert len(tickets.select(topic=new_topics[0])) >= 12


def test_reset_topics_drops_edits(tickets, built_tickets):
    edit_topics(tickets)
    assert tickets.refit(reset_topics=True).is_reset
    assert describe_tree(tickets) == describe_tree(built_tickets)
    assert tickets.groups() == []


def test_refit_stop_word_leaves_labels_and_stays_searchable(tickets, cli):
    word = tickets.topics()[0].keywords[0].split()[0]
    cli("refit", tickets.directory, "--stop-word", word.upper())
    tickets.refresh()
    assert not any(word in k.split() for topic in tickets.topics() for k in topic.keywords)
    assert len(tickets.select(query=word, syntax=True)) > 0


def test_rebuild_keeps_edited_topics_or_saves_their_rows(tickets):
    edit_topics(tickets)
    source, size = TESTS.parent / "corpora/tickets.csv", len(tickets.group("Named"))
    rebuilt = Collection.build(source, tickets.directory, id="key", overwrite=True)
    assert describe_tree(rebuilt) == describe_tree(tickets)
    unmapped = Collection.build(source, tickets.directory, id="key", map=False, overwrite=True)
    assert len(unmapped.group("Named")) == size


@pytest.mark.parametrize("kind", ["collection", "study"])
def test_format_1_topic_names_survive_migration(kind, tmp_path, monkeypatch):
    source = open_directory(shutil.copytree(TESTS / "storage/format1" / kind, tmp_path / kind))
    dataset, expected_names, expected_sizes = source.dataset, {}, {}
    with monkeypatch.context() as patch:
        patch.setattr(checksummed_json, "FORMAT_VERSION", 1)
        with storage.edit_group_store(source.directory) as store:
            for map_name, source_map in dataset.maps.items():
                # The second group lacks one of its topic's rows, as after an `add`.
                for topic in source_map.topic_tree.leaves[:2]:
                    name, rows = (
                        f"{map_name} {topic}",
                        source.select(topic=topic, map=map_name).rows,
                    )
                    store["groups"][name] = {
                        "ids": sorted(dataset.ids.take(rows[topic:])),
                        "defined_by": [],
                        "definition": "",
                        "topic_of": map_name,
                    }
                    expected_names.setdefault(map_name, {})[topic] = name
                    expected_sizes[name] = len(rows) - topic

    def assert_names_are_complete():
        reopened = open_directory(source.directory)
        names = {name: m.topic_tree.user_names for name, m in reopened.dataset.maps.items()}
        assert names == expected_names
        assert {name: len(reopened.group(name)) for name in expected_sizes} == expected_sizes
        return reopened

    table = assert_names_are_complete().table()
    text_map = next(name for name, m in dataset.maps.items() if m.kind == "text")
    source.hide_topic(0, undo=True, map=text_map)
    assert storage.open_reader(source.directory).format_version == 2
    migrated = assert_names_are_complete()
    assert migrated.table().select(table.columns).equals(table)
    assert migrated.group(f"{text_map} 0").is_topic
