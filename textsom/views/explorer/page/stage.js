// The main area: one large map, or a grid of all of a study's maps.

import { getJson, postJson } from "./api.js";
import {
  createElement,
  createIcon,
  createIconButton,
  createSelect,
  findEquivalentControl,
  formatInteger,
  getElement,
  renderEmptyState,
  renderError,
  renderField,
  setChildren,
  truncateText,
} from "./dom.js";
import { Lattice } from "./lattice.js";
import { renderAssociations } from "./associations.js";
import { listResults } from "./classifiers.js";
import { renderCodingView } from "./coding.js";
import { renderCrosstab } from "./crosstab.js";
import { MapScene } from "./scene.js";
import { buildQueryCriteria, fetchHits, isLongQuery, isSearching } from "./search.js";
import {
  createLink,
  getCurrentTextField,
  getMapInfo,
  getVariableInfo,
  isStudy,
  metadata,
  navigateTo,
  replaceState,
  state,
} from "./state.js";
import { buildPeriodCriteria, fetchTimeline, isTrendsView } from "./timeline.js";
import { formatVariableName, listVariableNames } from "./variable_menus.js";
import { Viewport } from "./viewport.js";
import { createWordScene } from "./words.js";

const MAP_KIND_LABELS = { block: "Block", text: "Open question", concluding: "All answers together" };
const MIN_CARD_WIDTH = 205;
const lattices = new WeakMap();
let stage = {};
let latestRequestId = 0;

export async function updateStage() {
  const requestId = ++latestRequestId;
  const element = getElement("stage");
  element.setAttribute("aria-busy", "true");
  try {
    const commitStage = await prepareStage();
    if (requestId === latestRequestId) commitStage();
  } catch (error) {
    if (requestId === latestRequestId) replaceStage(renderError(error, error.isRetryable && updateStage));
  }
  if (requestId === latestRequestId) element.removeAttribute("aria-busy");
}

/** Highlight the topic or hit of the panel `entry` that has the pointer or the focus. */
export function highlightEntry(entry) {
  if (entry === stage.previewedEntry) return;
  stage.previewedEntry = entry;
  for (const viewport of stage.viewports ?? [])
    viewport.setScene(Object.assign(viewport.scene, { hovered: { ...entry?.dataset } }));
}

function replaceStage(...content) {
  stage = {};
  setChildren(getElement("stage"), content);
}

/** Render a view without maps unless its `dependencies` are unchanged. It keeps its scroll positions and focus. */
async function prepareSheet(render, dependencies) {
  const [{ view }, key] = [state, JSON.stringify([state.view, dependencies, metadata.info.revision])];
  if (stage.key === key) return () => {};
  const sheet = await render();
  const listScrollers = (root) => [root, ...root.querySelectorAll("[data-scroll]")];
  return () => {
    const previous = stage.view === view && stage.sheet;
    const focus = previous && previous.contains(document.activeElement) && document.activeElement;
    const positions = previous ? listScrollers(previous).map((s) => [s.dataset.scroll, s.scrollLeft, s.scrollTop]) : [];
    replaceStage(sheet);
    stage = { key, view, sheet };
    for (const [name, left, top] of positions)
      listScrollers(sheet).find((scroller) => scroller.dataset.scroll === name)?.scrollTo(left, top);
    if (focus) findEquivalentControl(sheet, focus)?.focus({ preventScroll: true });
  };
}

/** Fetch the stage's data, and return a function that renders it synchronously. */
async function prepareStage() {
  if (state.view === "table" && listVariableNames().length)
    return prepareSheet(renderCrosstab, [state.rows, state.cols, state.show, state.among, state.sel]);
  if (state.view === "coding" && getCurrentTextField()) return prepareSheet(renderCodingView, [state.on, listResults()]);
  if (state.view === "links") {
    const view = await renderAssociations();
    return () => replaceStage(view);
  }
  if (state.view === "words" && getCurrentTextField()?.has_words) {
    const text = getCurrentTextField();
    const words = await getJson("word-map", { map: text.name });
    return () => {
      const [viewport] = ensureViewports(`words ${text.name}`, [{ name: "Word map" }]);
      viewport.tool = "move";
      viewport.setScene(createWordScene(words, viewport));
      updateToolbar(
        renderTextFieldSelect(),
        createElement("span.muted.hint", null, "Words that are used alike lie together. Zoom in for rarer ones."),
        renderZoomButtons(viewport),
      );
    };
  }
  const { maps } = metadata.info;
  if (!maps.length) {
    return () =>
      replaceStage(
        renderEmptyState(
          "This collection has no map",
          "Search works without one. To make it, run ",
          createElement("code", null, "textsom refit"),
          " on the directory.",
        ),
      );
  }
  const visibleMaps = getMapInfo(state.map) ? [getMapInfo(state.map)] : maps;
  const [mapResponses, getOverlay] = await Promise.all([
    Promise.all(visibleMaps.map(({ name }) => getJson("map", { map: name }))),
    fetchOverlays(),
  ]);
  return () => {
    const viewports = ensureViewports(JSON.stringify(visibleMaps.map(({ name }) => name)), visibleMaps);
    mapResponses.forEach((map, index) => {
      if (!lattices.has(map)) lattices.set(map, new Lattice(map));
      viewports[index].setScene(new MapScene(lattices.get(map), viewports[index].redraw, getOverlay(map.name)));
    });
    updateMapToolbar(visibleMaps, viewports);
  };
}

