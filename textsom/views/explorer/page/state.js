// View state. It is stored in the URL fragment, so bookmarks and the Back button work.

import { createElement, showToast } from "./dom.js";
import { isPastedText, loadText, storeText } from "./pasted_texts.js";

/**
 * Fragment keys are short, and fixed because bookmarks contain them. by, value: the colour variable and its category.
 * q: the query. like: the id of a similarity query. on: the text field. doc: the open row's id.
 * cell: the word map's "layer,node". at: the camera's "x,y,zoom". The fragment has `text`, the key of
 * a stored text, in place of a pasted `q`. rows: the variable of a table or a trend. period: the first
 * day of the time slider's interval. book: the codebook under review.
 */
const STRING_FIELDS = [
  "view",
  "map",
  "color",
  "by",
  "value",
  "layer",
  "tab",
  "q",
  "like",
  "on",
  "syntax",
  "where",
  "sort",
  "doc",
  "word",
  "cell",
  "at",
  "rows",
  "show",
  "date",
  "interval",
  "period",
  "book",
];
/**
 * sel, vs: the criteria of the selection and of its comparison. off: excluded expansion terms.
 * yes, no: the ids marked relevant and non-relevant. part: the [id, start, end] of the passage to open a row at.
 * cols: the column variables of a table. among: the criteria of the rows that a table or a trend counts.
 */
const CRITERIA_FIELDS = ["sel", "vs", "among"];
const JSON_FIELDS = [...CRITERIA_FIELDS, "off", "yes", "no", "part", "cols"];
/** The views that stay on screen beside the selections that are made in them. */
const SELECTING_VIEWS = ["table", "trends", "coding"];

/** State changes that clear the query, the query with its filter and syntax settings, or the selection. */
export const NO_QUERY = { q: null, like: null, off: null, yes: null, no: null, doc: null };
export const NO_SEARCH = { ...NO_QUERY, where: null, syntax: null, sort: null };
export const NO_SELECTION = { sel: null, vs: null, doc: null };

export const state = {};
/** Server metadata: `info` and `groups`. main.js adds `reload`. */
export const metadata = {};
let onStateChange = () => {};
let isTraversal = false;

/** Return whether the latest state change came from the Back or Forward button. */
export const isHistoryTraversal = () => isTraversal;

/** A JSON replacer that stores pasted queries, and ties topics and nodes to their map's revision. */
function encodeCriteria(key, value) {
  if (key === "query" && typeof value === "string" && isPastedText(value)) return { text: storeText(value) };
  if (!(value?.topics || value?.nodes) || value.revision || !metadata.info) return value;
  const { maps } = metadata.info;
  return { ...value, revision: (maps.length === 1 ? maps[0] : getMapInfo(value.map))?.revision };
}

function decodeCriteria(key, value) {
  if (key !== "query" || !value?.text) return value;
  const text = loadPastedText(value.text);
  if (text === null) throw new Error("The criteria are incomplete without their query.");
  return text;
}

function loadPastedText(key) {
  const text = loadText(key);
  if (text === null) showToast("A pasted text stays in the tab where it was entered. Paste it again to search.");
  return text;
}

function readFragment() {
  const fields = new URLSearchParams(location.hash.slice(1));
  for (const name of STRING_FIELDS) state[name] = fields.get(name);
  if (fields.has("text")) state.q = loadPastedText(fields.get("text"));
  for (const name of JSON_FIELDS) {
    try {
      const value = JSON.parse(fields.get(name), decodeCriteria);
      const isCriteria = CRITERIA_FIELDS.includes(name);
      state[name] = typeof value === "object" && Array.isArray(value) !== isCriteria ? value : null;
    } catch {
      state[name] = null;
    }
  }
}

export function formatFragment(changes) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...state, ...changes })) {
    if (value === null || value === undefined || value === "" || value.length === 0) continue;
    if (name === "q" && isPastedText(value)) fields.set("text", storeText(value));
    else fields.set(name, JSON_FIELDS.includes(name) ? JSON.stringify(value, encodeCriteria) : value);
  }
  return `#${fields}`;
}

export function navigateTo(changes) {
  const fragment = formatFragment(changes);
  if (fragment !== formatFragment({})) history.pushState(null, "", fragment);
  isTraversal = false;
  loadState();
  onStateChange();
}

/** Record changes that are already rendered, without adding a history entry. */
export function replaceState(changes) {
  const fragment = formatFragment(changes);
  history.replaceState({ isVisited: true }, "", fragment === "#" ? location.pathname : fragment);
  readFragment();
}

/** Apply and render changes, without adding a history entry. */
export function redirectTo(changes) {
  replaceState(changes);
  onStateChange();
}

/** Read the fragment and rewrite it in canonical form, which a typed address may lack. */
function loadState() {
  readFragment();
  replaceState({});
}

/** Create an anchor, which can open in a new tab. Its href is recomputed from the state on use. */
export function createLink(selector, changes, props, ...children) {
  const updateHref = (event) => (event.currentTarget.href = formatFragment(changes));
  return createElement(
    `a${selector}`,
    { href: formatFragment(changes), onclick: updateHref, onpointerdown: updateHref, ...props },
    children,
  );
}

export const buildSelectionState = (criteria, otherChanges) => ({
  ...NO_SEARCH,
  ...NO_SELECTION,
  view: SELECTING_VIEWS.includes(state.view) ? state.view : null,
  sel: criteria,
  ...otherChanges,
});

export function watchState(onChange) {
  onStateChange = onChange;
  addEventListener("hashchange", () => {
    isTraversal = Boolean(history.state?.isVisited);
    loadState();
    onChange();
  });
  loadState();
}

export const getMapInfo = (name) => metadata.info.maps.find((map) => map.name === name);
export const getVariableInfo = (name) => metadata.info.variables.find((variable) => variable.name === name);
export const isStudy = () => metadata.info.kind === "study";

/** Return the text field that search and the word map use. */
export function getCurrentTextField() {
  const { texts } = metadata.info;
  return (
    texts.find((textField) => textField.name === state.on) ??
    texts.find((textField) => textField.name === state.map) ??
    texts[0]
  );
}
