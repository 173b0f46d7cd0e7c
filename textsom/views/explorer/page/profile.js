// Renders a profile: keywords, quotations, and each variable's statistics for both sides.

import { renderLegendKey } from "./colorings.js";
import { createElement, extractItemName, formatInteger, formatNumber, formatPercent, truncateText } from "./dom.js";
import { NO_SEARCH, createLink, getVariableInfo, isStudy, metadata, state } from "./state.js";

const COLLAPSED_ROW_COUNT = 6;
const SECTION_TITLES = { background: "Background", score: "Block scores", item: "Items", code: "Codes" };

export function renderProfile(profile) {
  const entries = Object.entries(profile.variables).filter(([, entry]) => entry.n > 0);
  // Show first the keywords of the map on which the selection was made.
  const isPrimaryField = (name) => !isStudy() || name === state.sel.map;
  const renderKeywordSections = (isPrimary) =>
    Object.keys(profile.keywords)
      .filter((name) => isPrimaryField(name) === isPrimary)
      .map((name) => renderKeywordSection(profile, name));
  const variables = Object.entries(SECTION_TITLES).map(([role, title]) =>
    renderVariableSection(
      isStudy() || role === "code" ? title : "Columns",
      entries.filter(([, entry]) => entry.role === role),
    ),
  );
  const legend = createElement(
    ".sides",
    null,
    renderLegendKey("var(--selection-color)", `Selection (${formatInteger(profile.n)})`),
    renderLegendKey(
      "var(--reference-color)",
      `${truncateText(profile.against, 28)} (${formatInteger(profile.rest_n)})`,
    ),
  );
  const methodNote =
    entries.length > 0 &&
    "A difference is marked as clear if it is significant at 5% after correcting for all the variables tested. d and h are Cohen's effect sizes: 0.2 is small, 0.5 medium and 0.8 large.";
  return [
    [renderKeywordSections(true), entries.length > 0 && legend, variables, renderKeywordSections(false)],
    Object.entries(profile.topics).map(([name, topics]) => renderTopicSection(name, topics)),
    createElement(
      "footer.notes",
      null,
      [...profile.notes, methodNote].filter(Boolean).map((note) => createElement("p", null, note)),
    ),
  ];
}

function renderKeywordSection(profile, name) {
  const [counts, quotations] = [profile.keyword_counts[name], profile.quotations[name]];
  if (!counts.length && !quotations.length) return null;
  const renderChip = ({ word, n, rest_n: restCount }) =>
    createLink(
      ".chip",
      { ...NO_SEARCH, q: word, on: isStudy() ? name : null },
      { title: `${formatInteger(n)} here, ${formatInteger(restCount)} among the others` },
      word,
      createElement("small", null, formatInteger(n)),
    );
  const renderQuotation = ({ id, title, text }) =>
    createLink(
      ".quote",
      { doc: id },
      null,
      title && createElement("strong", null, title),
      createElement("span", null, text),
    );
  return createElement(
    "section",
    null,
    createElement("h3", null, isStudy() ? `Keywords · ${name}` : "Keywords"),
    createElement(".chips", null, counts.map(renderChip)),
    quotations.map(renderQuotation),
  );
}

function renderVariableSection(title, entries) {
  if (!entries.length) return null;
  const getSortRank = (entry) => (entry.significant ? 0 : entry.significant === null ? 1 : 2);
  const sorted = entries.toSorted(
    ([, a], [, b]) => getSortRank(a) - getSortRank(b) || Math.abs(b.effect) - Math.abs(a.effect),
  );
  const rows = sorted.map(([name, entry]) => renderVariableRow(name, entry));
  const visibleCount = rows.length > COLLAPSED_ROW_COUNT + 2 ? COLLAPSED_ROW_COUNT : rows.length;
  const collapsedRows =
    visibleCount < rows.length &&
    createElement(
      "details",
      null,
      createElement("summary", null, `${rows.length - visibleCount} more`),
      rows.slice(visibleCount),
    );
  return createElement("section", null, createElement("h3", null, title), rows.slice(0, visibleCount), collapsedRows);
}

