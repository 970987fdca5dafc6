// The ticks of a chart, for the part of an axis that is in view and the room that it has.
"use strict";

const FONT = { family: "system-ui, sans-serif", size: 12, color: "#3b414a" };
const LINE_HEIGHT = 16;
/** A name wraps at this many pixels, and loses its middle beyond this many lines. */
const NAME_WIDTH = 96;
const NAME_LINES = 5;

const gauge = Object.assign(element("canvas").getContext("2d"), {
  font: `${FONT.size}px ${FONT.family}`,
});
const widthOf = (text) => gauge.measureText(text).width;

/** The ticks of a ruler between two of its shares, each with its lines of text and their size. */
function ticksOf(ruler, window, pixels, isUpright) {
  const isWhole = window[0] === 0 && window[1] === 1;
  const pixelsPerShare = pixels / lengthOf(window);
  const inView = (ticks) => ticks.filter(([share]) => isWithin(share, window));
  const names = inView(ruler.names ?? []);
  const gap = names.length > 1 ? (names[1][0] - names[0][0]) * pixelsPerShare : Infinity;
  const room = isUpright ? NAME_WIDTH : Math.min(gap - 8, NAME_WIDTH);
  const numbers = inView(isWhole ? ruler.ticks : roundTicks(ruler, window));
  const candidates = [
    ...names.map(([share, name]) => [share, wrap(name, room)]),
    ...numbers.map(([share, number]) => [share, [number]]),
  ];
  const ticks = [];
  for (const [share, lines] of candidates) {
    const [width, height] = [Math.max(...lines.map(widthOf)), LINE_HEIGHT * lines.length];
    const reach = (isUpright ? height : width + 6) / 2;
    const isClear = (other) =>
      Math.abs(share - other.share) * pixelsPerShare >= reach + other.reach;
    if (ticks.every(isClear)) ticks.push({ share, lines, width, height, reach });
  }
  return ticks.sort((a, b) => a.share - b.share);
}

/** Three to eight steps of 1, 2 or 5 times a power of ten. */
function roundTicks(ruler, window) {
  const [low, high] = window.map(inverseOn(ruler));
  const exponentOf = (size) => Math.floor(Math.log10(size) + 1e-9);
  const least = (high - low) / 8;
  const step = [1, 2, 5, 10].map((m) => m * 10 ** exponentOf(least)).find((step) => step >= least);
  const [fine, coarse] = [step, Math.max(-low, high)].map(exponentOf);
  const format = (value) =>
    coarse >= -3 && coarse < 5
      ? value.toFixed(clamp(-fine, 0, 18))
      : value.toExponential(clamp(coarse - fine, 0, 16));
  return sequence(9)
    .map((n) => (Math.ceil(low / step) + n) * step)
    .map((value) => [fractionOn(ruler)(value), value === 0 ? "0" : typeset(format(value))]);
}

/** Lines of whole words. A word is only broken if it is wider than any name may be. */
function wrap(text, room) {
  const pieces = text
    .split(/(?<=\s)/)
    .flatMap((word) => (widthOf(word) > NAME_WIDTH ? [...word] : word));
  const lines = [""];
  for (const piece of pieces) {
    if (lines.at(-1) && widthOf(lines.at(-1) + piece.trimEnd()) > room) lines.push("");
    lines[lines.length - 1] += piece;
  }
  if (lines.length > NAME_LINES) lines.splice(2, lines.length - 4, "…");
  return lines.map((line) => line.trim());
}

/** The margins and both axes of a chart of some size, with room for every label. */
function layOutAxes([x, y], windows, { clientWidth, clientHeight }) {
  const largest = (ticks, size) => Math.max(0, ...ticks.map((tick) => tick[size]));
  const upright = ticksOf(y, windows[1], clientHeight - 80, true);
  const left = Math.max(56, largest(upright, "width") + 32);
  const level = ticksOf(x, windows[0], clientWidth - left - 30, false);
  // A name of several lines at the foot of the vertical axis hangs below the chart.
  const overhang = upright[0]?.share === windows[1][0] ? upright[0].reach - LINE_HEIGHT / 2 : 0;
  const margin = {
    l: Math.max(left, level[0]?.reach ?? 0),
    r: Math.max(14, level.at(-1)?.reach ?? 0),
    t: Math.max(8, upright.at(-1)?.reach ?? 0),
    b: 26 + overhang + Math.max(LINE_HEIGHT, largest(level, "height")),
  };
  const xaxis = { ...axisOf(x, windows[0], level), ticklabelstandoff: overhang };
  return { margin, xaxis, yaxis: axisOf(y, windows[1], upright) };
}

function axisOf({ label }, window, ticks) {
  return {
    title: { text: plainLabel(label), standoff: 6, font: { size: 13 } },
    range: [...window],
    tickvals: ticks.map(({ share }) => share),
    ticktext: ticks.map(({ lines }) => lines.map(plainLabel).join("<br>")),
    tickangle: 0,
    ticks: "outside",
    ticklabeloverflow: "allow",
    ticklen: 3,
    showgrid: false,
    zeroline: false,
    showline: true,
    mirror: true,
    linecolor: "#9aa1ab",
  };
}
