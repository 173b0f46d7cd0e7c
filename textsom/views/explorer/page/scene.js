// The scene of a row map: its colouring, labels, selection and hit pins.

import { peekCache } from "./api.js";
import { generateLabels } from "./label_candidates.js";
import { createColoring, renderLegendKey } from "./colorings.js";
import { createElement, formatCount, formatInteger, formatPercent } from "./dom.js";
import { CanvasPainter, computeLayerForSide, iterateVisibleCells, readTheme } from "./painter.js";
import { NO_SELECTION, buildSelectionState, getMapInfo, metadata, navigateTo, state } from "./state.js";
import { findTopic } from "./topic_edits.js";
import { combineCriteria } from "./variable_menus.js";

const NUMBERED_HIT_COUNT = 10;
/** Hits that score below this fraction of the top score get no pin. */
const MIN_RELATIVE_SCORE = 0.3;
const SPIRAL_STEP_COUNT = 150;
const OPEN_DOCUMENT_COLOR = "#D55E00";

export class MapScene {
  /** The hovered panel entry: a topic's `map` and `topic`, or a row's `id`. */
  hovered = {};
  pins = [];

  /**
   * `selection` and `against` are responses of /api/select, and `criteria` is the user's selection.
   * `hits` and `matches` are restricted to this map. `period` has the criteria of the time slider,
   * which also restrict new selections.
   */
  constructor(lattice, redraw, { criteria, period, selection, against, hits, matches, open }) {
    Object.assign(this, { lattice, redraw, criteria, period, selection, against, hits, matches, open });
    Object.assign(this, {
      map: lattice.map,
      depth: lattice.depth,
      hasHits: hits.length > 0,
      selectionTotals: new Map(),
    });
  }

  /** Return the layer to draw: the map's default, plus one for each doubling of the zoom. */
  chooseLayer({ width, height, zoom }) {
    const requestedLayer = Number.parseInt(state.layer);
    if (requestedLayer >= 0) return Math.min(requestedLayer, this.depth);
    const pixels = Math.min(width, height);
    const zoomLayer = this.map.layer + computeLayerForSide(zoom * 1.2);
    const fittingLayer = this.map.kind === "text" ? computeLayerForSide(pixels / 19) : 0;
    return Math.min(this.depth, computeLayerForSide(pixels / 9), Math.max(zoomLayer, fittingLayer));
  }

  getSelectionTotals(layer) {
    const sumSelection = (response) => {
      const { nodes, counts, weights } = response.maps[this.map.name];
      return {
        counts: this.lattice.sumByNode(counts, layer, nodes),
        weights: this.lattice.sumByNode(weights ?? counts, layer, nodes),
      };
    };
    if (this.selection && !this.selectionTotals.has(layer)) {
      this.selectionTotals.set(layer, {
        ...sumSelection(this.selection),
        againstTotals: this.against && sumSelection(this.against),
      });
    }
    return this.selectionTotals.get(layer);
  }

