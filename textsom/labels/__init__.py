"""Keywords for nodes, topics and selections: term scoring, then phrase extraction."""

from textsom.hookspecs import Components, hookimpl


@hookimpl
def textsom_labelers() -> Components:
    return {
        "lagus-kaski": "textsom.labels.lagus_kaski:LagusKaski",
        "labelsom": "textsom.labels.labelsom:LabelSOM",
    }
