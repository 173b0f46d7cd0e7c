"""The layout of `--help`: commands and search options grouped by task, and no type beside flags."""

from typing import Any

import typer
from typer.core import TyperGroup

from textsom.cli import COMMANDS_BY_TASK

_OPTIONS_BY_TASK = {
    "search": {
        "Ranking": ("expand", "model", "synonyms", "rerank", "settings"),
        "Filters, facets and order": ("where", "facets", "sort"),
        "Relevance feedback": ("relevant", "not_relevant", "without"),
        "Output": ("show", "explain", "trec", "as_json"),
    }
}


def format_help(root: Any) -> None:
    """Set the help panels and metavars of the command group `root` and of its subcommands."""
    tasks = {name: task for task, names in COMMANDS_BY_TASK.items() for name in names}
    order = {name: index for index, name in enumerate(tasks)}
    root.commands = dict(sorted(root.commands.items(), key=lambda c: order.get(c[0], len(order))))
    for name, command in root.commands.items():
        command.rich_help_panel = tasks.get(name, "From plugins")
        for task, option_names in _OPTIONS_BY_TASK.get(name, {}).items():
            for parameter in command.params:
                if parameter.name in option_names:
                    parameter.rich_help_panel = task
    _hide_flag_types(root)


def _hide_flag_types(command: Any, parent: typer.Context | None = None) -> None:
    """Typer shows `<bool>` beside a flag that has no metavar, although a flag takes no value."""
    context = typer.Context(command, parent, **command.context_settings)
    for parameter in command.get_params(context):  # includes --help
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in command.commands.values() if isinstance(command, TyperGroup) else ():
        _hide_flag_types(subcommand, context)
