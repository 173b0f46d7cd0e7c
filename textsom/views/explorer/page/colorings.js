// Colour modes. Each provides `drawNode`, a legend and optionally `describeNode` for the tooltip.

import { peekCache } from "./api.js";
import {
  createElement,
  extractItemName,
  formatDate,
  formatInteger,
  formatNumber,
  formatPercent,
  showToast,
  truncateText,
} from "./dom.js";
import { getColorScales, interpolateColor } from "./painter.js";
import { getVariableInfo, isStudy, metadata, state } from "./state.js";

export const renderLegendKey = (color, text, shape = "dot") =>
  createElement(
    "span.key",
    null,
    createElement(`i.${shape}`, { style: { "--item-color": color } }),
    truncateText(text, 44),
  );

function renderColorBar(title, stops, ticks) {
  const bar = createElement("i", { style: { background: `linear-gradient(to right, ${stops.join(", ")})` } });
  const scale = createElement(
    "span.ramp",
    null,
    bar,
    createElement(
      "span",
      null,
      ticks.map((tick) => createElement("span", null, tick)),
    ),
  );
  return [createElement("strong", { title }, truncateText(title, 60)), scale];
}

/**
 * Create the colouring that the state selects for `layer` of the scene's map. Falls back to topic
 * colours while its data is loading.
 */
export function createColoring(scene, layer) {
  const peekLayerData = (path, parameters) =>
    peekCache(path, { map: scene.map.name, layer, ...parameters }, scene.redraw, (error) => showToast(error.message));
  const nodes = scene.lattice.getLayerStats(layer);
  const selectionTotals = scene.getSelectionTotals(layer);
  const factories = {
    count: colorByCount,
    distance: colorByDistance,
    variable: colorByVariable,
    items: colorByItemMeans,
    query: colorByQueryMatches,
  };
  if (selectionTotals?.againstTotals && !state.color) return colorByContrast(scene, selectionTotals);
  const factory = Object.hasOwn(factories, state.color) && factories[state.color];
  return (factory && factory({ scene, nodes, layer, peekLayerData })) || colorByTopic(scene, nodes, selectionTotals);
}

function colorByTopic({ map, hasHits, criteria }, nodes, selectionTotals) {
  const noun = `${metadata.info.noun}s`;
  return {
    tintsRegions: true,
    handlesSelection: true,
    drawNode(painter, cell) {
      const { node } = cell;
      const color = map.topics[nodes.topics[node]]?.color ?? painter.theme.faint;
      const radius = painter.computeRadius(cell, nodes.counts[node] / nodes.referenceCount);
      painter.drawDot(cell, radius, color, selectionTotals ? 0.24 : hasHits ? 0.48 : 0.62);
      if (!selectionTotals?.counts[node]) return;
      painter.drawDot(
        cell,
        Math.max(1.5, radius * Math.sqrt(selectionTotals.weights[node] / nodes.weights[node] || 0)),
        color,
      );
      if (radius > 2.5) painter.stroke(painter.theme.foreground, 1, 0.75);
    },
    legend: [
      createElement(
        "span.key",
        null,
        createElement("i.sizes", null, createElement("b"), createElement("b"), createElement("b")),
        `Dot size: ${noun}`,
      ),
      selectionTotals
        ? renderLegendKey(metadata.info.palette.topics[0], criteria ? "Selected" : "Use a word of the search", "ringed")
        : renderLegendKey("", `Colour: ${isStudy() ? "group or topic" : "topic"}`, "patches"),
    ],
  };
}

function colorByCount({ nodes }) {
  const { sequential } = getColorScales();
  const isSingleMap = metadata.info.maps.length === 1 || state.map;
  const maxCount = Math.max(2, nodes.maxCount);
  const ticks = isSingleMap ? ["1", `${formatInteger(maxCount)} or more`] : ["few", "many"];
  return {
    hasLabelBackground: true,
    drawNode: (painter, cell) =>
      painter.drawTile(cell, 1, interpolateColor(sequential, (nodes.counts[cell.node] - 1) / (maxCount - 1))),
    legend: renderColorBar(`${isStudy() ? "Respondents" : "Documents"} in a node`, sequential, ticks),
  };
}

