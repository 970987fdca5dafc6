// What the reader must know about a layer, and the colours cannot say.
"use strict";

function notesOn(view, withEllipses) {
  const { layer, field, entry, scale } = view;
  const note = (tag, lead, text) => element(tag, {}, element("strong", {}, lead), " ", text);
  const marks = report.statuses.map(({ name, explanation }, code) => {
    const lead = `${formatShare(layer.shares[code])} of the points are marked ${name}:`;
    return (
      code > 0 &&
      layer.shares[code] > 0 &&
      note("li.marked", lead, `${explanation}. Points with no value are grey.`)
    );
  });
  const widths =
    layer.scale && [...new Set(layer.scale.map((width) => formatNumber(width, 2)))].join(" × ");
  const isPointwiseWithKinks = field.isAveraged && layer.isKinked && !layer.scale && !entry.isBlank;
  const fraction = fractionOn(scale.colors);
  const doubt = view.result.smoothing
    ? ["Pale points are swamped:", "the error of their lengths passes a fifth."]
    : [
        "Pale points are within noise:",
        "their 95% interval includes zero or has no end, or the whole layer is in doubt.",
      ];
  const { coordinates } = view.result;
  const unseen = coordinates.filter(
    (_, d) => ![...view.section.axes, ...view.section.held].includes(d),
  );
  // The notes that change what the numbers mean come first, where they are always in sight.
  return [
    view.result.smoothing &&
      note(
        "li",
        `Smoothing ${view.result.smoothing}.`,
        "This is the geometry of the layer after a Gaussian blur of that width over the manifold.",
      ),
    field.isAveraged &&
      widths &&
      note(
        "li",
        `Averaged at scale ${widths}.`,
        "Each value is the average over a window of this width, kinks included.",
      ),
    isPointwiseWithKinks &&
      note("li", "Pointwise.", "The curvature in this layer's kinks is not included."),
    layer.advice &&
      note(
        "li.warning",
        "Not resolved.",
        `The picture may miss features of this layer: ${layer.advice}.`,
      ),
    ...marks,
    unseen.length > 0 &&
      note(
        "li",
        "All points are shown,",
        `whatever their ${unseen.map(({ label }) => label).join(" and ")}, so some may hide others.`,
      ),
    view.section.axes.length === 2
      ? view.isDoubtful && note("li.doubtful", ...doubt)
      : view.interval && note("li", "The band", "is the 95% interval."),
    entry.constant === 0 && note("li", "Zero.", "Every value is zero to within its error."),
    entry.constant &&
      note(
        "li",
        `Constant at ${formatNumber(entry.constant)}.`,
        "The values differ by rounding alone.",
      ),
    view.predictions &&
      view.result.grid &&
      note(
        "li",
        "The outlined line",
        "is the decision boundary, where the likeliest class changes.",
      ),
    layer.isFisher &&
      note(
        "li",
        "Fisher metric.",
        "Distance in this layer is the change of the predicted distribution.",
      ),
    withEllipses &&
      hasEllipses(view) &&
      note(
        "li",
        "Ellipses",
        "show what the layer makes of equal small circles. Each is long in the direction that is stretched.",
      ),
    view.section.axes.length === 2 &&
      view.drawn.some(
        (value, n) => !view.isDoubtful?.[n] && Math.abs(fraction(value) - 0.5) > 0.51,
      ) &&
      note(
        "li",
        "Extremes",
        "lie beyond the colour bar and take the colour of its end. Point at one to read its value.",
      ),
  ];
}
