// The selection panel: summary, actions, rows and profile.

import { downloadFile, getJson, postJson } from "./api.js";
import {
  announceText,
  createElement,
  createIcon,
  createIconButton,
  createSelect,
  formatCount,
  formatPercent,
  renderAsync,
  renderEmptyState,
  renderError,
  renderNotes,
  renderPagedList,
  showDialog,
} from "./dom.js";
import {
  listSelectionOptions,
  parseConditions,
  renderFilterInput,
  showRenameGroupDialog,
  showSaveGroupDialog,
} from "./groups.js";
import { renderProfile } from "./profile.js";
import { renderRowItem } from "./document.js";
import { NO_SELECTION, buildSelectionState, createLink, isStudy, metadata, navigateTo, state } from "./state.js";
import { findTopic, renderTopicButtons } from "./topic_edits.js";

const PAGE_SIZE = 20;

export const renderHeading = (title, description, closeChanges, ...tools) =>
  createElement(
    "header.heading",
    null,
    createElement(
      ".line",
      null,
      createElement("h2", null, title),
      tools,
      createLink(".round", closeChanges, { "aria-label": "Close", title: "Close (Esc)" }, createIcon("close")),
    ),
    description && createElement("p.muted", null, description),
  );

export async function renderSelectionPanel() {
  const { sel: selection, vs: against } = state;
  let summary;
  try {
    summary = await postJson("select", { selection });
  } catch (error) {
    if (error.isRetryable) throw error;
    return [renderHeading("Selection", null, NO_SELECTION), renderError(error)];
  }
  const { noun, weighted } = metadata.info;
  const [title, renameButton] = await resolveTitle(selection, summary);
  const description = `${formatCount(summary.n, noun)} · ${formatPercent(summary.share)} of all${weighted ? ", by weight" : ""}`;
  announceText(`${title}: ${description}`);
  const header = [renderHeading(title, description, NO_SELECTION, renameButton), renderNotes(summary.notes)];
  if (!summary.n)
    return [header, renderEmptyState(`No ${noun}s here`, "Try another part of the map, or a wider filter.")];
  const tab = state.tab ?? (isStudy() ? "profile" : "rows");
  const createTabLink = (name, text) =>
    createLink("", { tab: name }, { "aria-current": tab === name ? "true" : null, "data-key": name }, text);
  const fetchProfile = () => postJson("profile", { selection, against });
  return [
    header,
    createElement(
      ".actions",
      null,
      createElement(
        "button.primary",
        { onclick: () => showSaveGroupDialog(selection, summary.n) },
        createIcon("tag"),
        "Name as a group",
      ),
      createElement("button", { onclick: () => showRefineDialog(selection) }, "Refine"),
      createElement("button", { onclick: () => showExportDialog(selection, title) }, createIcon("save"), "Export"),
    ),
    createElement(
      "nav.tabs.under",
      { "aria-label": "About the selection" },
      createTabLink("rows", isStudy() ? "Respondents" : "Documents"),
      createTabLink("profile", "Profile"),
    ),
    tab === "profile"
      ? [
          renderComparisonControls(against),
          createElement(
            against ? ".versus" : "div",
            null,
            renderAsync(async () => renderProfile(await fetchProfile())),
          ),
        ]
      : await renderRows(selection),
  ];
}

/** Return the selection's title and, for a topic or a saved group, its rename button. */
async function resolveTitle(selection, summary) {
  const hasOnlyKeys = (...keys) => Object.keys(selection).every((key) => key === "revision" || keys.includes(key));
  if (hasOnlyKeys("map", "topics") && selection.topics?.length === 1) {
    const map = await getJson("map", { map: selection.map });
    const topic = findTopic(map, selection.topics[0]);
    return [
      map.kind === "block" && !topic.named ? `${map.name}: ${topic.label}` : topic.label,
      renderTopicButtons(map, topic, "the topic"),
    ];
  }
  if (hasOnlyKeys("map", "nodes", "layer") && selection.nodes) {
    const mapSuffix = metadata.info.maps.length > 1 ? ` of ${selection.map}` : "";
    const { labels } =
      selection.nodes.length === 1 ? await getJson("labels", { map: selection.map, layer: selection.layer }) : {};
    return [labels?.[selection.nodes[0]].join(", ") || `${formatCount(selection.nodes.length, "node")}${mapSuffix}`];
  }
  const isSavedGroup =
    hasOnlyKeys("group") && metadata.groups.some((group) => group.name === selection.group && !group.proposed);
  return [
    summary.description,
    isSavedGroup && createIconButton("pencil", "Rename the group", () => showRenameGroupDialog(selection.group)),
  ];
}

