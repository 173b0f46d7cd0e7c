"""Every public operation, as a Python call, a command and an HTTP request.

In the Python calls and the requests, `s` is the collection or study and `w` the `Workload`. In a
command, `{name}` is a field of the workload, `{source}` the directory, and `{map}` a study's
--map option.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from benchmarks.growth.workload import Workload
from textsom import Collection, Study, TopicModel
from textsom.loader import open_directory
from textsom.views import plots
from textsom.views.report import write_report
from textsom.views.spss import write_spss

INTERFACES = ("Python", "CLI", "HTTP")
Request = tuple[str, dict[str, Any]]
"""The method and path, and the JSON body or, for GET and DELETE, the query parameters."""


@dataclass(frozen=True)
class Operation:
    """One job, through each interface that offers it."""

    name: str
    call: Callable[[Any, Workload], object] | None
    command: str | None = None
    request: Callable[[Workload], Request] | None = None
    kind: Literal["collection", "study"] | None = None
    """The only kind of source that has the operation."""
    effect: Literal["query", "read", "write", "create"] = "read"
    """A query is timed after a warm-up call, and a write gets a copy of the directory."""
    after: str | None = None
    """The write whose result is the input. By default, the input is the fresh build."""
    is_expensive: bool = False
    """Whether a default run uses one interface per corpus."""
    only_corpus: str | None = None
    """The one corpus of a default run, for an operation that is too slow to run on all."""

    def list_interfaces(self) -> list[str]:
        forms = (self.call, self.command, self.request)
        return [name for name, form in zip(INTERFACES, forms, strict=True) if form]


def _select_topic(w: Workload) -> dict[str, Any]:
    return {"selection": {"topics": [0], "map": w.map}}


def _define_search(name: str, flags: str = "", field: str = "query", **options: Any) -> Operation:
    """Return a search for the workload's `field`, with ten snippets."""
    return Operation(
        name,
        lambda s, w: s.search(getattr(w, field), map=w.map, **options).to_dict(),
        f"search {{source}} {{{field}}} {{map}} {flags}",
        lambda w: ("POST search", {"query": getattr(w, field), "map": w.map, **options}),
        effect="query",
    )


BUILDS = {
    "collection": Operation(
        "build",
        lambda _, w: Collection.build(w.data, w.output, text="text", title=w.title, id="id"),
        "build {data} -o {output} --text text --title {title} --id id",
        kind="collection",
        effect="create",
        is_expensive=True,
    ),
    "study": Operation(
        "survey run",
        lambda _, w: Study.run(w.spec, w.output),
        "survey run {spec} -o {output}",
        kind="study",
        effect="create",
        is_expensive=True,
    ),
}

# fmt: off
_UPDATES = [
    Operation("survey init", None, "survey init {data} -o {output}.toml", kind="study"),
    Operation("open, info", lambda s, w: open_directory(s.directory).info(), "info {source}",
              lambda w: ("GET info", {})),
    Operation("check", lambda s, w: s.check(), "check {source}"),
    Operation("add 1%", lambda s, w: s.add(w.additions), "add {source} {additions}",
              kind="collection", effect="write"),
    Operation("remove 1%", lambda s, w: s.remove(w.ids), "remove {source} {ids}",
              kind="collection", effect="write"),
    Operation("remove 1%, purging", lambda s, w: s.remove(w.ids, purge=True),
              "remove {source} {ids} --purge",
              kind="collection", effect="write", is_expensive=True),
    Operation("refit", lambda s, w: s.refit(), "refit {source}",
              kind="collection", effect="write", after="add 1%", is_expensive=True),
    Operation("subset", lambda s, w: s.subset(None, w.output, where="region=north"),
              "subset {source} -o {output} --where region=north", is_expensive=True),
    Operation("survey add 1%", lambda s, w: s.add(w.additions), "survey add {source} {additions}",
              kind="study", effect="write"),
    Operation("survey conclude", lambda s, w: s.conclude(), "survey conclude {source}",
              kind="study", effect="write", is_expensive=True),
]

_SEARCHES = [
    _define_search("search"),
    _define_search("search, Boolean", "--syntax", "boolean_query", syntax=True),
    _define_search("search, passages", "--passages", passages=True),
    _define_search("search, facets, filter, sort",
                   "--facet topic --facet label --where score>40 --sort score",
                   facets=["topic", "label"], where=["score>40"], sort="score"),
    Operation("search, 20 queries", lambda s, w: s.search_many(w.queries.values(), map=w.map),
              "search {source} --queries {queries_file} --trec {map}", effect="query"),
    Operation("evaluate", lambda s, w: s.evaluate(w.queries, w.qrels_file, map=w.map),
              "evaluate {source} --queries {queries_file} --qrels {qrels_file} {map}"),
    Operation("complete a word", lambda s, w: s.complete_word(w.word[:2], map=w.map), None,
              lambda w: ("GET complete", {"prefix": w.word[:2], "map": w.map}), effect="query"),
    Operation("similar", lambda s, w: s.similar(text=w.texts[0], map=w.map).to_dict(),
              "similar {source} --id r0 {map}",
              lambda w: ("POST similar", {"id": "r0", "map": w.map}), effect="query"),
    Operation("duplicates", lambda s, w: s.duplicates(map=w.map), "duplicates {source} {map}"),
    Operation("words", lambda s, w: s.words(w.word, map=w.map), "words {source} {word} {map}",
              lambda w: ("GET word", {"word": w.word, "map": w.map}), effect="query"),
    Operation("concordance", lambda s, w: s.concordance(w.word, map=w.map),
              "concordance {source} {word} {map}",
              lambda w: ("GET concordance", {"text": w.word, "map": w.map}), effect="query"),
]

