"""The codebooks that `survey run` drafts: one for each open question, or pool of questions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from textsom.analysis.codebook import Codebook, build_codebook_name
from textsom.analysis.theme_drafting import draft_codes
from textsom.collection.job import Job
from textsom.collection.snapshot import Snapshot
from textsom.survey.maps import StudyMap
from textsom.survey.responses import Responses
from textsom.survey.spec import Spec


def draft_codebooks(
    spec: Spec, responses: Responses, maps: Sequence[StudyMap], job: Job
) -> tuple[Codebook, ...]:
    """Draft the themes of each open question. Questions with the same `pool` share a codebook."""
    pools: dict[str, dict[str, Snapshot]] = defaultdict(dict)
    for study_map in maps:
        if study_map.groups and study_map.collection_manifest is not None:
            pool = spec.texts[study_map.name].pool or study_map.name
            pools[pool][study_map.name] = Snapshot(job.staging, study_map.collection_manifest)
    reserved_names = [*responses.table.columns, *(study_map.name for study_map in maps)]
    return tuple(
        Codebook(
            build_codebook_name([pool], reserved_names),
            tuple(snapshots),
            draft_codes(list(snapshots.values()), _list_wordings(spec, snapshots)),
            is_draft=True,
        )
        for pool, snapshots in pools.items()
    )


def _list_wordings(spec: Spec, names: Iterable[str]) -> list[str]:
    """Return the titles and column names of the open questions `names`."""
    texts = [spec.texts[name] for name in names]
    return [wording for text in texts for wording in (text.title, text.column) if wording]