  paintMap(context, view) {
    const painter = (this.painter = new CanvasPainter(context, view));
    const [nodes, selectionTotals] = [this.lattice.getLayerStats(view.layer), this.getSelectionTotals(view.layer)];
    const coloring = (this.coloring = createColoring(this, view.layer));
    const shapes = this.lattice.getRegions(view.layer).map(({ shape }) => painter.toScreenPath(shape));
    context.save();
    painter.clipToFrame();
    if (!coloring.tintsRegions) painter.fill(painter.theme.surface, 0.5);
    else
      shapes.forEach((shape, index) =>
        painter.fill(this.map.topics[index].color, selectionTotals ? 0.13 : 0.22, shape),
      );
    if (coloring.tintsRegions) shapes.forEach((shape) => painter.stroke(painter.theme.background, 3, 1, shape));
    // Normalize by the largest proportion; otherwise a small selection would fade the whole map.
    const maxProportion =
      selectionTotals?.counts.reduce((maximum, count, node) => Math.max(maximum, count / nodes.counts[node] || 0), 0) ||
      1;
    for (const cell of iterateVisibleCells(view)) {
      if (nodes.counts[cell.node] || coloring.drawsEmptyNodes) coloring.drawNode(painter, cell);
      if (!nodes.counts[cell.node]) painter.drawCross(cell);
      else if (selectionTotals && !coloring.handlesSelection) {
        const proportion = selectionTotals.counts[cell.node] / nodes.counts[cell.node] / maxProportion;
        painter.drawTile(cell, 1, painter.theme.background, 0.85 * (1 - Math.sqrt(proportion)));
      }
    }
    if (!coloring.tintsRegions) shapes.forEach((shape) => painter.stroke(painter.theme.foreground, 1, 0.22, shape));
    const broadShapes = new Map(
      this.lattice.getBroadShapes().entries().map(([topic, shape]) => [topic, painter.toScreenPath(shape)]),
    );
    const getShape = (topic) => broadShapes.get(topic) ?? shapes[topic];
    const level = this.lattice.getTopicLevel(view.zoom);
    for (const { topic } of level.filter((topic) => topic.leaves))
      painter.stroke(painter.theme.foreground, 1.5, 0.3, getShape(topic));
    const hoveredTopic = Number(this.hovered.topic);
    const hovered = this.hovered.map === this.map.name && getShape(hoveredTopic);
    if (hovered) {
      painter.fill(findTopic(this.map, hoveredTopic).color, 0.25, hovered);
      painter.stroke(painter.theme.foreground, 1.5, 0.7, hovered);
    }
    context.restore();
    for (const clause of this.getLocalCriteria()) {
      if (clause.nodes) painter.drawOutline(clause.nodes, clause.layer ?? this.depth);
      for (const topic of clause.topics ?? [])
        if (getShape(topic)) painter.stroke(painter.theme.foreground, 2, 1, getShape(topic));
    }
  }

  /** Return the clauses of the selection that refer to this map. */
  getLocalCriteria() {
    const clauses = this.selection && this.criteria ? [this.criteria, ...(this.criteria.any ?? [])] : [];
    return clauses.filter((clause) => clause && (clause.map ?? metadata.info.maps[0].name) === this.map.name);
  }

  /** Draw and return the hit pins, displaced to avoid `boxes` and the numbered pins. */
  drawPins(view, boxes) {
    const side = 2 ** this.depth;
    const getRelativeScore = (hit) => hit.score / this.hits[0].score;
    const visibleHits = this.hits
      .filter((hit, index) => index < NUMBERED_HIT_COUNT || getRelativeScore(hit) >= MIN_RELATIVE_SCORE)
      .map((hit, index) => ({
        ...hit,
        open: hit.id === this.open?.id,
        ...(index < NUMBERED_HIT_COUNT
          ? { rank: `${index + 1}`, radius: 10 }
          : { radius: 2 + 3 * getRelativeScore(hit) }),
      }));
    if (this.open && !visibleHits.some((hit) => hit.open))
      visibleHits.unshift({ ...this.open, rank: "●", radius: 10, open: true });
    const getTopicAt = ({ x, y }) =>
      this.map.node_topics[
        Math.floor(((y - view.top) / view.height) * side) * side + Math.floor(((x - view.left) / view.width) * side)
      ];
    const pins = [];
    for (const hit of visibleHits.filter(({ node }) => node !== null && node !== undefined)) {
      const x = view.left + (((hit.node % side) + 0.5) * view.width) / side;
      const y = view.top + ((Math.floor(hit.node / side) + 0.5) * view.height) / side;
      const pin = { ...hit, x, y };
      const isVisible = x >= 0 && x <= view.canvasWidth && y >= 0 && y <= view.canvasHeight;
      const margin = pin.radius + 1;
      const hasCollision = () =>
        boxes.some(
          ([left, top, right, bottom]) =>
            pin.x > left - margin && pin.x < right + margin && pin.y > top - margin && pin.y < bottom + margin,
        ) ||
        (hit.rank &&
          (Math.min(pin.x, pin.y, view.canvasWidth - pin.x, view.canvasHeight - pin.y) < margin ||
            pins.some((other) => other.rank && Math.hypot(other.x - pin.x, other.y - pin.y) < 20)));
      const isOutsideTopic = () => getTopicAt(pin) !== this.map.node_topics[hit.node];
      // Search a golden-angle spiral twice: first within the hit's topic, then without that constraint.
      for (
        let attempt = 1;
        isVisible &&
        attempt < 8 * SPIRAL_STEP_COUNT &&
        (hasCollision() || (attempt <= SPIRAL_STEP_COUNT && isOutsideTopic()));
        attempt++
      ) {
        const step = attempt > SPIRAL_STEP_COUNT ? attempt - SPIRAL_STEP_COUNT : attempt;
        pin.x = x + 5 * Math.sqrt(step) * Math.cos(step * 2.4);
        pin.y = y + 5 * Math.sqrt(step) * Math.sin(step * 2.4);
      }
      pins.push(hasCollision() ? { ...pin, x, y } : pin);
    }
    const { painter } = Object.assign(this, { pins });
    const isHighlighted = (pin) => pin.open || pin.id === this.hovered.id;
    for (const pin of pins.toReversed())
      painter.drawPin(pin, isHighlighted(pin) ? OPEN_DOCUMENT_COLOR : painter.theme.foreground);
    return pins;
  }

