"""Redaction of a study's text: its quotations, keywords and the names of its groups."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from textsom.analysis.dataset import Dataset, Map
from textsom.index.concordance import build_concordance
from textsom.topics.topic_tree import TopicTree
from textsom.views.disclosure.personal_names import NameDetector
from textsom.views.disclosure.policy import REDACTION_MARK, DisclosurePolicy

_WORD = re.compile(r"[^\W_]+")


@dataclass
class Redactor:
    """Removes ids, contact details, personal names and rare words from text to be published."""

    dataset: Dataset
    policy: DisclosurePolicy
    _rare_cache: dict[tuple[str, str], bool] = field(default_factory=dict)

    @cached_property
    def _names(self) -> NameDetector:
        fields = self.dataset.texts.values()
        return NameDetector(
            (text for f in fields for segment in f.index.segments for text in segment.texts),
            (code for f in fields for code in f.corpus.pipeline.language_codes),
        )

    def redact_label(self, text: str) -> str:
        """Redact ids, contact details and probable personal names. A collection has none."""
        text = self.policy.redact(text)
        if self.policy.has_respondents and self.dataset.texts:
            for start, end in reversed(self._names.find_spans(text)):
                text = text[:start] + REDACTION_MARK + text[end:]
        return text

    def redact_answer(self, question: str, text: str) -> str:
        """Apply `redact_label`, and redact rare capitalized words: they may be unlisted names."""

        def redact_word(match: re.Match[str]) -> str:
            word = match[0]
            is_suspect = word[0].isupper() and not self._names.is_ordinary_word(word)
            return REDACTION_MARK if is_suspect and self._is_rare(question, word) else word

        return _WORD.sub(redact_word, self.redact_label(text))

    def contains_name(self, keyword: str) -> bool:
        """Return whether `keyword` is from a study and has a probable personal name."""
        return self.policy.has_respondents and self._names.contains_name(keyword)

    def redact_map(self, source_map: Map) -> Map:
        """Return a copy of `source_map` without the keywords that are rare or are names."""
        if not self.policy.has_respondents:
            return source_map
        is_safe = self._create_label_filter(source_map)

        def filter_labels(label_lists: Sequence[Sequence[str]]) -> list[list[str]]:
            return [[self.policy.redact(w) for w in words if is_safe(w)] for words in label_lists]

        labels, names = filter_labels(source_map.topic_labels), []
        tree, unnamed_map = source_map.topic_tree, replace(source_map, topic_tree=TopicTree())
        user_names = (
            replace(tree[t], name=self.redact_label(n)) for t, n in tree.user_names.items()
        )
        for topic, keywords in enumerate(source_map.topic_labels):
            name, top_keywords = unnamed_map.format_topic_label(topic), ", ".join(labels[topic][:3])
            if source_map.kind == "text" and keywords and not name.startswith(keywords[0]):
                # The name has the form "miscellaneous (a, b)".
                name = name.partition(" (")[0] + f" ({top_keywords})" * bool(top_keywords)
            elif source_map.kind == "text" or not is_safe(name):
                name = top_keywords or "unnamed"
            names.append(self.policy.redact(name))
        get_node_labels = source_map.node_labels
        return replace(
            source_map,
            topic_labels=labels,
            topic_names=names,
            topic_tree=tree.with_records(*user_names),
            node_labels=get_node_labels and (lambda layer: filter_labels(get_node_labels(layer))),
        )

    def _create_label_filter(self, source_map: Map) -> Callable[[str], bool]:
        if source_map.kind == "text":
            return lambda keyword: self._is_safe_keyword(source_map.name, keyword)
        # Without blocks, the concluding map's labels are made of the text maps' keywords.
        has_items = any(other.kind == "block" for other in self.dataset.maps.values())
        patterns = [
            re.compile(rf"(?<!\w){re.escape(keyword)}(?!\w)")
            for text_map in self.dataset.maps.values()
            if text_map.kind == "text" and not has_items
            for keywords in text_map.topic_labels
            for keyword in keywords
            if not self._is_safe_keyword(text_map.name, keyword)
        ]
        return lambda label: not any(pattern.search(label) for pattern in patterns)

    def _is_safe_keyword(self, question: str, keyword: str) -> bool:
        return not (self.contains_name(keyword) or self._is_rare(question, keyword))

    def _is_rare(self, question: str, phrase: str) -> bool:
        """Return whether fewer than `min_count` respondents wrote `phrase`, in any inflection."""
        if (question, phrase) not in self._rare_cache:
            texts = self.dataset.texts[question]
            analyzer = texts.corpus.analyzer
            self._rare_cache[question, phrase] = not (
                all(word.is_stop_word for word in analyzer.analyze_words(phrase))
                or self.policy.can_publish(
                    build_concordance(texts.index, analyzer, phrase, k=0).documents
                )
            )
        return self._rare_cache[question, phrase]
