// What all plots have in common.
"use strict";

/** plotly.js reads tags in labels, so they are escaped. */
const plainLabel = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const HAS_MOUSE = matchMedia("(pointer: fine)").matches;

/** An element for a plot, which follows its size and then calls its `onresized`. */
function plotElement(tag, properties) {
  const node = element(tag, properties);
  const hasNewSize = () => node.data && node.clientWidth && node.plottedWidth !== node.clientWidth;
  new ResizeObserver(async () => {
    if (!hasNewSize()) return;
    await plot(node, node.data, node.layout);
    node.onresized?.();
  }).observe(node);
  return node;
}

function plot(node, traces, layout) {
  node.plottedWidth = node.clientWidth;
  const common = {
    width: node.clientWidth,
    height: node.clientHeight,
    font: FONT,
    paper_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
  };
  return Plotly.react(
    node,
    traces,
    { ...layout, ...common },
    {
      displayModeBar: false,
      scrollZoom: false,
      showTips: false,
      doubleClick: false,
      showAxisDragHandles: false,
    },
  );
}
