// A field over the coordinates: a heat map, a line or a scatter, with a cursor.
"use strict";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
/** More dots than this are drawn with WebGL. */
const MANY_DOTS = 3000;

/** Room for the ticks, which may be the labels of a manifold. */
function marginFor(x, y) {
  const width = (tick) => Math.min(7 * (tick?.[1].length ?? 0), 180);
  const [left, right] = [x.ticks[0], x.ticks.at(-1)].map((tick) => width(tick) / 2);
  const l = Math.max(52, left, ...y.ticks.map((tick) => 10 + width(tick)));
  return { l, r: Math.max(14, right), t: 8, b: 40 };
}

class Chart {
  /** `pointAt` is told each place that the reader points at. */
  constructor(pointAt) {
    this.plot = plotElement("div.plot");
    this.cursor = element("div.cursor");
    this.bar = element("div.bar");
    const ariaLabel = "The field over the coordinates. The arrow keys move the cursor.";
    const frame = element(
      "div.chart",
      { tabIndex: 0, role: "application", ariaLabel },
      this.plot,
      this.cursor,
    );
    this.node = element("figure", {}, frame, this.bar);

    frame.onpointermove = frame.onpointerdown = (event) => {
      const place = this.view && this.placeUnder(event);
      if (place) pointAt(this.view.section.placeOf(this.view.section.nearest(place)));
    };
    frame.onkeydown = (event) => {
      const steps = ARROWS[event.key]?.map((step) => (event.shiftKey ? 8 : 1) * step);
      if (!steps) return;
      event.preventDefault();
      pointAt(this.view.section.placeOf(this.view.section.step(this.point, steps)));
    };
  }

  async draw(view, withEllipses) {
    const { section, result, scale, entry } = view;
    const [x, y] = section.axes.map((d) => result.coordinates[d]);
    const isMap = y && result.grid;
    const traces = y ? [isMap ? heatMap(view) : dots(view)] : curve(view);
    const isOutside = (point) => view.statuses[point] === report.outside;
    if (isMap && view.isDoubtful)
      traces.push(veil(section, traces[0], (point) => view.isDoubtful[point], report.doubtful));
    if (isMap && view.statuses.includes(report.outside))
      traces.push(veil(section, traces[0], isOutside, WHITE));
    if (withEllipses && hasEllipses(view)) traces.push(await ellipses(view));
    const { lines, names } = boundaryOf(view);
    traces.push(...lines);
    fill(this.bar, entry.hasColors && colorBar(scale.colors));
    const isNew = !this.view;
    await plot(this.plot, traces, {
      margin: marginFor(x, y ?? scale.axis),
      xaxis: rulerAxis(x),
      yaxis: rulerAxis(y ?? scale.axis),
      plot_bgcolor: isMap ? cssColor(report.missing) : "white",
      annotations: names,
      hovermode: false,
      dragmode: HAS_MOUSE && "zoom",
      uirevision: String(section.axes),
    });
    this.view = view;
    if (isNew) this.plot.on("plotly_afterplot", () => this.mark(this.point));
  }

  /** For the horizontal and the vertical axis: the pixels of its ends, and the shares there. */
  get spans() {
    const { xaxis, yaxis, width, height, margin } = this.plot.layout;
    return [
      [margin.l, width - margin.r, ...xaxis.range],
      [height - margin.b, margin.t, ...yaxis.range],
    ];
  }

  placeUnder({ clientX, clientY }) {
    const box = this.plot.getBoundingClientRect();
    const pixels = [clientX - box.left, clientY - box.top];
    const place = this.view.section.placeOf(this.point);
    for (const [axis, [start, end, low, high]] of this.spans.entries()) {
      const along = (pixels[axis] - start) / (end - start);
      if (along < 0 || along > 1) return null;
      if (axis in this.view.section.axes)
        place[this.view.section.axes[axis]] = low + along * (high - low);
    }
    return place;
  }

  mark(point) {
    this.point = point;
    const { section, scale, drawn } = this.view;
    const place = section.placeOf(point);
    const [x, y = fractionOn(scale.axis)(drawn[point])] = section.axes.map((d) => place[d]);
    const [left, top] = this.spans.map(([start, end, low, high], axis) => {
      const along = ([x, y][axis] - low) / (high - low);
      return along >= 0 && along <= 1 ? start + along * (end - start) : NaN;
    });
    this.cursor.hidden = Number.isNaN(left + top);
    this.cursor.style.translate = `${left}px ${top}px`;
  }
}

