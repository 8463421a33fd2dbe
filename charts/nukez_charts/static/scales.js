// The axes. Sessions are evenly spaced in order of start: by the clock, a busy hour would be one blot.

import { clock, date, day, whole } from "./format.js";
import { isLogarithmic } from "./rates.js";

const STEPS = [0.1, 1, 10, 100, 1000, 10000].flatMap((power) => [power, 2 * power, 5 * power]);
const OUTLIERS = 0.03;

/** Where each of `count` sessions stands between two pixel positions. */
export function sessionScale(count, left, right) {
  const step = (right - left) / count;
  return {
    left,
    right,
    step,
    at: (index) => left + step * (index + 0.5),
    nearest: (x) => Math.max(0, Math.min(count - 1, Math.floor((x - left) / step))),
  };
}

/** An axis that holds nearly all of `values`. The rest are drawn at its ends. */
export function valueScale(rate, values, bands, bottom, top) {
  const sorted = values.toSorted((a, b) => a - b);
  const cut = Math.floor(sorted.length * OUTLIERS);
  const usual = sorted.slice(cut, sorted.length - cut);
  // A rare event's band is so tall that it would flatten the sessions, so it may run off the top.
  const reach = 2 * (usual.at(-1) ?? 0);
  const held = [...usual, ...bands.flatMap(({ low, center, high }) => [low, center, Math.min(high, reach)])];
  const least = held.reduce((a, b) => Math.min(a, b), Infinity);
  const most = held.reduce((a, b) => Math.max(a, b), 0);
  const extent = rate.form === "percent" ? [0.1, 1] : [10, Infinity];
  const marks = isLogarithmic(rate) ? ratioMarks(least, most) : evenMarks(most, extent);
  const [low, high] = [marks[0], marks.at(-1)];
  const warp = isLogarithmic(rate) ? Math.log : (value) => value;
  const height = (value) =>
    bottom + ((top - bottom) * (warp(Math.max(low, value)) - warp(low))) / (warp(high) - warp(low));
  const label = (mark) => {
    const beyond = (mark === high && sorted.at(-1) > high && "≥") || (mark === low && sorted[0] < low && "≤");
    return (beyond || "") + (mark >= 100 ? whole(mark) : rate.format(mark).replace(/\.0(?!\d)/, ""));
  };
  return {
    at: (value) => Math.max(top, height(value)),
    overflowing: (value) => Math.max(0, height(value)),
    ticks: marks.map((value) => ({ value, label: label(value) })),
  };
}

/** Labels for the first session of a day, or within a day of a minute, as far as there is room. */
export function timeTicks(sessions, x) {
  const span = sessions.at(-1).start - sessions[0].start;
  const [format, room] = span < 86400 ? [clock, 70] : span < 330 * 86400 ? [day, 84] : [date, 120];
  const ticks = [];
  sessions.forEach((session, index) => {
    const last = ticks.at(-1);
    if (last && (x.at(index) - last.x < room || x.at(index) > x.right - room / 4)) return;
    const label = format(session.start);
    if (label !== last?.label) ticks.push({ x: x.at(index), label });
  });
  return ticks;
}

function ratioMarks(least, most) {
  const first = Math.min(
    STEPS.length - 3,
    Math.max(
      0,
      STEPS.findLastIndex((step) => step <= least),
    ),
  );
  const enough = STEPS.findIndex((step) => step >= most);
  const marks = most
    ? STEPS.slice(first, Math.max(first + 3, enough < 0 ? Infinity : enough + 1))
    : [1, 2, 5];
  const stride = Math.ceil(marks.length / 5);
  const last = marks.length - 1;
  return marks.filter((_, index) => index === last || (index % stride === 0 && last - index >= stride));
}

function evenMarks(most, [floor, ceiling]) {
  const top = Math.min(ceiling, Math.max(floor, most), Number.MAX_SAFE_INTEGER);
  const unit = 10 ** Math.floor(Math.log10(top / 4));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= top / 4);
  return Array.from({ length: Math.ceil(top / step - 1e-9) + 1 }, (_, index) => index * step);
}
