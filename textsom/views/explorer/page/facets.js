// Facet counts and the sort menu of the results panel.

import { createElement, createIcon, createSelect, formatInteger, truncateText } from "./dom.js";
import { parseConditions } from "./groups.js";
import { metadata, navigateTo, state } from "./state.js";

const MAX_FACETS = 4;
const MAX_FACET_VALUES = 5;

const listVariables = (...kinds) =>
  metadata.info.variables.filter(({ role, kind }) => role === "background" && kinds.includes(kind));

export const listFacetNames = () =>
  listVariables("category", "choices")
    .filter(({ categories }) => categories.length > 1)
    .slice(0, MAX_FACETS)
    .map(({ name }) => name);

/** Render the most common values of each facet as chips that toggle a filter. */
export function renderFacets(facets) {
  const conditions = parseConditions(state.where);
  const renderChip = (name, { value, count }) => {
    const condition = `${name}=${value}`;
    const isActive = conditions.includes(condition);
    const toggled = isActive ? conditions.filter((other) => other !== condition) : [...conditions, condition];
    return createElement(
      "button.chip",
      {
        title: `${isActive ? "Remove" : "Add"} the filter ${condition}`,
        disabled: condition.includes(";"), // The filter field separates conditions with it.
        "aria-pressed": isActive,
        "data-key": `facet ${condition}`,
        onclick: () => navigateTo({ where: toggled.join("; ") }),
      },
      truncateText(value, 28),
      createElement("small", null, formatInteger(count)),
      isActive && createIcon("close"),
    );
  };
  const rows = facets
    .filter(({ values }) => values.length > 0)
    .map(({ name, values }) => [
      createElement("dt", { title: name }, name),
      createElement(
        "dd.chips",
        null,
        values
          .filter(({ value }, index) => index < MAX_FACET_VALUES || conditions.includes(`${name}=${value}`))
          .map((item) => renderChip(name, item)),
      ),
    ]);
  return rows.length > 0 && createElement("dl.facets", { "aria-label": "Facets" }, rows);
}

export function renderSortMenu() {
  const choices = listVariables("number", "date").flatMap(({ name, kind }) => [
    [`-${name}`, `${name}, ${kind === "date" ? "newest" : "highest"} first`],
    [name, `${name}, ${kind === "date" ? "oldest" : "lowest"} first`],
  ]);
  return (
    choices.length > 0 &&
    createSelect("Sort by", [["", "Best match first"], ...choices], state.sort ?? "", (sort) => navigateTo({ sort }))
  );
}
