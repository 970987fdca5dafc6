// Everything about the point under the cursor.
"use strict";

const PICTURE_SIDE = 96;

function remarkOn({ statuses, isDoubtful, drawn, numbers }, point) {
  if (statuses[point]) return `Marked: ${report.statuses[statuses[point]].explanation}.`;
  if (isDoubtful?.[point]) return "Noise could have made this value.";
  return drawn[point] === 0 && numbers[point] !== 0 && "This is zero to within its error.";
}

class Readout {
  constructor() {
    this.list = element("dl");
    this.picture = element("figure.picture");
    this.node = element("div.readout", { role: "status" }, this.list, this.picture);
  }

  /** With no point, the cursor is outside this result. No row's width depends on the point. */
  show(view, point) {
    const { result, layer, section, field, entry, numbers, statuses, interval } = view;
    const place = point !== null && section.placeOf(point);
    const row = (tag, name, characters, text) =>
      element(
        tag,
        {},
        element("dt", {}, name),
        element("dd", { style: `width: ${characters}ch` }, place ? text() : "–"),
      );
    const span = () => {
      const ends = interval.map((end) => formatNumber(end[point]));
      return Number.isNaN(interval[0][point]) ? ends[0] : ends.join(" to ");
    };
    const { digits } = entry.numbers;
    const label = field.isAveraged && layer.scale ? `${field.label}, averaged` : field.label;
    const longest = (texts) => Math.max(...texts.map((text) => text.length));
    const statusNames = report.statuses.map(({ name }) => name);
    fill(
      this.list,
      row("div.value", label, digits + 6, () => formatNumber(numbers[point], digits)),
      interval && row("div.interval", "95% interval", 21, span),
      result.coordinates.map((axis, d) => {
        const samples = [0.001, 0.999].map((share) => formatCoordinate(axis, share));
        return row("div.coordinate", axis.label, Math.max(8, longest(samples)), () =>
          formatCoordinate(axis, place[d]),
        );
      }),
      row(
        "div.status",
        "status",
        longest(statusNames.filter((_, code) => layer.shares[code] > 0 || code === report.outside)),
        () => statusNames[statuses[point]],
      ),
      element(
        "p.remark",
        {},
        place ? remarkOn(view, point) : "This result has no point at the cursor.",
      ),
    );
    this.picture.style.visibility = place ? "" : "hidden";
    if (result.pictures && place) this.showPicture(view, place);
  }

  showPicture({ result: { pictures, coordinates }, section }, place) {
    const distance = (point) =>
      Math.hypot(...section.placeOf(point).map((share, d) => share - place[d]));
    const nearest = closest(pictures.indices, distance);
    if (this.pictures !== pictures) {
      this.pictures = pictures;
      this.image = element("img", {
        src: `data:image/png;base64,${pictures.png}`,
        alt: "The input at this point",
      });
    }
    const [width, height] = pictures.size.map(
      (side) => (side * PICTURE_SIDE) / Math.max(...pictures.size),
    );
    this.image.style.cssText = `width: ${width}px; height: ${height}px; object-position: 0 ${-nearest * height}px`;
    const shares = section.placeOf(pictures.indices[nearest]);
    const where = coordinates.map(
      (axis, d) => `${axis.label} ${formatCoordinate(axis, shares[d])}`,
    );
    fill(
      this.picture,
      this.image,
      element("figcaption", {}, `The nearest stored input: ${where.join(", ")}`),
    );
  }
}
