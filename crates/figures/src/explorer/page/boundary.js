// Where a classifier's prediction changes, and the names of the classes on each side.
"use strict";

/** The share of a chart that a class needs in order to be named. */
const NAMED_SHARE = 0.03;

/** For each point, the place of its class among the names, or 0 if it has none. */
const unpackPredictions = remembering(
  8,
  async ({ places }) => new Uint16Array((await unpackBytes(places)).buffer),
);

/** The boundary's traces, and the names as annotations. */
function boundaryOf({ section, result, predictions }) {
  if (!predictions || !result.grid) return { lines: [], names: [] };
  const [columns, rows] = section.counts;
  const classAt = (i, j) => (i < columns && j < rows ? predictions[section.pointAt(i, j)] : 0);
  const [x, y, regions] = [[], [], new Map()];
  for (const i of sequence(columns)) {
    for (const j of sequence(rows).filter((j) => classAt(i, j))) {
      const own = classAt(i, j);
      if (!regions.has(own)) regions.set(own, []);
      regions.get(own).push([(i + 0.5) / columns, (j + 0.5) / rows]);
      for (const [right, up] of [ARROWS.ArrowRight, ARROWS.ArrowUp]) {
        if ([0, own].includes(classAt(i + right, j + up))) continue;
        x.push((i + right) / columns, (i + 1) / columns, null);
        y.push((j + up) / rows, (j + 1) / rows, null);
      }
    }
  }
  const line = (color, width) => ({ x, y, mode: "lines", line: { color, width, simplify: false } });
  const name = ([own, cells]) => {
    const centre = [0, 1].map((d) => cells.reduce((sum, cell) => sum + cell[d], 0) / cells.length);
    const [x, y] = cells[closest(cells, ([x, y]) => Math.hypot(x - centre[0], y - centre[1]))];
    const text = plainLabel(result.predictions.names[own]);
    return { x, y: rows > 1 ? y : 0.95, text, showarrow: false, bgcolor: "rgba(255,255,255,0.8)" };
  };
  const named = [...regions].filter(([, cells]) => cells.length >= NAMED_SHARE * columns * rows);
  return { lines: [line("white", 3), line("#1a1a1a", 1)], names: named.map(name) };
}
