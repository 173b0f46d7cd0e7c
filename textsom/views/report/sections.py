"""Template data for the report: each map's figures, and a card per theme, topic or group."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from textsom.analysis.codes import summarize_codes
from textsom.analysis.dataset import Dataset
from textsom.analysis.groups import find_named_topic, load_saved_groups
from textsom.analysis.profile import compute_profile, truncate_text
from textsom.analysis.selection import Selection
from textsom.views.disclosure.policy import REDACTION_MARK, DisclosurePolicy
from textsom.views.disclosure.redaction import Redactor
from textsom.views.plots.topic_map import MapView, has_dots, plot_topic_map
from textsom.views.plots.variables import plot_glyphs
from textsom.views.report.crosstabs import Table, Tabulator
from textsom.views.report.group_audit import GroupAudit
from textsom.views.report.tables import suppress_complements, tabulate_differences
from textsom.views.report.translation import Translator
from textsom.views.templating import to_data_url
lazy from textsom.collection.base import MappedCorpus

log = logging.getLogger(__name__)
_GLYPH_LAYER = 2
_CANDIDATES_PER_QUOTATION = 6
_KEYWORD_COUNT = 10
_THEME_CANDIDATE_COUNT = 100
_MAX_THEME_CARDS = 8
_MAX_ANSWER_LENGTH = 2000
_MAX_AUDITED_ROWS = 8
"""The most rows that a card shows of one table."""
_TABLE_NAMES = ("background", "scores", "statements")


@dataclass
class SectionBuilder:
    """Builds the report's sections under a disclosure policy."""

    source: MappedCorpus
    info: dict[str, Any]
    policy: DisclosurePolicy
    quotations: int
    translator: Translator

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.source.dataset, self.policy)

    @cached_property
    def tabulator(self) -> Tabulator:
        return Tabulator(self._redactor, self.translator)

    @cached_property
    def _audit(self) -> GroupAudit:
        """The audit against the tables so far, so named groups must be built last."""
        tables = self.tabulator.iter_published_sets()
        return GroupAudit(self.source.dataset, self.policy, self.tabulator.waves, tables)

    def build_theme_section(self, table: Table) -> dict[str, Any]:
        """Return a card with quotations for each theme of a codebook's `table`."""
        dataset, cards = self.source.dataset, []
        codebook, variable = dataset.codebooks[table.variable.name], table.variable
        example_count = self.quotations
        if example_count and dataset.has_respondents:
            example_count = _THEME_CANDIDATE_COUNT
        summaries = {s.name: s for s in summarize_codes(dataset, codebook.name, example_count)}
        names = self.tabulator.original_labels[variable.name]
        for row in (row for row in table.rows[:_MAX_THEME_CARDS] if self.quotations):
            examples = summaries[names[row.label]].examples
            quotations = (
                self._select_quotations([(example.map, example.row) for example in examples])
                if dataset.has_respondents
                else [{"id": example.id, "text": example.text} for example in examples]
            )
            cards.append(
                {"name": row.label, "size": row.count, "share": row.share, "quotations": quotations}
            )
        return {"table": table, "codebook": codebook, "cards": cards}

    def build_map_section(self, name: str) -> dict[str, Any]:
        """Return the figures and topic cards of the map `name`. One region has no figures."""
        log.info("Describing the map %s", name)
        view = MapView.from_source(self.source, name, self._redactor)
        view = replace(view, translate=self.translator.translate)
        map_info, source_map = self.info.get("maps", {}).get(name, {}), view.map
        order = np.argsort(-view.sizes, kind="stable").tolist()
        topics = [topic for topic in order if self.policy.can_publish(view.sizes[topic])]
        side = 9.5 if source_map.kind == "text" else 7.5 if source_map.kind == "concluding" else 5.0
        glyphs_url, has_regions = None, np.count_nonzero(view.sizes) > 1
        if not has_regions and source_map.kind != "text":
            topics = []
        if source_map.kind == "block" and topics:
            layer = view.find_populated_layer(min(source_map.depth, _GLYPH_LAYER), 0)
            glyphs_url = to_data_url(plot_glyphs(view, layer, (), side, show_title=False))
        cards = [self._build_topic_card(view, topic, map_info) for topic in topics]
        if cards and self.policy.is_small(len(view.dataset) - view.sizes[topics].sum()):
            for table_name in _TABLE_NAMES:
                suppress_complements([card[table_name] for card in cards])
        image_url = None
        if topics and has_regions:
            image_url = to_data_url(plot_topic_map(view, side, show_title=False))
        return {
            "map": source_map,
            "noun": view.noun,
            "info": map_info,
            "image": image_url,
            "glyphs": glyphs_url,
            "cards": cards,
            "has_regions": has_regions,
            "has_dots": has_dots(view),
            "has_hidden": self.policy.is_small(*view.sizes),
        }

    def build_group_cards(self) -> list[dict[str, Any]]:
        """Return a card for each saved group that reveals no small cell, even by subtraction."""
        cards, is_audited = [], self.policy.min_count > 1
        dataset = self.source.dataset
        for group in load_saved_groups(self.source.directory, dataset).values():
            if group.is_topic and not _is_visible_broad_topic(dataset, group.name):
                continue  # a leaf has its own card
            if not (self._audit.add_group(group.selection.mask) if is_audited else len(group)):
                log.warning("The group %r is left out: it could identify individuals.", group.name)
                continue
            card = self._build_card(group.selection, quoted=not self.policy.has_respondents)
            for name in _TABLE_NAMES if is_audited else ():
                card[name] = self._audit.filter_differences(card[name][:_MAX_AUDITED_ROWS])
            definition = "" if self.policy.has_respondents else group.definition
            cards.append(
                card | {"name": self._redactor.redact_label(group.name), "note": definition}
            )
        return cards

    def _build_topic_card(
        self, view: MapView, topic: int, map_info: dict[str, Any]
    ) -> dict[str, Any]:
        source_map, weights = view.map, view.dataset.row_weights
        selection = self.source.select(topic=topic, map=source_map.name)
        card = self._build_card(selection, source_map.kind == "text", source_map.name)
        if view.dataset.has_respondents:
            # A card's share could fill a suppressed cell of the map's own crosstab.
            tables = (t for t in self.tabulator.tables if t.variable.name == source_map.name)
            crossed = {p.by.name for t in tables for p in t.panels if source_map.kind == "text"}
            for name in _TABLE_NAMES:
                card[name] = [row for row in card[name] if row.variable not in crossed]
        stabilities = {group["topic"]: group["stability"] for group in map_info.get("groups", ())}
        return card | {
            "topic": topic,
            "name": view.get_topic_name(topic),
            "color": view.colors[topic],
            "labels": source_map.topic_labels[topic],
            "share": weights[selection.mask].sum() / (weights[source_map.topics >= 0].sum() or 1),
            "stability": stabilities.get(topic),
        }

    def _build_card(
        self, selection: Selection, quoted: bool, map_name: str | None = None
    ) -> dict[str, Any]:
        """Profile `selection`. In a study, quotations come only from the question `map_name`."""
        policy, dataset = self.policy, self.source.dataset
        candidate_count = (
            self.quotations * quoted * (_CANDIDATES_PER_QUOTATION if policy.has_respondents else 1)
        )
        # Of the maps of a study, only the main one has cards with keywords and statements.
        is_detailed = map_name in (None, next(iter(dataset.maps), None))
        keyword_count = _KEYWORD_COUNT * bool(is_detailed or candidate_count)
        profile = compute_profile(
            dataset,
            selection,
            keywords=keyword_count,
            quotations=candidate_count,
            omit_items=not is_detailed,
        )
        arguments = (dataset, profile, selection, policy)
        quoted = quoted and policy.has_respondents
        if quoted and map_name is not None:
            rows = dataset.find_rows(
                entry["id"] for entry in profile["quotations"][map_name]
            ).tolist()
            quotations = self._select_quotations([(map_name, row) for row in rows])
        else:
            quotations = [
                entry for candidates in profile["quotations"].values() for entry in candidates
            ]
        words = {
            name: [
                policy.redact(entry["word"])
                for entry in counts
                if policy.can_publish(entry["n"])
                and not self._redactor.contains_name(entry["word"])
            ]
            for name, counts in profile["keyword_counts"].items()
            if is_detailed
        }
        return {
            "size": profile["n"],
            "share": profile["share"],
            "base": profile["base"],
            "background": tabulate_differences(*arguments, ["background"], quoted),
            "scores": tabulate_differences(*arguments, ["score"], quoted),
            "statements": tabulate_differences(*arguments, ["item"]) if is_detailed else [],
            "words": {name: keywords for name, keywords in words.items() if keywords},
            "quotations": quotations,
        }

    def _select_quotations(self, answers: list[tuple[str, int]]) -> list[dict[str, Any]]:
        """Return redacted `answers`, each a question and a row, preferring few redactions.

        Redaction precedes the final truncation, which could otherwise leave part of an id or an
        address unmatched.
        """
        redacted = []
        for question, row in answers:
            _, text = self.source.dataset.texts[question].read_row(row)
            text = self._redactor.redact_answer(question, truncate_text(text, _MAX_ANSWER_LENGTH))
            redacted.append(truncate_text(text))
            if len({text for text in redacted if REDACTION_MARK not in text}) >= self.quotations:
                break
        ranked = sorted(dict.fromkeys(redacted), key=lambda text: text.count(REDACTION_MARK))
        return [{"text": text} for text in ranked[: self.quotations]]


def _is_visible_broad_topic(dataset: Dataset, name: str) -> bool:
    if (owner := find_named_topic(dataset, name)) is None:
        return False
    tree, topic = dataset.maps[owner[0]].topic_tree, owner[1]
    return bool(tree.list_children(topic)) and not tree.is_hidden(topic)
