// Menus that the Tables and Trends views share: the variables to count, and the rows to count.

import { createSelect, extractItemName, renderField } from "./dom.js";
import { listSelectionOptions } from "./groups.js";
import { isStudy, metadata, navigateTo, state } from "./state.js";

export const formatVariableName = ({ name, label, role }) =>
  label && role !== "code" ? `${name} · ${extractItemName(label)}` : extractItemName(name);

/** Return the option groups of all names that a crosstab accepts. The first option is the default. */
export function listVariableGroups() {
  const { maps, variables, multi_selects: multiSelects } = metadata.info;
  const listRole = (role) =>
    variables.filter((variable) => variable.role === role).map((v) => [v.name, formatVariableName(v)]);
  const topics = isStudy()
    ? ["Topics and groups", maps.map(({ name }) => [`${name}_topic`, name])]
    : ["Topics", maps.map(() => ["topic", "Topic"])];
  const codes = ["Codes", listRole("code")];
  return [
    ...(isStudy() ? [codes, topics] : [topics, codes]),
    [isStudy() ? "Background" : "Columns", listRole("background")],
    ["Multi-select questions", multiSelects.map((name) => [name, name])],
    ["Block scores", listRole("score")],
    ["Items", listRole("item")],
  ];
}

export const listVariableNames = () => listVariableGroups().flatMap(([, options]) => options.map(([name]) => name));

/** Return `name` if the data has that variable, and otherwise the default. */
export const resolveVariableName = (name) => (listVariableNames().includes(name) ? name : listVariableNames()[0]);

/** Render a labelled select that keeps the keyboard focus when its view is rendered again. */
export function renderMenu(label, entries, value, onChange) {
  const select = createSelect(label, entries, value, onChange);
  select.dataset.key = label;
  return renderField(label, select);
}

/** Render the menu of the rows to count. It also offers the current selection. */
export function renderAmongMenu() {
  const optionGroups = listSelectionOptions();
  const [value, selection] = [state.among, state.sel].map((criteria) => (criteria ? JSON.stringify(criteria) : ""));
  const isListed = optionGroups.some(([, options]) => options.some(([option]) => option === value));
  const entries = [
    ["", `All ${metadata.info.noun}s`],
    value && !isListed && [value, "A selection"],
    selection && selection !== value && [selection, "The current selection"],
    ...optionGroups,
  ];
  return renderMenu("Among", entries, value, (option) =>
    navigateTo({ among: option ? JSON.parse(option) : null, sel: null }),
  );
}

/** Return the conjunction of the `clauses` that are set, or null if none is. */
export function combineCriteria(...clauses) {
  const all = clauses.filter(Boolean);
  return all.length > 1 ? { all } : (all[0] ?? null);
}
