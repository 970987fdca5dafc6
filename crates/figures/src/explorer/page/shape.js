// The same field in three dimensions: on the manifold, or on the layer's own shape.
"use strict";

/** A surface with less area than this, in a shape of width 1, is too thin to see. */
const LEAST_AREA = 2e-3;

const hasWebGl = remembering(1, () => {
  const context = element("canvas").getContext("webgl");
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return context !== null;
});

class Shape {
  /** `pointAt` is told each point that the reader points at, and `turnTo` each place of the eye. */
  constructor(pointAt, turnTo) {
    Object.assign(this, { pointAt, turnTo });
    this.plot = plotElement("div.plot");
    this.caption = element("figcaption");
    const ariaLabel = "The field in three dimensions. The arrow keys turn it.";
    this.frame = element("div.shape", { tabIndex: 0, role: "application", ariaLabel }, this.plot);
    this.frame.onkeydown = (event) => ARROWS[event.key] && this.turn(event, ARROWS[event.key]);
    this.node = element("figure", {}, this.frame, this.caption);
  }

  async draw(view, ofLayer, eye) {
    if (!hasWebGl()) {
      this.frame.hidden = true;
      return fill(this.caption, "The 3-D view needs WebGL, which this browser does not offer.");
    }
    const { vertices, lattice, points } = verticesOf(view);
    const wraps = view.section.axes.map((d) => view.result.coordinates[d].period !== null);
    const mesh = lattice?.counts.every((count) => count > 1) && { counts: lattice.counts, wraps };
    const { positions, caption, isThin } = await formOf(view, ofLayer, { vertices, points, mesh });
    const [x, y, z] = positions;
    const colors = points.map((point) => cssColor(view.colorAt(point)));
    const trace = mesh && !isThin ? surface(mesh, x, colors) : beads(colors, lattice && !mesh);
    this.points = points;
    this.eye = { x: eye[0], y: eye[1], z: eye[2] };

    const remark = isThin && " The surface is too thin to see, so its points are drawn.";
    fill(this.caption, caption, remark, " Drag to turn it.");
    const isNew = !this.plot.data;
    await plot(this.plot, [{ ...trace, x, y, z, hoverinfo: "none" }], {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      scene: { ...cube(positions), camera: { eye: this.eye } },
    });
    if (!isNew) return;
    this.plot.on("plotly_relayout", (change) => {
      this.eye = change["scene.camera"]?.eye ?? this.eye;
      this.turnTo([this.eye.x, this.eye.y, this.eye.z]);
    });
    this.plot.on("plotly_hover", ({ points: [{ pointNumber }] }) =>
      this.pointAt(this.points[pointNumber]),
    );
  }

  turn(event, [right, up]) {
    event.preventDefault();
    const { x, y, z } = this.eye;
    const distance = Math.hypot(x, y, z);
    const around = Math.atan2(y, x) - 0.2 * right;
    const above = clamp(Math.asin(z / distance) - 0.2 * up, -1.5, 1.5);
    const level = distance * Math.cos(above);
    const eye = {
      x: level * Math.cos(around),
      y: level * Math.sin(around),
      z: distance * Math.sin(above),
    };
    Plotly.relayout(this.plot, { "scene.camera": { eye } });
  }
}

/**
 * The vertices in the slice nearest the chart's, and the point that each takes its colour from.
 * A shape may have fewer vertices than its result has points.
 */
function verticesOf({ result: { shapes }, section }) {
  if (!shapes.counts) return { vertices: sequence(shapes.indices.length), points: shapes.indices };
  const lattice = new GridSection(shapes.counts, section.axes, section.placeOf(section.origin));
  const vertices = lattice.points;
  // The lattice may lack the chart's slice; the colours are of the chart's all the same.
  const points = vertices.map((vertex) => section.under(section.placeOf(shapes.indices[vertex])));
  return { vertices, lattice, points };
}

/** The positions of the vertices, with words for them. */
async function formOf(view, ofLayer, { vertices, points, mesh }) {
  const { shapes } = view.result;
  const ownShape = ofLayer && shapes.layers?.[view.layerIndex];
  const shape = ownShape || shapes.manifold;
  if (!shape) return diagram(view, points);
  const all = await Promise.all(shape.positions.map(unpackNumbers));
  const positions = all.map((axis) => vertices.map((vertex) => axis[vertex]));
  const width = Math.max(...all.map(endsOf).map(lengthOf));
  const isThin = mesh && !(areaOf(mesh, positions) > LEAST_AREA * width ** 2);
  // The components of a whole manifold can flatten a slice, or fold its circles onto themselves.
  const isSlice = mesh && shape.isProjection && !ownShape && view.section.held.length > 0;
  if (isSlice && (isThin || mesh.wraps.includes(true))) return diagram(view, points);
  return { positions, caption: shape.caption, isThin };
}

