// One layer of one result in detail.
"use strict";

/** All that is needed to draw a layer, or null if the result lacks the layer or its field. */
async function viewOf(state, resultIndex, layerIndex) {
  const result = report.results[resultIndex];
  const field = report.fields.find(({ label }) => label === state.field);
  const entry = field.results[resultIndex][layerIndex];
  if (!entry) return null;
  const [layer, frame] = [result.layers[layerIndex], frameOf(result)];
  const scale = {
    own: entry.scale,
    layer: new Map(field.layerScales).get(layer.name),
    all: field.sharedScale,
  }[state.range];
  const axes = state.axes.map((slot) => frame.ownAxis(slot));
  const [x, y = state.zoom.at(-1)] = state.axes.map(
    (slot, n) => state.zoom[slot] && frame.ownWindow(axes[n], state.zoom[slot]),
  );
  const windows = [x ?? WHOLE, y ?? WHOLE];
  const [section, drawn, isDoubtful, interval, statuses] = await Promise.all([
    sectionOf(result, axes, frame.ownPlace(state.place)),
    unpackDrawn(entry),
    unpackDoubts(entry),
    unpackInterval(entry),
    unpackStatuses(layer),
  ]);
  const color = colorOn(scale.colors);
  const colorAt = (point) => {
    if (statuses[point] === report.outside) return WHITE;
    return isDoubtful?.[point] ? report.doubtful : color(drawn[point]);
  };
  const values = { drawn, isDoubtful, interval, statuses, colorAt };
  return { result, layerIndex, layer, field, entry, scale, frame, windows, section, ...values };
}

/** The point of any slice at which `sign` times the field is largest. Pale ones count last. */
function extremeOf({ numbers, isDoubtful, statuses, entry }, sign) {
  let best;
  numbers.forEach((value, n) => {
    if (Number.isNaN(value) || statuses[n] === report.outside) return;
    if (entry.hasColors && isDoubtful?.[n]) return;
    if (best === undefined || sign * value > sign * numbers[best]) best = n;
  });
  return best;
}

class Pane {
  /** `page` has the state, and the ways to change it. */
  constructor(page) {
    this.page = page;
    const pointAt = (point) =>
      page.pointAt(this.view.frame.sharedPlace(this.view.section.placeOf(point)));
    this.heading = element("h2");
    this.chart = new Chart(pointAt, (windows) => this.zoomTo(windows));
    this.shape = new Shape(pointAt, page.turnTo);
    this.readout = new Readout();
    this.notes = element("ul.notes");
    this.absence = element("p.absence");
    const jump = (word, sign) =>
      actionButton(word, `Go to the ${word} value`, () =>
        this.chart.goTo(extremeOf(this.view, sign)),
      );
    this.jumps = element("div.actions", {}, "Go to", jump("largest", 1), jump("smallest", -1));
    this.figures = element(
      "div.figures",
      {},
      element("div", {}, this.chart.node, this.notes),
      this.shape.node,
    );
    const top = element("div.top", {}, this.heading, this.jumps);
    this.node = element(
      "section.pane",
      { hidden: true },
      top,
      this.absence,
      this.readout.node,
      this.figures,
    );
  }

  async draw(state, resultIndex, name) {
    const result = report.results[resultIndex];
    const layerIndex = layerIndexIn(result, name);
    const view = await viewOf(state, resultIndex, layerIndex);
    const details = detailsOf(result, view).filter(Boolean).join(" · ");
    fill(this.heading, element("span.name", {}, name), " ", element("small", {}, details));
    this.absence.hidden = Boolean(view);
    this.readout.node.hidden = this.figures.hidden = !view;
    this.jumps.hidden = !view || view.entry.isBlank;
    if (!view) {
      this.view = null;
      const lack =
        layerIndex < 0 ? `has no layer “${name}”` : `was measured without ${state.field}`;
      return fill(this.absence, `This result ${lack}.`);
    }
    view.numbers = await unpackNumbers(view.entry.numbers);
    view.predictions = result.predictions && (await unpackPredictions(result.predictions));
    fill(this.notes, notesOn(view, state.ellipses));
    this.shape.node.hidden = !result.shapes;
    // The picture takes room from the chart, so it must be known before that is drawn.
    this.readout.picture.hidden = !result.pictures;
    await this.chart.draw(view, state.ellipses);
    this.view = view;
  }

  async drawShape(state) {
    if (this.view?.result.shapes) await this.shape.draw(this.view, state.ofLayer, state.eye);
  }

  /** Whether a place lies in another slice than the one that is drawn. */
  needsSliceAt(place) {
    const { section, frame } = this.view ?? {};
    return section && section.originAt(frame.ownPlace(place)) !== section.origin;
  }

  mark(place) {
    if (!this.view) return;
    const { frame, section } = this.view;
    const [point, isCovered] = [section.nearest(frame.ownPlace(place)), frame.covers(place)];
    this.chart.mark(point, isCovered);
    this.readout.show(this.view, isCovered ? point : null);
  }

  /** A window that is null shows all, and one that is undefined stays as it is. */
  zoomTo(windows) {
    const { frame, section } = this.view;
    const zoom = this.page.state.zoom.map((window) => windows && window);
    windows?.forEach((window, axis) => {
      if (window === undefined || (window && lengthOf(window) < DEEPEST_ZOOM)) return;
      const d = section.axes[axis];
      if (d === undefined) zoom[zoom.length - 1] = window;
      else zoom[frame.slots[d]] = window && window.map((end) => frame.sharedShare(d, end));
    });
    this.page.change({ zoom });
  }
}

/** The result, the size of the layer and the slice. */
function detailsOf(result, view) {
  const isNamedApart = report.results.some(({ name }) => name !== result.name);
  const origin = [report.results.length > 1 && result.label, isNamedApart && result.name];
  if (!view) return origin;
  const { layer, section } = view;
  const place = section.placeOf(section.origin);
  const held = (d) =>
    `${result.coordinates[d].label} = ${formatCoordinate(result.coordinates[d], place[d])}`;
  return [
    ...origin,
    `${layer.units.toLocaleString("en")} ${layer.units === 1 ? "unit" : "units"}`,
    section.held.length > 0 && `slice at ${section.held.map(held).join(", ")}`,
  ];
}
