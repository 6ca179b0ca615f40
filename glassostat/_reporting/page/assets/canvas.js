// Draws nodes and edges in Bokeh's plot, which pans and zooms. A scale is in pixels per layout unit.

const MAX_SCALE = 200;
const MAX_FITTED_SCALE = 85;
const FIT_MARGIN = 0.7; // in layout units, for a self-loop
const FIT_PADDING = [100, 50]; // pixels of the width and of the height, for labels
const REDRAW_DELAY = 60; // milliseconds after the last change of the view
const MIN_DIAMETER_BOUNDS = [3, 8]; // pixels; between them, distant nodes nearly touch
const MIN_DIAMETER_PER_SCALE = 0.7;
const MIN_EMPHASIZED_DIAMETER = 11;
const MARKED_OUTLINE_WIDTH = 2;
const DIAMETER_PER_OUTLINE_WIDTH = 14;
const HIT_TOLERANCE = 7; // pixels from a node's centre
const DIMMED_NODE_OPACITY = 0.25;
const DIMMED_EDGE_FACTOR = 0.2;
const MIN_EMPHASIZED_OPACITY = 0.75;
const MIN_EMPHASIZED_WIDTH = 1.2;
const MAX_UNFADED_NODE_COUNT = 200; // among more nodes, long edges are fainter
const MIN_EDGE_WIDTH = 0.5;
const EDGE_WIDTH_PER_SCALE = 0.13;
const ADDED_WIDTH_BOUNDS = [1.5, 9];
const LABEL_FONT = "12px sans-serif";
const LABEL_HEIGHT = 14;
const MAX_LABEL_LENGTH = 24;
const MAX_LABEL_COUNT = 200;
const MIN_SCALE_FOR_ALL_LABELS = 40; // below it, only hubs are labelled
const HUB_LABEL_COUNT = 20;

class NetworkCanvas {
  constructor(element, bokehDocument, diagram, onRedraw) {
    Object.assign(this, { element, bokehDocument, diagram, onRedraw });
    const { x_range, y_range } = bokehDocument.get_model_by_name("plot");
    this.ranges = [x_range, y_range];
    const context = document.createElement("canvas").getContext("2d");
    context.font = LABEL_FONT;
    this.labelTexts = diagram.names.map((name) => {
      const characters = [...name.replace(/\s+/g, " ")];
      const suffix = characters.length > MAX_LABEL_LENGTH ? "…" : "";
      return characters.slice(0, MAX_LABEL_LENGTH).join("") + suffix;
    });
    this.labelWidths = this.labelTexts.map((text) => context.measureText(text).width);
    this.size = this.measureSize();
    for (const range of this.ranges) range.change.connect(() => this.scheduleRedraw());
    new ResizeObserver(() => this.keepAspectRatio()).observe(element);
  }

  measureSize() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  get scale() {
    return this.size[0] / (this.ranges[0].end - this.ranges[0].start);
  }

  get center() {
    return this.ranges.map(({ start, end }) => (start + end) / 2);
  }

  setView(center, scale) {
    this.ranges.forEach((range, axis) => {
      const halfSpan = this.size[axis] / Math.min(scale, MAX_SCALE) / 2;
      const min_interval = this.size[axis] / MAX_SCALE;
      range.setv({ start: center[axis] - halfSpan, end: center[axis] + halfSpan, min_interval });
    });
  }

  keepAspectRatio() {
    const size = this.measureSize();
    if (!size[0] || !size[1]) return;
    const scale = this.scale * Math.min(size[0], size[1]) / Math.min(...this.size);
    this.size = size;
    this.setView(this.center, scale);
  }

  zoomBy(factor) {
    this.setView(this.center, this.scale * factor);
  }

  fitNodes(nodes) {
    if (!nodes.length) return;
    const limits = [0, 1].map((axis) => {
      const values = nodes.map((node) => this.diagram.positions[node][axis]);
      return [Math.min(...values) - FIT_MARGIN, Math.max(...values) + FIT_MARGIN];
    });
    const scales = limits.map(
      ([lower, upper], axis) => (this.size[axis] - FIT_PADDING[axis]) / (upper - lower),
    );
    const center = limits.map(([lower, upper]) => (lower + upper) / 2);
    this.setView(center, Math.min(...scales, MAX_FITTED_SCALE));
  }

  toPixels(node) {
    const [x, y] = this.diagram.positions[node];
    return [(x - this.ranges[0].start) * this.scale, (this.ranges[1].end - y) * this.scale];
  }

  isInView(node) {
    return this.toPixels(node).every((value, axis) => value >= 0 && value <= this.size[axis]);
  }

  // Returns the drawn node at a position in pixels, or null.
  findNode(x, y) {
    let nearestNode = null;
    let minDistance = Math.max(this.diagram.radius * this.scale, HIT_TOLERANCE);
    for (const node of this.scene.nodes) {
      const [nodeX, nodeY] = this.toPixels(node);
      const distance = Math.hypot(nodeX - x, nodeY - y);
      if (distance < minDistance) [nearestNode, minDistance] = [node, distance];
    }
    return nearestNode;
  }

  computeEdgeWidth(weight) {
    const addedWidth = clamp(EDGE_WIDTH_PER_SCALE * this.scale, ...ADDED_WIDTH_BOUNDS);
    return MIN_EDGE_WIDTH + (addedWidth * Math.abs(weight)) / this.diagram.maxWeight;
  }

