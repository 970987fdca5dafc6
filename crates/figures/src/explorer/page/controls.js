// The controls. Each shows a part of the state, and asks for a change of it.
"use strict";

class Controls {
  constructor(state, change) {
    const { results, fields } = report;
    const { coordinates, layers } = results[0];
    this.updates = [];
    const labels = (items) => items.map(({ label }) => label);
    const setter = (key) => (value) => change({ [key]: value });
    const current = () => results[state.result];

    const ranges = [
      { range: "own", label: "each its own" },
      results.length > 1 && { range: "layer", label: "same in all results" },
      layers.length > 1 && { range: "all", label: "same in all layers" },
    ].filter(Boolean);
    const swapIn = (axis) => (d) =>
      change({
        axes: state.axes.map((old, n) => (n === axis ? d : old === d ? state.axes[axis] : old)),
      });
    const axisMenu = (name, axis) =>
      this.menu(name, labels(coordinates), () => state.axes[axis], swapIn(axis));
    const sliceSlider = (coordinate, d) =>
      this.slider(
        coordinate.label,
        () => {
          const count = state.axes.includes(d) ? 0 : (current().grid?.[d] ?? 0);
          const cell = Math.floor(state.place[d] * count);
          return [
            cell,
            count,
            count && formatCoordinate(current().coordinates[d], (cell + 0.5) / count),
          ];
        },
        (cell) => change({ place: state.place.with(d, (cell + 0.5) / current().grid[d]) }),
      );

    this.node = element(
      "aside",
      {},
      this.menu("Field", labels(fields), () => state.field, setter("field")),
      this.slider(
        "Layer",
        () => [state.layer, current().layers.length, current().layers[state.layer].name],
        setter("layer"),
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
          setter("companion"),
        ),
      results.some(({ shapes }) => shapes?.layers) &&
        this.menu(
          "3-D view",
          ["the manifold", "the layer's shape"],
          () => Number(state.ofLayer),
          (n) => change({ ofLayer: n === 1 }),
        ),
      ranges.length > 1 &&
        this.menu(
          "Colour range",
          labels(ranges),
          () => ranges.findIndex(({ range }) => range === state.range),
          (n) => change({ range: ranges[n].range }),
        ),
      layers[0].ellipses &&
        this.checkbox("Metric ellipses", () => state.ellipses, setter("ellipses")),
      report.omitted.length > 0 &&
        element(
          "small",
          {},
          `Left out to keep this file small: ${report.omitted.join(", ")}. Name them as the report's fields to see them.`,
        ),
    );
  }

  draw() {
    this.updates.forEach((update) => update());
  }

  menu(name, options, get, set) {
    const properties = { ariaLabel: name, onchange: () => set(select.selectedIndex) };
    const select = element(
      "select",
      properties,
      options.map((text) => element("option", {}, text)),
    );
    this.updates.push(() => (select.selectedIndex = get()));
    return element("label", {}, element("span", {}, name), select);
  }

  /** `get` gives the position, the number of positions, and the position in words. */
  slider(name, get, set) {
    const input = element("input", {
      type: "range",
      ariaLabel: name,
      oninput: () => set(input.valueAsNumber),
    });
    const output = element("b");
    const label = element("label", {}, element("span", {}, name, output), input);
    this.updates.push(() => {
      const [value, count, text] = get();
      Object.assign(input, { max: count - 1, value, ariaValueText: text });
      output.textContent = text;
      label.hidden = count < 2;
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
  ...(report.results[0].layers.length > 1
    ? report.results[0].layers.map(({ name }, layer) => ({ label: `layer ${name}`, layer }))
    : []),
];
