// The Coding view: a question's codebooks with their counts and agreement, and its classifiers.

import { getJson, sendJson } from "./api.js";
import { renderClassifiers } from "./classifiers.js";
import { createElement, formatInteger, formatPercent, showDialog, showToast } from "./dom.js";
import { formatScore, renderFigures, renderGrid } from "./scores.js";
import { buildSelectionState, createLink, getCurrentTextField, isStudy, metadata, navigateTo } from "./state.js";
import { renderMenu } from "./variable_menus.js";

export async function renderCodingView() {
  const map = getCurrentTextField().name;
  const [allCodebooks, classifiers] = await Promise.all([getJson("codebooks"), renderClassifiers()]);
  const codebooks = allCodebooks.filter(({ maps }) => maps.includes(map));
  const questions = metadata.info.texts.map(({ name, title }) => [name, title ? `${name} · ${title}` : name]);
  return createElement(
    ".sheet",
    null,
    questions.length > 1 &&
      createElement(
        ".controls",
        null,
        renderMenu("Question", questions, map, (on) => navigateTo({ on, book: null, doc: null })),
      ),
    codebooks.map(renderCodebook),
    !codebooks.length && [
      createElement("h2", null, "Codes"),
      createElement("p.muted", null, "A code marks the rows that mention one thing. A row can have several."),
      createElement(".controls", null, createEditButton("Draft a codebook…", { maps: [map] })),
    ],
    classifiers,
  );
}

function createEditButton(text, request) {
  const onclick = () => showEditDialog(request).catch((error) => showToast(error.message));
  return createElement("button", { onclick, "data-key": `edit ${request.name ?? ""}` }, text);
}

async function showEditDialog(request) {
  const { toml } = await sendJson("codebooks/draft", request);
  const editor = createElement("textarea.editor", { name: "toml", value: toml, spellcheck: false, "aria-label": "Codebook" });
  editor.setSelectionRange(0, 0);
  showDialog("Edit the codebook", editor, "Apply", async (fields) => {
    await sendJson("codebooks/toml", fields);
    await metadata.reload();
  });
}

function renderCodebook({ name, draft, codes, agreement, next_id: nextId }) {
  const renderRow = (code) => {
    const scores = agreement?.classes[code.name];
    const selection = buildSelectionState({ category: { variable: name, value: code.name } }, { tab: "rows" });
    const header = [
      createLink("", selection, { "data-key": `code ${name} ${code.name}` }, code.name),
      code.query !== code.name && createElement("small", { title: code.query }, code.query),
    ];
    const scoreCells = agreement ? [scores.precision, scores.recall, scores.kappa].map(formatScore) : [];
    return [header, formatInteger(code.count), formatPercent(code.share), ...scoreCells];
  };
  const headers = ["Code", "Rows", `Share of ${formatInteger(codes[0].base)}`];
  return createElement(
    "section.codebook-summary",
    { "aria-label": name },
    createElement("h2", null, isStudy() || name !== "codes" ? name : "Codes", draft && " (draft)"),
    createElement(
      ".controls",
      null,
      nextId !== null &&
        createLink(".button.primary", { doc: nextId, book: name }, { "data-key": `review ${name}` }, "Review rows"),
      createEditButton("Edit…", { name }),
      createLink(".button", { view: "table", rows: name, doc: null }, null, "Crosstab"),
    ),
    agreement
      ? renderFigures([
          ["Rows coded manually", formatInteger(agreement.evaluated)],
          ["The rules agree on", formatPercent(agreement.accuracy)],
          ["Kappa", formatScore(agreement.kappa)],
        ])
      : createElement("p.muted", null, "Review rows to see how well the rules agree with you."),
    renderGrid(name, agreement ? [...headers, "Precision", "Recall", "Kappa"] : headers, codes.map(renderRow)),
  );
}
