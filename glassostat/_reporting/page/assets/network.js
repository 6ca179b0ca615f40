// The controls of the network: its tabs, search, filters, selection and legend.

const ZOOM_FACTOR = 1.6;
const MAX_LISTED_MATCHES = 8;
const MAX_CLICK_DISTANCE = 4; // pixels; a pointer that moves further pans the view
const TOOLTIP_OFFSET = 14;
const THRESHOLD_STEP = 0.005;
const KEY_FRACTIONS = [1, 0.5, 0.2]; // of the strongest weight

class NetworkExplorer {
  constructor(diagram, bokehDocument) {
    this.diagram = diagram;
    this.network = diagram.networks[0];
    this.selected = null;
    this.matches = null;
    this.searchTexts = diagram.names.map((name, node) =>
      `${name}\n${diagram.descriptions?.[node] ?? ""}`.toLowerCase(),
    );
    this.canvas = new NetworkCanvas(getElement("canvas"), bokehDocument, diagram, () =>
      this.renderEdgeKey(),
    );
    this.createTabs();
    this.createLegend();
    this.connectControls();
    this.connectPointer();
    this.update({ fitsView: true });
  }

  createTabs() {
    const { networks } = this.diagram;
    if (networks.length < 2) return;
    const tabs = networks.map((network) =>
      createElement("button", { role: "tab", ariaSelected: network === this.network }, [network.title]),
    );
    tabs.forEach((tab, index) => {
      tab.onclick = () => {
        for (const other of tabs) other.ariaSelected = other === tab;
        this.network = networks[index];
        this.update();
      };
    });
    getElement("tabs").append(...tabs);
  }

  createLegend() {
    const { groupLabels, groupCodes } = this.diagram;
    const sizes = groupLabels.map(() => 0);
    for (const code of groupCodes) if (code >= 0) sizes[code] += 1;
    const entries = groupLabels.map((label, code) => {
      getElement("group").append(createElement("option", { value: code }, [label]));
      return this.createEntry(code, label, formatCount(sizes[code]), () => {
        const select = getElement("group");
        select.value = select.value === String(code) ? "" : code;
        select.dispatchEvent(new Event("change"));
      });
    });
    this.edgeKey = createElement("div");
    getElement("legend").append(this.edgeKey, createElement("div", { id: "groups" }, entries));
  }

  createEntry(groupCode, label, value, onclick) {
    const swatch = createElement("span", { className: "swatch" });
    swatch.style.background = this.diagram.groupColors.at(groupCode);
    return createElement("button", { className: "entry link", onclick }, [
      swatch,
      createElement("span", {}, [label]),
      createElement("span", { className: "value" }, [value]),
    ]);
  }

  createNodeEntry(node, prefix = "", value = "") {
    const { groupCodes, names } = this.diagram;
    return this.createEntry(groupCodes[node], prefix + names[node], value, () => this.revealNode(node));
  }

  connectControls() {
    const max = Math.floor(this.diagram.maxWeight / THRESHOLD_STEP) * THRESHOLD_STEP;
    Object.assign(getElement("threshold"), { max, step: THRESHOLD_STEP, oninput: () => this.update() });
    getElement("isolates").checked = this.diagram.showsIsolates;
    getElement("sign").onchange = () => this.update();
    getElement("group").onchange = () => {
      this.selected = null;
      this.update({ fitsView: true });
    };
    for (const id of ["radius", "isolates"]) {
      getElement(id).onchange = () => this.update({ fitsView: true });
    }
    getElement("deselect").onclick = () => this.selectNode(null);
    getElement("zoom-in").onclick = () => this.canvas.zoomBy(ZOOM_FACTOR);
    getElement("zoom-out").onclick = () => this.canvas.zoomBy(1 / ZOOM_FACTOR);
    getElement("zoom-fit").onclick = () => this.canvas.fitNodes(this.canvas.scene.nodes);
    getElement("search").oninput = () => this.searchNodes();
    getElement("search").onkeydown = ({ key }) => {
      if (key === "Enter" && this.matches?.length) this.revealNode(this.matches[0]);
    };
  }

