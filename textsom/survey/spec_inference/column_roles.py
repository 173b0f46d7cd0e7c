"""Inference of each survey column's role from its name and answers."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from textsom.sources.binary import apply_value_labels
from textsom.sources.columns import normalize_name
from textsom.sources.type_conversion import concat_frames, parse_dates, parse_numbers
from textsom.survey.multi_select import is_multi_select
from textsom.survey.numeric_codes import (
    are_category_codes,
    find_sentinel_values,
    may_be_category_codes,
)
from textsom.survey.rankings import is_ranking
from textsom.survey.scale_lexicon import is_empty, is_off_scale, normalize_answer, parse_number
from textsom.survey.scales import (
    MAX_SCALE_POINTS,
    Scale,
    SurveyColumn,
    infer_scale,
    infer_scale_without_outliers,
)


@dataclass(frozen=True)
class ColumnRoleParameters:
    """Thresholds of role inference: heuristics, not fitted to data.

    The drafts of the public surveys in tests/survey_init check their combined effect.

    Attributes
    ----------
    max_categories : int
        Distinct values up to which a column is categorical regardless of its row count.
    max_closed_values : int
        Maximum distinct values of a closed question, including sliders and non-responses.
    min_clusters : int
        Minimum distinct values of a sampling cluster column.
    body_weight_range : (float, float)
        Range in kilograms within which a "weight" column may be body weight.
    min_open_answers : int
        Answers that an open question needs, unless a quarter of the respondents answered it.
    min_distinct_proportion, min_distinct_proportion_few : float
        Proportion of distinct answers that indicates free text: in general, and when there are
        no more distinct answers than a scale has steps.
    min_lowercase_proportion : float
        Proportion of answers with a lower-case initial that indicates free text.
    min_code_proportion : float
        Proportion of distinct answers with digits that indicates codes.
    """

    max_categories: int = 60
    max_closed_values: int = 120
    min_clusters: int = 10
    body_weight_range: tuple[float, float] = (3, 400)
    min_open_answers: int = 20
    min_distinct_proportion: float = 0.4
    min_distinct_proportion_few: float = 0.6
    min_lowercase_proportion: float = 0.3
    min_code_proportion: float = 0.8


_PARAMETERS = ColumnRoleParameters()

# These patterns match column names after `normalize_name`.
_ID = re.compile(
    r"(fsd|resp|respondent|response|participant|person|case|user|student|pupil|subject|submission"
    r"|vastaaja|vastaajan|vastaus|stu)?_?(id|no|nr|nro|number|numero|tunnus|tunniste)|respondent"
    r"|vastaaja|participant|subject|case|key|uuid|person|pupil|student|oppilas"
)
_WEIGHT = re.compile(
    r"\w{0,12}weights?\d?|weight\w{0,8}|\w{0,6}(wgt|wght)\w{0,4}|p?wt\d?|wfstuwt|paino\w{0,8}"
)
_HEIGHT = re.compile(r"height\w{0,3}|pituus\w{0,3}|bmi")
_CLUSTER = re.compile(
    r"(school|koulu|psu|cluster|classroom|hospital|site|team)(id|code|tunnus|nro)?"
)
_WAVE = re.compile(r"wave|year|vuosi|round|aalto|kierros|surveyyear")
_PERSONAL = re.compile(
    r"(recipient|your|first|last|full|user|sur|etu|suku)*(name|nimi)|ip|ipaddress|ipaddr|iposoite"
    r"|(recipient|your)?(email|sähköposti)(address|osoite)?|(tele)?phone(number)?|puhelin(numero)?"
    r"|(location)?(latitude|longitude)|locationaccuracy|external(data)?reference|(street)?address"
)
_PARADATA = re.compile(
    r"timestamp|aikaleima|(start|end|recorded|completion|submit)(date|time)|responseset|status"
    r"|progress|finished|duration(inseconds)?|collectorid|distributionchannel|customdata\d*"
    r"|fsd(no|vr)|.*(firstclick|lastclick|pagesubmit|clickcount)|column1"
)
_LIMESURVEY_PARADATA = re.compile(
    r"submitdate|startdate|datestamp|lastpage|seed|token|refurl|interviewtime|grouptime\d+|.*\dtime"
)
_QUALTRICS_PARADATA = re.compile(
    r"(Q|QID|FL_|BL_)\d.*_DO(_.+)?|DO-(Q|BL|BR)-.+|.* - Display Order( - .+)?"
    r"|Q_(Recaptcha|RelevantID|Duplicate|BallotBox|TotalDuration|URL|DataPolicy).*"
)
"""Matches a raw column name or wording: the display order of randomized items, or a fraud score."""
_WRITE_IN = re.compile(r"\[(other|muu|jokin muu|joku muu|annat)\b[^][]*\]$", re.IGNORECASE)
_DEMOGRAPHIC = re.compile(
    r"(age|ikä|ika|gender|sex|sukupuoli|educ|education|koulutus|income|tulot|region|alue|grade|class"
    r"|luokka|race|country|maa|city|kunta|children|marital|school|koulu|year|vuosi)"
    r"(group|level|band|cat|status|id|ryhmä|aste)?|(bv|bg|demo?)\d+"
)
_OPEN_QUESTION = re.compile(
    r"open|comment|feedback|text|why|describe|answer|avoin|palaute|miksi|kerro", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Column:
    """One column across all data files, with cached statistics."""

    name: str
    wording: str
    questions: list[SurveyColumn]

    @cached_property
    def size(self) -> int:
        return sum(len(question.cells) for question in self.questions)

    @cached_property
    def counts(self) -> Counter[str]:
        """The frequency of each non-empty cell value."""
        counts: Counter[str] = Counter()
        for question in self.questions:
            counts.update(
                {
                    cell: count
                    for cell, count in question.counts.items()
                    if cell.strip()
                    and (question.is_named_choice or not is_empty(cell.strip().lower()))
                }
            )
        return counts

    @cached_property
    def numbers(self) -> pl.Series | None:
        return parse_numbers(pl.concat([question.text for question in self.questions]))

    @cached_property
    def labels(self) -> dict[str, str]:
        return {key: text for question in self.questions for key, text in question.labels.items()}

    @cached_property
    def scale(self) -> Scale | None:
        """The inferred scale, or None if a closed question cannot have this many values."""
        if not self.counts or len(self.counts) > _PARAMETERS.max_closed_values:
            return None
        scale = infer_scale_without_outliers(self.questions)
        if len(scale.choices) <= MAX_SCALE_POINTS:
            return scale if scale.choices else None
        is_slider = all(choice.isdigit() and int(choice) <= 100 for choice in scale.choices)
        return scale if is_slider and self.numbers is not None else None

    @cached_property
    def choice_keys(self) -> frozenset[str]:
        """The normalized choices of the scale, using value labels where they exist."""
        keys = map(normalize_answer, self.scale.choices if self.scale else ())
        return frozenset(normalize_answer(self.labels.get(key, key)) for key in keys)

    @cached_property
    def is_multi_select(self) -> bool:
        has_strings = any(question.cells.dtype == pl.String for question in self.questions)
        return has_strings and self.numbers is None and is_multi_select(self.counts)

    @cached_property
    def is_ranking(self) -> bool:
        return is_ranking(self.questions)

    @property
    def is_named_choice(self) -> bool:
        return any(question.is_named_choice for question in self.questions)

    @property
    def is_write_in(self) -> bool:
        """Whether this is the "Other (please specify)" choice of a question."""
        return _WRITE_IN.search(self.name) is not None

    @cached_property
    def is_mostly_numeric(self) -> bool:
        cells = self.counts.items()
        numeric_count = sum(
            count for cell, count in cells if parse_number(normalize_answer(cell)) is not None
        )
        return numeric_count > self.counts.total() / 2

    @property
    def is_demographic(self) -> bool:
        return self.match_name(_DEMOGRAPHIC)

    def match_name(self, pattern: re.Pattern) -> bool:
        return pattern.fullmatch(normalize_name(self.name)) is not None


def find_id(columns: list[Column]) -> Column | None:
    """Find a column with an id-like name whose values are unique within each file."""

    def is_unique(question: SurveyColumn) -> bool:
        return len({cell.strip() for cell in question.counts} - {""}) == len(question.cells)

    candidates = [c for c in columns if c.match_name(_ID)] + [c for c in columns if has_id_name(c)]
    return next((column for column in candidates if all(map(is_unique, column.questions))), None)


def has_id_name(column: Column) -> bool:
    return column.match_name(_ID) or re.search(r"([_ .]id|[_ .a-z]I[Dd])$", column.name) is not None


def find_weights(columns: list[Column]) -> list[Column]:
    """Find the columns with a sampling weight's name, excluding probable body weights."""
    has_height = any(column.match_name(_HEIGHT) for column in columns)
    weight_columns = []
    for column in (column for column in columns if column.match_name(_WEIGHT)):
        numbers = parse_weights(column)
        if numbers is not None and numbers.n_unique() > 1:
            is_body_weight = numbers.is_between(*_PARAMETERS.body_weight_range).all() and (
                has_height or (numbers % 0.5 == 0).all()
            )
            weight_columns += [] if is_body_weight else [column]
        elif numbers is None and column.is_mostly_numeric:
            weight_columns.append(column)
    return weight_columns


