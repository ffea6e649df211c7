// Times on the site's clock, as the sentences give them, and the ticks of a time axis.
"use strict";

const timeZone = knownZone(document.documentElement.dataset.zone);
/** @type {Intl.DateTimeFormatOptions} */
const FULL_TIME = { dateStyle: "medium", timeStyle: "short" };
const [MINUTE, HOUR, DAY] = [6e4, 36e5, 864e5];
/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();
const gatewayClock = { ahead: 0, now: () => Date.now() + gatewayClock.ahead }; // this device's own may be wrong

/** @param {string | undefined} name */
function knownZone(name) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return new Intl.DateTimeFormat().resolvedOptions().timeZone;
  }
}

/** @param {number | string} time @param {Intl.DateTimeFormatOptions} parts @param {string} [locale] */
function formatTime(time, parts, locale) {
  const key = JSON.stringify([parts, locale]);
  const format = formats.get(key) ?? new Intl.DateTimeFormat(locale, { timeZone, hourCycle: "h23", ...parts });
  formats.set(key, format);
  return format.format(new Date(time));
}

/** @type {[unit: string, size: number, most: number][]} */
const LENGTHS = [["s", 1000, 60], ["min", MINUTE, 120], ["h", HOUR, 72]];

/** @param {number} ms */
function formatLength(ms) {
  const [unit, size] = LENGTHS.find(([, size, most]) => Math.round(ms / size) < most) ?? ["days", DAY];
  return `${Math.round(ms / size)} ${unit}`;
}

/** @param {Document} page */
function showAges(page) {
  for (const element of page.querySelectorAll("time.age")) {
    const age = gatewayClock.now() - Date.parse(element.getAttribute("datetime") ?? "");
    element.textContent = `${formatLength(Math.max(0, age))} ago`;
  }
}

/** @param {Document} page */
function showTimes(page) {
  for (const element of page.querySelectorAll("time")) {
    element.textContent = formatTime(element.dateTime, element.matches(".day") ? { dateStyle: "medium" } : FULL_TIME);
  }
  showAges(page);
}

/** How far the site's clock is ahead of UTC. @param {number} time */
function zoneOffset(time) {
  const text = formatTime(time, { dateStyle: "short", timeStyle: "medium" }, "sv"); // as 2027-01-02 06:48:29
  return Date.parse(`${text.replace(" ", "T")}Z`) - Math.floor(time / 1000) * 1000;
}

// Ticks follow the calendar, since a day is not always 24 hours long.
const TICK_STEPS = [
  ...[1, 5, 15, 30].map((count) => ({ count, size: MINUTE })),
  ...[1, 2, 3, 6, 12].map((count) => ({ count, size: HOUR })),
  ...[1, 2, 7, 14].map((count) => ({ count, size: DAY })),
  ...[1, 2, 3, 6, 12].map((count) => ({ count, size: 30.5 * DAY })),
];

/** @param {number} start @param {number} end @param {number} mostTicks */
function timeTicks(start, end, mostTicks) {
  const fitting = TICK_STEPS.find(({ count, size }) => (end - start) / (count * size) <= mostTicks);
  const { count, size } = fitting ?? TICK_STEPS[TICK_STEPS.length - 1];
  const step = count * size;
  const first = new Date(start + zoneOffset(start)); // its UTC fields are the site's clock
  /** @param {number} place */
  function tick(place) {
    const month = first.getUTCMonth() - (first.getUTCMonth() % count) + place * count;
    const wall = size > DAY ? Date.UTC(first.getUTCFullYear(), month) : (Math.floor(first.getTime() / step) + place) * step;
    return wall - zoneOffset(step <= HOUR ? start : wall - zoneOffset(wall));
  }
  const places = Array.from({ length: Math.ceil((end - start) / step) + 2 }, (_, place) => place);
  const ticks = places.map(tick).filter((time) => time >= start && time <= end);
  /** @type {Intl.DateTimeFormatOptions} */
  let parts = { weekday: end - start > 1.1 * DAY ? "short" : undefined, hour: "2-digit", minute: "2-digit" };
  if (size >= DAY) parts = size > DAY ? { month: "short", year: "numeric" } : { month: "short", day: "numeric" };
  return { ticks, labels: ticks.map((time) => formatTime(time, parts)) };
}
