// The layers of several results. They are matched by name alone.
"use strict";

const layerIndexIn = ({ layers }, name) => layers.findIndex((layer) => layer.name === name);

/** The names of all layers, in an order that keeps each result's own where that is possible. */
function layerNamesOf(results) {
  const names = [];
  for (const { layers } of results) {
    let unplaced = [];
    for (const { name } of layers) {
      const known = names.indexOf(name);
      if (known < 0) unplaced.push(name);
      else {
        names.splice(known, 0, ...unplaced);
        unplaced = [];
      }
    }
    names.push(...unplaced);
  }
  return names;
}

const LAYER_NAMES = layerNamesOf(report.results);