  // A scene has a `network`; the indices of its `edges` and of the `nodes` to draw, in the order of
  // their labels' priority; the `selected` node or null; and a set of `emphasized` nodes or null.
  setScene(scene) {
    this.scene = scene;
    this.redraw();
  }

  scheduleRedraw() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.redraw(), REDRAW_DELAY);
  }

  redraw() {
    this.drawEdges();
    this.drawNodes(this.drawLabels());
    this.onRedraw();
  }

  // `columns` has a function of an item for each column of the layer's data source.
  setLayer(name, items, columns) {
    const entries = Object.entries(columns).map(([key, getValue]) => [key, items.map(getValue)]);
    this.bokehDocument.get_model_by_name(name).data = Object.fromEntries(entries);
  }

  drawEdges() {
    const { network, edges, nodes, selected, emphasized } = this.scene;
    const { weights, curves, arrowheads, sources, targets } = network;
    const isCrowded = nodes.length > MAX_UNFADED_NODE_COUNT;
    const isSelected = (edge) => sources[edge] === selected || targets[edge] === selected;
    const alpha = (edge) => {
      const opacity = network.unfadedOpacities[edge];
      if (isSelected(edge)) return Math.max(opacity, MIN_EMPHASIZED_OPACITY);
      const isDimmed = emphasized || !(this.isInView(sources[edge]) || this.isInView(targets[edge]));
      return (isCrowded ? network.opacities[edge] : opacity) * (isDimmed ? DIMMED_EDGE_FACTOR : 1);
    };
    const lineColumns = {
      xs: (edge) => curves[edge][0],
      ys: (edge) => curves[edge][1],
      width: (edge) =>
        Math.max(this.computeEdgeWidth(weights[edge]), isSelected(edge) ? MIN_EMPHASIZED_WIDTH : 0),
      alpha,
    };
    this.setLayer("positive", edges.filter((edge) => weights[edge] >= 0), lineColumns);
    this.setLayer("negative", edges.filter((edge) => weights[edge] < 0), lineColumns);
    const style = getComputedStyle(this.element);
    const colors = ["--positive", "--negative"].map((name) => style.getPropertyValue(name).trim());
    this.setLayer("arrowheads", network.isDirected ? edges : [], {
      xs: (edge) => arrowheads[edge][0],
      ys: (edge) => arrowheads[edge][1],
      color: (edge) => colors[Number(weights[edge] < 0)],
      alpha,
    });
  }

  computeDiameter(node) {
    const minDiameter = this.scene.emphasized?.has(node)
      ? MIN_EMPHASIZED_DIAMETER
      : clamp(MIN_DIAMETER_PER_SCALE * this.scale, ...MIN_DIAMETER_BOUNDS);
    return Math.max(2 * this.diagram.radius * this.scale, minDiameter);
  }

  // The outline of a labelled node is wider if only `hubs` have labels.
  drawNodes(hubs) {
    const { nodes, selected, emphasized } = this.scene;
    const { positions, groupCodes, groupColors } = this.diagram;
    this.setLayer("nodes", [...nodes].reverse(), {
      x: (node) => positions[node][0],
      y: (node) => positions[node][1],
      size: (node) => this.computeDiameter(node),
      color: (node) => groupColors.at(groupCodes[node]),
      alpha: (node) => (!emphasized || emphasized.has(node) ? 1 : DIMMED_NODE_OPACITY),
      outline: (node) => {
        if (node === selected || hubs.has(node)) return MARKED_OUTLINE_WIDTH;
        return Math.min(this.computeDiameter(node) / DIAMETER_PER_OUTLINE_WIDTH, 1);
      },
    });
  }

  // Labels are inside the nodes if all fit. Otherwise each is below or above its node, or is left
  // out if it would cover an earlier one. Returns the set of hubs, if only those are labelled.
  drawLabels() {
    const { nodes, emphasized } = this.scene;
    const candidates = nodes.filter(
      (node) => this.isInView(node) && (!emphasized || emphasized.has(node)),
    );
    const fitsInside = (node) =>
      Math.hypot(this.labelWidths[node], LABEL_HEIGHT) < this.computeDiameter(node);
    const areInside = candidates.every(fitsInside);
    const isCrowded = candidates.length > MAX_LABEL_COUNT && this.scale < MIN_SCALE_FOR_ALL_LABELS;
    const labels = [];
    for (const node of candidates) {
      if (labels.length === (isCrowded ? HUB_LABEL_COUNT : MAX_LABEL_COUNT)) break;
      const [x, y] = this.toPixels(node);
      const width = this.labelWidths[node];
      const distance = areInside ? 0 : (this.computeDiameter(node) + LABEL_HEIGHT) / 2 + 2;
      const overlaps = (offset) => (other) =>
        Math.abs(other.x - x) < (other.width + width) / 2 + 2 &&
        Math.abs(other.y - y - offset) < LABEL_HEIGHT;
      const offset = [distance, -distance].find((value) => !labels.some(overlaps(value)));
      if (offset !== undefined) labels.push({ node, x, y: y + offset, width, offset });
    }
    this.setLayer("labels", labels, {
      x: ({ node }) => this.diagram.positions[node][0],
      y: ({ node }) => this.diagram.positions[node][1],
      text: ({ node }) => this.labelTexts[node],
      offset: ({ offset }) => offset,
      backing: () => (areInside ? 0 : 0.8),
    });
    return new Set(isCrowded ? labels.map(({ node }) => node) : []);
  }
}
