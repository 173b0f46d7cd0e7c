// The word map's scene, and the word panel with neighbours and concordance.

import { getJson } from "./api.js";
import { renderLegendKey } from "./colorings.js";
import { createElement, formatCount, formatInteger, renderEmptyState, renderPagedList, truncateText } from "./dom.js";
import { measureTextWidth } from "./label_placement.js";
import { CanvasPainter, iterateVisibleCells } from "./painter.js";
import { renderHeading } from "./selection.js";
import { NO_SEARCH, createLink, getCurrentTextField, isStudy, metadata, navigateTo, state } from "./state.js";

const PAGE_SIZE = 30;
const NO_WORD = { word: null, cell: null };
const wordIndexCache = new WeakMap();

/** Numbers and one- or two-letter Latin words are uninformative, so they are ranked last. */
const isWordLike = (word) => /^[^\d]*$/.test(word) && (word.length > 2 || /[^\p{Script=Latin}]/u.test(word));

/** Group the indices of `map.words`, which is sorted by descending count, by node of `layer`. */
function groupWordsByNode(map, layer) {
  if (!wordIndexCache.has(map)) wordIndexCache.set(map, []);
  const shift = map.depth - layer;
  const getAncestor = (node) => (((node >> map.depth) >> shift) << layer) + ((node % 2 ** map.depth) >> shift);
  return (wordIndexCache.get(map)[layer] ??= Map.groupBy(map.words.keys(), (index) => getAncestor(map.nodes[index])));
}

export function createWordScene(map, viewport) {
  const selectWord = (word) => navigateTo({ word, cell: null, doc: null });
  const neighbourWords = new Set();
  let selectedIndex = map.words.findIndex((word) => word.toLowerCase() === state.word?.toLowerCase());
  if (state.word) {
    const highlightNeighbours = ({ neighbours, spelling }) => {
      for (const { word } of neighbours) neighbourWords.add(word);
      if (selectedIndex < 0) selectedIndex = map.words.indexOf(spelling);
      viewport.redraw();
    };
    getJson("word", { word: state.word, map: getCurrentTextField().name }).then(highlightNeighbours, () => {});
  }
  const getPriority = (index) =>
    index === selectedIndex ? 0 : neighbourWords.has(map.words[index]) ? 1 : isWordLike(map.words[index]) ? 2 : 3;
  return {
    depth: map.depth,
    chooseLayer: (view) =>
      Math.max(Math.min(1, map.depth), Math.min(map.depth, Math.floor(Math.log2(view.width / 86)))),
    paintMap(context, view) {
      const [painter, wordsByNode] = [new CanvasPainter(context, view), groupWordsByNode(map, view.layer)];
      for (const cell of iterateVisibleCells(view)) {
        const words = wordsByNode.get(cell.node);
        if (words)
          painter.drawTile(
            cell,
            1,
            words.some((index) => getPriority(index) < 2) ? painter.theme.accentSurface : painter.theme.surface,
          );
        else painter.drawCross(cell);
        if (words?.includes(selectedIndex) || state.cell === `${view.layer},${cell.node}`)
          painter.stroke(painter.theme.foreground, 2);
      }
    },
    *getLabels(view) {
      const wordsByNode = groupWordsByNode(map, view.layer);
      for (const cell of iterateVisibleCells(view)) {
        const words = (wordsByNode.get(cell.node) ?? [])
          .toSorted((a, b) => getPriority(a) - getPriority(b))
          .slice(0, Math.max(1, Math.floor((cell.height - 14) / 18)));
        for (const [line, index] of words.entries()) {
          const [word, weight] = [map.words[index], line === 0 || getPriority(index) < 2 ? 650 : 400];
          const size = line === 0 ? 14 : 13;
          const maxLength = Math.floor((word.length * (cell.width - 12)) / measureTextWidth(word, size, weight));
          const y = cell.y + (line - (words.length - 1) / 2) * 18;
          if (y < 9 || y > view.canvasHeight - 9) continue;
          const kind = ["word.current", "word.neighbour"][getPriority(index)] ?? "word";
          yield {
            kind,
            x: cell.x,
            y,
            size,
            weight,
            gap: [2, 0],
            variants: [[truncateText(word, Math.max(3, maxLength))]],
            onClick: () => selectWord(word),
          };
        }
      }
    },
    describeNode: (node, layer) => formatCount(groupWordsByNode(map, layer).get(node)?.length ?? 0, "word"),
    renderLegend: () => [
      createElement("span", null, "Each node shows its commonest words. Click its edge for all of them."),
      state.word && renderLegendKey("var(--accent)", "Neighbours of the word"),
    ],
    selectNodes: ([node], layer) =>
      navigateTo({ ...NO_WORD, doc: null, cell: node === undefined ? null : `${layer},${node}` }),
  };
}