function colorByDistance({ peekLayerData }) {
  const plane = peekLayerData("distances");
  if (!plane) return null;
  const { sequential } = getColorScales();
  return {
    drawsEmptyNodes: true,
    hasLabelBackground: true,
    drawNode: (painter, cell) =>
      painter.drawTile(
        cell,
        1,
        interpolateColor(sequential, (plane.values[cell.node] - plane.low) / (plane.high - plane.low || 1)),
      ),
    describeNode: (node) => `Distance to neighbours: ${formatNumber(plane.values[node])}`,
    legend: renderColorBar("Distance to neighbours", sequential, ["alike", "a border"]),
  };
}

/** Scale a tile by its node's row count, because the mean of few rows has a high variance. */
const computeTileScale = (nodes, node) =>
  Math.max(0.36, Math.min(1, Math.sqrt((2.5 * nodes.counts[node]) / nodes.referenceCount)));

function colorByVariable({ nodes, peekLayerData }) {
  const variable = getVariableInfo(state.by);
  if (!variable) return null;
  const hasCategories = variable.kind === "category" || variable.kind === "choices";
  const selectedCategory = variable.categories.includes(state.value) ? state.value : null;
  const category = hasCategories
    ? (selectedCategory ?? (variable.kind === "choices" ? variable.categories[0] : null))
    : null;
  if (hasCategories && category === null)
    return colorByCategoryPies(variable, nodes, peekLayerData("shares", { variable: variable.name }));
  const plane = peekLayerData("plane", { variable: variable.name, category });
  if (!plane) return null;
  const { low, middle, high, values } = plane;
  const stops = getColorScales()[middle === null ? "sequential" : "diverging"];
  const formatValue = hasCategories ? formatPercent : variable.kind === "date" ? formatDate : formatNumber;
  const title = hasCategories ? `${variable.name}: ${category}` : variable.name;
  return {
    hasLabelBackground: true,
    drawNode(painter, cell) {
      const value = values[cell.node];
      if (value === null) return painter.drawCross(cell);
      painter.drawTile(
        cell,
        computeTileScale(nodes, cell.node),
        interpolateColor(stops, (value - low) / (high - low || 1)),
      );
      painter.stroke(painter.theme.foreground, 0.5, 0.12);
    },
    describeNode: (node) => values[node] !== null && `${title}: ${formatValue(values[node])}`,
    legend: renderColorBar(
      hasCategories ? title : `Mean ${title}`,
      stops,
      [low, middle, high].filter((tick) => tick !== null).map(formatValue),
    ),
  };
}

function colorByCategoryPies(variable, nodes, response) {
  if (!response) return null;
  const { palette } = metadata.info;
  const colors = response.categories.map((_, index) => palette.categories[index] ?? `${palette.other}70`);
  const getProportions = (node) => response.shares.map((column) => column[node]);
  return {
    hasLabelBackground: true,
    drawNode(painter, cell) {
      const proportions = getProportions(cell.node);
      if (proportions[0] === null) return painter.drawCross(cell);
      const radius = painter.computeRadius(cell, (1.5 * nodes.counts[cell.node]) / nodes.referenceCount);
      if (radius > 3) painter.drawPie(cell, radius, proportions, colors);
      else painter.drawDot(cell, radius, colors[proportions.indexOf(Math.max(...proportions))]);
    },
    describeNode: (node) =>
      getProportions(node).map(
        (proportion, index) =>
          proportion > 0 &&
          renderLegendKey(colors[index], `${formatPercent(proportion)} ${response.categories[index]}`),
      ),
    legend: [
      createElement("strong", null, truncateText(variable.name, 60)),
      response.categories.map((name, index) => renderLegendKey(colors[index], name)),
    ],
  };
}

