// Making elements and text. A string only ever becomes a text node, so names stay text.
"use strict";

/** An element. `tag` may end in classes, as in "p.note". Children that are false are left out. */
function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
  return node;
}

const actionButton = (text, ariaLabel, onclick) =>
  element("button.action", { ariaLabel, onclick }, text);

const sequence = (count) => Array.from({ length: count }, (_, n) => n);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function formatNumber(value, digits = 4) {
  if (value === null || Number.isNaN(value)) return "no value";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size === Infinity) return value < 0 ? "−∞" : "∞";
  const text =
    size < 1e-3 || size >= 10 ** digits
      ? value.toExponential(digits - 1)
      : value.toPrecision(digits);
  return typeset(text);
}

const typeset = (number) => number.replaceAll("-", "−").replace("e+", "e");

function formatShare(share) {
  if (share < 0.001) return "Under 0.1%";
  return share > 0.99 && share < 1 ? "Over 99%" : `${Number((100 * share).toPrecision(2))}%`;
}
