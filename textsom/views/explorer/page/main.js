// Entry point: renders the page frame, binds global shortcuts and polls the server's revision.

import { clearCache, getJson, sendRequest } from "./api.js";
import { createElement, formatCount, getElement, renderError, setChildren, showDialog, showToast } from "./dom.js";
import { updatePanel } from "./panel.js";
import { updateSearchBox } from "./search.js";
import { highlightEntry, updateStage } from "./stage.js";
import { NO_SEARCH, NO_SELECTION, createLink, isStudy, metadata, navigateTo, state, watchState } from "./state.js";
import { updateTimeline } from "./timeline.js";
import { listVariableNames } from "./variable_menus.js";

const POLL_INTERVAL_MS = 4000;

function renderApp() {
  if (!metadata.info) return;
  const { info } = metadata;
  document.title = `${info.name} · textsom`;
  setChildren(getElement("name"), info.name);
  setChildren(getElement("size"), formatCount(info.size, info.noun));
  const views = [
    [null, info.maps.length > 1 ? "Maps" : "Map"],
    info.texts.some((text) => text.has_words) && ["words", "Words"],
    info.maps.length > 1 && ["links", "Links"],
    listVariableNames().length > 0 && ["table", "Tables"],
    listVariableNames().length > 0 && info.dates.length > 0 && ["trends", "Trends"],
    info.texts.length > 0 && ["coding", "Coding"],
  ].filter(Boolean);
  const hadFocus = getElement("views").contains(document.activeElement);
  const createTab = ([view, text]) => {
    // A selection or a search would take the panel from the list of trends.
    const changes = { view, at: null, doc: null, ...(view === "trends" && { ...NO_SEARCH, ...NO_SELECTION }) };
    return createLink("", changes, { "aria-current": state.view === view ? "page" : null }, text);
  };
  setChildren(getElement("views"), views.length > 1 && views.map(createTab));
  if (hadFocus) getElement("views").querySelector("[aria-current]")?.focus();
  updateSearchBox();
  updateStage();
  updateTimeline();
  updatePanel();
}

/** Clear the response cache, refetch the metadata, and apply the state `changes`. */
metadata.reload = async (changes) => {
  clearCache();
  const [info, groups] = await Promise.all([getJson("info"), getJson("groups")]);
  if (metadata.info && metadata.info.size !== info.size)
    showToast(`There are now ${formatCount(info.size, info.noun)}.`);
  Object.assign(metadata, { info, groups });
  navigateTo(changes ?? {});
};

async function startApp() {
  try {
    await metadata.reload();
  } catch (error) {
    setChildren(getElement("stage"), renderError(error, startApp));
  }
}

async function pollRevision() {
  if (document.hidden || !metadata.info || document.querySelector("dialog")) return;
  try {
    const { revision } = await (await sendRequest("GET", "status")).json();
    getElement("offline").hidden = true;
    if (revision !== metadata.info.revision) await metadata.reload();
  } catch (error) {
    setChildren(getElement("offline"), error.message, " This page will go on when that is mended.").hidden = false;
  }
}

function showHelp() {
  const rows = [
    [
      "Click, or drag",
      "Select a node, or several. A topic's label selects the topic, and a numbered pin opens the hit.",
    ],
    ["Shift", "Add to the selection."],
    ["Wheel, + −, 0", "Zoom through the layers; show the whole map."],
    ["Right-drag", "Move the map."],
    ["Arrows, Enter", "Walk over the map; select the node."],
    ["/", "Search."],
    ["1–9, a–z", "In an open text, add or remove the code with that key. y confirms its codes, and n skips it."],
    ["Esc", "Step back: close the text, the search or the selection."],
  ];
  const description = `Each dot is a node. It holds ${isStudy() ? "respondents who answered alike" : "documents that are alike"}, and its neighbours hold the next most alike. The address of this page keeps the view.`;
  const table = createElement(
    "dl.fields",
    null,
    rows.map(([keys, text]) => [createElement("dt", null, keys), createElement("dd", null, text)]),
  );
  const apiNote = createElement(
    "p",
    null,
    "Programs can call the same ",
    createElement("a.plain", { href: "api.html" }, "JSON API"),
    ".",
  );
  showDialog("Reading the map", [createElement("p", null, description), table, apiNote], "Close");
}

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog") || event.target.closest("input, textarea, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    getElement("query")?.focus();
  } else if (event.key === "Escape") {
    if (state.doc) navigateTo({ doc: null });
    else if (state.view === "words") navigateTo({ word: null, cell: null });
    else navigateTo(state.q || state.like ? NO_SEARCH : NO_SELECTION);
  }
});
matchMedia("(prefers-color-scheme: dark)").onchange = renderApp;
for (const type of ["pointerover", "focusin"])
  addEventListener(type, ({ target }) => highlightEntry(target.closest?.("#panel li")));
getElement("help").onclick = showHelp;
watchState(renderApp);
startApp();
setInterval(pollRevision, POLL_INTERVAL_MS);
