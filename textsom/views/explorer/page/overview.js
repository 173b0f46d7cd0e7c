// The default panel: saved groups, topics and selection controls.

import { getJson } from "./api.js";
import {
  createElement,
  createIconButton,
  createSelect,
  formatInteger,
  renderEmptyState,
} from "./dom.js";
import {
  listSelectionOptions,
  renderFilterInput,
  showDeleteGroupDialog,
  showRenameGroupDialog,
} from "./groups.js";
import { buildSelectionState, createLink, getMapInfo, isStudy, metadata, navigateTo, state } from "./state.js";
import { renderTopicList } from "./topic_list.js";

const VIEW_INTROS = new Map([
  ["table", "Click a cell of the table to read its rows."],
  ["coding", "Click a code to read its rows."],
]);

export async function renderOverview() {
  const { info } = metadata;
  if (!info.size) return renderEmptyState("No documents", "Bring some in with textsom add. This page will follow.");
  const visibleMaps = getMapInfo(state.map) ? [getMapInfo(state.map)] : info.maps;
  const maps = await Promise.all(visibleMaps.map(({ name }) => getJson("map", { map: name })));
  const savedGroups = metadata.groups.filter((group) => !group.proposed && !group.topic);
  const mapIntro = `Click a node, or drag over several, to ${info.texts.length ? "read what is there and " : ""}see what sets it apart.`;
  const intro =
    VIEW_INTROS.get(state.view) ?? (maps.length ? mapIntro : "Search above, or choose rows by their columns.");
  return [
    createElement("header.heading", null, createElement("h2", null, "Overview"), createElement("p.muted", null, intro)),
    info.variables.length > 0 && renderSelectionControls(),
    savedGroups.length > 0 &&
      createElement(
        "section",
        null,
        createElement("h3", null, "Your groups"),
        createElement("ul.rows", null, savedGroups.map(renderGroupRow)),
      ),
    maps.map((map) => renderTopicList(map)),
  ];
}

function renderSelectionControls() {
  const optionGroups = listSelectionOptions().filter(
    ([heading, entries]) => entries.length && !/^(Your|Proposed) groups$/.test(heading),
  );
  const selectOption = (value) => value && navigateTo(buildSelectionState(JSON.parse(value)));
  return createElement(
    "section.chooser",
    null,
    optionGroups.length > 0 &&
      createSelect(
        "Select by value",
        [["", isStudy() ? "Select by background…" : "Select by value…"], ...optionGroups],
        "",
        selectOption,
      ),
    renderFilterInput("", (where) => where.length && navigateTo(buildSelectionState({ where }))),
  );
}

function renderGroupRow({ name, size, definition, missing: missingCount }) {
  const description = [definition, missingCount > 0 && `${formatInteger(missingCount)} no longer in the data`]
    .filter(Boolean)
    .join(" · ");
  return createElement(
    "li",
    null,
    createLink(
      ".row",
      buildSelectionState({ group: name }),
      null,
      createElement(
        "span.flex-grow",
        null,
        createElement("span.name", null, name),
        createElement("span.about", { title: description }, description),
      ),
      createElement("span.count", null, formatInteger(size)),
    ),
    createElement(
      ".tools",
      null,
      createIconButton("pencil", `Rename ${name}`, () => showRenameGroupDialog(name)),
      createIconButton("bin", `Delete ${name}`, () => showDeleteGroupDialog(name)),
    ),
  );
}
