"""The layout of `--help`."""

import pytest


def test_commands_are_grouped_by_task(cli):
    output = cli("--help").out
    headings = ["Build and update", "─ Search ", " similar ", "View and export", " serve "]
    positions = [output.index(heading) for heading in headings]
    assert positions == sorted(positions)


@pytest.mark.parametrize("command", [(), ("search",), ("survey", "run")])
def test_flags_show_no_type(cli, command):
    output = cli(*command, "--help").out
    assert "--help" in output
    assert "<bool>" not in output