/** Fetch each map's selection and hit overlays. Errors are ignored here, as the panel reports them. */
async function fetchOverlays() {
  const ignoreErrors = (promise) => promise?.catch(() => null);
  const fetchSelection = (selection) => selection && ignoreErrors(postJson("select", { selection }));
  const isSearchActive = isSearching();
  const text = getCurrentTextField()?.name;
  const period = isTrendsView() && (await ignoreErrors(fetchTimeline().then(buildPeriodCriteria)));
  const criteria = state.sel ?? (period || null);
  const [selection, comparison, search, matches, open] = await Promise.all([
    !isSearchActive && fetchSelection(criteria),
    !isSearchActive &&
      state.sel &&
      state.vs &&
      ignoreErrors(postJson("select", { selection: state.sel, against: state.vs })),
    isSearchActive && ignoreErrors(fetchHits()),
    isSearchActive &&
      state.q &&
      (state.color === "query" || (metadata.info.maps.length > 1 && !isLongQuery())) &&
      fetchSelection(buildQueryCriteria()),
    state.doc && ignoreErrors(postJson("document", { id: state.doc })),
  ]);
  // The searched map shows hit pins. The other maps highlight the matching rows.
  const getHighlightedRows = (name) => (isSearchActive ? name !== text && matches : comparison || selection);
  return (name) => ({
    criteria: isSearchActive ? null : criteria,
    period,
    selection: getHighlightedRows(name)?.n ? getHighlightedRows(name) : null,
    against: comparison?.against,
    hits: search && name === text ? search.places : [],
    matches: matches?.maps?.[name],
    open: open ? { id: open.id, node: open.nodes[name] } : null,
  });
}

/** Create the viewports unless `key` is unchanged, and restore the camera from the state. */
function ensureViewports(key, maps) {
  if (stage.key !== key) {
    const isSingleMap = maps.length === 1;
    const [bar, legend] = [
      createElement(".toolbar"),
      createElement(".legend", { role: "group", "aria-label": "Legend" }),
    ];
    const captions = maps.map(() => createElement(".caption"));
    const viewports = maps.map((map, index) => {
      const handleDraw = (view) => {
        const { scene } = viewports[index];
        setChildren(captions[index], scene.coloring?.caption);
        if (index === 0) setChildren(legend, scene.renderLegend(view));
        if (stage.autoLayerOption) stage.autoLayerOption.text = `Auto: ${view.side} × ${view.side}`;
      };
      return new Viewport(isSingleMap && !isStudy() ? "Map" : `Map of ${map.name}`, {
        isZoomable: isSingleMap,
        onCameraChange: saveCamera,
        onDraw: handleDraw,
      });
    });
    const renderCards = () => maps.map((map, index) => renderCard(map, viewports[index], captions[index]));
    replaceStage(
      bar,
      isSingleMap ? [viewports[0].element, captions[0]] : fitCardGrid(createElement(".cards", null, renderCards())),
      legend,
    );
    stage = { key, bar, viewports, cameraState: null };
  }
  if (maps.length === 1 && stage.cameraState !== state.at) {
    const [x, y, zoom] = (state.at ?? "").split(",").map(Number);
    stage.viewports[0].camera = x >= 0 && y >= 0 && zoom >= 1 ? { x, y, zoom } : { x: 0.5, y: 0.5, zoom: 1 };
    stage.cameraState = state.at;
  }
  return stage.viewports;
}

/** Keep the grid at the column count that maximizes card size with all cards visible. */
function fitCardGrid(cards) {
  const count = cards.children.length;
  const updateColumns = ([{ contentRect: box }]) => {
    const computeCardSize = (columns) => Math.min(box.width / columns / 1.1, box.height / Math.ceil(count / columns));
    const columnCounts = Array.from(
      { length: Math.min(count, Math.floor(box.width / MIN_CARD_WIDTH)) },
      (_, index) => index + 1,
    );
    const columns = columnCounts.reduce(
      (best, candidate) => (computeCardSize(candidate) > computeCardSize(best) ? candidate : best),
      1,
    );
    cards.style.setProperty("--columns", columns);
    cards.style.setProperty("--max-card-height", `${(1.25 * box.width) / columns}px`);
  };
  new ResizeObserver(updateColumns).observe(cards);
  return cards;
}

function saveCamera({ x, y, zoom }) {
  replaceState({ at: zoom > 1 ? `${x.toFixed(4)},${y.toFixed(4)},${zoom.toFixed(2)}` : null });
  stage.cameraState = state.at;
}

