// The association matrix: Cramér's V between the topics of each pair of maps.

import { getJson } from "./api.js";
import { createElement, formatInteger, truncateText } from "./dom.js";
import { interpolateColor } from "./painter.js";
import { metadata } from "./state.js";

const MAX_SCALE_V = 0.6;

export async function renderAssociations() {
  const pairs = await getJson("associations");
  const names = metadata.info.maps.map(({ name }) => name);
  const getCellStyle = (cramersV) => ({
    background: interpolateColor(metadata.info.palette.sequential, cramersV / MAX_SCALE_V),
    color: cramersV / MAX_SCALE_V > 0.68 ? "#fff" : "#1c2430",
  });
  const renderCell = (row, column) => {
    const pair = pairs.find(({ maps }) => row !== column && maps.includes(row) && maps.includes(column));
    if (!pair || pair.sparse) return createElement("td.blank", null, pair && "–");
    const title = `${row} and ${column}, ${formatInteger(pair.n)} respondents`;
    return createElement(
      pair.circular ? "td.circular" : "td",
      { title, style: pair.circular ? null : getCellStyle(pair.cramers_v) },
      pair.cramers_v.toFixed(2),
    );
  };
  const renderHeader = (name, scope) =>
    createElement("th", { scope, title: name }, createElement("span", null, truncateText(name, 22)));
  const table = createElement(
    "table.matrix",
    null,
    createElement(
      "tr",
      null,
      createElement("td.blank"),
      names.map((name) => renderHeader(name, "col")),
    ),
    names.map((row) =>
      createElement(
        "tr",
        null,
        renderHeader(row, "row"),
        names.map((column) => renderCell(row, column)),
      ),
    ),
  );
  const strongestPairs = pairs.filter((pair) => !pair.circular && !pair.sparse && pair.cramers_v >= 0.1).slice(0, 6);
  const renderPair = ({ maps, topics, n, cramers_v: cramersV }) =>
    createElement(
      "li",
      null,
      createElement("b", null, cramersV.toFixed(2)),
      createElement(
        "span",
        null,
        createElement("strong", null, topics[0]),
        ` (${maps[0]}) goes with `,
        createElement("strong", null, topics[1]),
        ` (${maps[1]}), among ${formatInteger(n)} respondents`,
      ),
    );
  return createElement(
    ".links",
    null,
    createElement("h2", null, "How the maps go together"),
    createElement(
      "p.muted",
      null,
      "Cramér's V between the groups of two maps: 0 if one tells nothing of the other, 1 if it tells all. Grey pairs are made from the same answers, so they go together by construction. A dash marks too few respondents.",
    ),
    createElement(".scrollable", { tabIndex: 0 }, table),
    createElement("h3", null, "Strongest links"),
    strongestPairs.length
      ? createElement("ul", null, strongestPairs.map(renderPair))
      : createElement("p.muted", null, "No two maps of different questions have a link of 0.1 or more."),
  );
}