def parse_weights(column: Column) -> pl.Series | None:
    parts = [
        apply_value_labels(question.cells, question.metadata).to_frame("w")
        for question in column.questions
    ]
    return parse_numbers(concat_frames(parts)["w"], assume_numeric=True)


def is_cluster(column: Column) -> bool:
    return column.match_name(_CLUSTER) and len(column.counts) >= _PARAMETERS.min_clusters


def is_wave(column: Column) -> bool:
    return column.match_name(_WAVE) and 2 <= len(column.counts) <= MAX_SCALE_POINTS


def find_exclusion_reasons(columns: list[Column]) -> dict[Column, str]:
    """Return the columns that are neither items nor background variables, with the reasons."""
    is_limesurvey = any(column.name in ("lastpage", "startlanguage") for column in columns)
    reasons = {}
    for column in columns:
        if (is_limesurvey and column.match_name(_LIMESURVEY_PARADATA)) or any(
            map(_QUALTRICS_PARADATA.fullmatch, (column.name, column.wording))
        ):
            reasons[column] = "survey tool metadata"
        elif reason := _find_exclusion_reason(column):
            reasons[column] = reason
    return reasons


def _find_exclusion_reason(column: Column) -> str | None:
    """Return why `column` is neither an item nor a background variable, or None."""
    if not column.counts:
        return "empty"
    if column.match_name(_PERSONAL) or all(re.fullmatch(r"\S+@\S+\.\w+", c) for c in column.counts):
        return "personal data"
    is_paradata = column.match_name(_PARADATA) and (
        column.name[0].isupper() or "_" in column.name or len(column.counts) > MAX_SCALE_POINTS
    )
    if is_paradata and (
        normalize_name(column.name) != "status" or column.wording or len(column.counts) < 2
    ):
        return "survey tool metadata"
    return None


