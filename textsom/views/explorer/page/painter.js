// Canvas drawing primitives for topic regions and node marks, and colour scales.

import { measureTextWidth } from "./label_placement.js";
import { metadata } from "./state.js";

const FULL_CIRCLE = 2 * Math.PI;

/** Return the finest layer with at most `side` nodes per side. */
export const computeLayerForSide = (side) => Math.floor(Math.log2(Math.max(1, side)));

/** Read the theme colours from CSS, which follows the preferred colour scheme. */
export function readTheme() {
  const style = getComputedStyle(document.body);
  const readProperty = (name) => style.getPropertyValue(`--${name}`).trim();
  return {
    foreground: readProperty("foreground"),
    background: readProperty("background"),
    faint: readProperty("faint"),
    line: readProperty("line"),
    surface: readProperty("surface"),
    accentSurface: readProperty("accent-surface"),
    font: style.fontFamily,
  };
}

/** Return the colour scales. In dark mode, low and neutral values also blend into the background. */
export function getColorScales() {
  const { sequential, diverging } = metadata.info.palette;
  if (!matchMedia("(prefers-color-scheme: dark)").matches) return { sequential, diverging };
  return {
    sequential: ["#1F2A44", ...sequential.slice(2, -1).reverse()],
    diverging: ["#8EC4E8", "#4A88B8", "#2F4C66", "#30353D", "#6B4636", "#C26B48", "#FFA47D"],
  };
}

/** Interpolate linearly between hex colour `stops` at `position` in [0, 1]. */
export function interpolateColor(stops, position) {
  const scaledPosition = Math.max(0, Math.min(1, position)) * (stops.length - 1);
  const stopIndex = Math.min(Math.floor(scaledPosition), stops.length - 2);
  const parseChannel = (stop, start) => parseInt(stop.slice(start, start + 2), 16);
  const channels = [1, 3, 5].map((start) => {
    const [from, to] = [parseChannel(stops[stopIndex], start), parseChannel(stops[stopIndex + 1], start)];
    return Math.round(from + (to - from) * (scaledPosition - stopIndex));
  });
  return `rgb(${channels.join(" ")})`;
}

/** Yield each visible node of `layer`, with its centre and size in pixels. */
export function* iterateVisibleCells(view, layer = view.layer) {
  const side = 2 ** layer;
  const [width, height] = [view.width / side, view.height / side];
  const getVisibleRange = (start, size, limit) => [
    Math.max(0, Math.floor(-start / size)),
    Math.min(side, Math.ceil((limit - start) / size)),
  ];
  const [[x0, x1], [y0, y1]] = [
    getVisibleRange(view.left, width, view.canvasWidth),
    getVisibleRange(view.top, height, view.canvasHeight),
  ];
  for (let row = y0; row < y1; row++) {
    for (let column = x0; column < x1; column++) {
      yield {
        node: row * side + column,
        x: view.left + (column + 0.5) * width,
        y: view.top + (row + 0.5) * height,
        width,
        height,
      };
    }
  }
}

export class CanvasPainter {
  constructor(context, view) {
    Object.assign(this, { context, view, theme: readTheme() });
    context.lineJoin = "round";
  }

  /** Clip subsequent drawing to the map's rounded frame. */
  clipToFrame() {
    const { context, view } = this;
    context.beginPath();
    context.roundRect(view.left, view.top, view.width, view.height, 8);
    context.clip();
  }

  toScreenPath(shape, side = 1) {
    const { left, top, width, height } = this.view;
    const path = new Path2D();
    path.addPath(shape, new DOMMatrix([width / side, 0, 0, height / side, left, top]));
    return path;
  }

  fill(color, alpha = 1, ...path) {
    Object.assign(this.context, { fillStyle: color, globalAlpha: alpha });
    this.context.fill(...path);
  }

  stroke(color, width, alpha = 1, ...path) {
    Object.assign(this.context, { strokeStyle: color, lineWidth: width, globalAlpha: alpha });
    this.context.stroke(...path);
  }

  /** Return the radius of a dot whose area is `proportion` of the maximum. */
  computeRadius(cell, proportion) {
    return Math.max(1, Math.min(Math.min(cell.width, cell.height) * 0.42, 56) * Math.sqrt(Math.min(1, proportion)));
  }

