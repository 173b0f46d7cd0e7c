// The search box and the results panel.

import { postJson } from "./api.js";
import { createCompletions } from "./completion.js";
import {
  announceText,
  createElement,
  createIcon,
  createSelect,
  formatCount,
  formatInteger,
  getElement,
  highlightSpans,
  renderEmptyState,
  renderError,
  renderNotes,
  renderPagedList,
  setChildren,
  showToast,
  truncateText,
} from "./dom.js";
import { parseConditions, renderFilterInput } from "./groups.js";
import { renderFieldSummary, renderSimilarLink } from "./document.js";
import { listFacetNames, renderFacets, renderSortMenu } from "./facets.js";
import { countWords, isLongText } from "./pasted_texts.js";
import { renderHeading } from "./selection.js";
import {
  NO_QUERY,
  NO_SEARCH,
  buildSelectionState,
  createLink,
  getCurrentTextField,
  isStudy,
  metadata,
  navigateTo,
  redirectTo,
  state,
} from "./state.js";

const PAGE_SIZE = 20;
const MAX_PINNED_HITS = 100;
const COLLAPSED_TERM_COUNT = 8;
const MAX_RESULT_DEPTH = 1000;
/** The number of loaded hits of each list, so that marking a hit keeps the loaded pages. */
const loadedHitCounts = new Map();

export const isSearching = () => Boolean((state.q || state.like) && getCurrentTextField());
export const isLongQuery = () => !state.syntax && isLongText(state.q);

export function buildSearchRequest() {
  const commonFields = {
    map: getCurrentTextField().name,
    where: parseConditions(state.where),
    offset: 0,
    k: PAGE_SIZE + 1, // The extra hit shows whether there is another page.
    places: MAX_PINNED_HITS,
  };
  if (state.like) return ["similar", { id: state.like, explain: true, ...commonFields }];
  const [relevant, irrelevant, excludedTerms] = [state.yes, state.no, state.off].map((list) => list ?? []);
  if (isLongQuery() && !relevant.length && !irrelevant.length)
    return ["similar", { text: state.q, explain: true, ...commonFields }];
  return [
    "search",
    {
      query: state.q,
      syntax: Boolean(state.syntax),
      relevant,
      not_relevant: irrelevant,
      without: excludedTerms,
      ignore_missing: true,
      facets: listFacetNames(),
      sort: state.sort || null,
      section: isLongQuery() || state.syntax || state.sort ? null : "exact",
      ...commonFields,
    },
  ];
}

/** Return the criteria that select the rows matching the query. */
export const buildQueryCriteria = () => ({
  query: state.q,
  syntax: Boolean(state.syntax),
  map: getCurrentTextField().name,
  where: parseConditions(state.where),
});

export const fetchHits = () => postJson(...buildSearchRequest());

let displayedQuery;

export function updateSearchBox() {
  const form = getElement("search");
  form.hidden = !metadata.info.texts.length;
  if (form.hidden) return;
  if (!getElement("query")) buildSearchBox(form);
  if (displayedQuery !== state.q) getElement("query").value = (displayedQuery = state.q) ?? "";
  const fieldSelect = form.querySelector("select");
  if (fieldSelect) fieldSelect.value = getCurrentTextField().name;
}

function buildSearchBox(form) {
  const submitQuery = () => {
    const query = input.value.trim();
    navigateTo({ ...(query && isSearching() ? NO_QUERY : NO_SEARCH), q: query, view: null });
  };
  const input = createElement("textarea", {
    id: "query",
    rows: 1,
    spellcheck: false,
    "aria-label": "Search",
    placeholder: isStudy() ? "Search the open answers" : "Search, or paste a whole report",
    onkeydown(event) {
      if (completions.handleKey(event)) return;
      if (event.key === "Escape") input.blur();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      submitQuery();
    },
  });
  const completions = createCompletions(input);
  const texts = metadata.info.texts.map(({ name }) => [name, name]);
  form.onsubmit = (event) => {
    event.preventDefault();
    submitQuery();
  };
  setChildren(
    form,
    createElement("button.round", { "aria-label": "Run the search" }, createIcon("search")),
    input,
    completions.list,
    texts.length > 1 && createSelect("Question to search", texts, "", (fieldName) => navigateTo({ on: fieldName })),
  );
}

