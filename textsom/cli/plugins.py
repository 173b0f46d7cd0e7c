"""The `plugins` command: list the registered components."""

import inspect

from textsom.cli.options import Json
from textsom.cli.output import print_json, print_table
from textsom.errors import PluginError
from textsom.registry import COMPONENT_KINDS, CORE_PLUGIN, default_registry


def list_plugins(as_json: Json = False) -> None:
    """List the installed components and their settings."""
    registry = default_registry()
    rows = []
    for kind in COMPONENT_KINDS:
        for name, entry in registry.entries[kind].items():
            if kind == "command" and entry.plugin == CORE_PLUGIN:
                continue
            settings = {}
            try:
                description = (inspect.getdoc(registry.load(kind, name)) or "").split("\n")[0]
                if kind != "command":
                    settings = {
                        key: None if default is inspect.Parameter.empty else default
                        for key, default in registry.get_default_settings(kind, name).items()
                        if key not in ("language", "languages", "encoding")
                    }
            except PluginError as error:
                description = str(error)
            row = {"kind": kind, "name": name, "plugin": entry.plugin}
            rows.append({**row, "about": description, "settings": settings})
    if as_json:
        print_json(rows)
        return
    header = ["kind", "name", "plugin", "about", "settings"]
    print_table(header, ([*map(row.get, header[:4]), ", ".join(row["settings"])] for row in rows))
