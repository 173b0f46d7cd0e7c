// Manual coding of the open row: a checkbox, a keyboard shortcut and a count for each code.

import { getJson, sendJson } from "./api.js";
import { announceText, createElement, formatCount, formatInteger, showToast } from "./dom.js";
import { formatScore } from "./scores.js";
import { createLink, getCurrentTextField, isStudy, metadata, state } from "./state.js";

/** The map uses 0. */
const CODE_KEYS = "123456789abcdefghijklmopqrstuvwxz";
const [CONFIRM_KEY, NEXT_KEY] = ["y", "n"];

/** Writes are sent in order, and the page reloads after the last one. */
let lastWrite = Promise.resolve();
/** The checkbox values that a reload may lack, so that it cannot undo a quick second keystroke. */
const pendingValues = new Map();
let isConfirming = false;

/** Queue a request. `getChanges` maps its response to the state changes of the reload. */
function queueWrite(path, body, subject, getChanges = () => ({})) {
  const write = (lastWrite = lastWrite
    .then(() => sendJson(path, body))
    .then(getChanges)
    .catch((error) => showToast(`${subject} was not saved. ${error.message}`)));
  return write
    .then((changes) => {
      if (write !== lastWrite) return;
      pendingValues.clear();
      return metadata.reload(changes);
    })
    .catch((error) => showToast(error.message));
}

function saveCode(codebook, code, id, value) {
  pendingValues.set(JSON.stringify([codebook, code, id]), value);
  announceText(`${code} ${value ? "added" : "removed"}`);
  queueWrite("codebooks/set", { codebook, code, ids: [id], value }, `“${code}”`);
}

/** Store the checkboxes of `section` as the row's codes, and open the next row to review. */
async function confirmCodes(codebook, id, section) {
  if (isConfirming) return;
  isConfirming = true;
  const codes = [...section.querySelectorAll("input:checked")].map(({ value }) => value);
  await queueWrite("codebooks/confirm", { codebook, id, codes }, "The row", ({ next_id: nextId }) => {
    if (nextId === null) showToast("Every row has been reviewed.");
    return nextId !== null && state.doc === id ? { doc: nextId } : {};
  });
  isConfirming = false;
}

const renderKey = (key) => key && createElement("kbd", { "aria-hidden": "true" }, key);

function renderCode(codebook, { name, count, query }, id, key) {
  const checkbox = createElement("input", {
    type: "checkbox",
    value: name,
    checked: pendingValues.get(JSON.stringify([codebook.name, name, id])) ?? codebook.assigned.includes(name),
    "data-key": `code:${codebook.name}:${name}`,
    "aria-keyshortcuts": key,
    onclick: () => !isConfirming,
    onchange: () => saveCode(codebook.name, name, id, checkbox.checked),
  });
  return createElement(
    "label.code",
    { title: [name, query].filter(Boolean).join(": ") },
    checkbox,
    renderKey(key),
    createElement("span.name", null, name),
    createElement("small.count", null, formatInteger(count)),
  );
}

function renderCodebook(codebook, id, hasKeys) {
  const { name, agreement, next_id: nextId } = codebook;
  const [confirmKey, nextKey] = hasKeys ? [CONFIRM_KEY, NEXT_KEY] : [];
  const confirmButton = createElement(
    "button.small",
    { onclick: () => confirmCodes(name, id, section), "aria-keyshortcuts": confirmKey, "data-key": `confirm:${name}` },
    "Confirm",
    renderKey(confirmKey),
  );
  const nextProps = { "aria-keyshortcuts": nextKey, "data-key": `next:${name}` };
  const nextLink = nextId !== null && createLink(".button.small", { doc: nextId }, nextProps, "Next", renderKey(nextKey));
  const section = createElement(
    "section.codebook",
    { role: "group", "aria-label": name },
    createElement(".line", null, createElement("h3", null, isStudy() ? name : "Codes"), confirmButton, nextLink),
    agreement &&
      createElement(
        "p.muted.agreement",
        null,
        `Agreement with the rules: kappa ${formatScore(agreement.kappa)} on ${formatCount(agreement.evaluated, "row")}`,
      ),
    createElement(
      ".codes",
      null,
      codebook.codes.map((code, index) => renderCode(codebook, code, id, hasKeys ? CODE_KEYS[index] : null)),
    ),
  );
  return section;
}

/**
 * Return the codebooks that apply to the row `id`. The first has the shortcuts: the one under review,
 * or else that of the current text field. The Coding view has only that one.
 */
export async function fetchCodebooks(id) {
  if (!metadata.info.variables.some((variable) => variable.role === "code")) return [];
  const codebooks = (await getJson("codebooks", { id })).filter((codebook) => codebook.assigned);
  const getPriority = ({ name, maps }) => 2 * (name === state.book) + maps.includes(getCurrentTextField().name);
  return codebooks.toSorted((a, b) => getPriority(b) - getPriority(a)).slice(0, state.view === "coding" ? 1 : undefined);
}

export const renderCodebooks = (codebooks, id) =>
  codebooks.map((codebook, index) => renderCodebook(codebook, id, index === 0));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || document.querySelector("dialog")) return;
  if (event.target.closest("input:not([type=checkbox]), textarea, select")) return;
  // While another row loads, the controls on screen belong to the previous one.
  const reader = document.querySelector(".reader");
  if (!reader || reader.dataset.id !== state.doc) return;
  const controls = [...reader.querySelectorAll(".codebook [aria-keyshortcuts]")];
  const control = controls.find((element) => element.getAttribute("aria-keyshortcuts") === event.key);
  if (!control) return;
  event.preventDefault();
  control.click();
});
