// Dialogs that save, rename and delete groups, and controls that choose a selection.

import { sendJson, sendRequest } from "./api.js";
import { createElement, formatCount, formatDate, showDialog, showToast } from "./dom.js";
import { NO_SELECTION, buildSelectionState, metadata, state } from "./state.js";

const MAX_MENU_VALUES = 40;

export const renderNameField = (value = "") =>
  createElement(
    "label.stacked",
    null,
    "Name",
    createElement("input", { type: "text", name: "name", value, required: true, maxLength: 200, autocomplete: "off" }),
  );

/** Check on the client, because the server's error message refers to the CLI option --overwrite. */
export function requireUnusedName(name) {
  if (!metadata.groups.some((group) => !group.proposed && group.name === name.trim())) return name;
  throw new Error("A group has this name already. Choose another, or delete that group first.");
}

export function showSaveGroupDialog(selection, size) {
  const description = createElement(
    "p.muted",
    null,
    `The group keeps these ${formatCount(size, metadata.info.noun)}, even if the map is made afresh.`,
  );
  showDialog("Name this group", [renderNameField(), description], "Save", async ({ name }) => {
    const savedGroup = await sendJson("groups", { name: requireUnusedName(name), selection });
    await metadata.reload(buildSelectionState({ group: savedGroup.name }));
    showToast(`Saved “${savedGroup.name}”.`);
  });
}

export function showRenameGroupDialog(oldName) {
  showDialog("Rename this group", renderNameField(oldName), "Save", async ({ name }) => {
    const savedGroup = await (await sendRequest("PATCH", "groups", { body: { name: oldName, new_name: name } })).json();
    await metadata.reload(state.sel?.group === oldName ? { sel: { group: savedGroup.name } } : {});
  });
}

export function showDeleteGroupDialog(name) {
  const description = createElement(
    "p",
    null,
    `“${name}” will be forgotten. Its ${metadata.info.noun}s stay in the data.`,
  );
  showDialog("Delete this group?", description, "Delete", async () => {
    await sendRequest("DELETE", "groups", { query: { name } });
    await metadata.reload(state.sel?.group === name ? NO_SELECTION : {});
  });
}

/** Return select options for groups and variable values. Each option's value is criteria as JSON. */
export function listSelectionOptions() {
  const listGroupOptions = (proposed) =>
    metadata.groups
      .filter((group) => group.proposed === proposed)
      .map(({ name }) => [JSON.stringify({ group: name }), name]);
  const variables = metadata.info.variables.filter(
    (variable) =>
      variable.role === "background" && variable.values.length > 0 && variable.values.length <= MAX_MENU_VALUES,
  );
  const listValueOptions = (variable) =>
    variable.values.map((value) => [
      JSON.stringify({ where: [`${variable.name}=${value}`] }),
      `${variable.name}: ${value}`,
    ]);
  return [
    ["Your groups", listGroupOptions(false)],
    ...variables.map((variable) => [variable.name, listValueOptions(variable)]),
    ["Proposed groups", listGroupOptions(true)],
  ];
}

/** Render an input for filters such as age>=18. `onApply` receives the parsed conditions. */
export function renderFilterInput(value, onApply) {
  const categoricalVariable = metadata.info.variables.find(
    (variable) => variable.role === "background" && variable.values.length > 0 && variable.name.length <= 20,
  );
  const numericVariable = metadata.info.variables.find(
    (variable) => variable !== categoricalVariable && variable.bounds && variable.name.length <= 20,
  );
  const midpoint = numericVariable && (numericVariable.bounds[0] + numericVariable.bounds[1]) / 2;
  const examples = [
    categoricalVariable && `${categoricalVariable.name}=${categoricalVariable.values[0]}`,
    numericVariable &&
      `${numericVariable.name}>=${numericVariable.kind === "date" ? formatDate(midpoint).slice(0, 7) : Math.round(midpoint)}`,
  ];
  const input = createElement("input", {
    type: "text",
    name: "filter",
    value: value ?? "",
    placeholder: `Filter: ${examples.filter(Boolean).join("; ") || "column=value"}`,
    title: "Use = != < <= > >= or LOW..HIGH, and ; between conditions.",
    "aria-label": "Filter",
    "data-key": "filter",
    autocomplete: "off",
  });
  if (!onApply) return input;
  const handleSubmit = (event) => {
    event.preventDefault();
    onApply(parseConditions(input.value));
  };
  return createElement("form.inline", { onsubmit: handleSubmit }, input, createElement("button", null, "Apply"));
}

export const parseConditions = (text) =>
  (text ?? "")
    .split(";")
    .map((part) => part.trim())
    .filter(Boolean);
