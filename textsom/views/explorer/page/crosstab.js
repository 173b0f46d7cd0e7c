// The Tables view: a crosstab whose cells select their rows.

import { captureInputError, downloadFile, postJson } from "./api.js";
import {
  createElement,
  createIcon,
  formatInteger,
  formatNumber,
  formatPercent,
  renderError,
  renderFootnotes,
  showToast,
  truncateText,
} from "./dom.js";
import { buildSelectionState, createLink, getVariableInfo, navigateTo, state } from "./state.js";
import {
  combineCriteria,
  listVariableGroups,
  listVariableNames,
  renderAmongMenu,
  renderMenu,
  resolveVariableName,
} from "./variable_menus.js";

/** By a cell's `direction`: its class, its marker, and the marker's text for screen readers. */
const DIRECTIONS = { 1: ["higher", "▲", "significantly higher"], "-1": ["lower", "▼", "significantly lower"] };
const ARROW_STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export async function renderCrosstab() {
  const variable = resolveVariableName(state.rows);
  const by = (state.cols ?? []).filter((name) => listVariableNames().includes(name));
  const isNumber = getVariableInfo(variable)?.kind === "number";
  const request = { variable, by, mean: isNumber && state.show === "mean", selection: state.among ?? {} };
  const table = await postJson("crosstab/table", request).catch(captureInputError);
  return createElement(
    ".sheet",
    null,
    renderControls(request, isNumber),
    table.error
      ? renderError(table.error)
      : [
          createElement(".line", null, createElement("h2", null, table.title), renderDownloadButton(request)),
          createElement(".scrollable", { "data-scroll": "table" }, renderTable(table, variable)),
          renderFootnotes(table.notes),
        ],
  );
}

function renderDownloadButton(request) {
  const onclick = () =>
    downloadFile("crosstab/workbook", request, request.variable, "xlsx").catch((error) => showToast(error.message));
  return createElement("button", { onclick }, createIcon("save"), "Excel");
}

function renderControls({ variable, by }, isNumber) {
  const columnGroups = listVariableGroups().map(([heading, options]) => [
    heading,
    options.filter(([name]) => name !== variable && !by.includes(name)),
  ]);
  const renderColumnChip = (name) =>
    createLink(
      ".chip",
      { cols: by.filter((other) => other !== name) },
      { "aria-label": `Remove the columns of ${name}`, title: name, "data-key": "Columns" },
      truncateText(name, 40),
      createIcon("close"),
    );
  const statistics = [["", "Shares"], ["count", "Counts"], ["interval", "95% intervals"], isNumber && ["mean", "Mean"]];
  return [
    createElement(
      ".controls",
      null,
      renderMenu("Rows", listVariableGroups(), variable, (rows) => navigateTo({ rows })),
      renderMenu("Columns", [["", "Add…"], ...columnGroups], "", (name) => name && navigateTo({ cols: [...by, name] })),
      renderAmongMenu(),
      renderMenu("Show", statistics, state.show ?? "", (show) => navigateTo({ show })),
    ),
    by.length > 0 && createElement(".chips", null, by.map(renderColumnChip)),
  ];
}

function renderTable(table, variable) {
  const { columns, rows } = table;
  const renderGroupHeader = ([name, members]) =>
    createElement("th.group", { colSpan: members.length, scope: "colgroup", title: name }, truncateText(name ?? "", 60));
  const head = createElement(
    "thead",
    null,
    columns.length > 1 &&
      createElement("tr", null, createElement("td"), [...Map.groupBy(columns, (c) => c.variable)].map(renderGroupHeader)),
    createElement(
      "tr",
      null,
      createElement("td"),
      columns.map(({ value }) => createElement("th", { scope: "col", title: value }, truncateText(value ?? "Total", 50))),
    ),
    createElement(
      "tr.muted",
      null,
      createElement("th", { scope: "row" }, "Base"),
      columns.map(({ base }) => createElement("td", null, formatInteger(base))),
    ),
  );
  const renderRow = (row, rowIndex) =>
    createElement(
      "tr",
      null,
      createElement("th", { scope: "row" }, row.label),
      row.cells.map((cell, index) => {
        const criteria = combineCriteria(
          table.statistic === "share" && { category: { variable, value: row.value } },
          columns[index].variable && { category: { variable: columns[index].variable, value: columns[index].value } },
          state.among,
        );
        return renderCell(cell, table.statistic, criteria ?? {}, `cell:${rowIndex}:${index}`);
      }),
    );
  const body = createElement("tbody", { onkeydown: moveFocus }, rows.map(renderRow));
  // The cells are one tab stop, and the arrow keys move among them.
  (body.querySelector("[aria-current]") ?? body.querySelector("a")).tabIndex = 0;
  return createElement("table.grid.crosstab", { "aria-label": table.title }, head, body);
}

function renderCell({ estimate, count, ci_low: low, ci_high: high, direction }, statistic, criteria, key) {
  const formatValue = statistic === "mean" ? formatNumber : formatPercent;
  const interval = low === null ? "–" : `${formatValue(low)} – ${formatValue(high)}`;
  const text = state.show === "count" ? formatInteger(count) : state.show === "interval" ? interval : formatValue(estimate);
  const [className, marker, meaning] = DIRECTIONS[direction] ?? [];
  const props = {
    title: `n = ${formatInteger(count)}, 95% interval ${interval}`,
    tabIndex: -1,
    "data-key": key,
    "aria-current": JSON.stringify(criteria) === JSON.stringify(state.sel) ? "true" : null,
  };
  const markerElement = marker && createElement("small", { role: "img", "aria-label": meaning }, marker);
  return createElement("td", { className }, createLink("", buildSelectionState(criteria, { tab: "rows" }), props, markerElement, text));
}

function moveFocus(event) {
  const [steps, cell] = [ARROW_STEPS[event.key], event.target.closest("td")];
  if (!steps || !cell || event.altKey || event.metaKey) return;
  event.preventDefault();
  const row = event.currentTarget.rows[cell.parentElement.sectionRowIndex + steps[0]];
  const link = row?.cells[cell.cellIndex + steps[1]]?.querySelector("a");
  if (!link) return;
  [event.target.tabIndex, link.tabIndex] = [-1, 0];
  link.focus();
}
