// Greedy label placement in priority order. A label that would overlap an earlier one is dropped.

import { createElement } from "./dom.js";

const measuringContext = document.createElement("canvas").getContext("2d");
const widthCache = new Map();

export function measureTextWidth(text, fontSize, weight) {
  const key = `${weight} ${fontSize} ${text}`;
  if (!widthCache.has(key)) {
    measuringContext.font = `${weight} ${fontSize}px ${getComputedStyle(document.body).fontFamily}`;
    widthCache.set(key, measuringContext.measureText(text).width);
  }
  return widthCache.get(key);
}

/** Wrap `text` into lines of about `width` pixels, preferring breaks after commas. */
export function wrapText(text, width, fontSize, weight) {
  const fitsWidth = (line, tolerance = 1) => measureTextWidth(line, fontSize, weight) <= width * tolerance;
  const pieces = text
    .split(/(?<=,) /)
    .flatMap((piece) => (fitsWidth(piece, text === piece ? 1.1 : 1.8) ? piece : piece.split(/(?<!=) (?!=)/)));
  const lines = [];
  for (const piece of pieces) {
    if (lines.length && fitsWidth(`${lines.at(-1)} ${piece}`)) lines.push(`${lines.pop()} ${piece}`);
    else lines.push(piece);
  }
  return lines;
}

export class LabelLayer {
  element = createElement(".labels", { "aria-hidden": "true" });
  placedLabels = new Map();

  /** Return the clickable label that contains the element `target`, or null. */
  findClickableLabel(target) {
    const label = this.placedLabels.get(target.closest(".label"));
    return label?.onClick ? label : null;
  }

  /**
   * A candidate has x and y in pixels, size, weight, kind, and `variants`: lists of lines, from longest
   * to shortest. `onClick`, `color` and `maxShift` (in pixels) are optional.
   * Each placed candidate is assigned a `box`.
   */
  placeLabels(candidates, view) {
    const bounds = [
      Math.max(0, view.left) + 5,
      Math.max(0, view.top) + 5,
      Math.min(view.canvasWidth, view.left + view.width) - 5,
      Math.min(view.canvasHeight, view.top + view.height) - 5,
    ];
    const occupiedBoxes = [];
    this.placedLabels = new Map();
    for (const label of candidates) {
      if (!(label.x >= 0 && label.x <= view.canvasWidth && label.y >= 0 && label.y <= view.canvasHeight)) continue;
      const placement = label.kind === "obstacle" ? { box: label.box } : findPlacement(label, bounds, occupiedBoxes);
      if (!placement) continue;
      occupiedBoxes.push((label.box = placement.box));
      if (placement.lines) this.placedLabels.set(renderLabel(label, placement), label);
    }
    this.element.replaceChildren(...this.placedLabels.keys());
  }
}

function findPlacement(label, bounds, occupiedBoxes) {
  const [gapX, gapY] = label.gap ?? [8, 3];
  const maxShift = label.maxShift ?? 0;
  const shifts = maxShift
    ? [
        [0, 0],
        [0, -0.5],
        [0, 0.5],
        [-0.6, 0],
        [0.6, 0],
        [0, -1],
        [0, 1],
      ]
    : [[0, 0]];
  for (const lines of label.variants) {
    const width = Math.ceil(Math.max(...lines.map((line) => measureTextWidth(line, label.size, label.weight))));
    const height = lines.length * getLineHeight(label);
    if (width > bounds[2] - bounds[0] || height > bounds[3] - bounds[1]) continue;
    for (const [dx, dy] of shifts) {
      const left = Math.max(bounds[0], Math.min(bounds[2] - width, label.x + dx * maxShift - width / 2));
      const top = Math.max(bounds[1], Math.min(bounds[3] - height, label.y + dy * maxShift - height / 2));
      const box = [left, top, left + width, top + height];
      const isDisjoint = (other) =>
        box[0] >= other[2] + gapX ||
        other[0] >= box[2] + gapX ||
        box[1] >= other[3] + gapY ||
        other[1] >= box[3] + gapY;
      if (occupiedBoxes.every(isDisjoint)) return { box, lines };
    }
  }
  return null;
}

const getLineHeight = (label) => Math.ceil(label.size * 1.15);

function renderLabel(label, { box, lines }) {
  const style = {
    left: `${box[0]}px`,
    top: `${box[1]}px`,
    width: `${box[2] - box[0]}px`,
    "font-size": `${label.size}px`,
    "font-weight": label.weight,
    "line-height": `${getLineHeight(label)}px`,
    "--item-color": label.color ?? "",
  };
  return createElement(`.label.${label.kind}${label.onClick ? ".clickable" : ""}`, { style }, lines.join("\n"));
}