function heatMap({ section, drawn, scale }) {
  const [columns, rows] = section.counts;
  const [fraction, map] = [fractionOn(scale.colors), report.colorMaps[scale.colors.map]];
  const row = (j) =>
    Float32Array.from({ length: columns }, (_, i) => fraction(drawn[section.pointAt(i, j)]));
  const stops = map.map((rgb, n) => [n / (map.length - 1), cssColor(rgb)]);
  return {
    type: "heatmap",
    z: sequence(rows).map(row),
    x0: 0.5 / columns,
    dx: 1 / columns,
    y0: 0.5 / rows,
    dy: 1 / rows,
    zmin: 0,
    zmax: 1,
    colorscale: stops,
    showscale: false,
  };
}

/** Hides some cells of a heat map: those that noise could have made, or those off a simplex. */
function veil(section, map, isHidden, color) {
  const z = map.z.map((row, j) => row.map((_, i) => isHidden(section.pointAt(i, j)) || NaN));
  return { ...map, z, colorscale: [0, 1].map((stop) => [stop, cssColor(color)]) };
}

function sharesAlong(section, axis) {
  return section.points.map((point) => section.placeOf(point)[section.axes[axis]]);
}

function dots({ section, drawn, colorAt }) {
  const count = drawn.length;
  return {
    type: count > MANY_DOTS ? "scattergl" : "scatter",
    mode: "markers",
    x: sharesAlong(section, 0),
    y: sharesAlong(section, 1),
    marker: {
      size: clamp(250 / Math.sqrt(count), 3, 10),
      color: Array.from(drawn, (_, point) => cssColor(colorAt(point))),
      line: { width: count > MANY_DOTS ? 0 : 0.5, color: "#9aa1ab" },
    },
  };
}

/** The values with any intervals, and grey dots at the bottom where there are none. */
function curve({ section, drawn, scale, result, interval }) {
  const fraction = fractionOn(scale.axis);
  const y = section.points.map((point) => fraction(drawn[point]));
  const x = sharesAlong(section, 0);
  const marked = x.filter((_, n) => Number.isNaN(y[n]));
  const ends = interval?.map((end) => section.points.map((n) => clamp(fraction(end[n]), -1, 2)));
  return [
    ...(ends ? [band(x, ends, result.grid)] : []),
    {
      x,
      y,
      mode: result.grid ? "lines" : "markers",
      marker: { color: cssColor(report.series[0]) },
    },
    {
      x: marked,
      y: marked.map(() => 0.02),
      mode: "markers",
      marker: { color: cssColor(report.missing) },
    },
  ];
}

/** An upright bar for each point. On a grid they touch. */
function band(x, [low, high], grid) {
  return {
    type: "bar",
    x,
    base: low,
    y: high.map((end, n) => end - low[n]),
    width: grid ? 1 / x.length : 0.004,
    marker: { color: cssColor(report.series[0].map((channel) => 191 + channel / 4)) },
  };
}

const hasEllipses = ({ layer, section }) =>
  layer.ellipses !== null && String(section.axes) === "0,1";

async function ellipses({ layer, section }) {
  const [slices, centreX, centreY, a, b, d] = await Promise.all(layer.ellipses.map(unpackNumbers));
  const [x, y] = [[], []];
  for (const n of sequence(slices.length).filter((n) => Math.round(slices[n]) === section.origin)) {
    for (let step = 0; step <= 24; step++) {
      const [cos, sin] = [Math.cos((step * Math.PI) / 12), Math.sin((step * Math.PI) / 12)];
      x.push(centreX[n] + a[n] * cos + b[n] * sin);
      y.push(centreY[n] + b[n] * cos + d[n] * sin);
    }
    x.push(null);
    y.push(null);
  }
  const line = { color: "#1a1a1a", width: 0.7, simplify: false };
  return {
    type: "scatter",
    mode: "lines",
    x,
    y,
    line,
    fill: "toself",
    fillcolor: "rgba(255,255,255,0.55)",
  };
}
