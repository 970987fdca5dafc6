// The state of the page, and the drawing of it.
"use strict";

const first = report.results[0];
const hasExtent = (d) => first.grid?.[d] !== 1;
const allAxes = sequence(first.coordinates.length);

const state = {
  result: 0,
  // The input is the same for every model, so the page opens past it.
  layer: first.layers.length > 1 && first.layers[0].name === "input" ? 1 : 0,
  field: 0,
  companion: report.results.length === 2 ? 2 : 0,
  axes: [...allAxes.filter(hasExtent), ...allAxes.filter((d) => !hasExtent(d))].slice(0, 2),
  /** The cursor, which also gives the slice. */
  place: allAxes.map(() => (first.isSimplex ? 1 / (allAxes.length + 1) : 0.5)),
  range: report.results.length > 1 && !isOverScales ? "layer" : "own",
  ellipses: false,
  ofLayer: false,
};

/** In a result, the layer with the current one's name, or else with its number. */
function likeLayer(result) {
  const { layers } = report.results[result];
  const { name } = report.results[state.result].layers[state.layer];
  const named = layers.findIndex((layer) => layer.name === name);
  return named >= 0 ? named : Math.min(state.layer, layers.length - 1);
}

/** The result and the layer of each pane. */
function shownLayers() {
  const { result = state.result, layer = likeLayer(result) } = COMPANIONS[state.companion];
  const second = [result, Math.min(layer, report.results[result].layers.length - 1)];
  return [[state.result, state.layer], second].slice(0, state.companion ? 2 : 1);
}

function change(changes) {
  const result = changes.result ?? state.result;
  const layer = Math.min(
    changes.layer ?? likeLayer(result),
    report.results[result].layers.length - 1,
  );
  Object.assign(state, changes, { layer });
  controls.draw();
  redraw();
}

function pointAt(place) {
  state.place = place.map((share, d) => (state.axes.includes(d) ? share : state.place[d]));
  panes.forEach((pane) => pane.mark(state.place));
}

let [isDrawing, isStale] = [false, false];

/** Draws the latest state. The slow parts come last, and are skipped while a slider is moving. */
async function redraw() {
  isStale = true;
  if (isDrawing) return;
  isDrawing = true;
  main.ariaBusy = "true";
  try {
    while (isStale) {
      isStale = false;
      const [now, shown] = [{ ...state }, shownLayers()];
      panes[1].node.hidden = shown.length < 2;
      await Promise.all(shown.map(([result, layer], n) => panes[n].draw(now, result, layer)));
      panes.forEach((pane) => pane.mark(state.place));
      await thumbnails.draw(now);
      for (const draw of [
        () => trends.draw(shown),
        ...shown.map((_, n) => () => panes[n].drawShape(now)),
      ]) {
        await new Promise((resolve) => setTimeout(resolve, 60));
        if (!isStale) await draw();
      }
    }
  } finally {
    isDrawing = false;
    main.ariaBusy = "false";
  }
}

const chooseLayer = (layer) => change({ layer });
const controls = new Controls(state, change);
const thumbnails = new Thumbnails(chooseLayer);
const trends = new Trends(chooseLayer);
const panes = [new Pane(pointAt), new Pane(pointAt)];
const main = element(
  "main",
  {},
  thumbnails.node,
  element(
    "div.panes",
    {},
    panes.map((pane) => pane.node),
  ),
  trends.node,
);

const samplings = report.results.map(
  ({ grid, count, dtype }) => `${grid ? `grid ${grid.join("×")}` : `${count} points`}, ${dtype}`,
);
document.title = `${report.title} · Pullback`;
document.body.append(
  element(
    "header",
    {},
    element("h1", {}, report.title),
    element("p", {}, [...new Set(samplings)].join("; ")),
  ),
  controls.node,
  main,
  element("footer", {}, "Made by Pullback, with plotly.js (MIT licence, © Plotly, Inc.)."),
);
change({});
