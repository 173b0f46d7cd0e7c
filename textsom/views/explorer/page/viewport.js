// A canvas viewport onto a square lattice: camera, pointer and keyboard handling.
// Drawing is delegated to the scene.

import { announceText, createElement, setChildren } from "./dom.js";
import { LabelLayer } from "./label_placement.js";

const DRAG_THRESHOLD_PX = 5;
const ARROW_KEY_OFFSETS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * A scene has depth, chooseLayer(view), paintMap(context, view), getLabels(view), describeNode(node, layer)
 * and selectNodes(nodes, layer, isAdditive). A view has the map's box in pixels: left, top, width and height.
 */
export class Viewport {
  camera = { x: 0.5, y: 0.5, zoom: 1 };
  tool = "select";
  pointers = new Map();

  constructor(name, { isZoomable, onCameraChange, onDraw }) {
    Object.assign(this, { isZoomable, onCameraChange, onDraw });
    this.canvas = createElement("canvas");
    this.labels = new LabelLayer();
    this.selectionBox = createElement(".box", { hidden: true });
    this.cursorRing = createElement(".ring", { hidden: true });
    this.tooltip = createElement(".tip", { hidden: true });
    const props = {
      tabIndex: 0,
      role: "application",
      "aria-label": `${name}. Arrow keys move, Enter selects${isZoomable ? ", plus and minus zoom" : ""}.`,
      onpointerdown: (event) => this.handlePointerDown(event),
      onpointermove: (event) => this.handlePointerMove(event),
      onpointerup: (event) => this.handlePointerUp(event),
      onpointercancel: (event) => this.handlePointerUp(event, true),
      onpointerleave: () => this.highlightCell(null),
      onblur: () => this.highlightCell(null),
      oncontextmenu: (event) => isZoomable && event.preventDefault(),
      onkeydown: (event) => this.handleKeyDown(event),
    };
    this.element = createElement(
      isZoomable ? ".viewport.zoomable" : ".viewport",
      props,
      this.canvas,
      this.cursorRing,
      this.labels.element,
      this.selectionBox,
      this.tooltip,
    );
    if (isZoomable) this.element.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    new ResizeObserver(() => this.redraw()).observe(this.element);
  }

  setScene(scene) {
    this.scene = scene;
    this.redraw();
  }

  redraw = () => {
    this.animationFrameId ??= requestAnimationFrame(() => {
      this.animationFrameId = null;
      if (this.scene && this.element.clientWidth) this.drawFrame();
    });
  };

  computeView() {
    const { clientWidth: canvasWidth, clientHeight: canvasHeight } = this.element;
    const margin = 2;
    // Allow a limited aspect ratio distortion, which fills the window and leaves more space for labels.
    const baseSize = [
      Math.min(canvasWidth - margin, (canvasHeight - margin) * 1.5),
      Math.min(canvasHeight - margin, (canvasWidth - margin) * 1.25),
    ];
    const camera = this.camera;
    camera.zoom = clamp(camera.zoom, 1, Math.max(2, (2 ** this.scene.depth * 220) / baseSize[0]));
    const [width, height] = baseSize.map((size) => size * camera.zoom);
    const panRange = [(canvasWidth - margin) / width, (canvasHeight - margin) / height].map((visibleFraction) =>
      Math.max(0, (1 - visibleFraction) / 2),
    );
    camera.x = clamp(camera.x, 0.5 - panRange[0], 0.5 + panRange[0]);
    camera.y = clamp(camera.y, 0.5 - panRange[1], 0.5 + panRange[1]);
    const view = {
      canvasWidth,
      canvasHeight,
      width,
      height,
      zoom: camera.zoom,
      left: canvasWidth / 2 - camera.x * width,
      top: canvasHeight / 2 - camera.y * height,
    };
    view.layer = this.scene.chooseLayer(view);
    view.side = 2 ** view.layer;
    return (this.view = view);
  }