  connectPointer() {
    const element = this.canvas.element;
    const tooltip = getElement("tooltip");
    const locate = (event) => {
      const { left, top } = element.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    let pressPosition = null;
    element.addEventListener("pointerdown", (event) => (pressPosition = locate(event)), true);
    element.addEventListener("click", (event) => {
      const [x, y] = locate(event);
      if (pressPosition && Math.hypot(x - pressPosition[0], y - pressPosition[1]) > MAX_CLICK_DISTANCE) return;
      this.selectNode(this.canvas.findNode(x, y));
    });
    element.addEventListener("pointermove", (event) => {
      const [x, y] = locate(event);
      const node = event.buttons ? null : this.canvas.findNode(x, y);
      tooltip.hidden = node === null;
      if (node === null) return;
      tooltip.textContent = `${this.diagram.names[node]}\n${this.describeNode(node)}`;
      const [width, height] = this.canvas.size;
      tooltip.style.left = `${clamp(x + TOOLTIP_OFFSET, 0, width - tooltip.offsetWidth)}px`;
      tooltip.style.top = `${clamp(y + TOOLTIP_OFFSET, 0, height - tooltip.offsetHeight)}px`;
    });
    element.addEventListener("pointerleave", () => (tooltip.hidden = true));
  }

  describeNode(node) {
    const { descriptions, groupLabels, groupCodes } = this.diagram;
    return [descriptions?.[node], groupLabels[groupCodes[node]]].filter(Boolean).join("\n");
  }

  // A variable whose name equals the query is listed first.
  searchNodes() {
    const query = getElement("search").value.toLowerCase();
    const isExact = (node) => this.diagram.names[node].toLowerCase() === query;
    const matches = listIndices(this.searchTexts.length)
      .filter((node) => this.searchTexts[node].includes(query))
      .sort((a, b) => isExact(b) - isExact(a));
    this.matches = query ? matches : null;
    this.selected = null;
    this.update();
  }

  selectNode(node) {
    const wasRestricted = this.selected !== null && getElement("radius").value !== "";
    this.selected = node;
    this.matches = null;
    getElement("search").value = "";
    this.update({ fitsView: wasRestricted || (node !== null && getElement("radius").value !== "") });
  }

  // Selects a node that may be out of view, and shows it with its neighbours.
  revealNode(node) {
    getElement("group").value = "";
    this.selectNode(node);
    const { emphasized, nodes } = this.canvas.scene;
    this.canvas.fitNodes(emphasized ? [...emphasized] : nodes);
  }

  // Returns the nodes within `radius` of the selected one, along these edges in either direction.
  findNeighborhood(edges, radius) {
    const { sources, targets } = this.network;
    let reached = new Set([this.selected]);
    for (let step = 0; step < radius; step++) {
      const touching = edges.filter((edge) => reached.has(sources[edge]) || reached.has(targets[edge]));
      reached = new Set([...reached, ...touching.flatMap((edge) => [sources[edge], targets[edge]])]);
    }
    return reached;
  }

  // Applies the filters. A selected or matching node is drawn even if it has no edge.
  buildScene() {
    const { network, selected, matches } = this;
    const { sources, targets, weights } = network;
    const threshold = Number(getElement("threshold").value);
    const sign = Number(getElement("sign").value);
    const group = getElement("group").value;
    const radius = selected === null ? 0 : Number(getElement("radius").value);
    let edges = listIndices(weights.length).filter(
      (edge) => Math.abs(weights[edge]) >= threshold && weights[edge] * sign >= 0,
    );
    const neighborhood = selected === null ? null : this.findNeighborhood(edges, radius || 1);
    const emphasized = radius ? null : neighborhood ?? (matches && new Set(matches));
    const isIncluded = (node) => {
      if (radius) return neighborhood.has(node);
      return group === "" || this.diagram.groupCodes[node] === Number(group) || emphasized?.has(node);
    };
    edges = edges.filter((edge) => isIncluded(sources[edge]) && isIncluded(targets[edge]));

    const strengths = this.diagram.names.map(() => 0);
    for (const edge of edges) {
      strengths[sources[edge]] += Math.abs(weights[edge]);
      strengths[targets[edge]] += Math.abs(weights[edge]);
    }
    const getPriority = (node) => (node === selected ? 2 : Number(Boolean(emphasized?.has(node))));
    const showsIsolates = getElement("isolates").checked;
    const nodes = listIndices(strengths.length)
      .filter((node) => isIncluded(node) && (showsIsolates || strengths[node] || getPriority(node)))
      .sort((a, b) => getPriority(b) - getPriority(a) || strengths[b] - strengths[a]);
    return { network, edges, nodes, selected, emphasized };
  }

  update({ fitsView = false } = {}) {
    const scene = this.buildScene();
    if (fitsView) this.canvas.fitNodes(scene.nodes);
    this.canvas.setScene(scene);
    const formatFraction = (count, total) => `${formatCount(count)} of ${formatCount(total)}`;
    getElement("status").textContent =
      `${formatFraction(scene.nodes.length, this.diagram.names.length)} variables, ` +
      `${formatFraction(scene.edges.length, this.network.weights.length)} edges`;
    getElement("threshold-value").textContent = formatReal(getElement("threshold").value);
    this.renderMatches();
    this.renderDetails(scene.edges);
  }

  renderMatches() {
    const matches = this.matches ?? [];
    const entries = matches.slice(0, MAX_LISTED_MATCHES).map((node) => this.createNodeEntry(node));
    if (this.matches && entries.length !== 1) {
      entries.push(createElement("div", { className: "count" }, [`${formatCount(matches.length)} matches`]));
    }
    getElement("matches").replaceChildren(...entries);
  }

  renderDetails(edges) {
    const { selected } = this;
    getElement("details").hidden = selected === null;
    if (selected === null) return;
    const { sources, targets, weights, isDirected } = this.network;
    getElement("selected-name").textContent = this.diagram.names[selected];
    getElement("selected-description").textContent = this.describeNode(selected);
    const entries = edges
      .filter((edge) => sources[edge] === selected || targets[edge] === selected)
      .reverse()
      .map((edge) => {
        const isOutgoing = sources[edge] === selected;
        const direction = isDirected ? (isOutgoing ? "to " : "from ") : "";
        const neighbor = isOutgoing ? targets[edge] : sources[edge];
        return this.createNodeEntry(neighbor, direction, formatReal(weights[edge]));
      });
    getElement("neighbors").replaceChildren(...entries);
  }

  // The key follows the zoom, as the edges' widths do.
  renderEdgeKey() {
    const weights = KEY_FRACTIONS.map((fraction) =>
      Number((fraction * this.diagram.maxWeight).toPrecision(fraction === 1 ? 2 : 1)),
    );
    const entries = [...weights, -weights[1]].map((weight) => {
      const line = createElement("span", { className: weight < 0 ? "key negative" : "key" });
      line.style.height = `${this.canvas.computeEdgeWidth(weight)}px`;
      return createElement("div", { className: "entry" }, [line, String(weight).replace("-", "−")]);
    });
    this.edgeKey.replaceChildren(createElement("strong", {}, [this.network.weightName]), ...entries);
    this.edgeKey.hidden = !this.network.weights.length;
  }
}

async function startReport() {
  const diagram = readJson(getElement("diagram-data"));
  let explorer = null;
  const selectVariable = (name) => {
    explorer.revealNode(diagram.names.indexOf(name));
    getElement("network").scrollIntoView();
  };
  for (const container of document.querySelectorAll(".data-table")) {
    new DataTable(container, selectVariable);
  }
  await Bokeh.embed.embed_item(readJson(getElement("plot-data")));
  explorer = new NetworkExplorer(diagram, Bokeh.documents[0]);
}

startReport();