function renderVariableRow(name, entry) {
  const effectSymbol = entry.shares ? "h" : "d";
  const effect =
    entry.effect === null
      ? ""
      : `${effectSymbol} ${entry.effect <= -0.005 ? "−" : "+"}${Math.abs(entry.effect).toFixed(2)}`;
  const [kind, significanceLabel] = entry.significant
    ? ["clear", "clear"]
    : entry.significant === null
      ? ["defining", "defining"]
      : ["unsure", "unclear"];
  const details = [
    `${formatInteger(entry.n)} against ${formatInteger(entry.rest_n)}`,
    entry.effect_interval &&
      `95% interval of ${effectSymbol}: ${entry.effect_interval.map((bound) => bound.toFixed(2)).join(" to ")}`,
    entry.significant === null
      ? "It went into the selection, so a test would be circular"
      : entry.adjusted_p !== null &&
        `corrected p ${entry.adjusted_p < 0.001 ? "< 0.001" : `= ${entry.adjusted_p.toFixed(3)}`}`,
  ];
  const questionText = entry.label || name;
  const colorChanges = { color: "variable", by: name, value: entry.category ?? null, view: null };
  return createElement(
    `.variable.${kind}`,
    null,
    createElement(
      ".line",
      null,
      createLink(".name", colorChanges, { title: `Colour the map by ${name}` }, extractItemName(name)),
      createElement("span.effect", null, effect),
      (effect || entry.defining) &&
        createElement("span.verdict", { title: details.filter(Boolean).join(". ") }, significanceLabel),
    ),
    questionText !== extractItemName(name) && createElement("p.wording", { title: questionText }, questionText),
    entry.shares ? renderProportionBars(entry) : renderMeanAxis(entry, getVariableInfo(name)),
  );
}

const renderValuePair = (selectionValue, restValue) =>
  createElement("span.figures", null, createElement("b", null, selectionValue), createElement("span", null, restValue));

/** Render both means on one axis, each with its 95% confidence interval. */
function renderMeanAxis(entry, variable) {
  const [low, high] = variable.bounds;
  const toAxisPosition = (value) => `${100 * Math.max(0, Math.min(1, (value - low) / (high - low || 1)))}%`;
  const renderMean = (side, mean, interval) =>
    mean !== null && [
      interval &&
        createElement(`i.interval.${side}`, {
          style: { left: toAxisPosition(interval[0]), right: `calc(100% - ${toAxisPosition(interval[1])})` },
        }),
      createElement(`i.mean.${side}`, { style: { left: toAxisPosition(mean) } }),
    ];
  const axis = createElement(
    "span.axis",
    null,
    renderMean("reference-side", entry.rest_mean, entry.rest_interval),
    renderMean("selection-side", entry.mean, entry.interval),
  );
  if (entry.kind === "date")
    return createElement(".measure.dates", null, axis, renderValuePair(entry.date ?? "–", entry.rest_date ?? "–"));
  const renderAxisLimit = (value) =>
    createElement("small", null, Number.isInteger(value) ? `${value}` : formatNumber(value));
  return createElement(
    ".measure",
    null,
    renderAxisLimit(low),
    axis,
    renderAxisLimit(high),
    renderValuePair(formatNumber(entry.mean), formatNumber(entry.rest_mean)),
  );
}

function renderProportionBar(name, selectionValue, restValue, axisMaximum) {
  const renderBar = (side, proportion) =>
    createElement(`i.${side}`, { style: { width: `${(100 * (proportion ?? 0)) / axisMaximum}%` } });
  return createElement(
    ".measure",
    null,
    createElement("span.category", { title: name }, name),
    createElement(
      "span.bars",
      null,
      renderBar("selection-side", selectionValue),
      renderBar("reference-side", restValue),
    ),
    renderValuePair(formatPercent(selectionValue), formatPercent(restValue)),
  );
}

function renderProportionBars({ shares: proportions, rest_shares: restProportions, category }) {
  let names = Object.keys(proportions);
  if (names.length > 6) {
    const getPriority = (name) => (name === category) + Math.abs(proportions[name] - (restProportions[name] ?? 0));
    names = names.sort((a, b) => getPriority(b) - getPriority(a)).slice(0, 5);
  }
  const axisMaximum = Math.max(0.5, ...names.flatMap((name) => [proportions[name], restProportions[name]]));
  return names.map((name) => renderProportionBar(name, proportions[name], restProportions[name], axisMaximum));
}

function renderTopicSection(name, topics) {
  const isSelectedTopic = state.sel.topics?.length === 1 && (state.sel.map ?? metadata.info.maps[0].name) === name;
  if (isSelectedTopic || !topics.some((topic) => topic.n > 0)) return null;
  const getDifference = (topic) => Math.abs(topic.share - topic.rest_share);
  const rows = topics
    .toSorted((a, b) => getDifference(b) - getDifference(a))
    .slice(0, isStudy() ? 3 : 5)
    .map((topic) => renderProportionBar(topic.label, topic.share, topic.rest_share, 1));
  return createElement(
    "section.wide-names",
    null,
    createElement("h3", null, isStudy() ? `Largest differences · ${name}` : "Topics with the largest differences"),
    rows,
  );
}
