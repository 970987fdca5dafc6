// One layer of one result in detail.
"use strict";

/** All that is needed to draw a layer. */
async function viewOf(state, resultIndex, layerIndex) {
  const [result, field] = [report.results[resultIndex], report.fields[state.field]];
  const entry = field.results[resultIndex][layerIndex];
  const layer = result.layers[layerIndex];
  const scale = {
    own: entry.scale,
    layer: new Map(field.layerScales).get(layer.name),
    all: field.sharedScale,
  }[state.range];
  const [section, drawn, isDoubtful, interval, statuses] = await Promise.all([
    sectionOf(result, state.axes, state.place),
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
  return { result, layerIndex, layer, field, entry, scale, section, ...values };
}

class Pane {
  constructor(pointAt) {
    this.heading = element("h2");
    this.chart = new Chart(pointAt);
    this.shape = new Shape(pointAt);
    this.readout = new Readout();
    this.notes = element("ul.notes");
    const figures = element(
      "div.figures",
      {},
      element("div", {}, this.chart.node, this.notes),
      this.shape.node,
    );
    this.node = element("section.pane", {}, this.heading, this.readout.node, figures);
  }

  async draw(state, resultIndex, layerIndex) {
    const view = await viewOf(state, resultIndex, layerIndex);
    const { result, layer } = view;
    view.numbers = await unpackNumbers(view.entry.numbers);
    view.predictions = result.predictions && (await unpackPredictions(result.predictions));
    const units = `${layer.units.toLocaleString("en")} ${layer.units === 1 ? "unit" : "units"}`;
    const details = report.results.length > 1 ? `${result.label} · ${units}` : units;
    fill(this.heading, element("span.name", {}, layer.name), " ", element("small", {}, details));
    fill(this.notes, notesOn(view, state.ellipses));
    this.shape.node.hidden = !result.shapes;
    await this.chart.draw(view, state.ellipses);
    this.view = view;
    this.mark(state.place);
  }

  async drawShape(state) {
    if (this.view.result.shapes) await this.shape.draw(this.view, state.ofLayer);
  }

  mark(place) {
    if (!this.view) return;
    const point = this.view.section.nearest(place);
    this.chart.mark(point);
    this.readout.show(this.view, point);
  }
}
