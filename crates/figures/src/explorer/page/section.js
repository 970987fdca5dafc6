// The points of a result that a chart shows. A place is each coordinate's share of its range.
"use strict";

/** The cells of a grid along one or two axes, with the other coordinates held at a place. */
class GridSection {
  constructor(grid, axes, place) {
    Object.assign(this, { grid, axes });
    this.counts = [grid[axes[0]], grid[axes[1]] ?? 1];
    this.strides = grid.map((_, d) => grid.slice(d + 1).reduce((a, b) => a * b, 1));
    this.origin = this.nearest(place.map((share, d) => (axes.includes(d) ? 0 : share)));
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

  /** The point that is some cells to the right of another, and some above it. */
  step(point, steps) {
    const place = this.placeOf(point);
    this.axes.forEach((d, axis) => (place[d] += steps[axis] / this.grid[d]));
    return this.nearest(place);
  }
}

/** All the points of a result that is not on a grid. */
class ScatteredSection {
  constructor(shares, axes) {
    Object.assign(this, { shares, axes, points: sequence(shares[0].length) });
  }

  placeOf(point) {
    return this.shares.map((column) => column[point]);
  }

  nearest(place) {
    const distance = (point) =>
      this.axes.reduce((sum, d) => sum + (this.shares[d][point] - place[d]) ** 2, 0);
    return this.points[closest(this.points, distance)];
  }

  step(point, [right, up]) {
    return clamp(point + right + up, 0, this.points.length - 1);
  }
}

/** The index of the item with the least distance. */
function closest(items, distance) {
  const distances = items.map(distance);
  return distances.reduce((best, value, n) => (value < distances[best] ? n : best), 0);
}

async function sectionOf(result, axes, place) {
  if (result.grid) return new GridSection(result.grid, axes, place);
  const columns = await Promise.all(result.points.map(unpackPositions));
  return new ScatteredSection(
    columns.map((column, d) => column.map(fractionOn(result.coordinates[d]))),
    axes,
  );
}

function formatCoordinate({ range: [low, high] }, share) {
  const value = low + share * (high - low);
  if (Math.abs(value) < 1e-12 * (high - low)) return "0";
  return formatNumber(
    value,
    clamp(4 + Math.floor(Math.log10(Math.abs(value) / (high - low))), 4, 15),
  );
}
