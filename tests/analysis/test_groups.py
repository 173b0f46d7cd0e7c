"""Groups, keywords and the selection commands on a collection."""

import shutil
from itertools import product

import polars as pl
import pytest

from textsom import Collection
from textsom.errors import InputError

SUBJECTS = {
    "printers": ["printer jams", "printer toner is empty", "printers smudge paper", "paper jams"],
    "accounts": ["password expired", "login rejects my password", "account locked", "login fails"],
}
TIME_PHRASES = ["today", "again", "since monday", "every morning", "after the update"]
TICKETS = pl.DataFrame(
    {
        "id": f"{team[0]}{n}",
        "text": f"{problem} {time_phrase}",
        "team": team,
        "hours": n + 30 * team_index,
    }
    for team_index, (team, problems) in enumerate(SUBJECTS.items())
    for n, (problem, time_phrase) in enumerate(product(problems, TIME_PHRASES))
)


@pytest.fixture(scope="module")
def built_tickets(tmp_path_factory):
    return Collection.build(TICKETS, tmp_path_factory.mktemp("tickets") / "t", language="en")


@pytest.fixture
def tickets(built_tickets, tmp_path):
    return Collection.open(shutil.copytree(built_tickets.directory, tmp_path / "t"))


def get_member_ids(collection, group):
    return set(collection.dataset.ids.take(collection.select(group=group).rows))


def test_profile_has_variables_keywords_and_distinct_quotations(built_tickets, cli):
    profile = cli("profile", built_tickets.directory, "--where", "team=printers", "--json").json()
    hours = profile["variables"]["hours"]
    assert (profile["n"], hours["mean"], hours["rest_mean"]) == (20, 9.5, 39.5)
    assert (hours["significant"], profile["variables"]["team"]["significant"]) == (True, None)
    assert profile["keyword_counts"]["text"][0] == {"word": "printer", "n": 15, "rest_n": 0}
    assert not {"today", "is", "password"} & set(profile["keywords"]["text"])
    quotations = profile["quotations"]["text"]
    assert len({quotation["text"] for quotation in quotations}) == 3
    assert all(quotation["id"].startswith("p") for quotation in quotations)


def test_keywords_discount_duplicates_and_ignore_removed_rows(tickets):
    tickets.add([{"id": f"c{n}", "text": "spam offer", "team": "printers"} for n in range(50)])
    tickets.remove(["p0"])
    counts = tickets.profile(where="team=printers")["keyword_counts"]["text"]
    assert counts[0] == {"word": "printer", "n": 14, "rest_n": 0}


def test_selection_operators_combine_masks(built_tickets):
    jams, slow = built_tickets.select(query="jam"), built_tickets.select("hours>=15")
    assert [len(s) for s in (jams, jams & slow, jams | slow, jams - slow, ~jams)] == [
        10,
        5,
        30,
        5,
        30,
    ]
    assert len(built_tickets.select(query="jams NOT paper", syntax=True)) == 5
    table = built_tickets.table()
    assert (
        len(built_tickets.select(nodes=table["node"][0]))
        == (table["node"] == table["node"][0]).sum()
    )
    assert built_tickets.profile(jams, against=built_tickets.select(query="login"))["rest_n"] == 10


def test_group_command_saves_renames_and_deletes(tickets, cli):
    def run_group_command(*options):
        return cli("group", tickets.directory, *options, "--json").json()["size"]

    assert run_group_command("jams", "--query", "jams") == 10
    assert run_group_command("either", "--group", "jams", "--query", "login", "--any") == 20
    assert run_group_command("others", "--group", "either", "--not") == 20
    assert run_group_command("calm", "--where", "team=printers", "--without", "jams") == 10
    assert "--overwrite" in cli("group", tickets.directory, "jams", "--id", "a1", status=1).err
    assert (
        run_group_command("jams", "--id", "a1", "--overwrite")
        == run_group_command("jams", "--rename", "one")
        == 1
    )
    cli("group", tickets.directory, "others", "--delete")
    groups = cli("group", tickets.directory, "--json").json()
    assert {group["name"] for group in groups} == {"one", "either", "calm"}


def test_groups_survive_refit_and_rebuild_and_log_missing_members(tickets, cli, tmp_path):
    tickets.group("jams", query="jams")
    members = get_member_ids(tickets, "jams")
    tickets.remove(["p0"])
    assert "1 of the 10 members of the group 'jams'" in cli("refit", tickets.directory).err
    TICKETS.reverse().filter(~pl.col("id").is_in(["p1", "p2"])).write_csv(tmp_path / "new.csv")
    rebuilt = cli("build", tmp_path / "new.csv", "-o", tickets.directory, "--overwrite")
    assert "2 of the 10 members of the group 'jams'" in rebuilt.err
    assert "'p1', 'p2'" in rebuilt.err
    assert get_member_ids(Collection.open(tickets.directory), "jams") == members - {"p1", "p2"}


def test_topic_name_follows_rows_through_refit(tickets):
    topic = tickets.table()["topic"][0]
    tickets.rename_topic(topic, "Paper trouble")
    tickets.refit()
    named_topics = [
        candidate.topic for candidate in tickets.topics() if candidate.name == "Paper trouble"
    ]
    assert named_topics == [tickets.table()["topic"][0]]


def test_subset_builds_collection_from_selection(tickets, cli, tmp_path):
    tickets.group("jams", query="jams")
    cli("subset", tickets.directory, "--group", "jams", "-o", tmp_path / "jams")
    assert set(Collection.open(tmp_path / "jams").table()["id"]) == get_member_ids(tickets, "jams")


def test_stale_selection_raises_input_error(tickets):
    selection = tickets.select(query="jams")
    tickets.remove(["p0"])
    with pytest.raises(InputError, match="another dataset or snapshot"):
        tickets.group("jams", selection)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["profile"], "A selection is required"),
        (["profile", "--group", "nobody"], "no group named 'nobody'"),
        (["profile", "--topic", 999], "999 is out of range"),
        (["profile", "--where", "tem=x"], "'team'"),
        (["profile", "--query", "zebra"], "No document is in the selection"),
        (["group", "a\x1b[31m", "--id", "p0"], "control character"),
        (["group", "--topic", 0], "name"),
    ],
)
def test_invalid_selection_options_exit_with_message(built_tickets, cli, arguments, message):
    assert message in cli(arguments[0], built_tickets.directory, *arguments[1:], status=1).err


def test_group_command_renames_topic_only_without_other_criteria(tickets, cli):
    cli("group", tickets.directory, "whole", "--topic", 0)
    cli("group", tickets.directory, "part", "--topic", 0, "--query", "today")
    tickets.refresh()
    assert [group.topic_of for group in map(tickets.group, ("whole", "part"))] == ["text", None]