  drawDot({ x, y }, radius, color, alpha) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, FULL_CIRCLE);
    this.fill(color, alpha);
  }

  drawPie({ x, y }, radius, proportions, colors) {
    let angle = -FULL_CIRCLE / 4;
    proportions.forEach((proportion, index) => {
      if (!proportion) return;
      this.context.beginPath();
      this.context.moveTo(x, y);
      this.context.arc(x, y, radius, angle, (angle += proportion * FULL_CIRCLE));
      this.fill(colors[index]);
    });
  }

  drawTile({ x, y, width, height }, scale, color, alpha) {
    const gap = Math.min(4, Math.min(width, height) * 0.08);
    const [tileWidth, tileHeight] = [(width - gap) * scale, (height - gap) * scale];
    this.context.beginPath();
    this.context.roundRect(
      x - tileWidth / 2,
      y - tileHeight / 2,
      tileWidth,
      tileHeight,
      Math.min(6, tileHeight * 0.18),
    );
    this.fill(color, alpha);
  }

  /** Draw the mark of a node without data, which is distinct from every value's mark. */
  drawCross({ x, y, width, height }) {
    const armLength = Math.min(3, Math.min(width, height) * 0.13);
    this.context.beginPath();
    for (const sign of [-1, 1]) {
      this.context.moveTo(x - armLength, y - sign * armLength);
      this.context.lineTo(x + armLength, y + sign * armLength);
    }
    this.stroke(this.theme.faint, 1, 0.7);
  }

  /** Draw one bar per item, with `heights` in [0, 1]. `names` are drawn only if all of them fit. */
  drawBars(cell, heights, getColor, alpha, names) {
    const [width, height] = [Math.min(cell.width * 0.76, heights.length * 30), Math.min(cell.height * 0.68, 110)];
    const step = width / heights.length;
    const [left, base] = [cell.x - width / 2, cell.y + height / 2];
    const addBar = (index, proportion) =>
      this.context.rect(left + (index + 0.1) * step, base, step * 0.8, -Math.max(1, proportion * height));
    this.context.beginPath();
    heights.forEach((_, index) => addBar(index, 1));
    this.fill(this.theme.background, 0.55);
    heights.forEach((proportion, index) => {
      if (proportion === null) return;
      this.context.beginPath();
      addBar(index, proportion);
      this.fill(getColor(index), alpha);
    });
    if (cell.height < 100 || names.some((name) => measureTextWidth(name, 11, 400) > step - 2)) return;
    names.forEach((name, index) =>
      this.drawText(name, left + (index + 0.5) * step, base + 10, 400, this.theme.foreground),
    );
  }

  drawText(text, x, y, weight, color) {
    const font = `${weight} 11px ${this.theme.font}`;
    Object.assign(this.context, {
      font,
      textAlign: "center",
      textBaseline: "middle",
      fillStyle: color,
      globalAlpha: 1,
    });
    this.context.fillText(text, x, y);
  }

  /** Draw the boundary of a set of `nodes` of `layer`. */
  drawOutline(nodes, layer) {
    const [side, nodeSet, edges] = [2 ** layer, new Set(nodes), new Path2D()];
    for (const node of nodeSet) {
      const [x, y] = [node % side, Math.floor(node / side)];
      const sides = [
        [!nodeSet.has(node - side), x, y, x + 1, y],
        [!nodeSet.has(node + side), x, y + 1, x + 1, y + 1],
        [x === 0 || !nodeSet.has(node - 1), x, y, x, y + 1],
        [x === side - 1 || !nodeSet.has(node + 1), x + 1, y, x + 1, y + 1],
      ];
      for (const [isBoundary, x0, y0, x1, y1] of sides) {
        if (!isBoundary) continue;
        edges.moveTo(x0, y0);
        edges.lineTo(x1, y1);
      }
    }
    this.context.lineCap = "round";
    this.stroke(this.theme.foreground, 2, 1, this.toScreenPath(edges, side));
  }

  /** Draw a hit's pin, with its rank if it has one. */
  drawPin(pin, color) {
    const { rank } = pin;
    this.drawDot(pin, pin.radius, color);
    this.stroke(this.theme.background, rank ? 2 : 1.2);
    if (rank) this.drawText(rank, pin.x, pin.y + 0.5, 700, this.theme.background);
  }
}
