// The classifiers of the Coding view: training, scores, prediction, and agreement between two columns.

import { getJson, sendJson } from "./api.js";
import { createElement, createSelect, formatInteger, formatPercent, setChildren, showDialog } from "./dom.js";
import { renderScores } from "./scores.js";
import { buildSelectionState, createLink, getCurrentTextField, isStudy, metadata } from "./state.js";

/** The server does not store scores, so these are the ones that this page has requested. */
const results = { scoresByColumn: new Map(), agreement: null };
const UNCERTAIN_CONFIDENCE = 0.6;

/** Return a value that changes whenever a result arrives. */
export const listResults = () => [[...results.scoresByColumn], results.agreement];

const listLabelVariables = () =>
  metadata.info.variables.filter(({ role, values }) => (role === "background" || role === "code") && values.length > 1);

function renderColumnField(label, name, variables, value) {
  const options = variables.map((variable) => [variable.name, variable.name]);
  const select = Object.assign(createSelect(label, options, value, () => {}), { name, required: true });
  return createElement("label.stacked", null, label, select);
}

async function trainClassifier(column, map) {
  results.scoresByColumn.set(JSON.stringify([column, map]), await sendJson("classifiers", { column, map }));
  await metadata.reload();
}

function showTrainDialog(map, classifiers, column) {
  const variables = listLabelVariables().filter(
    ({ name, role }) => role !== "code" && !classifiers.some(({ variable }) => variable === name),
  );
  const hint = `The classifier learns from the rows in which the column is filled${isStudy() ? `, by their answers to ${map}` : ""}. It labels every row, also those added later.`;
  const body = [renderColumnField("Column", "column", variables, column), createElement("p.muted", null, hint)];
  showDialog("Train a classifier", body, "Train", (fields) => trainClassifier(fields.column, map));
}

function showAgreementDialog() {
  const variables = listLabelVariables();
  const body = [
    renderColumnField("First column", "first", variables, variables[0].name),
    renderColumnField("Second column", "second", variables, variables[1].name),
    createElement("p.muted", null, "Precision and recall treat the first column as the truth."),
  ];
  showDialog("Compare two columns", body, "Compare", async ({ first, second }) => {
    results.agreement = { title: `${first} and ${second}`, scores: await sendJson("agreement", { first, second }) };
    await metadata.reload();
  });
}

function showPredictDialog({ column, map }) {
  const output = createElement("p", { role: "status" });
  const input = createElement("textarea", { rows: 5 });
  async function predictLabel() {
    const [{ label, confidence }] = await sendJson("predict", { texts: [input.value], column, map });
    if (label === null) return "The text has no known word.";
    return [createElement("strong", null, [label].flat().join(", ")), `, with ${formatPercent(confidence)} confidence.`];
  }
  const onclick = async () => setChildren(output, await predictLabel().catch((error) => error.message));
  const body = [
    createElement("label.stacked", null, "Text", input),
    createElement("button.primary", { type: "button", onclick }, "Predict"),
    output,
  ];
  showDialog(`Predict ${column}`, body, "Close");
}

function showRemoveDialog({ column, map }) {
  const description = createElement("p", null, `Its predictions are deleted too. The column “${column}” stays.`);
  showDialog("Delete this classifier?", description, "Delete", async () => {
    await sendJson("classifiers/remove", { column, map });
    results.scoresByColumn.delete(JSON.stringify([column, map]));
    await metadata.reload();
  });
}

function renderClassifier(classifier, classifiers) {
  const { column, map, classes, variable, confidence } = classifier;
  const scores = results.scoresByColumn.get(JSON.stringify([column, map]));
  const createButton = (text, onclick) => createElement("button.small", { onclick, "data-key": `${text} ${column}` }, text);
  const uncertainRows = buildSelectionState({ where: [`${confidence}<${UNCERTAIN_CONFIDENCE}`] }, { tab: "rows" });
  return createElement(
    "section.classifier",
    { "aria-label": column },
    createElement("h3", null, `${column} · ${formatInteger(classes.length)} classes${scores ? " · cross-validated" : ""}`),
    createElement(
      ".controls",
      null,
      createButton("Predict a text…", () => showPredictDialog(classifier)),
      createLink(".button.small", { view: "table", rows: variable, cols: null, doc: null }, null, "Count the predictions"),
      createLink(".button.small", uncertainRows, null, `Rows under ${formatPercent(UNCERTAIN_CONFIDENCE)} confidence`),
      createButton(scores ? "Train again…" : "Train again for scores…", () => showTrainDialog(map, classifiers, column)),
      createButton("Delete…", () => showRemoveDialog(classifier)),
    ),
    scores && renderScores(`Scores of ${column}`, scores),
  );
}

export async function renderClassifiers() {
  const map = getCurrentTextField().name;
  const classifiers = await getJson("classifiers");
  const { agreement } = results;
  const labelCount = listLabelVariables().length;
  const createButton = (text, onclick) => createElement("button", { onclick, "data-key": text }, text);
  return [
    createElement("h2", null, "Classifiers"),
    createElement("p.muted", null, "A classifier learns a column of labels from the rows that have one."),
    createElement(
      ".controls",
      null,
      labelCount > 0 && createButton("Train a classifier…", () => showTrainDialog(map, classifiers)),
      labelCount > 1 && createButton("Compare two columns…", showAgreementDialog),
    ),
    classifiers.filter((other) => other.map === map).map((classifier) => renderClassifier(classifier, classifiers)),
    agreement &&
      createElement(
        "section.agreement",
        null,
        createElement("h3", null, `Agreement of ${agreement.title}`),
        renderScores("Agreement", agreement.scores),
      ),
  ];
}