  drawFrame() {
    const view = this.computeView();
    const pixelRatio = devicePixelRatio;
    Object.assign(this.canvas, {
      width: Math.round(view.canvasWidth * pixelRatio),
      height: Math.round(view.canvasHeight * pixelRatio),
    });
    const context = this.canvas.getContext("2d");
    context.scale(pixelRatio, pixelRatio);
    this.scene.paintMap(context, view);
    this.labels.placeLabels(this.scene.getLabels(view), view);
    this.element.dataset.layer = view.layer;
    this.onDraw?.(view);
  }

  zoomBy(factor, [x, y] = [this.view.canvasWidth / 2, this.view.canvasHeight / 2]) {
    const before = this.computeView();
    this.camera.zoom *= factor;
    const after = this.computeView();
    this.camera.x = (x - before.left) / before.width + (after.canvasWidth / 2 - x) / after.width;
    this.camera.y = (y - before.top) / before.height + (after.canvasHeight / 2 - y) / after.height;
    this.handleCameraChange();
  }

  panBy(dx, dy) {
    this.camera.x -= dx / this.view.width;
    this.camera.y -= dy / this.view.height;
    this.handleCameraChange();
  }

  handleCameraChange() {
    this.computeView();
    this.highlightCell(null);
    this.redraw();
    clearTimeout(this.moveTimer);
    this.moveTimer = setTimeout(() => this.element.isConnected && this.onCameraChange?.(this.camera), 200);
  }

  getPointerPosition(event) {
    const box = this.element.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  /** Return the label or pin under the pointer. It receives the click instead of the node. */
  findClickTarget(event) {
    return this.labels.findClickableLabel(event.target) ?? this.scene.findClickTarget?.(this.getPointerPosition(event));
  }

  getCellAt([x, y]) {
    const { left, top, width, height, side } = this.view;
    return [Math.floor(((x - left) / width) * side), Math.floor(((y - top) / height) * side)];
  }

  getNodesBetween(first, last) {
    const { side } = this.view;
    const getRange = (axis) => [
      Math.max(0, Math.min(first[axis], last[axis])),
      Math.min(side - 1, Math.max(first[axis], last[axis])),
    ];
    const [[x0, x1], [y0, y1]] = [getRange(0), getRange(1)];
    const nodes = [];
    for (let y = y0; y <= y1; y++) for (let x = x0; x <= x1; x++) nodes.push(y * side + x);
    return nodes;
  }

  handleWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    if (this.view)
      this.zoomBy(Math.exp(-clamp(pixels * (event.ctrlKey ? 0.01 : 0.003), -0.7, 0.7)), this.getPointerPosition(event));
  }

  handlePointerDown(event) {
    if (!this.view) return;
    const position = this.getPointerPosition(event);
    const isPan = this.pointers.size > 0 || (this.isZoomable && (this.tool === "move" || event.button > 0));
    if (event.button > 0 && !isPan) return;
    this.pointers.set(event.pointerId, position);
    this.selectionBox.hidden = true; // A second finger turns a selection drag into a pinch.
    const label = this.findClickTarget(event);
    this.drag = { from: position, isPan, label, hasStarted: this.pointers.size > 1 || event.button > 0 };
    this.element.setPointerCapture(event.pointerId);
  }

  handlePointerMove(event) {
    if (!this.view) return;
    const position = this.getPointerPosition(event);
    const previousPosition = this.pointers.get(event.pointerId);
    if (!previousPosition || !this.drag) {
      const isClickable = this.element.classList.toggle("clickable", Boolean(this.findClickTarget(event)));
      return this.highlightCell(isClickable ? null : this.getCellAt(position));
    }
    const otherPointer = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    const computeDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    this.pointers.set(event.pointerId, position);
    this.drag.hasStarted ||= computeDistance(position, this.drag.from) > DRAG_THRESHOLD_PX;
    if (!this.drag.hasStarted) return;
    if (otherPointer)
      return (
        this.isZoomable &&
        this.zoomBy(
          computeDistance(position, otherPointer) / (computeDistance(previousPosition, otherPointer) || 1),
          otherPointer,
        )
      );
    if (this.drag.isPan) return this.panBy(position[0] - previousPosition[0], position[1] - previousPosition[1]);
    this.highlightCell(null);
    const [x, y] = this.drag.from;
    positionElement(
      this.selectionBox,
      Math.min(x, position[0]),
      Math.min(y, position[1]),
      Math.abs(position[0] - x),
      Math.abs(position[1] - y),
    );
  }

