// Everything about the point under the cursor.
"use strict";

const PICTURE_SIDE = 96;

class Readout {
  constructor() {
    this.list = element("dl");
    this.picture = element("figure.picture");
    this.node = element("div.readout", { role: "status" }, this.list, this.picture);
  }

  show(view, point) {
    const { result, section, field, entry, numbers, drawn, statuses, interval, isDoubtful } = view;
    const place = section.placeOf(point);
    const row = (tag, name, value) =>
      element(tag, {}, element("dt", {}, name), element("dd", {}, value));
    const status = report.statuses[statuses[point]];
    const isNoise = drawn[point] === 0 && numbers[point] !== 0;
    const remark = statuses[point]
      ? `Marked: ${status.explanation}.`
      : isDoubtful?.[point]
        ? "Noise could have made this value."
        : isNoise && "This is zero to within its error.";
    const ends = interval?.map((end) => formatNumber(end[point]));
    const span = ends && (Number.isNaN(interval[0][point]) ? ends[0] : ends.join(" to "));
    fill(
      this.list,
      row("div.value", field.label, formatNumber(numbers[point], entry.numbers.digits)),
      span && row("div.interval", "95% interval", span),
      result.coordinates.map((axis, d) =>
        row("div.coordinate", axis.label, formatCoordinate(axis, place[d])),
      ),
      row("div.status", "status", status.name),
      element("p.remark", {}, remark),
    );
    this.picture.hidden = !result.pictures;
    if (result.pictures) this.showPicture(view, place);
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
