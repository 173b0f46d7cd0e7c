"""User errors are rejected or reported, and never lose or duplicate documents."""

import shutil
from pathlib import Path

import pytest

from textsom import Collection
from textsom.errors import InputError

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"


@pytest.fixture
def tickets(tmp_path):
    return Collection.build(TICKETS, tmp_path / "c")


def test_purge_rejects_unknown_id_and_erases_group_definitions(tickets):
    with pytest.raises(InputError, match="no document 't-6'"):
        tickets.remove("t-6", purge=True)
    tickets.add([{"key": "T-900", "description": "Zorblax has a printer"}])
    tickets.group("one", query="Zorblax")
    tickets.group("rest", ~tickets.select({"key": "T-900"}))
    tickets.remove("T-900", purge=True)
    names = (tickets.directory / "names.json").read_text()
    assert "Zorblax" not in names and "T-900" not in names
    assert len(tickets.group("rest")) == 300


def test_add_reports_missing_columns(tickets):
    changes = tickets.add([{"key": "T-1", "title": "Lift", "description": "Stuck."}])
    assert changes.missing_columns == ["status", "product", "opened", "solution"]


def test_add_with_other_column_roles_never_duplicates_documents(tickets):
    solved = tickets.table()["solution"].count()
    assert tickets.add(TICKETS, text=["description", "solution"]).replaced == solved
    with pytest.raises(InputError, match="already indexed"):
        Collection.build(TICKETS, tickets.directory, overwrite=True).add(TICKETS, id="")


def test_stored_source_applies_only_to_its_file_extensions(tmp_path):
    for name, text in {"a.txt": "ab\ncd", "b.txt": "ef\ngh", "c.csv": "text,n\nij,1"}.items():
        (tmp_path / name).write_text(text)
    collection = Collection.build(tmp_path / "a.txt", tmp_path / "c", source="lines", map=False)
    collection.add(tmp_path / "b.txt")
    collection.add(tmp_path / "c.csv")
    assert collection.table()["text"].to_list() == ["ab", "cd", "ef", "gh", "ij"]


def test_sparse_column_with_conventional_name_is_not_inferred_as_text(tmp_path):
    rows = {"What went well?": ["the food was good"] * 20, "Comments": ["none"] + [None] * 19}
    with pytest.raises(InputError, match=r"only 1 of 20 rows.*'What went well"):
        Collection.build(rows, tmp_path / "c")


def test_settings_are_validated_against_component_types(tmp_path, cli):
    (tmp_path / "a.csv").write_text('text\n"an open quote\nand more\n')
    build = ["build", tmp_path / "a.csv", "-o", tmp_path / "c", "--set"]
    assert "valid integer" in cli(*build, "lsi.dimensions=many", "--source", "lines", status=1).err
    assert "no encoding named" in cli(*build, "csv.encoding=foo", status=1).err
    assert "Saved 2 documents" in cli(*build, "csv.quoted=no").out


def test_recovery_hints_for_corruption_work(tickets, cli):
    (tickets.directory / "names.json").write_text("{")
    assert "rename it" in cli("group", tickets.directory, status=1).err
    (tickets.directory / "names.json").unlink()
    shutil.rmtree(tickets.directory / "data")
    assert "--overwrite" in cli("topics", tickets.directory, status=1).err
    cli("build", TICKETS, "-o", tickets.directory, "--overwrite")


def test_remove_drops_stale_phrases_from_labels(tmp_path):
    texts = [f"Zorblax-Quux relay {n} is broken" for n in range(8)]
    texts += [f"{word} toner paper tray {n}" for n, word in enumerate(["Zorblax", "Quux"] * 8)]
    collection = Collection.build({"id": range(24), "text": texts}, tmp_path / "c")

    def join_keywords():
        return " ".join(word for topic in collection.topics() for word in topic.keywords)

    assert "Zorblax-Quux" in join_keywords()
    collection.remove(range(8))
    assert "Zorblax-Quux" not in join_keywords()


def test_group_is_accepted_as_selection(tickets):
    solved = tickets.group("solved", where={"status": "solved"})
    assert tickets.profile(solved)["n"] == len(solved)