export async function renderSearchResults() {
  const [path, request] = buildSearchRequest();
  const title = state.like
    ? `Like ${truncateText(state.like, 40)}`
    : isLongQuery()
      ? "Like your text"
      : `“${truncateText(state.q, 80)}”`;
  const filter =
    (metadata.info.variables.length > 0 || state.where) &&
    renderFilterInput(state.where, (where) => navigateTo({ where: where.join("; ") }));
  const syntaxCheckbox = createElement("input", {
    type: "checkbox",
    checked: Boolean(state.syntax),
    "data-key": "syntax",
    onchange: () => navigateTo({ syntax: syntaxCheckbox.checked ? "1" : null }),
  });
  const options = createElement(
    "details.options",
    { open: Boolean(state.where || state.syntax || state.sort) },
    createElement("summary", null, state.q ? "Filter and syntax" : "Filter"),
    filter,
    path === "search" && renderSortMenu(),
    state.q && createElement("label", null, syntaxCheckbox, "Read AND, OR, NOT, “phrases” and wild*"),
  );
  let response;
  try {
    response = await fetchHits();
  } catch (error) {
    if (error.isRetryable) throw error;
    return [renderHeading(title, null, NO_SEARCH), options, renderError(error)];
  }
  // The state may have changed during the request, and then this result is discarded.
  if (!isSearching() || JSON.stringify(buildSearchRequest()) !== JSON.stringify([path, request])) return null;
  if (response.missing.length) return dropMissingMarks(response.missing);
  const { places: hitLocations, matching: matchCount } = response;
  const [hitList, relatedList] = await Promise.all([
    renderHitList(path, request),
    request.section && renderHitList(path, { ...request, section: "related", places: 0, facets: [] }),
  ]);
  const description = hitLocations.length > 0 && describeResults(matchCount);
  announceText(description || "No hits");
  return [
    renderHeading(title, description, NO_SEARCH),
    response.suggestion &&
      response.suggestion !== response.query &&
      createElement(
        "p.suggestion",
        null,
        "Did you mean ",
        createLink(".plain", { ...NO_QUERY, q: response.suggestion }, null, response.suggestion),
        "?",
      ),
    renderNotes(response.notes),
    renderFacets(response.facets),
    renderExpansionTerms(response.added),
    renderFeedbackNote(),
    options,
    hitList,
    relatedList &&
      createElement(
        ".related",
        null,
        createElement("h3", null, `Related, without ${countWords(state.q) > 1 ? "these words" : "this word"}`),
        relatedList,
      ),
    !hitLocations.length && renderEmptyState("No hits", response.reason ?? "Try other words."),
    matchCount > 0 &&
      !isLongQuery() &&
      createElement(
        ".actions.pinned",
        null,
        createLink(
          ".button",
          buildSelectionState({ ...buildQueryCriteria(), query: response.query }),
          null,
          `Select all ${formatInteger(matchCount)} with ${request.syntax ? "a match" : "these words"}`,
        ),
        state.color !== "query" && createLink(".button", { color: "query" }, null, "Colour by them"),
      ),
  ];
}

