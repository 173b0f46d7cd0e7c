"""Commands that take a selection of rows: profile, group and subset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from textsom.cli.options import Directory, Json, Overwrite
from textsom.cli.output import format_line, print_json, print_message, print_result, print_table
from textsom.errors import InputError, format_names
lazy from textsom.analysis.criteria import SelectionCriteria, evaluate_criteria
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.analysis.formatting import format_count, format_table_row, rank_variables
lazy from textsom.analysis.selection import Selection
lazy from textsom.collection.base import MappedCorpus
lazy from textsom.loader import open_directory


def _create_option(name: str, metavar: str | None, text: str, panel: str = "Selection") -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


Where = Annotated[
    list[str] | None,
    _create_option(
        "--where", "COL=VALUE", "Rows that match a filter. Also !=, <, <=, >, >=, LOW..HIGH."
    ),
]
Groups = Annotated[list[str] | None, _create_option("--group", "NAME", "The members of a group.")]
Topics = Annotated[list[int] | None, _create_option("--topic", "N", "The rows of a topic.")]
Nodes = Annotated[list[int] | None, _create_option("--node", "N", "The rows on a node.")]
Layer = Annotated[
    int | None, _create_option("--layer", "N", "The layer of --node. Default: the finest.")
]
Query = Annotated[
    str | None, _create_option("--query", "TEXT", "Rows whose text contains any of these words.")
]
Syntax = Annotated[
    bool, _create_option("--syntax", None, "Parse AND, OR, NOT and phrases in --query.")
]
Ids = Annotated[list[str] | None, _create_option("--id", "ID", "The row with this id.")]
MapName = Annotated[
    str | None, _create_option("--map", "NAME", "A study's map for --topic, --node and --query.")
]
AnyOf = Annotated[
    bool, _create_option("--any", None, "Combine the criteria with OR instead of AND.")
]
Not = Annotated[bool, _create_option("--not", None, "Invert the selection.")]
Without = Annotated[
    list[str] | None, _create_option("--without", "NAME", "Exclude a group's members.")
]

_MAX_VARIABLES = 20


@dataclass(frozen=True)
class SelectionOptions:
    """The command-line options that define a selection."""

    where: Where = None
    group: Groups = None
    topic: Topics = None
    node: Nodes = None
    layer: Layer = None
    query: Query = None
    syntax: Syntax = False
    id: Ids = None
    map: MapName = None
    any_of: AnyOf = False
    invert: Not = False
    without: Without = None

    def to_criteria(self, dataset: Dataset) -> SelectionCriteria | None:
        """Convert the options to criteria, or return None if no option selects rows."""
        map_name, where = self.map, self.where or []
        clauses = [SelectionCriteria(group=name) for name in self.group or ()]
        filters = [[condition] for condition in where] if self.any_of else [where]
        clauses += [SelectionCriteria(where=conditions) for conditions in filters if conditions]
        if self.topic:
            clauses.append(SelectionCriteria(topic=self.topic, map=map_name))
        if self.node:
            clauses.append(SelectionCriteria(nodes=self.node, layer=self.layer, map=map_name))
        if self.query is not None:
            # With --topic or --node, --map may name a block map, which has no text to search.
            is_block_map = (self.topic or self.node) and map_name not in dataset.texts
            text_map = None if is_block_map else map_name
            clauses.append(SelectionCriteria(query=self.query, syntax=self.syntax, map=text_map))
        if self.id:
            clauses.append(SelectionCriteria(ids=self.id))
        if not clauses and not self.without:
            return None
        criteria = (
            SelectionCriteria(any_of=clauses) if self.any_of else SelectionCriteria(all_of=clauses)
        )
        if self.invert:
            criteria = SelectionCriteria(exclude=criteria)
        exclusions = [
            SelectionCriteria(exclude=SelectionCriteria(group=name)) for name in self.without or ()
        ]
        return SelectionCriteria(all_of=[criteria, *exclusions])


def profile_selection(
    directory: Directory,
    against: Annotated[
        str | None, _create_option("--against", "NAME", "Compare with a group.", "Comparison")
    ] = None,
    against_where: Annotated[
        list[str] | None,
        _create_option(
            "--against-where",
            "COL=VALUE",
            "Compare with the rows that match a filter.",
            "Comparison",
        ),
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show every variable.")] = False,
    as_json: Json = False,
    where: Where = None,
    group: Groups = None,
    topic: Topics = None,
    node: Nodes = None,
    layer: Layer = None,
    query: Query = None,
    syntax: Syntax = False,
    id: Ids = None,
    map: MapName = None,
    any_of: AnyOf = False,
    invert: Not = False,
    without: Without = None,
) -> None:
    """Compare a selection with the remaining rows, or with another selection."""
    options = SelectionOptions(
        where, group, topic, node, layer, query, syntax, id, map, any_of, invert, without
    )
    source = open_directory(directory)
    reference = None
    if against is not None or against_where:
        reference = source.select(against_where, group=against)
    result = source.profile(_require_selection(source, options), reference)
    if as_json:
        print_json(result)
    else:
        _print_profile(result, source.dataset.noun, show_all)
    maps_with_topics = [
        name for name, source_map in source.dataset.maps.items() if len(source_map.topic_labels) > 1
    ]
    if (
        options.topic
        and maps_with_topics
        and source.dataset.get_map(options.map).name not in maps_with_topics
    ):
        print_message(
            f"That map has no groups. Name another with --map: {format_names(maps_with_topics)}."
        )


def edit_group(
    directory: Directory,
    name: Annotated[
        str | None, typer.Argument(help="The group's name. Omit it to list all groups.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a group of the same name.")
    ] = False,
    rename: Annotated[str | None, typer.Option(metavar="NEW", help="Rename the group.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the group.")] = False,
    as_json: Json = False,
    where: Where = None,
    group: Groups = None,
    topic: Topics = None,
    node: Nodes = None,
    layer: Layer = None,
    query: Query = None,
    syntax: Syntax = False,
    id: Ids = None,
    map: MapName = None,
    any_of: AnyOf = False,
    invert: Not = False,
    without: Without = None,
) -> None:
    """Save a selection as a named group. Without a selection, show, rename or delete groups."""
    options = SelectionOptions(
        where, group, topic, node, layer, query, syntax, id, map, any_of, invert, without
    )
    source = open_directory(directory)
    selection = _evaluate_options(source, options)
    action_count = (selection is not None) + (rename is not None) + delete
    if action_count > 1:
        raise InputError("Give one of a selection, --rename and --delete.")
    if name is None and action_count:
        raise InputError("Give the group's name after the directory: textsom group DIR NAME ...")
    if name is None:
        records = [saved_group.to_json() for saved_group in source.groups()]
        return print_json(records) if as_json else _print_groups(records)
    if delete:
        source.delete_group(name)
        return (
            print_json({"deleted": name})
            if as_json
            else print_message(f"Deleted the group {name!r}.")
        )
    if rename is not None:
        source.rename_group(name, rename)
        name = rename
    elif options.topic and options == SelectionOptions(topic=options.topic[:1], map=options.map):
        source.rename_topic(options.topic[0], name, map=options.map, overwrite=overwrite)
    elif selection is not None:
        source.group(name, selection, overwrite=overwrite)
    record = source.group(name).to_json()
    return print_json(record) if as_json else _print_groups([record])


def build_subset(
    directory: Directory,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR2", help="The output directory.")
    ],
    overwrite: Overwrite = False,
    where: Where = None,
    group: Groups = None,
    topic: Topics = None,
    node: Nodes = None,
    layer: Layer = None,
    query: Query = None,
    syntax: Syntax = False,
    id: Ids = None,
    map: MapName = None,
    any_of: AnyOf = False,
    invert: Not = False,
    without: Without = None,
) -> None:
    """Build a new collection or study from a selection, with maps of its own."""
    options = SelectionOptions(
        where, group, topic, node, layer, query, syntax, id, map, any_of, invert, without
    )
    source = open_directory(directory)
    selection = _require_selection(source, options)
    source.subset(selection, output, overwrite=overwrite)
    print_message(
        f"Mapped {len(selection):,} of {len(source.dataset):,} {source.dataset.noun}s in {output}."
    )


def _evaluate_options(source: MappedCorpus, options: SelectionOptions) -> Selection | None:
    """Return the selection that `options` define, or None if they define none."""
    criteria = options.to_criteria(source.dataset)
    return (
        None if criteria is None else evaluate_criteria(criteria, source.dataset, source.directory)
    )


def _require_selection(source: MappedCorpus, options: SelectionOptions) -> Selection:
    selection = _evaluate_options(source, options)
    if selection is None:
        raise InputError(
            "A selection is required: pass --where, --group, --topic, --node, --query or --id."
        )
    return selection


def _print_groups(groups: list[dict[str, Any]]) -> None:
    if not groups:
        print_message("There are no groups yet. Name one: textsom group DIR NAME --topic 0")
        return
    rows = [
        (
            group["name"],
            group["size"],
            group["missing"],
            "analysis" if group["proposed"] else "you",
            group["definition"],
        )
        for group in groups
    ]
    print_table(("Group", "Size", "Gone", "Made by", "Definition"), rows)


def _find_overrepresented_topics(topics: list[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """Return the `count` topics whose share in the selection most exceeds that in the rest."""
    candidates = [topic for topic in topics if topic["share"] > topic["rest_share"]]
    return sorted(candidates, key=lambda topic: topic["rest_share"] - topic["share"])[:count]


def _print_profile(result: dict[str, Any], noun: str, show_all: bool) -> None:
    weighted = " by weight" if result["weighted"] else ""
    print_result(
        f"{format_line(result['selection'])}: {format_count(result['n'], noun)}, "
        f"{result['share']:.1%} of {format_line(result['base_description'])} "
        f"({result['base']:,}){weighted}, "
        f"against {format_line(result['against'])} ({result['rest_n']:,})"
    )
    variables = rank_variables(result["variables"])
    if variables:
        rows = []
        for name, entry in variables:
            label, n, value, rest_value, *test = format_table_row(name, entry)
            rows.append((format_line(label, 60), n, value, entry["rest_n"], rest_value, *test))
        print_result()
        header = ("Variable", "n", "Selection", "n", "Others", "Effect", "95% interval", "Differs")
        print_table(header, rows if show_all else rows[:_MAX_VARIABLES])
        if not show_all and len(rows) > _MAX_VARIABLES:
            print_result(f"({len(rows) - _MAX_VARIABLES:,} more with --all)")
    for name, counts in result["keyword_counts"].items():
        words = [f"{format_line(entry['word'])} ({entry['n']:,})" for entry in counts]
        print_result(
            f"\nKeywords{f' in {name}' * (noun != 'document')}: {', '.join(words) or 'none'}"
        )
        for quotation in result["quotations"][name]:
            text = ": ".join(filter(None, (quotation["title"], quotation["text"])))
            source = f" [{format_line(quotation['id'], 40)}]" * (noun == "document")
            print_result(f"  “{format_line(text, 240)}”{source}")
    topic_rows = [
        (
            name,
            format_line(topic["label"], 60),
            f"{topic['share']:.0%} of {topic['base']:,}",
            f"{topic['rest_share']:.0%} of {topic['rest_base']:,}",
        )
        for name, topics in result["topics"].items()
        for topic in _find_overrepresented_topics(topics, 1 if len(result["topics"]) > 3 else 3)
    ]
    if topic_rows:
        print_result()
        print_table(("Map", "Favoured topic", "Selection", "Others"), topic_rows)
    for text in result["notes"]:
        print_message(f"Note: {text}")