async function renderRows(selection) {
  const loadPage = async (offset) => {
    const page = await postJson("rows", { selection, offset, k: PAGE_SIZE });
    return { items: page.rows.map((row) => renderRowItem(row)), hasMore: offset + PAGE_SIZE < page.total };
  };
  return renderPagedList(createElement("ol.texts"), await loadPage(0), loadPage);
}

function renderComparisonControls(against) {
  const setComparison = (criteria) => navigateTo({ vs: criteria, ...(criteria && { color: null }) });
  const [optionGroups, value] = [listSelectionOptions(), against ? JSON.stringify(against) : ""];
  const isListed = !against || optionGroups.some(([, options]) => options.some(([option]) => option === value));
  const filter = against?.where?.join("; ");
  const select = createSelect(
    "Compare with",
    [["", "the rest"], !isListed && [value, filter ?? "another selection"], ...optionGroups],
    value,
    (option) => setComparison(option ? JSON.parse(option) : null),
  );
  select.dataset.key = "against";
  return createElement(
    ".compare",
    null,
    createElement("label.field", null, createElement("span.muted", null, "Compared with"), select),
    metadata.info.variables.length > 0 &&
      renderFilterInput(filter, (where) => setComparison(where.length ? { where } : null)),
  );
}

const renderRadioGroup = (name, options) =>
  createElement(
    "fieldset",
    null,
    options.map(([value, text], index) =>
      createElement("label", null, createElement("input", { type: "radio", name, value, checked: index === 0 }), text),
    ),
  );

function showRefineDialog(selection) {
  const optionSelect = Object.assign(
    createSelect("A group or a value", [["", "Choose…"], ...listSelectionOptions()], "", () => {}),
    { name: "set" },
  );
  const body = [
    renderRadioGroup("how", [
      ["and", "Keep only those that are also…"],
      ["or", "Add all that are…"],
      ["without", "Leave out those that are…"],
    ]),
    createElement("label.stacked", null, "In a group, or with a value", optionSelect),
    createElement("label.stacked", null, "Passing a filter", renderFilterInput("")),
    metadata.info.texts.length > 0 &&
      createElement(
        "label.stacked",
        null,
        "Using a word",
        createElement("input", { type: "text", name: "query", autocomplete: "off" }),
      ),
  ];
  showDialog("Refine the selection", body, "Apply", async ({ how: operator, set: option, filter, query }) => {
    const where = parseConditions(filter);
    const clauses = [option && JSON.parse(option), where.length && { where }, query?.trim() && { query }].filter(
      Boolean,
    );
    if (!clauses.length) throw new Error("Fill in one of the boxes at least.");
    const refinement = clauses.length > 1 ? { all: clauses } : clauses[0];
    const combined =
      operator === "or"
        ? { any: [selection, refinement] }
        : { all: [selection, operator === "and" ? refinement : { not: refinement }] };
    await postJson("select", { selection: combined });
    navigateTo(buildSelectionState(combined));
  });
}

function showExportDialog(selection, title) {
  const formats = renderRadioGroup("format", [
    ["xlsx", "Excel workbook"],
    ["csv", "CSV"],
    ["jsonl", "JSON Lines"],
    ["parquet", "Parquet"],
  ]);
  showDialog("Export these rows", formats, "Download", ({ format }) =>
    downloadFile("export", { selection, format }, title, format),
  );
}
