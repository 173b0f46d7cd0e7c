// Generates the label candidates of a row map: topics, then node keywords. label_placement.js places them.

import { peekCache } from "./api.js";
import { formatPercent, truncateText } from "./dom.js";
import { wrapText } from "./label_placement.js";
import { computeLayerForSide, iterateVisibleCells } from "./painter.js";

/** Zoom factor above which detailed labels are shown. */
const DETAIL_ZOOM = 1.4;
/** A topic whose anchor is off screen is labelled if it covers this fraction of the visible cells. */
const MIN_VISIBLE_FRACTION = 0.04;

/** A single-topic map shows node labels instead, except the concluding map, whose node labels are too long. */
const isSingleTopicMap = ({ topics, kind }) => topics.length === 1 && !topics[0].named && kind !== "concluding";

export function* generateLabels(scene, view) {
  const { coloring, map } = scene;
  const toObstacle = ({ x, y, radius }) => ({ kind: "obstacle", x, y, box: [x, y - radius / 2, x, y + radius / 2] });
  const usedWords = new Set();
  const topics = coloring.hidesLabels ? [] : [...generateTopicLabels(scene, view, usedWords)];
  yield* topics;
  // Topic labels are already placed here. Pins avoid them, so a search never moves a topic label.
  yield* scene.drawPins(view, topics.map((label) => label.box).filter(Boolean)).map(toObstacle);
  const hasSpace = view.canvasWidth > 500 || view.zoom > DETAIL_ZOOM || isSingleTopicMap(map);
  if (hasSpace && !coloring.hidesLabels && (!coloring.hasLabelBackground || view.zoom > DETAIL_ZOOM))
    yield* generateNodeLabels(scene, view, usedWords);
}

/** Return a function that gives a topic's anchor in pixels and its clearance, or null if too little is visible. */
function createAnchorFinder({ lattice }, view) {
  const { topics } = lattice.getLayerStats(view.layer);
  const visibleCells = view.zoom > 1 ? [...iterateVisibleCells(view)] : [];
  const byTopic = Map.groupBy(visibleCells, (cell) => topics[cell.node]);
  return ({ topic, region, leaves = [topic] }) => {
    const { anchor } = region ?? lattice.getRegions(view.layer)[topic];
    if (!anchor) return null;
    const [x, y, clearance] = [
      view.left + anchor[0] * view.width,
      view.top + anchor[1] * view.height,
      anchor[2] * view.height,
    ];
    if (x >= 0 && x <= view.canvasWidth && y >= 0 && y <= view.canvasHeight) return { x, y, clearance };
    const topicCells = leaves.flatMap((leaf) => byTopic.get(leaf) ?? []);
    if (!topicCells.length || topicCells.length < MIN_VISIBLE_FRACTION * visibleCells.length) return null;
    const [midX, midY] = ["x", "y"].map(
      (axis) => topicCells.reduce((sum, cell) => sum + cell[axis], 0) / topicCells.length,
    );
    const getDistance = (cell) => Math.hypot(cell.x - midX, cell.y - midY);
    const nearest = topicCells.reduce((best, cell) => (getDistance(cell) < getDistance(best) ? cell : best));
    return { x: nearest.x, y: nearest.y, clearance: 40 };
  };
}

/** Return the variants of a topic label from longest to shortest: "a, b (c)", "a, b" and "a". */
function listLabelVariants({ label, named, leaves }) {
  if (named) return [label];
  const parts = label.split(leaves ? " / " : /, (?![^(]*\))/);
  const prefixes = parts.map((_, droppedCount) => parts.slice(0, parts.length - droppedCount).join(leaves ? " / " : ", "));
  return [...new Set([...prefixes, parts[0].replace(/ \(.*\)$/, "")])];
}