  /** Return the click target of the numbered pin at a point, if any. */
  findClickTarget([x, y]) {
    const pin = this.pins.find(
      (candidate) => candidate.rank && Math.hypot(candidate.x - x, candidate.y - y) <= candidate.radius,
    );
    return pin && { onClick: () => navigateTo({ doc: pin.id }) };
  }

  getLabels(view) {
    return generateLabels(this, view);
  }

  describeNode(node, layer, onLoad) {
    const [nodes, selectionTotals] = [this.lattice.getLayerStats(layer), this.getSelectionTotals(layer)];
    const count = nodes.counts[node];
    if (!count) return createElement("span.muted", null, `No ${metadata.info.noun}s here`);
    const topic = this.map.topics[nodes.topics[node]];
    const words = peekCache("labels", { map: this.map.name, layer }, onLoad)?.labels[node] ?? [];
    const selectionText =
      selectionTotals &&
      `, ${formatInteger(selectionTotals.counts[node])} selected (${formatPercent(selectionTotals.weights[node] / nodes.weights[node] || 0)})`;
    return [
      words.length > 0 && createElement("strong", null, words.join(", ")),
      createElement("div", null, formatCount(count, metadata.info.noun), selectionText),
      topic && renderLegendKey(topic.color, topic.label, "square"),
      createElement(".more", null, createColoring(this, layer).describeNode?.(node)),
    ];
  }

  renderLegend(view) {
    return [
      this.coloring.legend,
      this.selection &&
        this.map.kind !== "text" &&
        this.map.topics.length > 1 &&
        !this.coloring.hidesLabels &&
        createElement("span", null, `%: share of ${this.against ? "each" : "them"} in a group`),
      (this.hasHits || (this.matches && !state.map)) && renderLegendKey(readTheme().foreground, "Hit"),
      this.open && renderLegendKey(OPEN_DOCUMENT_COLOR, `This ${metadata.info.noun}`),
      (this.lattice.getLayerStats(view.layer).hasEmpty || (metadata.info.maps.length > 1 && !state.map)) &&
        renderLegendKey("", "No data", "cross"),
    ];
  }

  selectNodes(nodes, layer, isAdditive) {
    if (!nodes.length) return navigateTo(NO_SELECTION);
    const previous = state.sel;
    const isCurrent = previous?.revision === getMapInfo(this.map.name).revision && previous.layer <= this.depth;
    if (!(isAdditive && previous?.nodes && previous.map === this.map.name && isCurrent)) {
      return this.selectCriteria({ map: this.map.name, layer, nodes }, isAdditive);
    }
    const finerLayer = Math.max(layer, previous.layer);
    const [selectedNodes, toggledNodes] = [
      new Set(this.lattice.getDescendants(previous.nodes, previous.layer, finerLayer)),
      this.lattice.getDescendants(nodes, layer, finerLayer),
    ];
    const isRemoval = toggledNodes.every((node) => selectedNodes.has(node));
    for (const node of toggledNodes) selectedNodes[isRemoval ? "delete" : "add"](node);
    navigateTo(
      selectedNodes.size
        ? buildSelectionState({ map: this.map.name, layer: finerLayer, nodes: [...selectedNodes] })
        : NO_SELECTION,
    );
  }

  selectCriteria(criteria, isAdditive) {
    const clause = combineCriteria(criteria, this.period);
    navigateTo(
      buildSelectionState(isAdditive && state.sel ? { any: [...(state.sel.any ?? [state.sel]), clause] } : clause),
    );
  }
}