/** The chart's two coordinates as a ring, a tube or a sheet, by how many of them are periodic. */
function diagram({ result: { coordinates }, section }, points) {
  const circles = section.axes.filter((d) => coordinates[d].period !== null);
  const lines = section.axes.filter((d) => !circles.includes(d));
  const position = (place) => {
    const [u, v] = circles.map(
      (d) => (2 * Math.PI * valueOn(coordinates[d], place[d])) / coordinates[d].period,
    );
    const [s, t] = lines.map((d) => place[d]);
    if (circles.length === 0) return [s, t, 0];
    if (circles.length === 1) return [Math.cos(u), Math.sin(u), 2 * s];
    const radius = 2 + 0.9 * Math.cos(v);
    return [radius * Math.cos(u), radius * Math.sin(u), 0.9 * Math.sin(v)];
  };
  const rows = points.map((point) => position(section.placeOf(point)));
  const subject = section.held.length > 0 ? "This slice of the inputs" : "The torus of inputs";
  return {
    positions: [0, 1, 2].map((axis) => rows.map((row) => row[axis])),
    caption: `${subject}, drawn as a ${["sheet", "tube", "ring"][circles.length]}.`,
  };
}

function endsOf(numbers) {
  const finite = numbers.filter(Number.isFinite);
  return [Math.min(...finite), Math.max(...finite)];
}

function areaOf(mesh, positions) {
  const { i, j, k } = trianglesOf(mesh, positions[0]);
  return i.reduce((area, _, n) => {
    const [a, b] = [j, k].map((corner) => positions.map((axis) => axis[corner[n]] - axis[i[n]]));
    const normal = [1, 2, 0].map((d) => a[d] * b[(d + 1) % 3] - a[(d + 1) % 3] * b[d]);
    return area + Math.hypot(...normal) / 2;
  }, 0);
}

/** Bare axes of one length around the positions, so that the shape keeps its proportions. */
function cube(positions) {
  const ends = positions.map(endsOf);
  const reach = 0.52 * Math.max(...ends.map(([low, high]) => high - low), 0) || 1;
  const centre = ends.map(([low, high]) => (low + high) / 2 || 0);
  const [xaxis, yaxis, zaxis] = centre.map((middle) => ({
    visible: false,
    showspikes: false,
    range: [middle - reach, middle + reach],
  }));
  // The farthest point stays in view however the shape is turned.
  const radii = positions[0].map(
    (_, n) => Math.hypot(...centre.map((middle, d) => positions[d][n] - middle)) || 0,
  );
  const side = (1.28 * reach) / (Math.max(...radii) || reach);
  return { xaxis, yaxis, zaxis, aspectmode: "manual", aspectratio: { x: side, y: side, z: side } };
}

function trianglesOf({ counts: [columns, rows], wraps }, x) {
  const [i, j, k] = [[], [], []];
  const vertex = (column, row) => (column % columns) * rows + (row % rows);
  for (let column = 0; column < columns - !wraps[0]; column++) {
    for (let row = 0; row < rows - !wraps[1]; row++) {
      const [a, b, c, d] = [
        vertex(column, row),
        vertex(column + 1, row),
        vertex(column + 1, row + 1),
        vertex(column, row + 1),
      ];
      if (Number.isNaN(x[a] + x[b] + x[c] + x[d])) continue;
      i.push(a, a);
      j.push(b, c);
      k.push(c, d);
    }
  }
  return { i, j, k };
}

function surface(mesh, x, vertexcolor) {
  const lighting = {
    ambient: 0.84,
    diffuse: 0.2,
    specular: 0.04,
    fresnel: 0,
    vertexnormalsepsilon: 0,
    facenormalsepsilon: 0,
  };
  return { type: "mesh3d", ...trianglesOf(mesh, x), vertexcolor, lighting };
}

function beads(color, areJoined) {
  const mode = areJoined ? "lines+markers" : "markers";
  return {
    type: "scatter3d",
    mode,
    marker: { size: 3.5, color },
    line: { color: "#9aa1ab", width: 2 },
  };
}
