// Values as colours, and the bar that explains them.
"use strict";

const WHITE = [255, 255, 255];

const cssColor = (rgb) => `rgb(${rgb})`;

/** A ruler is linear, or with a threshold, logarithmic far from zero. */
const forwardOn = ({ threshold }) =>
  threshold === null ? (x) => x : (x) => Math.asinh((2 * x) / threshold);

/** The map that takes the ends of a ruler's range to 0 and 1. */
function fractionOn(ruler) {
  const forward = forwardOn(ruler);
  const [start, end] = ruler.range.map(forward);
  return (value) => (forward(value) - start) / (end - start);
}

function inverseOn(ruler) {
  const range = ruler.range.map(forwardOn(ruler));
  const back = ruler.threshold === null ? (x) => x : (x) => (Math.sinh(x) * ruler.threshold) / 2;
  return (fraction) => back(valueOn({ range }, fraction));
}

/** The map from a value to its red, green and blue. */
function colorOn(colors) {
  const [map, fraction] = [report.colorMaps[colors.map], fractionOn(colors)];
  const last = map.length - 1;
  return (value) =>
    Number.isNaN(value) ? report.missing : map[Math.round(clamp(fraction(value), 0, 1) * last)];
}

function colorBar(colors) {
  const strip = element("div.strip");
  strip.style.background = `linear-gradient(to right, ${report.colorMaps[colors.map].map(cssColor)})`;
  const ticks = colors.ticks.map(([fraction, label]) =>
    element("span", { style: `left: ${100 * fraction}%` }, label),
  );
  return [strip, element("div.ticks", {}, ticks)];
}
