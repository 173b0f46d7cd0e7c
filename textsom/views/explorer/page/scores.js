// Agreement scores: a summary, and a table by class.

import { createElement, formatInteger, formatPercent } from "./dom.js";

export const formatScore = (score) => (score === null || score === undefined ? "–" : score.toFixed(2).replace("-0.00", "0.00"));

/** Render [name, text] pairs as a row of large figures. */
export const renderFigures = (pairs) =>
  createElement(
    "dl.summary",
    null,
    pairs.map(([name, text]) => createElement("div", null, createElement("dt", null, name), createElement("dd", null, text))),
  );

/** Render a table. The first cell of each of `rows` is its header. */
export function renderGrid(label, headers, rows) {
  const renderRow = ([header, ...cells]) =>
    createElement(
      "tr",
      null,
      createElement("th", { scope: "row" }, header),
      cells.map((cell) => createElement("td", null, cell)),
    );
  const headerCells = headers.map((text) => createElement("th", { scope: "col" }, text));
  const head = createElement("thead", null, createElement("tr", null, headerCells));
  const table = createElement("table.grid", { "aria-label": label }, head, createElement("tbody", null, rows.map(renderRow)));
  return createElement(".scrollable", { "data-scroll": label }, table);
}

/** Render the response of /api/classifiers or /api/agreement. */
export function renderScores(label, scores) {
  const rows = Object.entries(scores.classes).map(([name, { examples, precision, recall, f1, kappa }]) => [
    name,
    formatInteger(examples),
    ...[precision, recall, f1, kappa].map(formatScore),
  ]);
  return [
    renderFigures([
      ["Accuracy", formatPercent(scores.accuracy)],
      ["Macro F1", formatScore(scores.macro_f1)],
      ["Kappa", formatScore(scores.kappa)],
      ["Rows compared", formatInteger(scores.evaluated)],
    ]),
    renderGrid(label, ["Class", "Rows", "Precision", "Recall", "F1", "Kappa"], rows),
  ];
}
