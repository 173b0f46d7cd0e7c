// The time slider of the Trends view. It selects a period, whose rows the maps highlight.

import { postJson } from "./api.js";
import { createElement, formatCount, getElement, setChildren } from "./dom.js";
import { metadata, redirectTo, state } from "./state.js";
import { combineCriteria, resolveVariableName } from "./variable_menus.js";

export const isTrendsView = () => state.view === "trends" && metadata.info.dates.length > 0;

export function buildTimelineRequest() {
  const { dates } = metadata.info;
  return {
    date: dates.includes(state.date) ? state.date : dates[0],
    variable: resolveVariableName(state.rows),
    interval: state.interval,
    selection: state.among ?? {},
  };
}

export const fetchTimeline = () => postJson("trends/timeline", buildTimelineRequest());

/** Return the index of the selected period, or -1 for all time. */
export const findPeriodIndex = ({ periods }) => periods.findIndex(({ start }) => start === state.period);

/** Return the criteria of the counted rows in the selected period, or null if that is all rows. */
export function buildPeriodCriteria(timeline) {
  const category = { variable: buildTimelineRequest().date, value: state.period, interval: timeline.interval };
  return combineCriteria(findPeriodIndex(timeline) >= 0 && { category }, state.among);
}

/** Pool the indices of `periods` into at most `maxCount` runs of adjacent ones. */
export function poolPeriods(periods, maxCount) {
  const step = Math.ceil(periods.length / maxCount);
  return [...Map.groupBy(periods.keys(), (index) => Math.floor(index / step)).values()];
}

export const sumAt = (indices, getValue) => indices.reduce((sum, index) => sum + getValue(index), 0);

const MAX_HISTOGRAM_BARS = 120;
let slider = {};

export async function updateTimeline() {
  const [element, key] = [getElement("timeline"), JSON.stringify(isTrendsView() && buildTimelineRequest())];
  // The panel reports errors.
  const timeline = isTrendsView() && (await fetchTimeline().catch(() => null));
  if (key !== JSON.stringify(isTrendsView() && buildTimelineRequest())) return;
  element.hidden = !timeline;
  if (!timeline) return;
  // The input is kept while its data is unchanged, because replacing it would end a drag.
  if (slider.timeline !== timeline) {
    const hadFocus = element.contains(document.activeElement);
    slider = createSlider(timeline);
    setChildren(element, slider.content);
    if (hadFocus) slider.input.focus();
  }
  slider.showPeriod(findPeriodIndex(timeline));
}

function createSlider(timeline) {
  const { periods, interval } = timeline;
  const bins = poolPeriods(periods, MAX_HISTOGRAM_BARS);
  const sizes = bins.map((indices) => sumAt(indices, (index) => periods[index].base) / indices.length);
  const maxSize = Math.max(...sizes);
  const bars = sizes.map((size, index) =>
    createElement("i", { style: { height: `${(100 * size) / maxSize}%`, "flex-grow": bins[index].length } }),
  );
  const selectPeriod = (index) => redirectTo({ period: periods[index]?.start ?? null, sel: null, doc: null });
  const input = createElement("input", {
    type: "range",
    min: -1,
    max: periods.length - 1,
    "aria-label": "Period",
    oninput: () => selectPeriod(input.valueAsNumber),
  });
  const [caption, allButton] = [createElement("p"), createElement("button.small", null, "All time")];
  allButton.onclick = () => (selectPeriod(-1), input.focus());
  function showPeriod(index) {
    const label = index < 0 ? "All time" : `${interval === "week" ? "Week of " : ""}${periods[index].label}`;
    const size = periods[index]?.base ?? periods.reduce((sum, { base }) => sum + base, 0);
    const sizeText = formatCount(size, metadata.info.noun);
    Object.assign(input, { value: index, ariaValueText: `${label}, ${sizeText}` });
    setChildren(caption, createElement("strong", null, label), createElement("span.muted", null, ` · ${sizeText}`));
    bars.forEach((bar, binIndex) => bar.classList.toggle("current", bins[binIndex].includes(index)));
    allButton.hidden = index < 0;
  }
  const ticks = [periods[0], periods.at(-1)].map(({ label }) => createElement("span", null, label));
  const content = [
    createElement(".line", null, caption, allButton),
    createElement(
      ".slider",
      { style: { "--period-count": periods.length } },
      createElement(".histogram", { "aria-hidden": "true" }, bars),
      input,
      createElement(".ticks", { "aria-hidden": "true" }, ticks),
    ),
  ];
  return { timeline, input, content, showPeriod };
}
