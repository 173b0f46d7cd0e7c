"""The report: a self-contained HTML file, without scripts, for readers who do not use textsom."""

import logging
import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from textsom.collection.searching import to_string_list
from textsom.errors import InputError
from textsom.storage.output_files import open_output_file
from textsom.views.disclosure.policy import DisclosurePolicy
from textsom.views.report.context import build_context
from textsom.views.report.sections import SectionBuilder
from textsom.views.report.translation import Translator
from textsom.views.templating import render_template
lazy from textsom.collection.base import MappedCorpus

log = logging.getLogger(__name__)


def report_html(
    source: MappedCorpus,
    *,
    by: str | Iterable[str] = (),
    date: str | None = None,
    language: str = "en",
    title: str | None = None,
    quotations: int = 3,
    smallest: int | None = None,
) -> str:
    """Render the report of a collection or a study.

    Parameters
    ----------
    source : Collection or Study
        The data to report on.
    by : str or iterable of str, optional
        Variables whose values are compared in every table, as a study's waves always are.
    date : str, optional
        The column of dates or years for trends. By default, the date column with the most values.
    language : {"en", "fi"}, default="en"
        The language of the report's own text. Data is not translated.
    title : str, optional
        The report's title. By default, the directory's name.
    quotations : int, default=3
        The number of quotations per theme or topic; 0 omits them.
    smallest : int, optional
        Groups and cells with fewer rows are suppressed. The default is 1 for a collection. For a
        study, the default and the minimum are 5.

    Returns
    -------
    str
        A complete HTML document with embedded styles and images.
    """
    dataset, translator = source.dataset, Translator.load(language)
    policy = DisclosurePolicy.from_dataset(dataset, smallest)
    builder = SectionBuilder(source, source.info(), policy, quotations, translator)
    return render_template(
        f"{dataset.kind}.html",
        title=title or dataset.name.removesuffix(".textsom"),
        version=version("textsom"),
        locale=translator,
        _=translator.translate,
        **build_context(builder, to_string_list(by), date),
    )


def write_report(
    source: MappedCorpus,
    path: str | os.PathLike[str],
    *,
    by: str | Iterable[str] = (),
    date: str | None = None,
    language: str = "en",
    title: str | None = None,
    quotations: int = 3,
    smallest: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write the report of a collection or a study to a file atomically.

    Parameters
    ----------
    source : Collection or Study
        The data to report on.
    path : path-like
        The destination, ending in .html or .htm. A source file of `source` is refused.
    by : str or iterable of str, optional
        Variables whose values are compared in every table, as a study's waves always are.
    date : str, optional
        The column of dates or years for trends. By default, the date column with the most values.
    language : {"en", "fi"}, default="en"
        The language of the report's own text. Data is not translated.
    title : str, optional
        The report's title. By default, the directory's name.
    quotations : int, default=3
        The number of quotations per theme or topic; 0 omits them.
    smallest : int, optional
        Groups and cells with fewer rows are suppressed. The default is 1 for a collection. For a
        study, the default and the minimum are 5.
    overwrite : bool, default=False
        Replace an existing file even if it is not an unmodified output of textsom.
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's file name must end in .html; got {path}.")
    page = report_html(
        source,
        by=by,
        date=date,
        language=language,
        title=title,
        quotations=quotations,
        smallest=smallest,
    )
    with open_output_file(path, overwrite=overwrite, source_paths=source.source_paths) as file:
        file.write(page.encode(errors="replace"))
    if source.dataset.has_respondents and "<blockquote" in page:
        log.info("Quotations can identify respondents. Review them before sharing the report.")