function colorByItemMeans({ scene, peekLayerData, nodes }) {
  const response = scene.map.kind !== "text" && peekLayerData("glyphs");
  if (!response || !response.items.length) return null;
  const { categories } = metadata.info.palette;
  const blocks = [...new Set(response.items.map((item) => item.block))];
  const isSingleBlock = blocks.length === 1;
  const getColor = (index) =>
    categories[(isSingleBlock ? 0 : blocks.indexOf(response.items[index].block)) % categories.length];
  const names = isSingleBlock ? response.items.map((item) => extractItemName(item.name)) : [];
  const getBarHeights = (node) =>
    response.items.map(({ means, low, high }) =>
      means[node] === null ? null : (means[node] - low) / (high - low || 1),
    );
  return {
    tintsRegions: true,
    hidesLabels: true,
    drawNode: (painter, cell) =>
      painter.drawBars(
        cell,
        getBarHeights(cell.node),
        getColor,
        0.25 + 0.75 * computeTileScale(nodes, cell.node) ** 2,
        names,
      ),
    describeNode: (node) =>
      response.items
        .slice(0, 12)
        .map((item) =>
          createElement(
            ".pair",
            null,
            createElement("span", null, truncateText(extractItemName(item.label || item.name), 46)),
            createElement("b", null, formatNumber(item.means[node])),
          ),
        ),
    legend: [
      createElement("strong", null, "Bars: mean answers, from the bottom of the scale to its top"),
      createElement("span.muted", null, "Faint where respondents are few"),
    ],
    caption: response.items.map((item, index) =>
      isSingleBlock
        ? createElement("span", { title: item.label || item.name }, truncateText(names[index], 28))
        : renderLegendKey(getColor(index), item.name, "square"),
    ),
  };
}

function colorByQueryMatches({ scene, nodes, layer }) {
  if (!scene.matches) return null;
  const { sequential } = getColorScales();
  const sums = scene.lattice.sumByNode(scene.matches.counts, layer, scene.matches.nodes);
  const getMatchRate = (node) => sums[node] / nodes.counts[node];
  return {
    hasLabelBackground: true,
    handlesSelection: true,
    drawNode: (painter, cell) =>
      painter.drawTile(
        cell,
        computeTileScale(nodes, cell.node),
        sums[cell.node] ? interpolateColor(sequential.slice(1), getMatchRate(cell.node)) : painter.theme.surface,
      ),
    describeNode: (node) => `${formatPercent(getMatchRate(node))} hold a word of the search`,
    legend: renderColorBar("Hold a word of the search", sequential.slice(1), ["few", "all"]),
  };
}

/** Colour each node by the normalized difference between the densities of two selections. */
function colorByContrast(scene, selectionTotals) {
  const { diverging } = getColorScales();
  const [selectionDensity, againstDensity] = [selectionTotals, selectionTotals.againstTotals].map(({ weights }) => {
    const total = weights.reduce((sum, weight) => sum + weight, 0) || 1;
    return weights.map((weight) => weight / total);
  });
  const totalDensity = selectionDensity.map((proportion, node) => proportion + againstDensity[node]);
  const nonzeroDensities = totalDensity.filter((proportion) => proportion > 0).sort();
  const referenceDensity = nonzeroDensities[Math.floor(nonzeroDensities.length * 0.9)] ?? 1;
  const names = [scene.selection.description, scene.against.description];
  return {
    handlesSelection: true,
    drawNode(painter, cell) {
      const { node } = cell;
      if (!totalDensity[node]) return painter.drawCross(cell);
      const contrast = (selectionDensity[node] - againstDensity[node]) / totalDensity[node];
      painter.drawDot(
        cell,
        painter.computeRadius(cell, totalDensity[node] / referenceDensity),
        interpolateColor(diverging, 0.5 - contrast),
      );
      painter.stroke(painter.theme.foreground, 0.6, 0.25);
    },
    describeNode: (node) =>
      [selectionDensity, againstDensity].map((proportions, index) =>
        createElement("div", null, `${formatPercent(proportions[node])} of ${truncateText(names[index], 40)}`),
      ),
    legend: [
      createElement("strong", null, "Commoner here"),
      createElement("span", null, truncateText(names[0], 30)),
      renderColorBar("", diverging, ["3×", "even", "3×"])[1],
      createElement("span", null, truncateText(names[1], 30)),
    ],
  };
}
