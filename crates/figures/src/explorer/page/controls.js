// The controls. Each shows a part of the state, and asks for a change of it.
"use strict";

const latest = (source) => (typeof source === "function" ? source() : source);

class Controls {
  /** `zoomBy` narrows the charts by a factor. */
  constructor({ state, change, zoomBy }) {
    const { results, fields } = report;
    const { coordinates } = results[0];
    this.updates = [];
    this.current = () => results[state.result];
    const { current } = this;
    const labels = (items) => items.map(({ label }) => label);
    const setter = (key) => (value) => change({ [key]: value });
    const ownAxis = (slot) => frameOf(current()).ownAxis(slot);
    const coordinateIn = (slot) => current().coordinates[ownAxis(slot)];

    const swapIn = (axis) => (d) =>
      change({
        axes: state.axes.map((old, n) => (n === axis ? d : old === d ? state.axes[axis] : old)),
      });
    const axisNames = () => labels(sequence(coordinates.length).map(coordinateIn));
    const axisMenu = (name, axis) =>
      this.menu(name, axisNames, () => state.axes[axis], swapIn(axis));
    const sliceSlider = (_, slot) => {
      const levels = () => (!state.axes.includes(slot) && this.levels[ownAxis(slot)]) || [];
      const get = () => {
        const share = frameOf(current()).ownShare(ownAxis(slot), state.place[slot]);
        // Between two levels it takes the later, as a grid takes the later cell.
        const level = closest(levels(), (level) => Math.abs(level - share - 1e-9));
        return [level, levels().length, formatCoordinate(coordinateIn(slot), levels()[level] ?? 0)];
      };
      const set = (level) => {
        const share = frameOf(current()).sharedShare(ownAxis(slot), levels()[level]);
        change({ place: state.place.with(slot, share) });
      };
      return this.slider(() => coordinateIn(slot).label, get, set);
    };
    const companionLayers = () => {
      const layers = results[COMPANIONS[state.companion].result]?.layers ?? [];
      return [null, ...layers.map(({ name }) => name)];
    };

    const reset = actionButton("reset", "Reset the zoom", () =>
      change({ zoom: state.zoom.map(() => null) }),
    );
    const out = actionButton("out", "Zoom out", () => zoomBy(1 / 2));
    this.updates.push(() => (reset.disabled = out.disabled = !state.zoom.some(Boolean)));

    this.node = element(
      "aside",
      {},
      this.menu(
        "Field",
        labels(fields),
        () => labels(fields).indexOf(state.field),
        (n) => change({ field: fields[n].label }),
      ),
      this.slider(
        "Layer",
        () => [
          Math.max(layerIndexIn(current(), state.layer), 0),
          current().layers.length,
          state.layer,
        ],
        (n) => change({ layer: current().layers[n].name }),
      ),
      this.slider(
        isOverScales ? "Smoothing" : "Result",
        () => [state.result, results.length, current().label],
        setter("result"),
      ),
      coordinates.length > 2 && [
        axisMenu("Horizontal axis", 0),
        axisMenu("Vertical axis", 1),
        ...coordinates.map(sliceSlider),
      ],
      COMPANIONS.length > 1 &&
        this.menu(
          "Side by side with",
          labels(COMPANIONS),
          () => state.companion,
          (companion) => change({ companion, companionLayer: null }),
        ),
      results.some(({ layers }) => layers.length < LAYER_NAMES.length) &&
        this.menu(
          "Its layer",
          () => companionLayers().map((name) => name ?? "the same name"),
          () => companionLayers().indexOf(state.companionLayer),
          (n) => change({ companionLayer: companionLayers()[n] }),
          () => companionLayers().length > 1,
        ),
      results.some(({ shapes }) => shapes?.layers) &&
        this.menu(
          "3-D view",
          ["the manifold", "the layer's shape"],
          () => Number(state.ofLayer),
          (n) => change({ ofLayer: n === 1 }),
        ),
      RANGES.length > 1 &&
        this.menu(
          "Colour range",
          labels(RANGES),
          () => RANGES.findIndex(({ range }) => range === state.range),
          (n) => change({ range: RANGES[n].range }),
        ),
      results.some(({ layers }) => layers[0].ellipses) &&
        this.checkbox("Metric ellipses", () => state.ellipses, setter("ellipses")),
      element(
        "div",
        {},
        element(
          "div.actions",
          {},
          "Zoom",
          actionButton("in", "Zoom in", () => zoomBy(2)),
          out,
          reset,
        ),
        HAS_MOUSE && element("small", {}, "Or drag a box on a chart, and double-click to return."),
      ),
      report.omitted.length > 0 &&
        element(
          "small",
          {},
          `Left out to keep this file small: ${report.omitted.join(", ")}. Name them as the report's fields to see them.`,
        ),
    );
  }

  async draw() {
    const result = this.current();
    const levels = await levelsOf(result);
    if (result !== this.current()) return;
    this.levels = levels;
    this.updates.forEach((update) => update());
  }

  /** `options` may be a function, if they change. */
  menu(name, options, get, set, isOffered = () => true) {
    const select = element("select", {
      ariaLabel: name,
      onchange: () => set(select.selectedIndex),
    });
    const inFull = element("small.in-full");
    const label = element("label", {}, element("span", {}, name), select, inFull);
    this.updates.push(() => {
      const texts = latest(options);
      if (String(texts) !== String([...select.options].map((option) => option.textContent)))
        fill(
          select,
          texts.map((text) => element("option", {}, text)),
        );
      select.selectedIndex = get();
      inFull.textContent = texts[get()] ?? "";
      label.hidden = !isOffered();
      inFull.hidden = widthOf(inFull.textContent) * (14 / FONT.size) < select.clientWidth - 34;
    });
    return label;
  }

  /** `get` gives the position, the number of positions, and the position in words. */
  slider(name, get, set) {
    const input = element("input", { type: "range", oninput: () => set(input.valueAsNumber) });
    const [title, output, inFull] = [element("span"), element("b"), element("b.in-full")];
    const label = element("label", {}, element("span", {}, title, output), input, inFull);
    this.updates.push(() => {
      const [value, count, text] = get();
      Object.assign(input, { max: count - 1, value, ariaLabel: latest(name), ariaValueText: text });
      title.textContent = latest(name);
      output.textContent = inFull.textContent = text;
      label.hidden = count < 2;
      // Words that do not fit go under the slider, so that it stays where it is being dragged.
      output.hidden = false;
      inFull.hidden = output.scrollWidth <= output.clientWidth;
      output.hidden = !inFull.hidden;
    });
    return label;
  }

  checkbox(name, get, set) {
    const input = element("input", { type: "checkbox", onchange: () => set(input.checked) });
    this.updates.push(() => (input.checked = get()));
    return element("label.check", {}, input, name);
  }
}

/** What a second pane can show: another result at the same layer, or another layer of this one. */
const COMPANIONS = [
  { label: "nothing" },
  ...(report.results.length > 1
    ? report.results.map(({ label }, result) => ({ label, result }))
    : []),
  ...(LAYER_NAMES.length > 1
    ? LAYER_NAMES.map((layer) => ({ label: `layer ${layer}`, layer }))
    : []),
];

const RANGES = [
  { range: "own", label: "each its own" },
  report.results.length > 1 && { range: "layer", label: "same in all results" },
  LAYER_NAMES.length > 1 && { range: "all", label: "same in all layers" },
].filter(Boolean);