const renderWordChip = (word, count) =>
  createLink(".chip", { word, cell: null }, null, word, count && createElement("small", null, formatInteger(count)));

function renderWordLookup() {
  const input = createElement("input", {
    type: "text",
    placeholder: "Look up a word or a phrase",
    "aria-label": "Word",
    "data-key": "word",
    autocomplete: "off",
  });
  const handleSubmit = (event) => {
    event.preventDefault();
    navigateTo({ word: input.value.trim(), cell: null });
  };
  return createElement(
    "section.chooser",
    null,
    createElement("form.inline", { onsubmit: handleSubmit }, input, createElement("button", null, "Look up")),
  );
}

export async function renderWordPanel() {
  const text = getCurrentTextField().name;
  if (state.word) return renderWordDetails(state.word, text);
  const map = await getJson("word-map", { map: text });
  const [layer, node] = (state.cell ?? "").split(",").map(Number);
  const renderChips = (wordIndices) =>
    createElement(
      ".chips",
      null,
      wordIndices.map((index) => renderWordChip(map.words[index], map.counts[index])),
    );
  if (state.cell && layer >= 0 && layer <= map.depth) {
    const wordIndices = groupWordsByNode(map, layer).get(node) ?? [];
    return [
      renderHeading("Words of this node", formatCount(wordIndices.length, "word"), NO_WORD),
      createElement("section", null, renderChips(wordIndices.slice(0, 300))),
    ];
  }
  return [
    createElement(
      "header.heading",
      null,
      createElement("h2", null, "Word map"),
      createElement("p.muted", null, "Click a word to see its neighbours, and each place where it is used."),
    ),
    renderWordLookup(),
    createElement(
      "section",
      null,
      createElement("h3", null, "Commonest words"),
      renderChips([...map.words.keys()].filter((index) => isWordLike(map.words[index])).slice(0, 60)),
    ),
  ];
}

async function renderWordDetails(word, map) {
  const [wordInfo, concordance, wordMap] = await Promise.all([
    getJson("word", { word, map }),
    getJson("concordance", { text: word, map, k: PAGE_SIZE }),
    getJson("word-map", { map }),
  ]);
  const renderLine = ({ id, before, match, after }) =>
    createElement(
      "li",
      null,
      createLink(
        ".kwic",
        { doc: id },
        null,
        createElement("span.before", null, createElement("bdi", { dir: "ltr" }, before.replace(/ $/, "\u00a0"))),
        createElement("mark", null, match),
        createElement("span.after", null, after),
      ),
    );
  const loadPage = async (offset) => {
    const page = offset ? await getJson("concordance", { text: word, map, k: PAGE_SIZE, offset }) : concordance;
    return { items: page.lines.map(renderLine), hasMore: offset + PAGE_SIZE < page.occurrences };
  };
  const formCounts = Object.entries(concordance.forms)
    .slice(0, 10)
    .map(([form, count]) => `${form} ${formatInteger(count)}`);
  const searchLink = createLink(".button.small", { ...NO_SEARCH, q: word, view: null, at: null }, null, "Search");
  const count = `${formatCount(concordance.occurrences, "time")} in ${formatCount(concordance.documents, isStudy() ? "answer" : metadata.info.noun)}`;
  return [
    renderHeading(
      word,
      [count, formCounts.length > 1 && `: ${formCounts.join(" · ")}`].filter(Boolean).join(""),
      NO_WORD,
      concordance.occurrences > 0 && searchLink,
    ),
    renderWordLookup(),
    wordInfo.neighbours.length > 0 &&
      createElement(
        "section",
        null,
        createElement("h3", null, "Used alike"),
        createElement(
          ".chips",
          null,
          wordInfo.neighbours.map((neighbour) =>
            renderWordChip(neighbour.word, wordMap.counts[wordMap.words.indexOf(neighbour.word)]),
          ),
        ),
      ),
    concordance.occurrences
      ? [
          createElement("section", null, createElement("h3", null, "In context")),
          renderPagedList(createElement("ol.lines"), await loadPage(0), loadPage),
        ]
      : renderEmptyState("It is not used here", "Check the spelling, or try another word."),
  ];
}
