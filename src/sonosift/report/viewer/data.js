// What Python put into the page, with its arrays unpacked (see packing.py).

const STEPS_A_BEL = 1000;
const FACTORS = Float64Array.from({ length: 65536 }, (_, step) => 10 ** (-step / STEPS_A_BEL));
FACTORS[65535] = 0;

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes;
}

function unpacked(value) {
  if (typeof value?.steps === "string") {
    const steps = new Uint16Array(bytesOf(value.steps).buffer);
    const powers = new Float64Array(steps.length);
    for (let n = 0; n < steps.length; n++) powers[n] = value.top * FACTORS[steps[n]];
    return powers;
  }
  if (typeof value?.bits === "string") {
    const bytes = bytesOf(value.bits);
    return new Uint8Array(8 * bytes.length).map((_, n) => (bytes[n >> 3] >> (n & 7)) & 1);
  }
  if (value && typeof value === "object") {
    for (const key of Object.keys(value)) value[key] = unpacked(value[key]);
  }
  return value;
}

export const data = unpacked(JSON.parse(document.getElementById("data").textContent));
export const bins = data.frequencies.length;
export const duration = data.time?.edges.at(-1) ?? 0;
export const hasTracks = Boolean(data.map?.times);

// The hertz from which and to which a bin reaches.
export function binSpan(bin) {
  const [centre, width] = [data.frequencies[bin], data.width];
  return [Math.max(centre - width / 2, width / 4), centre + width / 2];
}

export const fullBand = [binSpan(0)[0], binSpan(bins - 1)[1]];
