"""Assembly of a report's sections, in the order that disclosure control requires."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from textsom.analysis.variables import Variable
from textsom.views.report import tables, toplines
from textsom.views.report.crosstabs import Table
from textsom.views.report.findings import Finding, FindingWriter, find_contrasts
from textsom.views.report.sections import SectionBuilder
from textsom.views.report.trends import tabulate_trends
lazy from textsom.survey.clustering import STABILITY_THRESHOLD


def build_context(builder: SectionBuilder, by: Sequence[str], date: str | None) -> dict[str, Any]:
    """Return the variables of a report's template."""
    dataset, info, policy = builder.source.dataset, builder.info, builder.policy
    tabulator, is_reportable = builder.tabulator, policy.can_publish(len(dataset))
    tabulator.set_banner(by, info.get("wave"))
    text_tables = toplines.tabulate_texts(tabulator, dataset.has_respondents)
    context: dict[str, Any] = {
        "dataset": dataset,
        "info": info,
        "min_count": policy.min_count,
        "banner": tabulator.banner,
        "text_tables": text_tables,
        "blocks": toplines.tabulate_blocks(tabulator, info),
        "background": toplines.tabulate_background(tabulator),
        "trends": tabulate_trends(dataset, policy, text_tables, date),
    }
    maps = [builder.build_map_section(name) for name in dataset.maps if is_reportable]
    codebook_tables = [table for table in text_tables if table.variable.name in dataset.codebooks]
    context |= {
        "maps": maps,
        "themes": [builder.build_theme_section(table) for table in codebook_tables],
        "named_groups": builder.build_group_cards(),
        "waves": tables.tabulate_waves(dataset, info, policy, maps[0]["cards"]) if maps else None,
        "associations": tables.select_associations(builder.source) if maps else [],
        "stability_threshold": STABILITY_THRESHOLD if dataset.has_respondents else None,
    }
    return context | _build_findings(builder, context)


def _build_findings(builder: SectionBuilder, context: dict[str, Any]) -> dict[str, Any]:
    """Return the findings by heading, and every significant change between the waves."""
    tabulator, translate = builder.tabulator, builder.translator.translate
    writer, wave_changes = FindingWriter(builder.translator), None
    changes: list[Finding] = []
    differences = []
    for by in tabulator.banner:
        is_chronological = by is tabulator.waves and _has_ascending_numbers(by)
        contrasts = find_contrasts(tabulator.tables, by, is_chronological)
        findings = writer.describe_contrasts(contrasts, is_chronological)
        if is_chronological:
            changes, wave_changes = findings, {"by": by, "tables": contrasts}
        else:
            heading = translate("Differences by {variable}", variable=by.label or by.name)
            differences.append((heading, findings or [Finding("", [translate("No clear ones.")])]))
    subjects = {finding.subject for finding in changes}
    changes += [f for f in writer.describe_trends(context["trends"]) if f.subject not in subjects]
    grids = [block for block in context["blocks"] if isinstance(block, toplines.Grid)]
    single_questions = [block for block in context["blocks"] if isinstance(block, Table)]
    answers = writer.describe_grids(grids) + writer.describe_leading_values(single_questions)
    sections = [
        (translate("What changed"), changes),
        (
            translate("What is written about"),
            writer.describe_leading_values(context["text_tables"]),
        ),
        *differences,
        (translate("Closed questions"), answers),
    ]
    return {"findings": [s for s in sections if s[1]], "wave_changes": wave_changes}


def _has_ascending_numbers(waves: Variable) -> bool:
    """Return whether the labels are numbers or dates that give the waves' order in time."""
    keys = [label.replace("-", "") for label in waves.categories]
    return all(map(str.isdecimal, keys)) and all(a < b for a, b in pairwise(map(int, keys)))
