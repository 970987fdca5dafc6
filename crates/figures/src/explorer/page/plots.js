// What all plots have in common.
"use strict";

/** plotly.js reads tags in labels, so they are escaped. */
const plainLabel = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const HAS_MOUSE = matchMedia("(pointer: fine)").matches;

/** An element for a plot, which follows its size. */
function plotElement(tag, properties) {
  const node = element(tag, properties);
  const hasNewSize = () => node.data && node.clientWidth && node.plottedWidth !== node.clientWidth;
  new ResizeObserver(() => hasNewSize() && plot(node, node.data, node.layout)).observe(node);
  return node;
}

function plot(node, traces, layout) {
  node.plottedWidth = node.clientWidth;
  const common = {
    width: node.clientWidth,
    height: node.clientHeight,
    font: { family: "system-ui, sans-serif", size: 12, color: "#3b414a" },
    paper_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
  };
  return Plotly.react(
    node,
    traces,
    { ...layout, ...common },
    { displayModeBar: false, scrollZoom: false, showTips: false },
  );
}

/** An axis from 0 to 1, with a ruler's ticks. */
function rulerAxis({ label, ticks }) {
  return {
    title: { text: plainLabel(label), standoff: 6 },
    range: [0, 1],
    minallowed: 0,
    maxallowed: 1,
    tickvals: ticks.map(([fraction]) => fraction),
    ticktext: ticks.map(([, text]) => plainLabel(text)),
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
