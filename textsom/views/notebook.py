"""HTML representations of collections, studies and hits for Jupyter notebooks."""

from collections.abc import Iterable

import numpy as np

from textsom.views.templating import render_template, to_data_url
lazy from textsom.collection.base import MappedCorpus
lazy from textsom.retrieval.results import Hits
lazy from textsom.views.plots.topic_map import MapView, plot_topic_map

_MAX_ROWS = 25


def render_overview(source: MappedCorpus) -> str:
    """Render the main map and a table of its largest topics or groups."""
    dataset = source.dataset
    if not dataset.maps:
        return render_template("overview.html", dataset=dataset, view=None)
    view = MapView.from_source(source)
    visible_count = np.count_nonzero(view.sizes >= view.min_count)
    order = np.argsort(-view.sizes, kind="stable")[:visible_count].tolist()
    image_url = to_data_url(plot_topic_map(view, side=7.5, show_title=False))
    topics, omitted_count = order[:_MAX_ROWS], len(order[_MAX_ROWS:])
    return render_template(
        "overview.html",
        dataset=dataset,
        view=view,
        image=image_url,
        topics=topics,
        omitted_count=omitted_count,
    )


def render_hits(hits: Hits) -> str:
    """Render the top hits as a table, with the matching words highlighted."""
    return render_template("hits.html", hits=hits, max_rows=_MAX_ROWS, split_matches=_split_matches)


def _split_matches(text: str, spans: Iterable[tuple[int, int]]) -> list[tuple[str, bool]]:
    """Split `text` into (fragment, is_match) pairs. `spans` may overlap."""
    fragments, offset = [], 0
    for start, end in sorted(spans):
        fragments += [(text[offset:start], False), (text[max(offset, start) : end], True)]
        offset = max(offset, end)
    return [fragment for fragment in [*fragments, (text[offset:], False)] if fragment[0]]