function* generateTopicLabels(scene, view, usedWords) {
  const { name, kind } = scene.map;
  // A user's name is shown at any zoom, also inside a broad topic.
  const namedLeaves = scene.map.topics.filter((topic) => topic.named);
  const topics = [...new Set([...scene.lattice.getTopicLevel(view.zoom), ...namedLeaves])];
  const findAnchor = createAnchorFinder(scene, view);
  const proportions = [scene.selection, scene.against].filter(Boolean).map((side) => side.maps[name].topics);
  const topHitTopics = new Set(scene.hits.slice(0, 3).map((hit) => scene.map.node_topics[hit.node]));
  const getPriority = (topic) => topHitTopics.has(topic.topic) + (proportions[0]?.[topic.topic] ?? 0) + topic.named;
  const maxTopicSize = Math.max(1, ...topics.map((topic) => topic.size));
  const [minFontSize, maxFontSize] = [
    view.canvasWidth < 700 ? 10.5 : 12,
    Math.max(view.canvasWidth < 280 ? 11 : 12.5, Math.min(topics.length > 28 ? 16 : 19, view.canvasWidth / 42)),
  ];
  const maxLineCount =
    kind !== "text" ? (view.canvasWidth < 280 ? 2 : 3) : view.canvasWidth < 480 && view.zoom <= DETAIL_ZOOM ? 1 : 2;
  for (const topic of topics.toSorted((a, b) => getPriority(b) - getPriority(a) || b.size - a.size)) {
    const anchor = findAnchor(topic);
    if (!anchor || !topic.size || isSingleTopicMap(scene.map)) continue;
    const { x, y, clearance } = anchor;
    const fontSize = Math.round(
      minFontSize +
        (maxFontSize - minFontSize) * Math.sqrt(topic.size / maxTopicSize) +
        Math.min(4, 2 * Math.log2(view.zoom)),
    );
    const width = Math.max(fontSize * 7, Math.min(fontSize * 13, clearance * 3));
    const percentLines =
      kind !== "text" && topics.length > 1 && proportions.length
        ? [proportions.map((sideProportions) => formatPercent(sideProportions[topic.topic])).join(" vs ")]
        : [];
    const variants = listLabelVariants(topic)
      .map((text) => wrapText(truncateText(text, 90), width, fontSize, 650))
      .filter((lines, index, candidates) => index === candidates.length - 1 || lines.length <= maxLineCount)
      .map((lines) => [...lines, ...percentLines]);
    for (const part of topic.label.split(/, | \/ /)) usedWords.add(part.toLowerCase());
    const onClick = (isAdditive) => scene.selectCriteria({ map: name, topics: [topic.topic] }, isAdditive);
    const maxShift = Math.max(12, Math.min(clearance, 40));
    yield {
      kind: scene.coloring.hasLabelBackground ? "topic.with-background" : "topic",
      x,
      y,
      size: fontSize,
      weight: 650,
      variants,
      maxShift,
      color: topic.color,
      onClick,
    };
  }
}

/** Yield the keywords of the finest layer whose cells are wide enough for a label. */
function* generateNodeLabels({ map, lattice, depth, redraw }, view, usedWords) {
  const isTextMap = map.kind === "text";
  const layer = Math.min(
    isTextMap ? depth : view.layer,
    computeLayerForSide(view.width / (isTextMap ? Math.max(84, view.canvasWidth / 13) : 70)),
  );
  const response = peekCache("labels", { map: map.name, layer }, redraw);
  if (!response) return;
  const nodes = lattice.getLayerStats(layer);
  // The finest layer cannot be refined by zooming, so its nodes show as many keywords as fit.
  const showsAllKeywords = !isTextMap || (layer === depth && (view.zoom > DETAIL_ZOOM || layer < 3));
  for (const cell of [...iterateVisibleCells(view, layer)].sort(
    (a, b) => nodes.counts[b.node] - nodes.counts[a.node],
  )) {
    const count = !showsAllKeywords ? 1 : cell.height > 130 ? 3 : 2;
    const words = response.labels[cell.node]
      .filter((word) => showsAllKeywords || !usedWords.has(word.toLowerCase()))
      .slice(0, count);
    if (!words.length || !nodes.counts[cell.node]) continue;
    for (const word of words) usedWords.add(word.toLowerCase());
    const maxLength = showsAllKeywords ? Math.max(10, Math.floor((cell.width - 16) / 6.4)) : 32;
    const variants = words.map((_, index) =>
      words.slice(0, words.length - index).map((word) => truncateText(word, maxLength)),
    );
    const { x, y } =
      layer === view.layer
        ? cell
        : { x: view.left + nodes.x[cell.node] * view.width, y: view.top + nodes.y[cell.node] * view.height };
    yield {
      kind: "node",
      x,
      y,
      size: 12,
      weight: 450,
      variants,
      gap: showsAllKeywords ? [8, 6] : [18, 12],
      maxShift: Math.min(cell.height / 4, 24),
    };
  }
}
