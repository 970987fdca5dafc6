// The same field in three dimensions: on the manifold, or on the layer's own shape.
"use strict";

class Shape {
  /** `pointAt` is told each place that the reader points at. */
  constructor(pointAt) {
    this.pointAt = pointAt;
    this.plot = plotElement("div.plot");
    this.caption = element("figcaption");
    this.camera = { eye: { x: 1.05, y: -1.05, z: 1.05 } };
    const ariaLabel = "The field in three dimensions. The arrow keys turn it.";
    const frame = element("div.shape", { tabIndex: 0, role: "application", ariaLabel }, this.plot);
    frame.onkeydown = (event) => ARROWS[event.key] && this.turn(event, ARROWS[event.key]);
    this.node = element("figure", {}, frame, this.caption);
  }

  async draw(view, ofLayer) {
    const { result, section, colorAt } = view;
    const shape = (ofLayer && result.shapes.layers?.[view.layerIndex]) || result.shapes.manifold;
    const positions = await Promise.all(shape.positions.map(unpackNumbers));
    const { vertices, lattice } = verticesOf(view);
    const [x, y, z] = positions.map((axis) => vertices.map((vertex) => axis[vertex]));
    this.places = vertices.map((vertex) => section.placeOf(result.shapes.indices[vertex]));
    if (lattice) {
      // The lattice may lack the chart's slice; the colours are of the chart's all the same.
      const held = section.placeOf(section.origin);
      this.places = this.places.map((place) =>
        held.map((share, d) => (section.axes.includes(d) ? place[d] : share)),
      );
    }
    const pointOf = (place, n) => (lattice ? section.nearest(place) : result.shapes.indices[n]);
    const colors = this.places.map((place, n) => cssColor(colorAt(pointOf(place, n))));
    const wraps = section.axes.map((d) => result.coordinates[d].periodic);
    const trace =
      lattice?.counts[1] > 1
        ? surface(lattice.counts, wraps, x, colors)
        : beads(colors, Boolean(lattice));

    fill(this.caption, shape.caption, " Drag to turn it.");
    const isNew = !this.plot.data;
    await plot(this.plot, [{ ...trace, x, y, z, hoverinfo: "none" }], {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      scene: { ...cube([x, y, z]), camera: this.camera },
    });
    if (!isNew) return;
    this.plot.on(
      "plotly_relayout",
      (change) => (this.camera = change["scene.camera"] ?? this.camera),
    );
    this.plot.on("plotly_hover", ({ points: [{ pointNumber }] }) =>
      this.pointAt(this.places[pointNumber]),
    );
  }

  turn(event, [right, up]) {
    event.preventDefault();
    const { x, y, z } = this.camera.eye;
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

/** The vertices in the slice nearest the chart's. A shape may have fewer than its result has points. */
function verticesOf({ result: { shapes }, section }) {
  if (!shapes.counts) return { vertices: sequence(shapes.indices.length) };
  const lattice = new GridSection(shapes.counts, section.axes, section.placeOf(section.origin));
  return { vertices: lattice.points, lattice };
}

/** Bare axes of one length around the positions, so that the shape keeps its proportions. */
function cube(positions) {
  const ends = positions
    .map((axis) => axis.filter(Number.isFinite))
    .map((axis) => [Math.min(...axis), Math.max(...axis)]);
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

function surface([columns, rows], wraps, x, vertexcolor) {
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
  const lighting = {
    ambient: 0.84,
    diffuse: 0.2,
    specular: 0.04,
    fresnel: 0,
    vertexnormalsepsilon: 0,
    facenormalsepsilon: 0,
  };
  return { type: "mesh3d", i, j, k, vertexcolor, lighting };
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
