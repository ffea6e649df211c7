// Keeps the page current, and sends the buttons to the API.
"use strict";

const REFRESH_MS = 5000;
const notice = document.getElementById("notice");

function say(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

async function ask(address, options) {
  const response = await fetch(address, options);
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

async function refreshText() {
  const fresh = new DOMParser().parseFromString(await (await ask(location.href)).text(), "text/html");
  showTimes(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next.innerHTML === part.innerHTML) continue;
    // Someone on a keyboard keeps their place.
    const focused = part.contains(document.activeElement) && document.activeElement;
    part.replaceWith(next);
    if (focused) [...next.querySelectorAll("a, button")].find((one) => one.id === focused.id && one.href === focused.href)?.focus();
  }
}

async function refreshCharts(force) {
  for (const holder of document.querySelectorAll(".charts")) {
    const isZoomed = holder.plots?.some((plot) => plot.scales.x.min > holder.start);
    const span = holder.end - holder.start;
    if (!force && (isZoomed || Date.now() - holder.drawn < span / 5000)) continue;
    const text = await (await ask(holder.dataset.source)).text();
    holder.drawn = Date.now();
    if (text === holder.text && !force) continue;
    const series = JSON.parse(text);
    Object.assign(holder, { text, start: series.start, end: series.end });
    holder.style.minHeight = `${holder.offsetHeight}px`; // or the page would jump while it is empty
    drawCharts(holder, series);
  }
}

async function attempt(work) {
  try {
    await work();
    say("");
  } catch (error) {
    say(error instanceof TypeError ? "The gateway does not answer, so this page may be out of date." : error.message);
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "unit") {
    const other = document.documentElement.dataset.unit === "F" ? "C" : "F";
    document.cookie = `unit=${other}; path=/; max-age=31536000; samesite=lax`;
    location.reload();
  } else if (target.dataset.post) {
    attempt(() => ask(target.dataset.post, { method: "POST" }).then(refreshText));
  }
});

showTimes(document);
attempt(() => refreshCharts(true));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => attempt(() => refreshCharts(true)));
if (document.querySelector("[data-live]")) {
  setInterval(() => document.hidden || attempt(() => refreshText().then(() => refreshCharts(false))), REFRESH_MS);
}
