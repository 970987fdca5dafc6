// One place in results whose charts cover different ranges.
//
// A chart counts in shares of its own ranges. The page's state counts in shares of the range that
// the first result with that coordinate has, so equal shares there are equal values everywhere.
"use strict";

const lengthOf = ([low, high]) => high - low;
const middleOf = ([low, high]) => (low + high) / 2;
const valueOn = ({ range }, share) => range[0] + share * lengthOf(range);
const isWithin = (share, [low, high] = [0, 1]) => share >= low - 1e-9 && share <= high + 1e-9;

class Frame {
  constructor({ coordinates }) {
    const names = report.results[0].coordinates.map(({ label }) => label);
    const hasSameNames = coordinates.every(({ label }) => names.includes(label));
    const all = report.results.flatMap((result) => result.coordinates);
    /** The state's index of each coordinate. Those with other names go by their order. */
    this.slots = coordinates.map(({ label }, d) => (hasSameNames ? names.indexOf(label) : d));
    this.maps = coordinates.map(({ label, range, period }) => {
      const reference = all.find((axis) => axis.label === label).range;
      const sizes = [reference[0] - range[0], lengthOf(reference), period ?? 0];
      const [offset, scale, turn] = sizes.map((size) => size / lengthOf(range));
      return { offset, scale, turn };
    });
  }

  ownAxis(slot) {
    return this.slots.indexOf(slot);
  }

  /** An angle that misses the chart is taken round by whole turns. */
  ownShare(d, shared) {
    const { offset, scale, turn } = this.maps[d];
    const share = offset + scale * shared;
    return turn && !isWithin(share) ? share + turn * Math.round((0.5 - share) / turn) : share;
  }

  ownPlace(place) {
    return this.slots.map((slot, d) => this.ownShare(d, place[slot]));
  }

  covers(place) {
    return this.ownPlace(place).every((share) => isWithin(share));
  }

  ownWindow(d, window) {
    const reach = (this.maps[d].scale * lengthOf(window)) / 2;
    const middle = this.ownShare(d, middleOf(window));
    return [middle - reach, middle + reach];
  }

  sharedShare(d, own) {
    return (own - this.maps[d].offset) / this.maps[d].scale;
  }

  sharedPlace(place) {
    return place.map((_, slot) => this.sharedShare(this.ownAxis(slot), place[this.ownAxis(slot)]));
  }
}

const frameOf = remembering(Infinity, (result) => new Frame(result));

/** Of the middles of all charts, the first that lies in the most of them. */
function commonPlace() {
  const frames = report.results.map(frameOf);
  const middles = frames.map((frame) => frame.sharedPlace(frame.slots.map(() => 0.5)));
  const misses = (place) => frames.filter((frame) => !frame.covers(place)).length;
  return middles[closest(middles, misses)];
}
