// Buttons and dialogs that rename, merge, split and hide topics, save a cut, undo, and predict a topic.

import { sendJson } from "./api.js";
import { createElement, createIconButton, createSelect, formatPercent, showDialog, showToast } from "./dom.js";
import { renderNameField, requireUnusedName } from "./groups.js";
import { NO_SELECTION, buildSelectionState, getMapInfo, metadata, navigateTo, state } from "./state.js";

const MAX_TOPIC_COUNT = 1000;

/** Return the leaf or the broad topic `id` of a response of /api/map. */
export const findTopic = (map, id) => map.broad_topics.find((topic) => topic.topic === id) ?? map.topics[id];

/** Send an edit. `revision` is the one that the user saw, so that the server refuses a stale edit. */
const sendEdit = (path, map, body) => sendJson(path, { ...body, map: map.name, revision: map.revision });

/** Reload after an edit that moved rows. A selection of topics is replaced, because it is stale. */
const reloadAfterEdit = (map, topic) =>
  metadata.reload(
    !state.sel?.topics ? {} : topic === undefined ? NO_SELECTION : buildSelectionState({ map: map.name, topics: [topic] }),
  );

const renderCountField = (label, props) =>
  createElement(
    "label.stacked",
    null,
    label,
    createElement("input", { type: "number", name: "count", max: MAX_TOPIC_COUNT, step: 1, ...props }),
  );

const renderHint = (text) => createElement("p.muted", null, text);

function showRenameDialog(map, topic) {
  const hint = renderHint("The name is used in every plot, report and export, and it selects the topic's rows.");
  showDialog("Rename this topic", [renderNameField(topic.label), hint], "Save", async ({ name }) => {
    if (name !== topic.label) requireUnusedName(name);
    await sendEdit("topics", map, { topic: topic.topic, name });
    await metadata.reload();
  });
}

function showMergeDialog(map, topic) {
  const candidates = map.topics
    .filter((other) => other.size > 0 && other.topic !== topic.topic && !topic.leaves?.includes(other.topic))
    .sort((a, b) => (b.parent === topic.parent) - (a.parent === topic.parent) || b.size - a.size);
  const entries = [topic.leaves && ["", "Only its own parts"], ...candidates.map((other) => [other.topic, other.label])];
  const select = Object.assign(createSelect("Merge with", entries, null, () => {}), { name: "other" });
  const body = [
    createElement("label.stacked", null, `Merge “${topic.label}” with`, select),
    renderHint("The result is one topic. You can undo this."),
  ];
  showDialog("Merge topics", body, "Merge", async ({ other }) => {
    await sendEdit("topics/merge", map, { topics: other ? [topic.topic, Number(other)] : [topic.topic] });
    await reloadAfterEdit(map, topic.topic);
  });
}

function showSplitDialog(map, topic) {
  const body = [
    renderCountField("Number of parts", { min: 2, placeholder: "Automatic" }),
    renderHint(`“${topic.label}” stays as the parent of its parts. You can undo this.`),
  ];
  showDialog("Split this topic", body, "Split", async ({ count }) => {
    await sendEdit("topics/split", map, { topic: topic.topic, count: count ? Number(count) : null });
    await reloadAfterEdit(map, topic.topic);
  });
}

function showCutDialog(map) {
  const value = map.topics.filter((topic) => topic.size > 0).length;
  const body = [
    renderCountField("Number of topics", { min: 1, required: true, value }),
    renderHint("This replaces all topics. A name moves to the topic with most of its rows. You can undo this."),
  ];
  showDialog("Change the number of topics", body, "Save", async ({ count }) => {
    await sendEdit("topics/save", map, { count: Number(count) });
    await reloadAfterEdit(map);
  });
}

function showPredictDialog(map) {
  const field = createElement(
    "label.stacked",
    null,
    "Text",
    createElement("textarea", { name: "text", rows: 5, required: true }),
  );
  showDialog("Find the topic of a text", [field, renderHint("The text is not stored.")], "Find", async ({ text }) => {
    const [result] = await sendJson("predict", { texts: [text], map: map.name });
    if (result.topic === null) throw new Error("The text has no known word, or its topic is hidden.");
    navigateTo(buildSelectionState({ map: map.name, topics: [result.topic] }));
    showToast(`“${result.topic_name}”, with ${formatPercent(result.confidence)} confidence.`);
  });
}

const withErrorToast = (action) => () => action().catch((error) => showToast(error.message));

async function toggleHidden(map, topic) {
  await sendEdit("topics/hide", map, { topic: topic.topic, undo: topic.hidden });
  await reloadAfterEdit(map);
  showToast(`“${topic.label}” is ${topic.hidden ? "shown" : "hidden"}.`);
}

async function undoEdit(map) {
  const { undone } = await sendEdit("topics/undo", map, {});
  await reloadAfterEdit(map);
  showToast(`Undone: ${undone}.`);
}

const withRevision = (map) => ({ ...map, revision: getMapInfo(map.name).revision });

/** Render the edit buttons of a topic. `subject` completes their labels. A scale map's groups can only be renamed. */
export function renderTopicButtons(mapResponse, topic, subject = topic.label) {
  const map = withRevision(mapResponse);
  const isEditable = map.kind === "text" && !topic.hidden;
  return [
    isEditable && createIconButton("merge", `Merge ${subject}`, () => showMergeDialog(map, topic)),
    isEditable && !topic.leaves && createIconButton("split", `Split ${subject}`, () => showSplitDialog(map, topic)),
    map.kind === "text" &&
      createIconButton(
        topic.hidden ? "show" : "hide",
        `${topic.hidden ? "Show" : "Hide"} ${subject}`,
        withErrorToast(() => toggleHidden(map, topic)),
      ),
    createIconButton("pencil", `Rename ${subject}`, () => showRenameDialog(map, topic)),
  ];
}

/** Render the buttons that apply to all topics of a text map. */
export function renderMapButtons(mapResponse) {
  const map = withRevision(mapResponse);
  const createButton = (text, onclick, title) => createElement("button.quiet", { type: "button", onclick, title }, text);
  return createElement(
    ".topic-actions",
    null,
    createButton("Number of topics…", () => showCutDialog(map)),
    createButton("Topic of a text…", () => showPredictDialog(map)),
    map.last_edit && createButton("Undo", withErrorToast(() => undoEdit(map)), `Undo: ${map.last_edit}`),
  );
}