  handlePointerUp(event, cancelled) {
    const drag = this.drag;
    this.pointers.delete(event.pointerId);
    this.selectionBox.hidden = true;
    if (!this.pointers.size) this.drag = null;
    if (!drag || cancelled || (drag.hasStarted && drag.isPan)) return;
    const isAdditive = event.shiftKey || event.metaKey || event.ctrlKey;
    if (!drag.hasStarted && drag.label) return drag.label.onClick(isAdditive);
    const nodes = this.getNodesBetween(this.getCellAt(drag.from), this.getCellAt(this.getPointerPosition(event)));
    this.scene.selectNodes(nodes, this.view.layer, isAdditive);
  }

  handleKeyDown(event) {
    if (!this.view || event.altKey || event.ctrlKey || event.metaKey) return;
    const { side, canvasWidth, canvasHeight } = this.view;
    const cell =
      this.cell ??
      this.getCellAt(this.anchor ?? [canvasWidth / 2, canvasHeight / 2]).map((coordinate) =>
        clamp(coordinate, 0, side - 1),
      );
    const zoom = { "+": 2, "=": 2, "-": 0.5, 0: 1e-9 }[event.key];
    if (ARROW_KEY_OFFSETS[event.key]) {
      this.moveCursor(
        cell.map((coordinate, axis) => clamp(coordinate + ARROW_KEY_OFFSETS[event.key][axis], 0, side - 1)),
      );
    } else if (event.key === "Enter" || event.key === " ") {
      this.scene.selectNodes(this.getNodesBetween(cell, cell), this.view.layer, event.shiftKey);
    } else if (zoom && this.isZoomable) {
      this.anchor = this.getCellCenter(cell);
      this.zoomBy(zoom, this.anchor);
    } else return;
    event.preventDefault();
  }

  getCellCenter([x, y]) {
    const { left, top, width, height, side } = this.view;
    return [left + ((x + 0.5) * width) / side, top + ((y + 0.5) * height) / side];
  }

  /** Move the keyboard cursor to `cell`, and pan to keep it visible. */
  moveCursor(cell) {
    const [x, y] = this.getCellCenter(cell);
    const [dx, dy] = [clamp(x, 60, this.view.canvasWidth - 60) - x, clamp(y, 60, this.view.canvasHeight - 60) - y];
    if (this.isZoomable && (dx || dy)) this.panBy(dx, dy);
    this.highlightCell(cell);
    announceText(`Row ${cell[1] + 1}, column ${cell[0] + 1}. ${this.tooltip.innerText}`);
  }

  /** Outline `cell` and show its tooltip. A null `cell` hides both. */
  highlightCell(cell) {
    const [node] = cell ? this.getNodesBetween(cell, cell) : [];
    this.cell = node === undefined ? null : cell;
    this.cursorRing.hidden = this.tooltip.hidden = !this.cell;
    if (!this.cell) return;
    const { canvasWidth, canvasHeight, width, height, side, layer } = this.view;
    const [[x, y], cellWidth, cellHeight] = [this.getCellCenter(cell), width / side, height / side];
    positionElement(this.cursorRing, x - cellWidth / 2, y - cellHeight / 2, cellWidth, cellHeight);
    const refreshTooltip = () => this.cell === cell && this.highlightCell(cell);
    const { offsetWidth, offsetHeight } = setChildren(
      this.tooltip,
      this.scene.describeNode(node, layer, refreshTooltip),
    );
    const tooltipTop = y + cellHeight / 2 + 6;
    this.tooltip.style.left = `${clamp(x - offsetWidth / 2, 2, canvasWidth - offsetWidth - 2)}px`;
    this.tooltip.style.top = `${Math.max(2, tooltipTop + offsetHeight < canvasHeight ? tooltipTop : y - cellHeight / 2 - 6 - offsetHeight)}px`;
  }
}

function positionElement(element, left, top, width, height) {
  element.hidden = false;
  for (const [name, size] of Object.entries({ left, top, width, height })) element.style[name] = `${size}px`;
}
