// All layers at once: a thumbnail of each, and a few numbers against depth.
"use strict";

const THUMBNAIL = 72;

/** Two lines' worth of a name. Those of layers may differ at either end. */
const shortened = (name) => (name.length > 22 ? `${name.slice(0, 10)}…${name.slice(-11)}` : name);

class Thumbnails {
  constructor(choose) {
    this.choose = choose;
    this.node = element("nav.thumbnails", { ariaLabel: "Layers" });
  }

  async draw(state) {
    const { layers } = report.results[state.result];
    const held = state.place.filter((_, d) => !state.axes.includes(d));
    const subject = JSON.stringify([state.result, state.field, state.range, state.axes, held]);
    if (this.layers !== layers)
      fill(
        this.node,
        layers.map((layer) => this.button(layer)),
      );
    const buttons = [...this.node.children];
    const current = layerIndexIn({ layers }, state.layer);
    buttons.forEach((button, n) => (button.ariaCurrent = String(n === current)));
    const { offsetLeft, offsetWidth } = buttons[Math.max(current, 0)];
    this.node.scrollLeft = clamp(
      this.node.scrollLeft,
      offsetLeft + 1.5 * offsetWidth - this.node.clientWidth,
      offsetLeft - offsetWidth / 2,
    );
    if (subject === this.subject) return;
    Object.assign(this, { layers, subject });
    const paint = async (button, n) =>
      paintThumbnail(button.firstChild, await viewOf(state, state.result, n));
    await Promise.all(buttons.map(paint));
  }

  button(layer) {
    const canvas = element("canvas", { width: THUMBNAIL, height: THUMBNAIL });
    const flag =
      layer.advice &&
      element("span.flag", { title: "Not resolved", ariaLabel: "not resolved" }, "!");
    return element(
      "button",
      { title: layer.name, onclick: () => this.choose(layer.name) },
      canvas,
      element("span.name", {}, shortened(layer.name)),
      flag,
    );
  }
}

function paintThumbnail(canvas, view) {
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, THUMBNAIL, THUMBNAIL);
  if (!view) return;
  const { section, scale, result, colorAt } = view;
  if (result.grid && section.axes.length === 2) {
    const image = context.createImageData(THUMBNAIL, THUMBNAIL);
    const cell = (pixel, axis) => Math.floor(((pixel + 0.5) * section.counts[axis]) / THUMBNAIL);
    image.data.fill(255);
    for (let n = 0; n < THUMBNAIL ** 2; n++) {
      const point = section.pointAt(
        cell(n % THUMBNAIL, 0),
        cell(THUMBNAIL - 1 - Math.floor(n / THUMBNAIL), 1),
      );
      image.data.set(colorAt(point), 4 * n);
    }
    return context.putImageData(image, 0, 0);
  }
  for (const point of section.points.slice(0, THUMBNAIL ** 2)) {
    const [x, y] = chartShares(view, point);
    context.fillStyle = cssColor(scale.axis ? report.series[0] : colorAt(point));
    context.fillRect(x * THUMBNAIL - 1, (1 - y) * THUMBNAIL - 1, 2, 2);
  }
}

class Trends {
  constructor(choose) {
    const k = report.results[0].coordinates.length;
    const titles = {
      area: ["Length", "Area", "Volume"][Math.min(k, 3) - 1],
      anisotropy: "Median anisotropy",
      curvature: k === 1 ? "Median bending (mean curvature)" : "Median |curvature|",
    };
    const isKnown = (key) =>
      report.results.some(({ layers }) => layers.some((layer) => layer[key] !== null));
    this.choose = choose;
    this.plots = Object.keys(titles)
      .filter(isKnown)
      .map((key) => [key, plotElement("div.trend")]);
    const figures = this.plots.map(([key, node]) =>
      element("figure", {}, element("figcaption", {}, titles[key]), node),
    );
    this.legend = element("small");
    const heading = element("h2", {}, "Through the layers ", this.legend);
    this.node = element("section.trends", {}, heading, element("div", {}, figures));
    this.node.hidden = !figures.length || report.results.every(({ layers }) => layers.length < 2);
  }

  /** `shown` has the index of a result and the name of a layer for each pane. */
  async draw(shown) {
    if (this.node.hidden) return;
    const results = shown.map(([result]) => report.results[result]);
    const key = ({ label }, n) =>
      element("span.key", { style: `--color: ${cssColor(report.series[n])}` }, label);
    fill(this.legend, new Set(results).size > 1 && results.map(key));
    const layers = (this.names = layerNamesOf(results));
    const names = layers.map((name) => wrap(name, NAME_WIDTH));
    const width = Math.max(...names.flat().map(widthOf));
    const room = (this.plots[0][1].clientWidth - 50 - width / 2) / (width + 12);
    const ticks = sequence(layers.length).filter(
      (n) => n % Math.ceil(layers.length / Math.max(room, 1)) === 0,
    );
    for (const [key, node] of this.plots) {
      const traces = shown.map(([, name], n) =>
        trend(
          results[n].layers,
          layers,
          key,
          name,
          report.series[results[n] === results[0] ? 0 : 1],
        ),
      );
      const isNew = !node.data;
      await plot(node, traces, {
        margin: { l: 50, r: Math.max(12, width / 2), t: 4, b: 24 },
        xaxis: {
          tickvals: ticks,
          ticktext: ticks.map((n) => names[n].map(plainLabel).join("<br>")),
          tickangle: 0,
          range: [-0.4, layers.length - 0.6],
          automargin: true,
          showgrid: false,
          zeroline: false,
          fixedrange: true,
        },
        yaxis: {
          ...trendAxis(key),
          exponentformat: "e",
          ticklabelstandoff: 4,
          automargin: true,
          gridcolor: "#e9ebee",
          zerolinecolor: "#c9cdd3",
          fixedrange: true,
        },
        hovermode: "x",
      });
      if (isNew) node.on("plotly_click", ({ points }) => this.choose(this.names[points[0].x]));
    }
  }
}

/** Logarithmic if the numbers span decades and none is zero. */
function trendAxis(key) {
  const values = report.results
    .flatMap(({ layers }) => layers.map((layer) => layer[key]))
    .filter((x) => x !== null);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return least > 0 && most > 30 * least
    ? { type: "log", dtick: Math.ceil(Math.log10(most / least) / 5) }
    : { rangemode: "tozero" };
}

/** Each layer stands above its own name, among the `names` of all that are shown. */
function trend(layers, names, key, current, rgb) {
  const reach = (end) =>
    layers.map((layer) => Math.abs(layer.intervals[key]?.[end] - layer[key]) || null);
  const color = cssColor(rgb);
  return {
    error_y: { array: reach(1), arrayminus: reach(0), symmetric: false, thickness: 1, color },
    type: "scatter",
    mode: "lines+markers",
    x: layers.map(({ name }) => names.indexOf(name)),
    y: layers.map((layer) => layer[key]),
    text: layers.map((layer) => `${plainLabel(layer.name)}: ${formatNumber(layer[key])}`),
    hoverinfo: "text",
    cliponaxis: false,
    line: { color, width: 1.5 },
    marker: { size: layers.map(({ name }) => (name === current ? 12 : 6)), opacity: 1 },
  };
}
