// What a chart draws: a heat map, dots or a curve, and the ellipses.
"use strict";

/** More dots than this have no outline. */
const MANY_DOTS = 3000;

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

/** plotly.js would need WebGL for many dots, so they are painted on a canvas behind its axes. */
function paintDots(canvas, { section, colorAt }, pixelsOf) {
  const context = canvas.getContext("2d");
  const count = section.points.length;
  const radius = clamp(125 / Math.sqrt(count), 1.5, 5);
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { strokeStyle: "#9aa1ab", lineWidth: 0.5 });
  for (const point of section.points) {
    // A dot that is out of view has NaN for a place, and an arc there draws nothing.
    context.beginPath();
    context.arc(...pixelsOf(point), radius, 0, 2 * Math.PI);
    context.fillStyle = cssColor(colorAt(point));
    context.fill();
    if (count <= MANY_DOTS) context.stroke();
  }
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
