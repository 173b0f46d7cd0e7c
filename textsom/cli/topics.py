"""Commands that list and edit topics: `topics` and the `topic` group."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, Typer

from textsom.cli.options import Directory, Jobs, Json, TextMap
from textsom.cli.output import format_line, print_json, print_message, print_result
from textsom.errors import InputError
from textsom.loader import open_directory
lazy from textsom.collection.topic_api import TopicCorpus
lazy from textsom.collection.topics import Topic

app = Typer(help="Merge, split, rename or hide topics, and undo those edits.", no_args_is_help=True)

TopicId = Annotated[int, Argument(metavar="TOPIC", help="The id that `textsom topics` shows.")]


def list_topics(
    directory: Directory,
    count: Annotated[
        int | None, Option("--count", "-n", min=1, help="Cut the map into this many topics.")
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Replace the stored topics with the cut of -n.")
    ] = False,
    tree: Annotated[
        bool, Option("--tree", help="Nest the topics under broad ones, and list hidden ones too.")
    ] = False,
    examples: Annotated[
        int | None,
        Option(
            min=0,
            max=3,
            help="The number of typical documents per topic. Default: 1, or 0 with --tree.",
        ),
    ] = None,
    map: TextMap = None,
    as_json: Json = False,
) -> None:
    """List the topics, with their keywords and most typical documents."""
    source = open_directory(directory)
    if save:
        if count is None:
            raise InputError("--save needs the number of topics: textsom topics DIR -n 12 --save")
        old_topics = source.topics(tree=True, map=map)
        source.save_topics(count, map=map)
        if source.topics(tree=True, map=map) == old_topics:
            print_message("These topics are already stored, so nothing changed.")
        else:
            print_message("Saved these topics. `textsom topic undo` restores the previous ones.")
    topics = source.topics(None if save else count, tree=tree, map=map)
    parents = {topic.parent for topic in topics}
    leaf_count = sum(topic.topic not in parents for topic in topics)
    has_hidden = save and any(topic.hidden for topic in source.topics(tree=True, map=map))
    if count is not None and leaf_count < count and not has_hidden:
        print_message(
            f"The documents fill too few nodes for {count:,} topics, so there are {leaf_count:,}."
        )
    _print_result_topics(topics, as_json, int(not tree) if examples is None else examples)


@app.command("merge")
def merge_topics(
    directory: Directory,
    topics: Annotated[list[int], Argument(metavar="TOPIC...", help="The ids of the topics.")],
    map: TextMap = None,
    as_json: Json = False,
) -> None:
    """Merge topics. The result keeps the first id."""
    source = open_directory(directory)
    _print_subtree(source, source.merge_topics(topics, map=map), map, as_json)


@app.command("split")
def split_topic(
    directory: Directory,
    topic: TopicId,
    count: Annotated[
        int | None, Option("--count", "-n", min=2, help="The number of parts. Default: estimated.")
    ] = None,
    map: TextMap = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Split a topic. It keeps its id and name, as the parent of the parts."""
    source = open_directory(directory)
    source.split_topic(topic, count, map=map, jobs=jobs)
    _print_subtree(source, topic, map, as_json, example_count=1)


@app.command("rename")
def rename_topic(
    directory: Directory,
    topic: TopicId,
    name: Annotated[str, Argument(help="The new name.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Take the name from another topic or a saved group.")
    ] = False,
    map: Annotated[
        str | None, Option("--map", metavar="NAME", help="The map to use, in a study.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Name a topic. The name also works as a group."""
    group = open_directory(directory).rename_topic(topic, name, map=map, overwrite=overwrite)
    if as_json:
        print_json({"topic": topic, "name": group.name, "size": len(group)})
    else:
        print_result(f"Topic {topic} is named {group.name!r}.")


@app.command("hide")
def hide_topic(
    directory: Directory,
    topic: TopicId,
    undo: Annotated[bool, Option("--undo", help="Show the topic again.")] = False,
    map: TextMap = None,
    as_json: Json = False,
) -> None:
    """Hide a topic from lists, plots, reports and exports. Its rows stay searchable."""
    source = open_directory(directory)
    source.hide_topic(topic, undo=undo, map=map)
    _print_subtree(source, topic, map, as_json)


@app.command("undo")
def undo_topic_edit(directory: Directory, map: TextMap = None, as_json: Json = False) -> None:
    """Revert the last merge, split, rename, hide or saved cut."""
    description = open_directory(directory).undo_topic_edit(map=map)
    if as_json:
        print_json({"undone": description})
    else:
        print_result(f"Undone: {description}.")


def print_topics(topics: list[Topic], example_count: int = 0) -> None:
    """Print a table of `topics`. Each is indented under its parent, if that precedes it."""
    print_result("topic     size  keywords")
    depths: dict[int | None, int] = {}
    for topic in topics:
        depth = depths[topic.topic] = depths.get(topic.parent, -1) + 1
        is_broad = any(other.parent == topic.topic for other in topics)
        label = format_line(", ".join(topic.keywords[:7]))
        if is_broad:
            label = format_line(topic.name)
        elif topic.named:
            label = f"{topic.name}: {label}"
        indent = "  " * depth
        print_result(
            f"{topic.topic:5} {topic.size:8,}  {indent}{'(hidden) ' * topic.hidden}{label}"
        )
        for example in () if is_broad else topic.examples[:example_count]:
            line = format_line(f"{example.id}: {example.title or example.text}", 80)
            print_result(" " * 18 + indent + line)


def _print_subtree(
    source: TopicCorpus, root: int, map_name: str | None, as_json: bool, example_count: int = 0
) -> None:
    topics: dict[int | None, Topic] = {}
    for topic in source.topics(tree=True, map=map_name):
        if topic.topic == root or topic.parent in topics:
            topics[topic.topic] = topic
    _print_result_topics([*topics.values()], as_json, example_count)


def _print_result_topics(topics: list[Topic], as_json: bool, example_count: int) -> None:
    if as_json:
        print_json([asdict(topic) for topic in topics])
    else:
        print_topics(topics, example_count)
