"""The growth benchmark covers every command that reads or writes a directory."""

from benchmarks.growth.operations import OPERATIONS
from benchmarks.growth.runner import Cost
from benchmarks.growth.tables import Measurement, print_summary
from textsom.cli import COMMANDS_BY_TASK


def test_every_command_is_measured():
    measured = {
        operation.command.split()[0] for operation in OPERATIONS.values() if operation.command
    }
    commands = {name for names in COMMANDS_BY_TASK.values() for name in names}
    assert commands - measured == {"demo", "serve", "analyze", "plugins"}


def test_summary_flags_the_worst_growth(capsys):
    linear = Measurement("tiny", "check", "CLI", Cost(0.5, 20), Cost(5, 200))
    quadratic = Measurement("logs", "check", "CLI", Cost(0.01, 0), Cost(1, 30))
    print_summary([linear, quadratic])
    assert (
        "| check |  | 5,000 |  | tiny | **100.0** (logs) | 200 | 10.0 |" in capsys.readouterr().out
    )