_TOPICS = [
    Operation("topics", lambda s, w: s.topics(tree=True, map=w.map), "topics {source} --tree {map}",
              lambda w: ("GET topics", {"map": w.map})),
    Operation("save 5 topics", lambda s, w: s.save_topics(5, map=w.map),
              "topics {source} -n 5 --save {map}",
              lambda w: ("POST topics/save", {"count": 5, "map": w.map}),
              effect="write", is_expensive=True),
    Operation("topic merge", lambda s, w: s.merge_topics([0, 1], map=w.map),
              "topic merge {source} 0 1 {map}",
              lambda w: ("POST topics/merge", {"topics": [0, 1], "map": w.map}),
              effect="write", is_expensive=True),
    Operation("topic split", lambda s, w: s.split_topic(0, 2, map=w.map),
              "topic split {source} 0 -n 2 {map}",
              lambda w: ("POST topics/split", {"topic": 0, "count": 2, "map": w.map}),
              effect="write", is_expensive=True),
    Operation("topic rename", lambda s, w: s.rename_topic(0, "Name", map=w.map),
              "topic rename {source} 0 Name {map}",
              lambda w: ("POST topics", {"topic": 0, "name": "Name", "map": w.map}),
              effect="write"),
    Operation("topic hide", lambda s, w: s.hide_topic(0, map=w.map), "topic hide {source} 0 {map}",
              lambda w: ("POST topics/hide", {"topic": 0, "map": w.map}),
              effect="write", is_expensive=True),
    Operation("topic undo", lambda s, w: s.undo_topic_edit(map=w.map), "topic undo {source} {map}",
              lambda w: ("POST topics/undo", {"map": w.map}),
              effect="write", after="topic merge", is_expensive=True),
    Operation("predict topics of 5%", lambda s, w: s.predict(w.texts, map=w.map),
              "predict {source} --input {texts_file} --json {map}",
              lambda w: ("POST predict", {"texts": w.texts, "map": w.map})),
    Operation("place 5%", lambda s, w: s.place(w.texts), kind="collection"),
    Operation("vectors, coordinates",
              lambda s, w: (s.get_vectors(map=w.map), s.get_coordinates(map=w.map))),
    Operation("TopicModel on 5%", lambda s, w: TopicModel().fit(w.texts).predict_proba(w.texts),
              kind="collection"),
]

_CODES = [
    Operation("train", lambda s, w: s.train_classifier("label", map=w.map),
              "train {source} --column label {map}",
              lambda w: ("POST classifiers", {"column": "label", "map": w.map}),
              effect="write", is_expensive=True),
    Operation("predict labels of 5%", lambda s, w: s.predict(w.texts, column="label", map=w.map),
              "predict {source} --input {texts_file} --column label --json {map}",
              lambda w: ("POST predict", {"texts": w.texts, "column": "label", "map": w.map}),
              after="train"),
    Operation("remove a classifier", lambda s, w: s.remove_classifier("label", map=w.map),
              "train {source} --column label --remove {map}",
              lambda w: ("POST classifiers/remove", {"column": "label", "map": w.map}),
              effect="write", after="train"),
    Operation("agreement", lambda s, w: s.compute_agreement("label", "second_label"),
              "agreement {source} label second_label",
              lambda w: ("POST agreement", {"first": "label", "second": "second_label"})),
    Operation("codebook init", lambda s, w: s.draft_codebook(w.map, fresh=True),
              "codebook init {source} -o {output}.toml --fresh {map}",
              lambda w: ("POST codebooks/draft", {"fresh": True}), is_expensive=True),
    Operation("codebook apply",
              lambda s, w: (s.apply_codebook(w.codebook_file, map=w.map), s.codes()),
              "codebook apply {source} {codebook_file} {map}",
              lambda w: ("POST codebooks", {"name": "themes", "codes": w.codes}),
              effect="write", is_expensive=True),
    Operation("codebook show", lambda s, w: s.codes(), "codebook show {source}",
              lambda w: ("GET codebooks", {}), after="codebook apply", is_expensive=True),
    Operation("codebook set", lambda s, w: s.set_code("first", w.ids),
              "codebook set {source} first {ids}",
              lambda w: ("POST codebooks/set", {"code": "first", "ids": w.ids}),
              effect="write", after="codebook apply", is_expensive=True),
    Operation("confirm a row's codes", lambda s, w: s.confirm_codes("r0", ["first"]), None,
              lambda w: ("POST codebooks/confirm", {"id": "r0", "codes": ["first"]}),
              effect="write", after="codebook apply", is_expensive=True),
    Operation("codebook delete", lambda s, w: s.delete_codebook("themes"),
              "codebook delete {source} themes", lambda w: ("DELETE codebooks", {"name": "themes"}),
              effect="write", after="codebook apply", is_expensive=True),
]

