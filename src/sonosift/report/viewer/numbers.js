// Small sums, and numbers as people read them.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const modulo = (value, period) => ((value % period) + period) % period;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const highest = (values) => values.reduce((top, value) => Math.max(top, value), 0);
export const rounded = (value, figures) => Number(value.toPrecision(figures));

export function dot(first, second) {
  let total = 0;
  for (let n = 0; n < first.length; n++) total += first[n] * second[n];
  return total;
}

// With a true minus sign, and none before a zero.
export function fixed(value, digits = 1) {
  return (Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−");
}

export function hertz(frequency) {
  const near = rounded(frequency, 3);
  return near >= 1000 ? `${near / 1000} kHz` : `${near} Hz`;
}

export function seconds(time, duration) {
  if (duration < 180) return `${time.toFixed(duration < 3 ? 2 : 1)} s`;
  const whole = Math.round(time);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")} min`;
}

export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1 %" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)} %`;
}

// Those decimals that resolve a part of `size`.
export const decimals = (size, part) => Math.max(0, -Math.floor(Math.log10(size * part) + 1e-9));

// About `count` round values between `one` and `other`, and their labels.
export function ticks(one, other, count, steps = null) {
  const [low, high] = [Math.min(one, other), Math.max(one, other)];
  const least = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = (steps ?? [1, 2, 5, 10].map((n) => n * decade)).find((size) => size >= least) ?? 90;
  const found = [];
  for (let n = Math.ceil(low / step - 1e-9); n * step <= high + 1e-9 * step; n++) {
    found.push({ value: n * step, label: fixed(n * step, decimals(step, 1)) });
  }
  return found;
}
