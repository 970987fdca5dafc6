// The state of the page, and the drawing of it.
"use strict";

const first = report.results[0];
const hasExtent = (d) => first.grid?.[d] !== 1;
const allAxes = sequence(first.coordinates.length);

// The input is the same for every model, so the page opens past it.
const openingLayers = first.layers.map(({ name }) => name).filter((name) => name !== "input");
const isInAll = (name) => report.results.every((result) => layerIndexIn(result, name) >= 0);

/** Axes, places and windows are counted as frame.js says. */
const state = {
  result: 0,
  layer: openingLayers.find(isInAll) ?? openingLayers[0] ?? "input",
  field: report.fields[0].label,
  companion: report.results.length === 2 ? 2 : 0,
  companionLayer: null,
  axes: [...allAxes.filter(hasExtent), ...allAxes.filter((d) => !hasExtent(d))].slice(0, 2),
  /** The cursor, which also gives the slice. */
  place: first.isSimplex ? allAxes.map(() => 1 / (allAxes.length + 1)) : commonPlace(),
  /** The window on each coordinate and then on a curve's values, or null for all of it. */
  zoom: [...allAxes.map(() => null), null],
  range: report.results.length > 1 && !isOverScales ? "layer" : "own",
  ellipses: false,
  ofLayer: false,
  eye: [1.05, -1.05, 1.05],
  ...savedView(),
};

/** The index of the result and the name of the layer in each pane. */
function shownLayers() {
  const { result = state.result, layer = state.companionLayer ?? state.layer } =
    COMPANIONS[state.companion];
  return [
    [state.result, state.layer],
    [result, layer],
  ].slice(0, state.companion ? 2 : 1);
}

function change(changes) {
  // A window on some values says nothing of others.
  if (["field", "layer", "range"].some((key) => key in changes))
    state.zoom = state.zoom.with(-1, null);
  Object.assign(state, changes);
  redraw();
}

const shownPanes = () => panes.filter((pane) => pane.view && !pane.node.hidden);

function pointAt(place) {
  state.place = place;
  saveView(state, 200);
  if (shownPanes().some((pane) => pane.needsSliceAt(place))) redraw();
  else shownPanes().forEach((pane) => pane.mark(place));
}

function turnTo(eye) {
  state.eye = eye;
  saveView(state, 200);
}

let [isDrawing, isStale] = [false, false];

/** Draws the latest state. The slow parts come last, and are skipped while a slider is moving. */
async function redraw() {
  isStale = true;
  controls.draw();
  if (isDrawing) return;
  isDrawing = true;
  main.ariaBusy = "true";
  try {
    while (isStale) {
      isStale = false;
      const [now, shown] = [{ ...state }, shownLayers()];
      panes.forEach((pane, n) => (pane.node.hidden = n >= shown.length));
      await Promise.all(shown.map(([result, layer], n) => panes[n].draw(now, result, layer)));
      pointAt(state.place);
      await thumbnails.draw(now);
      for (const draw of [
        () => trends.draw(shown),
        ...shown.map((_, n) => () => panes[n].drawShape(now)),
      ]) {
        await new Promise((resolve) => setTimeout(resolve, 60));
        if (!isStale) await draw();
      }
    }
    saveView(state);
  } finally {
    isDrawing = false;
    main.ariaBusy = "false";
  }
}

const chooseLayer = (layer) => change({ layer });
const zoomBy = (factor) => shownPanes()[0]?.chart.zoomBy(factor);
const page = { state, change, pointAt, turnTo, zoomBy };
const controls = new Controls(page);
const thumbnails = new Thumbnails(chooseLayer);
const trends = new Trends(chooseLayer);
const panes = [new Pane(page), new Pane(page)];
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
