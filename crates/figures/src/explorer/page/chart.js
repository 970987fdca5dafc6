// A field over the coordinates, with a cursor and a zoom.
"use strict";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const WHOLE = [0, 1];
/** The least share of an axis that can fill the chart. */
const DEEPEST_ZOOM = 1e-6;

class Chart {
  /** `pointAt` is told each point that the reader picks, and `zoomTo` the windows on both axes. */
  constructor(pointAt, zoomTo) {
    Object.assign(this, { pointAt, zoomTo });
    this.dots = element("canvas.dots");
    this.plot = plotElement("div.plot");
    this.cursor = element("div.cursor");
    this.bar = element("div.bar");
    const ariaLabel = "The field over the coordinates. The arrow keys move the cursor.";
    const frame = element(
      "div.chart",
      { tabIndex: 0, role: "application", ariaLabel },
      this.dots,
      this.plot,
      this.cursor,
    );
    this.node = element("figure", {}, frame, this.bar);

    frame.onpointermove = frame.onpointerdown = (event) => {
      const place = this.view && this.placeUnder(event);
      if (place) pointAt(this.view.section.under(place, this.view.windows.map(lengthOf)));
    };
    frame.onkeydown = (event) => {
      const steps = ARROWS[event.key]?.map((step) => (event.shiftKey ? 8 : 1) * step);
      if (!steps) return;
      event.preventDefault();
      this.goTo(this.view.section.step(this.point, steps));
    };
  }

  async draw(view, withEllipses) {
    const { section, result, scale, entry, windows } = view;
    const [x, y] = section.axes.map((d) => result.coordinates[d]);
    const isMap = y && result.grid;
    const traces = isMap ? [heatMap(view)] : y ? [{ x: [], y: [] }] : curve(view);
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
    const ground = { type: "rect", x0: 0, x1: 1, y0: 0, y1: 1, layer: "below", line: { width: 0 } };
    await plot(this.plot, traces, {
      ...layOutAxes([x, y ?? scale.axis], windows, this.plot),
      plot_bgcolor: "rgba(0,0,0,0)",
      shapes: isMap ? [{ ...ground, fillcolor: cssColor(report.missing) }] : [],
      annotations: names,
      hovermode: false,
      dragmode: HAS_MOUSE && "zoom",
    });
    this.view = view;
    this.paint();
    if (isNew) this.listen();
  }

  listen() {
    this.plot.on("plotly_doubleclick", () => this.zoomTo(null));
    this.plot.on("plotly_relayout", (change) => {
      const windowOn = (axis) =>
        `${axis}.range[0]` in change ? [...this.plot.layout[axis].range] : undefined;
      const windows = ["xaxis", "yaxis"].map(windowOn);
      if (windows.some(Boolean)) this.zoomTo(windows);
    });
    this.plot.onresized = () => {
      this.paint();
      this.mark(this.point, this.isMarked);
    };
  }

  paint() {
    const { result, section } = this.view;
    this.dots.hidden = Boolean(result.grid) || section.axes.length < 2;
    if (this.dots.hidden) return;
    const { layout } = this.plot;
    this.dots.width = layout.width * devicePixelRatio;
    this.dots.height = layout.height * devicePixelRatio;
    paintDots(this.dots, this.view, (point) => this.pixelsOf(point));
  }

  /** Picks a point, and moves a zoomed chart so that it shows. */
  goTo(point) {
    this.pointAt(point);
    if (this.pixelsOf(point).some(Number.isNaN)) this.zoomBy(1, point);
  }

  /** Narrows the windows about a point. */
  zoomBy(factor, point = this.point) {
    const about = (share, axis) => {
      const width = lengthOf(this.view.windows[axis]) / factor;
      if (Number.isNaN(share)) return undefined;
      const low = clamp(share - width / 2, 0, 1 - width);
      return width < 1 ? [low, low + width] : null;
    };
    this.zoomTo(chartShares(this.view, point).map(about));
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
    const { section } = this.view;
    const place = section.placeOf(section.origin);
    for (const [axis, [start, end, low, high]] of this.spans.entries()) {
      const along = (pixels[axis] - start) / (end - start);
      if (along < 0 || along > 1) return null;
      if (axis in section.axes) place[section.axes[axis]] = low + along * (high - low);
    }
    return place;
  }

  /** Where a point is drawn, with NaN if that is out of view. */
  pixelsOf(point) {
    const shares = chartShares(this.view, point);
    return this.spans.map(([start, end, low, high], axis) => {
      const along = (shares[axis] - low) / (high - low);
      return isWithin(along) ? start + along * (end - start) : NaN;
    });
  }

  /** The cursor on a dot takes that point's colour, since another dot may lie on top of it. */
  mark(point, isMarked) {
    Object.assign(this, { point, isMarked });
    const [left, top] = this.pixelsOf(point);
    this.cursor.hidden = !isMarked || Number.isNaN(left + top);
    this.cursor.style.translate = `${left}px ${top}px`;
    this.cursor.style.background = this.dots.hidden ? "" : cssColor(this.view.colorAt(point));
  }
}

/** A point's shares of both axes. The vertical one of a curve is its value. */
function chartShares({ section, scale, drawn }, point) {
  const place = section.placeOf(point);
  const [x, y = fractionOn(scale.axis)(drawn[point])] = section.axes.map((d) => place[d]);
  return [x, y];
}