def infer_role(column: Column) -> str:
    """Classify a column outside blocks as "text" or "background", or return why it is unused."""
    answers = Counter[str]()
    for cell, count in column.counts.items():
        answers[normalize_answer(cell)] += count
    distinct, total = len(answers), answers.total()
    if distinct == 1 and total == column.size:
        return "constant"
    if has_id_name(column) and (distinct > _PARAMETERS.max_categories or distinct == total):
        return "identifiers"
    if column.numbers is not None or column.labels:
        return "background"
    cells = column.questions[0].cells
    if cells.dtype.is_temporal() or parse_dates(cells) is not None:
        return "dates and times"
    if column.is_mostly_numeric:
        return "background"
    if column.is_multi_select:
        return "background"
    if _is_open_question(column, answers):
        return (
            "text"
            if total >= min(_PARAMETERS.min_open_answers, column.size / 4)
            else "too few answers"
        )
    is_categorical = distinct <= _PARAMETERS.max_categories or distinct < total / 3
    return (
        "background"
        if is_categorical and (distinct < total or total < 4)
        else "too many different values"
    )


def _is_open_question(column: Column, answers: Counter[str]) -> bool:
    """Test whether the answers are free text, by their diversity and mean word count."""
    distinct, total = len(answers), answers.total()
    mean_words = sum(len(key.split()) for key in answers) / distinct
    if column.is_demographic or sum(any(map(str.isalpha, key)) for key in answers) < distinct / 2:
        return False
    if distinct <= MAX_SCALE_POINTS:
        has_open_name = _OPEN_QUESTION.search(column.name) and len(column.name) < 30
        is_closed = column.scale is not None and column.scale.ordered
        if is_closed:
            return bool(has_open_name) and mean_words >= 3
        return mean_words >= 2 and bool(
            has_open_name or distinct > _PARAMETERS.min_distinct_proportion_few * total
        )
    is_coded = (
        sum(any(map(str.isdigit, key)) for key in answers)
        > _PARAMETERS.min_code_proportion * distinct
        and mean_words < 2
    )
    singleton_count = sum(count == 1 for count in answers.values())
    # Predefined choices are capitalized, whereas free text often is not.
    lowercase_count = sum(count for cell, count in column.counts.items() if cell[0].islower())
    is_question = (
        "?" in column.name + column.wording or _OPEN_QUESTION.search(column.name) is not None
    )
    has_informal_case = (
        is_question and lowercase_count > _PARAMETERS.min_lowercase_proportion * total
    )
    is_diverse = (
        distinct > _PARAMETERS.min_distinct_proportion * total
        or singleton_count > _PARAMETERS.max_categories
    )
    return not is_coded and (mean_words >= 3 or is_diverse or has_informal_case)