function renderCard(map, viewport, caption) {
  const description = map.title || MAP_KIND_LABELS[map.kind];
  const enlargeLink = createLink(
    ".round",
    { map: map.name, at: null },
    { title: "Enlarge", "aria-label": `Enlarge ${map.name}` },
    createIcon("grow"),
  );
  const titles = createElement(
    "div",
    null,
    createElement("h2", { title: map.name }, map.name),
    createElement("p.muted", { title: description }, description),
  );
  return createElement(
    "section.card",
    { "data-map": map.name },
    createElement("header", null, titles, enlargeLink),
    viewport.element,
    caption,
  );
}

/** Replace the toolbar's controls, preserving keyboard focus. */
function updateToolbar(...controls) {
  const focusedLabel = stage.bar.contains(document.activeElement) && document.activeElement.ariaLabel;
  setChildren(stage.bar, controls);
  [...stage.bar.querySelectorAll("[aria-label]")].find((control) => control.ariaLabel === focusedLabel)?.focus();
}

function renderToolButtons(maps, viewports) {
  const renderButton = (name, label) => {
    const selectTool = () => {
      for (const viewport of viewports) viewport.tool = viewport.element.dataset.tool = name;
      updateMapToolbar(maps, viewports);
    };
    return createIconButton(name, label, selectTool, { "aria-pressed": viewports[0].tool === name });
  };
  return createElement(".joined", null, renderButton("select", "Drag to select"), renderButton("move", "Drag to move"));
}

function updateMapToolbar(maps, viewports) {
  if (maps.length > 1)
    return updateToolbar(
      renderColorSelects(maps),
      createElement("span.muted.hint", null, "Select on one map to see the same people on the others."),
      createElement(".touch-only", null, renderToolButtons(maps, viewports)),
    );
  const [map] = maps;
  const sizes = Array.from({ length: map.depth }, (_, index) => [
    `${index + 1}`,
    `${2 ** (index + 1)} × ${2 ** (index + 1)}`,
  ]);
  const layers = createSelect("Layer", [["", "Auto"], ...sizes], state.layer ?? "", (layer) => navigateTo({ layer }));
  stage.autoLayerOption = state.layer ? null : layers.options[0];
  updateToolbar(
    metadata.info.maps.length > 1 && [
      createLink(".button", { map: null, at: null, layer: null }, null, createIcon("back"), "All maps"),
      createElement("h2", { title: map.title }, truncateText(map.name, 20)),
    ],
    renderColorSelects(maps),
    renderField("Layer", layers),
    createElement("span.muted.hint", null, map.unplaced > 0 && `${formatInteger(map.unplaced)} not on the map`),
    createElement(".inline", null, renderToolButtons(maps, viewports), renderZoomButtons(viewports[0])),
  );
}

function renderZoomButtons(viewport) {
  const renderButton = (name, label, factor) => createIconButton(name, label, () => viewport.zoomBy(factor));
  return createElement(
    ".joined",
    null,
    renderButton("minus", "Zoom out", 0.5),
    renderButton("plus", "Zoom in", 2),
    renderButton("fit", "Show the whole map", 1e-9),
  );
}

function renderTextFieldSelect() {
  const texts = metadata.info.texts.filter((text) => text.has_words).map(({ name }) => [name, name]);
  return (
    texts.length > 1 &&
    renderField(
      "Question",
      createSelect("Question", texts, getCurrentTextField().name, (on) =>
        navigateTo({ on, word: null, cell: null, at: null }),
      ),
    )
  );
}

function renderColorSelects(maps) {
  const listVariableOptions = (role) =>
    metadata.info.variables
      .filter((candidate) => candidate.role === role)
      .map((candidate) => [`:${candidate.name}`, formatVariableName(candidate)]);
  const isComparing = state.sel && state.vs && !isSearching();
  const entries = [
    isComparing && ["", "The comparison"],
    [isComparing ? "topic" : "", isStudy() ? "Group or topic" : "Topic"],
    maps.some((map) => map.kind !== "text") && ["items", "Answers, as bars"],
    ["count", "Count"],
    ["distance", "Distances (U-matrix)"],
    state.q && ["query", "The search"],
    [isStudy() ? "Background" : "Columns", listVariableOptions("background")],
    ["Block scores", listVariableOptions("score")],
    ["Codes", listVariableOptions("code")],
    ["Items", listVariableOptions("item")],
  ];
  const variable = state.color === "variable" && getVariableInfo(state.by);
  const selectColoring = (value) =>
    navigateTo({
      value: null,
      ...(value.startsWith(":") ? { color: "variable", by: value.slice(1) } : { color: value, by: null }),
    });
  const categories = variable &&
    (variable.kind === "category" || variable.kind === "choices") && [
      variable.kind === "category" && ["", "All values"],
      ...variable.categories.map((name) => [name, name]),
    ];
  return [
    renderField(
      "Colour",
      createSelect("Colour by", entries, variable ? `:${variable.name}` : (state.color ?? ""), selectColoring),
    ),
    categories && createSelect("Value", categories, state.value ?? "", (value) => navigateTo({ value })),
  ];
}