function describeResults(matchCount) {
  if (state.like || isLongQuery()) return "The most similar first";
  const hasOperator = /["“”*]/.test(state.q);
  const condition = state.syntax || hasOperator ? "a match" : countWords(state.q) > 1 ? "any of these words" : "this word";
  return `${formatCount(matchCount, metadata.info.noun)} with ${condition}`;
}

/** Render the hits of `request` as a paged list, or return null if there are none. */
async function renderHitList(path, request) {
  const listKey = JSON.stringify([state.q, state.like, request.map, request.section === "related"]);
  const loadPage = async (offset, count = PAGE_SIZE) => {
    const { hits } = await postJson(path, { ...request, offset, k: count + 1, places: offset ? 0 : request.places });
    loadedHitCounts.set(listKey, offset + count);
    const hasMore = hits.length > count && offset + count + PAGE_SIZE < MAX_RESULT_DEPTH;
    return { items: hits.slice(0, count).map(renderHit), hasMore };
  };
  const firstPage = await loadPage(0, loadedHitCounts.get(listKey));
  return firstPage.items.length ? renderPagedList(createElement("ol.texts.hits"), firstPage, loadPage) : null;
}

function dropMissingMarks(missingIds) {
  const dropMissing = (ids) => ids?.filter((id) => !missingIds.includes(id));
  showToast(`Cleared the marks of ${formatCount(missingIds.length, `removed ${metadata.info.noun}`)}.`);
  redirectTo({ yes: dropMissing(state.yes), no: dropMissing(state.no) });
}

const toggleItem = (list, item) =>
  list?.includes(item) ? list.filter((other) => other !== item) : [...(list ?? []), item];
const removeItem = (list, item) => list?.filter((other) => other !== item);

let showsAllTerms = false;

function renderExpansionTerms(added) {
  const renderChip = (word, isActive) => {
    const title = isActive ? "Leave this word out" : "Take this word back";
    return createElement(
      "button.chip.term",
      {
        title,
        "aria-pressed": isActive,
        "data-key": `term ${word}`,
        onclick: () => navigateTo({ off: toggleItem(state.off, word) }),
      },
      word,
      createIcon(isActive ? "close" : "plus"),
    );
  };
  const [activeChips, excludedChips] = [
    added.map(({ word }) => renderChip(word, true)),
    (state.off ?? []).map((word) => renderChip(`${word}`, false)),
  ];
  const collapsedChips =
    showsAllTerms || activeChips.length <= COLLAPSED_TERM_COUNT + 2 ? [] : activeChips.splice(COLLAPSED_TERM_COUNT);
  const expandChips = (event) => {
    showsAllTerms = true;
    event.currentTarget.replaceWith(...collapsedChips);
    collapsedChips[0].focus();
  };
  const chips = [
    ...activeChips,
    ...excludedChips,
    ...(collapsedChips.length
      ? [createElement("button.chip", { onclick: expandChips }, `${collapsedChips.length} more`)]
      : []),
  ];
  return (
    chips.length > 0 &&
    createElement(
      "section.added",
      null,
      createElement("h3", null, "Words added to the search"),
      createElement(".chips", null, chips),
    )
  );
}

function renderFeedbackNote() {
  const [relevantCount, nonRelevantCount] = [state.yes?.length ?? 0, state.no?.length ?? 0];
  return (
    relevantCount + nonRelevantCount > 0 &&
    createElement(
      "p.suggestion",
      null,
      `Ranked by your marks: ${relevantCount} relevant, ${nonRelevantCount} not. `,
      createLink(".plain", { yes: null, no: null }, null, "Clear them"),
    )
  );
}

function renderHit({ id, rank, title, title_spans: titleSpans, snippet, spans, passage, fields, shared: sharedTerms }) {
  const location = [passage.page && `Page ${passage.page}`, passage.heading].filter(Boolean).join(": ");
  const renderFeedbackButton = (stateKey, oppositeKey, name, text) => {
    const toggleFeedback = () =>
      navigateTo({ [stateKey]: toggleItem(state[stateKey], id), [oppositeKey]: removeItem(state[oppositeKey], id) });
    return createElement(
      "button.small",
      {
        "aria-pressed": Boolean(state[stateKey]?.includes(id)),
        "data-key": `${stateKey} ${id}`,
        onclick: toggleFeedback,
      },
      createIcon(name),
      text,
    );
  };
  return createElement(
    "li",
    { "data-id": id },
    createElement(rank <= 10 ? "span.rank.pinned" : "span.rank", null, rank),
    createLink(
      ".document-link",
      { doc: id, part: [id, passage.start, passage.end] },
      null,
      title && createElement("strong", null, highlightSpans(title, titleSpans)),
      location && createElement("span.location", { title: location }, location),
      createElement("span.excerpt", null, highlightSpans(snippet, spans)),
    ),
    sharedTerms.length > 0 && createElement("p.facts", null, `In common: ${sharedTerms.slice(0, 8).join(", ")}`),
    renderFieldSummary(id, fields),
    createElement(
      ".feedback",
      null,
      state.q && [
        renderFeedbackButton("yes", "no", "tick", "Relevant"),
        renderFeedbackButton("no", "yes", "close", "Not relevant"),
      ],
      renderSimilarLink(id, getCurrentTextField().name),
    ),
  );
}
