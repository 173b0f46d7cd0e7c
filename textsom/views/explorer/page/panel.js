// The side panel. It shows the most specific item in the state: a document, hits or a selection.

import { findEquivalentControl, getElement, renderAsync, setChildren } from "./dom.js";
import { renderOverview } from "./overview.js";
import { renderDocument } from "./document.js";
import { buildSearchRequest, isSearching, renderSearchResults } from "./search.js";
import { renderSelectionPanel } from "./selection.js";
import { getCurrentTextField, isHistoryTraversal, metadata, state } from "./state.js";
import { buildTimelineRequest, isTrendsView } from "./timeline.js";
import { renderTrendsPanel } from "./trends.js";
import { renderWordPanel } from "./words.js";

let currentPanel = {};
let panelBehindDocument = null;
/** By panel key. In the narrow layout the window scrolls, and otherwise the panel does. */
const scrollPositions = new Map();
// The browser would restore the window's position before the panel has its content.
history.scrollRestoration = "manual";

/** Return the render function, the state that identifies its subject, and its other dependencies. */
function resolvePanel() {
  if (state.doc) return [renderDocument, state.doc, [state.part, state.view === "coding", state.book]];
  if (state.view === "words" && getCurrentTextField()?.has_words)
    return [renderWordPanel, [state.word, state.cell, getCurrentTextField().name], []];
  if (isSearching()) return [renderSearchResults, [state.q, state.like], buildSearchRequest()];
  if (state.sel) return [renderSelectionPanel, state.sel, [state.vs, state.tab]];
  if (isTrendsView()) return [renderTrendsPanel, null, [buildTimelineRequest(), state.period]];
  return [renderOverview, state.map, [state.view]];
}

export async function updatePanel() {
  const panel = getElement("panel");
  const [renderView, subjectState, details] = resolvePanel();
  const subject = JSON.stringify([renderView.name, subjectState]);
  const key = JSON.stringify([subject, details, metadata.info.revision]);
  if (key === currentPanel.key) return;
  const previousPanel = { ...currentPanel, focus: panel.contains(document.activeElement) && document.activeElement };
  if (!panel.hasAttribute("aria-busy"))
    scrollPositions.set(previousPanel.key, { panelTop: panel.scrollTop, windowTop: scrollY });
  // Preserve a list's scroll position and loaded pages while one of its documents is open.
  const restoredPanel = panelBehindDocument?.key === key ? panelBehindDocument : null;
  panelBehindDocument = renderView === renderDocument ? (panelBehindDocument ?? previousPanel) : null;
  const scrollPosition =
    ((restoredPanel || isHistoryTraversal()) && scrollPositions.get(key)) ||
    (subject === previousPanel.subject && scrollPositions.get(previousPanel.key));
  if (scrollPosition) scrollPositions.set(key, scrollPosition);
  const content = restoredPanel?.content ?? renderAsync(renderView);
  const pendingPanel = (currentPanel = { key, subject, content });
  panel.setAttribute("aria-busy", "true");
  // Keep the previous content briefly, so that a fast response does not flash the skeleton.
  await Promise.race([
    content.ready,
    new Promise((resolve) => setTimeout(resolve, subject === previousPanel.subject ? 1500 : 150)),
  ]);
  if (currentPanel !== pendingPanel) return;
  setChildren(panel, content);
  await content.ready;
  if (currentPanel !== pendingPanel) return;
  panel.removeAttribute("aria-busy");
  if (previousPanel.focus) restoreFocus(content, restoredPanel?.focus || previousPanel.focus);
  panel.scrollTop = scrollPosition?.panelTop ?? 0;
  if (scrollPosition) scrollTo(0, scrollPosition.windowTop);
  else if (renderView === renderDocument) (content.querySelector(".passage") ?? panel).scrollIntoView({ block: "start" });
  else if (renderView === renderSearchResults || (state.sel && state.view))
    panel.scrollIntoView({ block: "nearest" });
}

/** Move keyboard focus to the equivalent control in `content`, or else to its heading. */
function restoreFocus(content, previousFocus) {
  const equivalentControl = findEquivalentControl(content, previousFocus);
  const target = content.contains(previousFocus) ? previousFocus : (equivalentControl ?? content.querySelector("h2"));
  if (target?.tagName === "H2") target.tabIndex = -1;
  target?.focus({ preventScroll: true });
}
