// The points of a result that a chart shows. A place is each coordinate's share of its range.
"use strict";

const MOST_LEVELS = 256;

/** The cells of a grid along one or two axes, with the other coordinates held at a place. */
class GridSection {
  constructor(grid, axes, place) {
    Object.assign(this, { grid, axes });
    this.counts = [grid[axes[0]], grid[axes[1]] ?? 1];
    this.strides = grid.map((_, d) => grid.slice(d + 1).reduce((a, b) => a * b, 1));
    /** The coordinates that the slice holds fixed. */
    this.held = sequence(grid.length).filter((d) => !axes.includes(d));
    this.origin = this.originAt(place);
  }

  /** The first point of the slice through a place. */
  originAt(place) {
    return this.nearest(place.map((share, d) => (this.axes.includes(d) ? 0 : share)));
  }

  pointAt(i, j) {
    return this.origin + i * this.strides[this.axes[0]] + j * (this.strides[this.axes[1]] ?? 0);
  }

  get points() {
    const [columns, rows] = this.counts;
    return sequence(columns * rows).map((n) => this.pointAt(Math.floor(n / rows), n % rows));
  }

  placeOf(point) {
    return this.grid.map(
      (count, d) => ((Math.floor(point / this.strides[d]) % count) + 0.5) / count,
    );
  }

  nearest(place) {
    const cell = (count, d) => clamp(Math.floor(place[d] * count), 0, count - 1);
    return this.grid.reduce((point, count, d) => point + cell(count, d) * this.strides[d], 0);
  }

  /** The point that the chart shows at a place. */
  under(place) {
    const own = this.placeOf(this.origin);
    return this.nearest(place.map((share, d) => (this.axes.includes(d) ? share : own[d])));
  }

  /** The point that is some cells to the right of another, and some above it. */
  step(point, steps) {
    const place = this.placeOf(point);
    this.axes.forEach((d, axis) => (place[d] += steps[axis] / this.grid[d]));
    return this.nearest(place);
  }
}

/** Points that are not on a grid. They are sliced along the other coordinates that have levels. */
class ScatteredSection {
  constructor(shares, levels, axes, place) {
    Object.assign(this, { shares, axes });
    const all = sequence(shares[0].length);
    this.held = sequence(shares.length).filter((d) => !axes.includes(d) && levels[d]);
    this.originAt = (place) =>
      this.held.length ? closest(all, this.distanceTo(place, this.held)) : 0;
    this.origin = this.originAt(place);
    this.points = all.filter((n) =>
      this.held.every((d) => shares[d][n] === shares[d][this.origin]),
    );
  }

  placeOf(point) {
    return this.shares.map((column) => column[point]);
  }

  /** The squared distance along some coordinates, each in units of its width. */
  distanceTo(place, coordinates, widths = []) {
    const term = (point, d, n) => ((this.shares[d][point] - place[d]) / (widths[n] ?? 1)) ** 2;
    return (point) => coordinates.reduce((sum, d, n) => sum + term(point, d, n), 0);
  }

  nearest(place) {
    return this.points[closest(this.points, this.distanceTo(place, sequence(place.length)))];
  }

  /** The dot that looks nearest in windows of some widths. Of several, the one drawn last. */
  under(place, widths) {
    const fromTop = this.points.toReversed();
    return fromTop[closest(fromTop, this.distanceTo(place, this.axes, widths))];
  }

  /** Each step goes to the nearest point in its direction, and prefers one straight ahead. */
  step(point, [right, up]) {
    const [ahead, aside] = (right ? [0, 1] : [1, 0]).map((axis) => this.shares[this.axes[axis]]);
    for (let n = 0; ahead && n < Math.abs(right + up); n++) {
      const gain = (other) => Math.sign(right + up) * (ahead[other] - ahead[point]);
      const drift = (other) => (aside ? aside[other] - aside[point] : 0);
      const further = this.points.filter((other) => gain(other) > 0);
      point =
        further[closest(further, (other) => Math.hypot(gain(other), 3 * drift(other)))] ?? point;
    }
    return point;
  }
}

/** The index of the item with the least distance. */
function closest(items, distance) {
  const distances = items.map(distance);
  return distances.reduce((best, value, n) => (value < distances[best] ? n : best), 0);
}

const sharesOf = remembering(8, async ({ points, coordinates }) => {
  const columns = await Promise.all(points.map(unpackPositions));
  return columns.map((column, d) => column.map(fractionOn(coordinates[d])));
});

/** For each coordinate, the shares at which it can be sliced, or null if few points share a value. */
const levelsOf = remembering(8, async (result) => {
  if (result.grid) return result.grid.map((count) => sequence(count).map((n) => (n + 0.5) / count));
  return (await sharesOf(result)).map((column) => {
    const levels = [...new Set(column)].sort((a, b) => a - b);
    return levels.length <= Math.min(column.length / 4, MOST_LEVELS) ? levels : null;
  });
});

async function sectionOf(result, axes, place) {
  if (result.grid) return new GridSection(result.grid, axes, place);
  return new ScatteredSection(await sharesOf(result), await levelsOf(result), axes, place);
}

function formatCoordinate(axis, share) {
  const [value, [low, high]] = [valueOn(axis, share), axis.range];
  if (Math.abs(value) < 1e-12 * (high - low)) return "0";
  return formatNumber(
    value,
    clamp(4 + Math.floor(Math.log10(Math.abs(value) / (high - low))), 4, 15),
  );
}
