// The report's data. Arrays are unpacked when they are first needed; packing.rs has the format.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);

/** Whether the results are one model at several scales. */
const isOverScales =
  report.results.length > 1 &&
  report.results.every(({ label, smoothing }) => label === `σ = ${smoothing}`);

const EXPONENT_BIAS = 330;
const MISSING_CODE = -(2 ** 31);

/** A function of an object that remembers its last `capacity` answers. */
function remembering(capacity, compute) {
  const answers = new Map();
  return (key) => {
    const answer = answers.get(key) ?? compute(key);
    answers.delete(key);
    answers.set(key, answer);
    if (answers.size > capacity) answers.delete(answers.keys().next().value);
    return answer;
  };
}

async function unpackBytes(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const unpackNumbers = remembering(128, async ({ planes, row, digits }) => {
  const bytes = await unpackBytes(planes);
  const count = bytes.length / 4;
  const codes = new Int32Array(count);
  const numbers = new Float64Array(count);
  const before = (n, steps) => (n < steps ? 0 : codes[n - steps]);
  const least = 10 ** (digits - 1);
  const powers = Float64Array.from(
    { length: 2 * EXPONENT_BIAS },
    (_, n) => `1e${n - EXPONENT_BIAS}`,
  );
  for (let n = 0; n < count; n++) {
    const zigzag =
      bytes[n] |
      (bytes[count + n] << 8) |
      (bytes[2 * count + n] << 16) |
      (bytes[3 * count + n] << 24);
    codes[n] =
      before(n, 1) + before(n, row) - before(n, row + 1) + ((zigzag >>> 1) ^ -(zigzag & 1));
    const place = Math.abs(codes[n]);
    const size = (1 + (place % (9 * least)) / least) * powers[Math.floor(place / (9 * least))];
    numbers[n] = codes[n] === MISSING_CODE ? NaN : Math.sign(codes[n]) * size;
  }
  return numbers;
});

/** Given points. A shape needs no origin, since it is drawn about its own centre. */
async function unpackPositions(packed) {
  return (await unpackNumbers(packed)).map((offset) => packed.origin + offset);
}

const unpackStatuses = remembering(16, (layer) => unpackBytes(layer.status));

/** A field in one layer, as it is drawn: variation within the rounding error is none. */
const unpackDrawn = remembering(64, async (entry) => {
  const numbers = await unpackNumbers(entry.numbers);
  if (entry.constant !== null) return numbers.map((x) => (Number.isNaN(x) ? x : entry.constant));
  if (entry.isNoise === null) return numbers;
  const isNoise = await unpackBytes(entry.isNoise);
  return numbers.map((x, n) => (isNoise[n] ? 0 : x));
});

/** A fit's lower and upper ends. Where there is a value, an end that is missing is infinite. */
const unpackInterval = remembering(16, async ({ interval, numbers }) => {
  if (interval === null) return null;
  const [values, ...ends] = await Promise.all([numbers, ...interval].map(unpackNumbers));
  const orInfinite = (sign) => (end, n) =>
    Number.isNaN(end) && !Number.isNaN(values[n]) ? sign * Infinity : end;
  return [ends[0].map(orInfinite(-1)), ends[1].map(orInfinite(1))];
});

const unpackDoubts = remembering(64, ({ isDoubtful }) => isDoubtful && unpackBytes(isDoubtful));
