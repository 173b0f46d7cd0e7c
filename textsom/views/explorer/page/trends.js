// The panel of the Trends view: the rising, falling and steady values of a variable.

import { captureInputError } from "./api.js";
import { createElement, formatInteger, formatPercent, renderError, renderFootnotes } from "./dom.js";
import { buildSelectionState, createLink, metadata, navigateTo, state } from "./state.js";
import { buildPeriodCriteria, buildTimelineRequest, fetchTimeline, findPeriodIndex, poolPeriods, sumAt } from "./timeline.js";
import { combineCriteria, listVariableGroups, renderAmongMenu, renderMenu } from "./variable_menus.js";

const INTERVALS = ["day", "week", "month", "quarter", "year"];
const HEADINGS = { rising: "Rising", falling: "Falling", steady: "No significant trend" };
const MAX_SPARKLINE_BARS = 24;
/** A share of fewer rows is drawn faintly, and does not set the scale of its sparkline. */
const MIN_RELIABLE_BASE = 20;

export async function renderTrendsPanel() {
  const request = buildTimelineRequest();
  const timeline = await fetchTimeline().catch(captureInputError);
  const period = timeline.periods?.[findPeriodIndex(timeline)];
  const description = period
    ? `Shares in ${timeline.interval === "week" ? "the week of " : ""}${period.label}. Click one to read its rows.`
    : "Shares in the earlier and the later half of the rows. The slider shows one period.";
  const header = [
    createElement("header.heading", null, createElement("h2", null, "Trends"), createElement("p.muted", null, description)),
    renderControls(request, timeline.interval),
  ];
  if (timeline.error) return [header, renderError(timeline.error)];
  const renderSection = ([direction, series]) =>
    createElement(
      "section",
      { "data-direction": direction },
      createElement("h3", null, HEADINGS[direction]),
      createElement(
        "ul.rows.trends",
        null,
        series.map((item) => renderSeries(timeline, item, request.variable)),
      ),
    );
  const sections = [...Map.groupBy(timeline.series, ({ direction }) => direction)].map(renderSection);
  const method = "A trend is significant at 5%, after correction for the number of values.";
  return [header, sections, renderFootnotes([method, ...timeline.notes])];
}

function renderControls({ date, variable }, interval) {
  const dates = metadata.info.dates.map((name) => [name, name]);
  const intervals = [
    ["", state.interval || !interval ? "Auto" : `Auto: ${interval}`],
    ...INTERVALS.map((name) => [name, name]),
  ];
  return createElement(
    "section.menus",
    null,
    renderMenu("Follow", listVariableGroups(), variable, (rows) => navigateTo({ rows })),
    renderMenu("Date", dates, date, (name) => navigateTo({ date: name, period: null })),
    renderMenu("Interval", intervals, state.interval ?? "", (name) => navigateTo({ interval: name, period: null })),
    renderAmongMenu(),
  );
}

function renderSeries(timeline, series, variable) {
  const { value, shares, counts, adjusted_p: p } = series;
  const index = findPeriodIndex(timeline);
  const criteria = combineCriteria({ category: { variable, value } }, buildPeriodCriteria(timeline));
  const figures =
    index < 0
      ? `${formatPercent(series.early_share)} → ${formatPercent(series.late_share)}`
      : `${formatPercent(shares[index])} (${formatInteger(counts[index])})`;
  const title = p === null ? "Not tested" : p < 0.001 ? "Adjusted p < 0.001" : `Adjusted p = ${p.toFixed(3)}`;
  return createElement(
    "li",
    null,
    createLink(
      ".row",
      buildSelectionState(criteria, { tab: "rows" }),
      { title, "data-key": `series:${value}` },
      createElement("span.flex-grow", null, createElement("span.name", null, value)),
      renderSparkline(timeline.periods, shares, index),
      createElement("span.count", null, figures),
    ),
  );
}

function renderSparkline(periods, shares, currentIndex) {
  const bins = poolPeriods(periods, MAX_SPARKLINE_BARS).map((indices) => {
    const base = sumAt(indices, (index) => periods[index].base);
    const share = sumAt(indices, (index) => shares[index] * periods[index].base) / base;
    return { share, isReliable: base >= MIN_RELIABLE_BASE, isCurrent: indices.includes(currentIndex) };
  });
  const findMaxShare = (candidates) => Math.max(0, ...candidates.map(({ share }) => share));
  const maxShare = findMaxShare(bins.filter((bin) => bin.isReliable)) || findMaxShare(bins) || 1;
  const renderBar = ({ share, isReliable, isCurrent }) =>
    createElement(`i${isCurrent ? ".current" : isReliable ? "" : ".faint"}`, {
      style: { height: `${Math.min(100, (100 * share) / maxShare)}%` },
    });
  return createElement("span.histogram.sparkline", { "aria-hidden": "true" }, bins.map(renderBar));
}
