// The view, kept in the page's address so that a reload or a link brings it back.
"use strict";

/** The parts of a saved view that this report can show. It may have been made anew since. */
function savedView() {
  const k = report.results[0].coordinates.length;
  const isIndex = (count) => (n) => Number.isInteger(n) && n >= 0 && n < count;
  const isList = (length, isItem) => (list) =>
    Array.isArray(list) && list.length === length && list.every(isItem);
  const isWindow = (ends) =>
    ends === null || (isList(2, Number.isFinite)(ends) && ends[0] < ends[1]);
  const isAmong = (items) => (item) => items.includes(item);
  const checks = {
    result: isIndex(report.results.length),
    layer: isAmong(LAYER_NAMES),
    field: isAmong(report.fields.map(({ label }) => label)),
    companion: isIndex(COMPANIONS.length),
    companionLayer: isAmong([null, ...LAYER_NAMES]),
    axes: (axes) => isList(Math.min(k, 2), isIndex(k))(axes) && axes[0] !== axes[1],
    place: isList(k, Number.isFinite),
    zoom: isList(k + 1, isWindow),
    range: isAmong(RANGES.map(({ range }) => range)),
    ellipses: isAmong([false, true]),
    ofLayer: isAmong([false, true]),
    eye: isList(3, Number.isFinite),
  };
  try {
    const saved = JSON.parse(decodeURIComponent(location.hash.slice(1)));
    const valid = Object.keys(checks).filter((key) => checks[key](saved[key]));
    return Object.fromEntries(valid.map((key) => [key, saved[key]]));
  } catch {
    return {};
  }
}

let savingTimer;

/** Browsers limit how often an address may change, so a moving pointer asks for a delay. */
function saveView(state, delay) {
  clearTimeout(savingTimer);
  if (delay) return void (savingTimer = setTimeout(saveView, delay, state));
  try {
    history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(state))}`);
  } catch {
    // A notebook's frame has no address.
  }
}
