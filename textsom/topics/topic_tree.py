"""The topic tree: stable ids, nesting, names and visibility. Documents belong to its leaves."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, zip_longest
from numbers import Integral
from typing import Annotated

from textsom.errors import InputError
from textsom.storage.schema import Key

_BROAD_KEYWORD_COUNT = 10


@dataclass(frozen=True)
class TopicRecord:
    """One topic of a `TopicTree`.

    Attributes
    ----------
    id : int
    parent : int or None
        The broader topic that contains this one.
    name : str or None
        The name that a user assigned.
    is_hidden : bool
        Whether a user hid this topic, and with it all its descendants.
    """

    id: Annotated[int, Key("id")]
    parent: Annotated[int | None, Key("parent", omit_default=True)] = None
    name: Annotated[str | None, Key("name", omit_default=True)] = None
    is_hidden: Annotated[bool, Key("hidden", omit_default=True)] = False

    @property
    def is_customized(self) -> bool:
        return self.name is not None or self.is_hidden


@dataclass(frozen=True)
class TopicTree:
    """An immutable forest of topics. Each editing method returns a new tree.

    Attributes
    ----------
    records : tuple of TopicRecord
        In ascending id order.
    next_id : int
        The id of the next new topic. The id of a removed topic is not reused.
    """

    records: Annotated[tuple[TopicRecord, ...], Key("topics")] = ()
    next_id: Annotated[int, Key("next_id")] = 0

    @classmethod
    def create_flat(cls, topic_count: int) -> TopicTree:
        return cls().add_topics(topic_count)

    def __contains__(self, topic: object) -> bool:
        return topic in self._records_by_id

    def __getitem__(self, topic: int) -> TopicRecord:
        """Return the record of `topic`, or raise `InputError`."""
        if not isinstance(topic, Integral) or isinstance(topic, bool):
            raise InputError(f"A topic id must be an integer; got {topic!r}.")
        if topic not in self:
            cause = "was merged or removed" if 0 <= topic < self.next_id else "is out of range"
            raise InputError(f"Topic {topic} {cause}. The topics are {self._format_ids()}.")
        return self._records_by_id[topic]

    @cached_property
    def _records_by_id(self) -> dict[int, TopicRecord]:
        return {record.id: record for record in self.records}

    @cached_property
    def _children(self) -> dict[int | None, list[int]]:
        children: dict[int | None, list[int]] = {}
        for record in self.records:
            children.setdefault(record.parent, []).append(record.id)
        return children

    @cached_property
    def leaves(self) -> list[int]:
        return [record.id for record in self.records if record.id not in self._children]

    @cached_property
    def visible_leaves(self) -> list[int]:
        return [topic for topic in self.leaves if not self.is_hidden(topic)]

    @cached_property
    def user_names(self) -> dict[int, str]:
        return {record.id: record.name for record in self.records if record.name is not None}

    def list_children(self, topic: int | None) -> list[int]:
        """Return the children of `topic`, or the roots if it is None."""
        return self._children.get(topic, [])

    def list_ancestors(self, topic: int) -> list[int]:
        """Return the ancestors of `topic`, nearest first."""
        ancestors = []
        while (parent := self[topic].parent) is not None:
            ancestors.append(topic := parent)
        return ancestors

    def iter_descendants(self, topic: int | None = None) -> Iterator[int]:
        """Yield the descendants of `topic`, or all topics, in depth-first pre-order."""
        for child in self.list_children(topic):
            yield child
            yield from self.iter_descendants(child)

    def list_leaves(self, topic: int) -> list[int]:
        """Return the leaves of the subtree of `topic`, which may be a leaf itself."""
        subtree = [self[topic].id, *self.iter_descendants(topic)]
        return [member for member in subtree if member not in self._children]

    def list_visible_leaves(self, topic: int) -> list[int]:
        """Return the leaves of the subtree of `topic` that are not hidden."""
        return [leaf for leaf in self.list_leaves(topic) if not self.is_hidden(leaf)]

    def is_hidden(self, topic: int) -> bool:
        """Return whether `topic` or one of its ancestors is hidden."""
        return any(self[member].is_hidden for member in [topic, *self.list_ancestors(topic)])

    def collect_keywords(self, topic: int, leaf_keywords: Sequence[Sequence[str]]) -> list[str]:
        """Return a leaf's keywords, or those of a broad topic's visible children in turn."""
        children = self.list_children(topic)
        if not children:
            return list(leaf_keywords[topic])
        visible_children = [child for child in children if not self[child].is_hidden] or children
        ranked = zip_longest(*(self.collect_keywords(c, leaf_keywords) for c in visible_children))
        return [*dict.fromkeys(filter(None, chain.from_iterable(ranked)))][:_BROAD_KEYWORD_COUNT]

    def add_topics(self, count: int, parent: int | None = None) -> TopicTree:
        """Add `count` leaves, whose ids start at `next_id`."""
        new_records = (TopicRecord(self.next_id + offset, parent) for offset in range(count))
        return TopicTree((*self.records, *new_records), self.next_id + count)

    def add_parent(self, children: Iterable[int]) -> TopicTree:
        """Add the root `next_id`, and move `children` under it."""
        records = (replace(self[child], parent=self.next_id) for child in children)
        return self.add_topics(1).with_records(*records)

    def with_records(self, *records: TopicRecord) -> TopicTree:
        """Replace the records that have the same ids."""
        updated = self._records_by_id | {record.id: record for record in records}
        return replace(self, records=tuple(updated.values()))

    def merge_topics(self, topics: Sequence[int]) -> TopicTree:
        """Replace `topics` and their descendants with one leaf that has the first id.

        The leaf takes the first name that a user assigned to one of `topics`.
        """
        records = [self[topic] for topic in topics]
        target = records[0]
        absorbed = {member for t in topics for member in (t, *self.iter_descendants(t))}
        parent = next((a for a in self.list_ancestors(target.id) if a not in absorbed), None)
        name = next((record.name for record in records if record.name is not None), None)
        merged = self.with_records(replace(target, parent=parent, name=name))
        return merged.remove_topics(absorbed - {target.id}, target.id)

    def remove_topics(self, topics: Iterable[int], new_leaf: int | None = None) -> TopicTree:
        """Remove whole subtrees, and the broad topics that this makes redundant.

        A broad topic is redundant without children, unless it is `new_leaf`, and with one child,
        unless a user named or hid it.
        """
        removed = set(topics)
        tree = replace(self, records=tuple(r for r in self.records if r.id not in removed))
        for topic in reversed([*self.iter_descendants()]):
            if topic in tree and topic in self._children and topic != new_leaf:
                children, record = tree.list_children(topic), tree[topic]
                if len(children) < (1 if record.is_customized else 2):
                    moved = (replace(tree[child], parent=record.parent) for child in children)
                    records = tree.with_records(*moved).records
                    tree = replace(tree, records=tuple(r for r in records if r.id != topic))
        return tree

    def _format_ids(self) -> str:
        ids = [*self._records_by_id]
        starts = [topic for topic in ids if topic - 1 not in self]
        ends = [topic for topic in ids if topic + 1 not in self]
        ranges = zip(starts, ends, strict=True)
        return ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in ranges)