def find_missing_codes(column: Column) -> list[str]:
    """Find the non-response values of an otherwise numeric background variable."""
    if column.labels or column.is_multi_select:
        return []
    keys = {cell: normalize_answer(cell) for cell in column.counts}
    non_numeric = [cell for cell, key in keys.items() if parse_number(key) is None]
    if non_numeric and column.numbers is None:
        unexplained_count = sum(
            column.counts[cell] for cell in non_numeric if not is_off_scale(cell)
        )
        is_numeric = len(keys) - len(non_numeric) > 2 and unexplained_count <= max(
            1, column.counts.total() / 100
        )
        return sorted(non_numeric) if is_numeric and len(non_numeric) <= MAX_SCALE_POINTS else []
    if column.numbers is None:
        return []
    declared = {
        keys[c]
        for q in column.questions
        for c in q.counts
        if c in keys and q.is_declared_missing(c)
    }
    if len(keys) <= MAX_SCALE_POINTS:
        codes = list(infer_scale(column.questions).missing)
    else:
        sentinels = find_sentinel_values(column.numbers.drop_nulls().unique())
        codes = [f"{value:.15g}" for value in sentinels]
    return [code for code in codes if code not in declared]


def has_category_codes(column: Column, missing_codes: list[str]) -> bool:
    """Test whether an unlabelled numeric background variable probably holds category codes."""
    if column.numbers is None or column.labels:
        return False
    values = set(column.numbers.drop_nulls().unique()) - set(map(parse_number, missing_codes))
    return any(
        test(column.name, column.wording, values)
        for test in (are_category_codes, may_be_category_codes)
    )
