"""Merging, splitting, renaming and hiding a collection's topics, saving a cut, and undo."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from textsom import Collection
from textsom.errors import InputError
from textsom.topics.topic_tree import TopicTree
from textsom.views.plots.topic_map import MapView, plot_topic_map
from textsom.views.report import report_html


def get_sizes(collection, **options):
    return {topic.topic: topic.size for topic in collection.topics(**options)}


def get_topics_by_id(collection):
    return dict(collection.table().select("id", "topic").iter_rows())


def test_broad_topics_contain_exactly_their_children(built_tickets, cli):
    topics = cli("topics", built_tickets.directory, "--tree", "--json").json()
    broad_ids = {topic["parent"] for topic in topics} - {None}
    assert broad_ids
    assert len({topic["name"] for topic in topics}) == len(topics)
    assert sum(topic["size"] for topic in topics if topic["parent"] is None) == 300
    for topic in topics:
        assert len(built_tickets.select(topic=topic["topic"])) == topic["size"]
        if topic["topic"] in broad_ids:
            assert topic["size"] == sum(t["size"] for t in topics if t["parent"] == topic["topic"])
    assert {t["topic"] for t in topics} - broad_ids == {*get_sizes(built_tickets)}


def test_filters_select_a_topic_by_id_or_name(tickets):
    tickets.rename_topic(0, "Billing")
    parts, expected = tickets.split_topic(0, 2), tickets.select(topic=0)
    for where in ("topic=0", "topic=billing", "topic_name=Billing", {"text_topic": parts}):
        selection = tickets.select(where)
        assert (selection.mask == expected.mask).all()
        assert selection.defined_by == expected.defined_by
    assert len(tickets.select("topic!=0")) == 300 - len(tickets.select(topic="Billing"))
    table = tickets.table()
    assert len(tickets.select("topic_confidence<0.9")) == (table["topic_confidence"] < 0.9).sum()
    with pytest.raises(InputError, match="Did you mean 'Billing'"):
        tickets.select(topic="Biling")


def test_search_filters_shows_and_sorts_by_topic_columns(built_tickets, cli):
    columns = ["topic", "topic_name", "topic_confidence"]
    options = [f"--show={name}" for name in columns] + ["--sort=topic_confidence", "--json"]
    topic = built_tickets.predict("printer")["topic"][0]
    hits = cli("search", built_tickets.directory, "printer", f"--where=topic={topic}", *options)
    table = built_tickets.table().filter(topic=topic).rows_by_key("id", named=True, unique=True)
    hits = hits.json()
    assert hits and all(h["columns"] == {c: table[h["id"]][c] for c in columns} for h in hits)
    confidences = [hit["columns"]["topic_confidence"] for hit in hits]
    assert confidences == sorted(confidences)


def test_subset_keeps_edits_unless_it_is_of_few_topics(tickets, tmp_path):
    tickets.rename_topic(tickets.merge_topics([1, 2]), "Both")
    tickets.apply_codebook({"codes": {"jam": {"query": "jam", "exclude": ["T-1", "T-300"]}}})
    subset = tickets.subset(None, tmp_path / "a", ids=[f"T-{n}" for n in range(1, 100)])
    assert get_topics_by_id(subset).items() <= get_topics_by_id(tickets).items()
    assert subset.dataset.get_map().display_names[1] == "Both"
    assert subset.dataset.get_codebook().codes["jam"].exclude == ("T-1",)
    finer_topics = tickets.subset("Both", tmp_path / "b").topics()
    assert len(finer_topics) > 1 and not any(topic.named for topic in finer_topics)


def test_map_plot_lists_a_named_broad_topic(tickets):
    size = len(tickets.rename_topic(0, "Whole"))
    first, second = tickets.split_topic(0, 2)
    texts = [text.get_text() for text in plot_topic_map(MapView.from_source(tickets)).texts]
    assert f"#0 Whole · n = {size} · #{first}, #{second}" in texts


def test_merge_keeps_first_id_and_a_name_and_moves_no_other_row(tickets, cli):
    before = get_topics_by_id(tickets)
    tickets.rename_topic(1, "Both")
    [merged] = cli("topic", "merge", tickets.directory, 3, 1, "--json").json()
    assert (merged["topic"], merged["name"]) == (3, "Both")
    tickets.refresh()
    assert get_topics_by_id(tickets) == {id_: 3 if t == 1 else t for id_, t in before.items()}
    assert "was merged" in cli("profile", tickets.directory, "--topic", 1, status=1).err


def test_split_topic_keeps_its_name_and_rows_as_parent(tickets):
    before, group = get_topics_by_id(tickets), tickets.rename_topic(0, "Whole")
    parts = tickets.split_topic(0, count=3)
    after = get_topics_by_id(tickets)
    assert {after[id_] for id_ in before if before[id_] == 0} == {*parts}
    assert all(after[id_] == topic for id_, topic in before.items() if topic != 0)
    assert [t.topic for t in tickets.topics() if t.parent == 0 and t.keywords] == parts
    assert len(parts) == 3
    assert (tickets.group("Whole").selection.mask == group.selection.mask).all()


def test_name_selects_current_rows_in_every_result(tickets, create_rows):
    tickets.rename_topic(0, "Billing")
    size = get_sizes(tickets)[0]
    tickets.add(create_rows(60))
    profile = tickets.profile(group="Billing")
    counts = {
        get_sizes(tickets)[0],
        len(tickets.table().filter(topic_name="Billing")),
        len(tickets.group("Billing")),
        next(t["n"] for t in profile["topics"]["text"] if t["label"] == "Billing"),
    }
    assert counts == {profile["n"]}
    assert profile["n"] > size


def test_group_commands_rename_delete_and_replace_topic_names(tickets):
    tickets.rename_topic(0, "One")
    tickets.group("Jams", query="printer")
    for name in ("One", "Jams"):
        with pytest.raises(InputError, match="--overwrite"):
            tickets.rename_topic(1, name)
    with pytest.raises(InputError, match="--overwrite"):
        tickets.group("One", query="printer")
    tickets.rename_topic(1, "One", overwrite=True)
    tickets.rename_group("One", "Two")
    tickets.rename_topic(2, "Jams", overwrite=True)
    assert {t.topic: t.name for t in tickets.topics() if t.named} == {1: "Two", 2: "Jams"}
    tickets.delete_group("Two")
    assert [(group.name, len(group)) for group in tickets.groups()] == [
        ("Jams", get_sizes(tickets)[2])
    ]


def test_hidden_topic_leaves_results_but_not_rows(tickets, cli):
    table, size = tickets.table(), get_sizes(tickets)[2]
    tickets.rename_topic(2, "Junk mail")
    tickets.rename_topic(0, "Top concern")
    tickets.hide_topic(2)
    assert 2 not in get_sizes(tickets)
    hidden_rows = tickets.table().filter(unplaced="hidden topic")
    assert len(hidden_rows) == hidden_rows["topic"].null_count() == size
    assert len(tickets.select(topic=2)) == size
    html = report_html(tickets)
    assert "Top concern" in html
    assert "Junk mail" not in html
    cli("topic", "hide", tickets.directory, 2, "--undo")
    assert Collection.open(tickets.directory).table()["topic"].equals(table["topic"])


def test_saved_cut_equals_its_preview_and_keeps_matching_name(tickets, cli):
    tickets.rename_topic(0, "Largest")
    preview = tickets.table(topics=5)["topic"]
    topics = cli("topics", tickets.directory, "-n", 5, "--save", "--json").json()
    assert Collection.open(tickets.directory).table()["topic"].equals(preview)
    assert len(topics) == 5
    assert "Largest" in [topic["name"] for topic in topics]


def test_saving_current_topic_count_offers_no_undo(tickets, cli):
    result = cli("topics", tickets.directory, "-n", len(tickets.topics()), "--save")
    assert "nothing changed" in result.err
    assert "undo" not in result.err


def test_undo_restores_each_earlier_state(tickets, cli):
    edits = [
        lambda: tickets.rename_topic(1, "Named"),
        lambda: tickets.merge_topics([0, 1]),
        lambda: tickets.split_topic(0),
        lambda: tickets.hide_topic(2),
        lambda: tickets.save_topics(4),
    ]
    states = []
    for edit in edits:
        states.append((tickets.table(), tickets.topics(tree=True)))
        edit()
    for table, topics in reversed(states):
        tickets.undo_topic_edit()
        assert_frame_equal(tickets.table(), table)
        assert tickets.topics(tree=True) == topics
    assert "no topic edit to undo" in cli("topic", "undo", tickets.directory, status=1).err


def test_undo_distributes_rows_added_after_a_merge(tickets, create_rows):
    before = get_topics_by_id(tickets)
    tickets.merge_topics([0, 1])
    tickets.add(create_rows(100))
    tickets.undo_topic_edit()
    after = get_topics_by_id(tickets)
    assert {id_: after[id_] for id_ in before} == before
    agreement = [
        after[f"new{index}"] == topic for index, topic in enumerate([*before.values()][:100])
    ]
    assert sum(agreement) >= 90
    assert 1 in [after[f"new{index}"] for index in range(100)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["topic", "merge", 1, 1], "two different topics"),
        (["topic", "merge", 1, 999], "999 is out of range"),
        (["topic", "split", 0, "-n", 5000], "from 2 to 1,000"),
        (["topic", "rename", 0, " "], "from 1 to 200 characters"),
        (["topics", "--save"], "needs the number"),
        (["predict"], "one of --text and --input"),
    ],
)
def test_invalid_edit_exits_with_message(built_tickets, cli, arguments, message):
    position = 2 if arguments[0] == "topic" else 1
    command = [*arguments[:position], built_tickets.directory, *arguments[position:]]
    assert message in cli(*command, status=1).err
    assert not built_tickets.refresh()


@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=3), max_size=8))
def test_tree_stays_connected_under_random_splits_and_merges(operations):
    tree = TopicTree.create_flat(6).add_parent([0, 1, 2]).add_parent([3, 4])
    for choices in operations:
        if len(choices) == 1:
            tree = tree.add_topics(2, tree.leaves[choices[0] % len(tree.leaves)])
        else:
            topics = [tree.records[choice % len(tree.records)].id for choice in choices]
            absorbed = {leaf for topic in topics for leaf in tree.list_leaves(topic)}
            expected_leaves = {*tree.leaves} - absorbed | {topics[0]}
            tree = tree.merge_topics(topics)
            assert {*tree.leaves} == expected_leaves
        assert sorted(tree.iter_descendants()) == [record.id for record in tree.records]
        assert all(len(tree.list_children(record.id)) != 1 for record in tree.records)