_ANALYSES = [
    Operation("select, project", lambda s, w: s.project(query=w.word, map=w.map), None,
              lambda w: ("POST select", {"selection": {"query": w.word, "map": w.map}})),
    Operation("save a group", lambda s, w: s.group("Name", topic=0, map=w.map),
              "group {source} Name --topic 0 {map}",
              lambda w: ("POST groups", {"name": "Name", **_select_topic(w)}), effect="write"),
    Operation("list groups", lambda s, w: [len(group) for group in s.groups()], "group {source}",
              lambda w: ("GET groups", {}), after="save a group"),
    Operation("rename a group", lambda s, w: s.rename_group("Name", "Other"),
              "group {source} Name --rename Other",
              lambda w: ("PATCH groups", {"name": "Name", "new_name": "Other"}),
              effect="write", after="save a group"),
    Operation("delete a group", lambda s, w: s.delete_group("Name"), "group {source} Name --delete",
              lambda w: ("DELETE groups", {"name": "Name"}), effect="write", after="save a group"),
    Operation("profile", lambda s, w: s.profile(topic=0, map=w.map),
              "profile {source} --topic 0 {map}", lambda w: ("POST profile", _select_topic(w))),
    Operation("crosstab", lambda s, w: s.crosstab("topic", by=["label", "region"], map=w.map),
              "crosstab {source} topic --by label --by region {map}",
              lambda w: ("POST crosstab",
                         {"variable": "topic", "by": ["label", "region"], "map": w.map})),
    Operation("crosstab to Excel", None, "crosstab {source} label --by region -o {output}.xlsx",
              lambda w: ("POST crosstab/workbook", {"variable": "label", "by": ["region"]})),
    Operation("trends", lambda s, w: s.compute_trends("created", map=w.map),
              "trends {source} --date created {map}",
              lambda w: ("POST trends", {"date": "created", "map": w.map})),
    Operation("effects", lambda s, w: s.compute_effects("score", by=["label", "region"]),
              "effects {source} score --by label --by region",
              lambda w: ("POST effects", {"outcome": "score", "by": ["label", "region"]})),
    Operation("validate", None, "validate {source} --shape 4x4 --repeats 2", only_corpus="Finnish"),
    Operation("survey compare", lambda s, w: s.compare("year"), "survey compare {source} --by year",
              kind="study"),
    Operation("survey associations", lambda s, w: s.associations(), "survey associations {source}",
              lambda w: ("GET associations", {}), kind="study"),
]

_VIEWS = [
    Operation("table, export", lambda s, w: s.table(), "export {source} -o {output}.csv",
              lambda w: ("POST export", {"selection": {}})),
    Operation("export to SPSS", lambda s, w: write_spss(s, f"{w.output}.sav"),
              "export {source} -o {output}.sav", kind="study", is_expensive=True),
    Operation("export to Whoosh", lambda s, w: s.export_whoosh(w.output),
              "export {source} --whoosh -o {output}", kind="collection", is_expensive=True,
              only_corpus="Finnish"),
    Operation("plot", lambda s, w: plots.save(plots.plot(s), f"{w.output}.png"),
              "plot {source} -o {output}.png", is_expensive=True),
    Operation("report", lambda s, w: write_report(s, f"{w.output}.html", by=["region"]),
              "report {source} -o {output}.html --by region", is_expensive=True),
    Operation("explorer: map", None, None, lambda w: ("GET map", {})),
    Operation("explorer: labels", None, None, lambda w: ("GET labels", {"map": w.map})),
    Operation("explorer: U-matrix", None, None, lambda w: ("GET distances", {})),
    Operation("explorer: plane", None, None, lambda w: ("GET plane", {"variable": "score"})),
    Operation("explorer: shares", None, None, lambda w: ("GET shares", {"variable": "label"})),
    Operation("explorer: glyphs", None, None, lambda w: ("GET glyphs", {}), kind="study"),
    Operation("explorer: table", None, None,
              lambda w: ("POST crosstab/table", {"variable": "label", "by": ["region"]})),
    Operation("explorer: timeline", None, None,
              lambda w: ("POST trends/timeline", {"date": "created"})),
    Operation("explorer: word map", None, None, lambda w: ("GET word-map", {"map": w.map})),
    Operation("explorer: rows", None, None, lambda w: ("POST rows", _select_topic(w))),
    Operation("explorer: document", None, None,
              lambda w: ("POST document", {"id": "r0", "query": w.query})),
]
# fmt: on

OPERATIONS = {
    operation.name: operation
    for group in (BUILDS.values(), _UPDATES, _SEARCHES, _TOPICS, _CODES, _ANALYSES, _VIEWS)
    for operation in group
}
