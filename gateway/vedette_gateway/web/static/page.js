// Keeps the page current, and says so when it cannot.
"use strict";

const REFRESH_MS = 5000;
const ANSWER_WITHIN_MS = 8000;
const { root, server } = document.documentElement.dataset;
let answeredAt = Date.now();
let isRefreshing = false;

function say(id, text) {
  Object.assign(document.getElementById(id), { textContent: text, hidden: !text });
}

async function ask(address, options = {}) {
  const headers = { "X-Requested-With": "Vedette", ...options.headers };
  const signal = AbortSignal.timeout(options.withinMs ?? ANSWER_WITHIN_MS);
  const response = await fetch(address, { ...options, headers, signal }).catch(() => null);
  if (!response) throw new Error(`The ${server} does not answer`);
  if (response.status === 401 && !address.endsWith("login")) location.reload();
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? `The ${server} answered ${response.status}`);
  return response;
}

const askApi = (path, options) => ask(`${root}api/${path}`, options);

async function refreshText() {
  const fresh = new DOMParser().parseFromString(await (await ask(location.href)).text(), "text/html");
  gatewayAhead = Number(fresh.documentElement.dataset.now) - Date.now();
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    next.source = next.innerHTML;
    if (next.source === part.source) continue;
    // The reader keeps their place: what was unfolded, and what had the keyboard.
    for (const unfolded of part.querySelectorAll("details[open]")) next.querySelector(`#${unfolded.id}`)?.setAttribute("open", "");
    const focused = part.contains(document.activeElement) && document.activeElement;
    showTimes(next);
    part.replaceWith(next);
    if (focused) [...next.querySelectorAll("a, button")].find((like) => like.id === focused.id && like.href === focused.href)?.focus();
  }
}

async function loadChart(holder, isForced) {
  const [path, query] = holder.dataset.source.split("?");
  const parameters = new URLSearchParams(query);
  for (const [name, time] of Object.entries(holder.zoom ?? {})) parameters.set(name, Math.round(time));
  const text = await (await askApi(`${path}?${parameters}`, { withinMs: 4 * ANSWER_WITHIN_MS })).text();
  holder.drawnAt = Date.now();
  if (text === holder.text && !isForced) return;
  const series = JSON.parse(text);
  Object.assign(holder, { text, spanMs: series.end - series.start });
  holder.style.minHeight = `${holder.offsetHeight}px`; // or the page would jump while it is empty
  drawCharts(holder, series);
  if (holder.zoom) {
    const note = holder.insertBefore(append(holder, "p", "Zoomed in, so new readings are not drawn. ", "actions"), holder.firstChild);
    append(note, "button", "Reset the zoom").onclick = () => zoom(holder, null);
  }
  holder.style.minHeight = "";
}

function zoom(holder, span) {
  holder.zoom = span;
  keepCurrent(() => loadChart(holder, true));
}

function refreshCharts(isForced) {
  const isDue = (holder) => !holder.zoom && !(Date.now() - holder.drawnAt < holder.spanMs / 2000);
  const due = [...document.querySelectorAll(".charts")].filter((holder) => isForced || isDue(holder));
  return Promise.all(due.map((holder) => loadChart(holder, isForced)));
}

// While it fails, nothing on the page may look well.
async function keepCurrent(work) {
  let problem = "";
  try {
    await work();
    answeredAt = Date.now();
  } catch (error) {
    problem = `${error.message}. What you see is from ${formatTime(answeredAt, { timeStyle: "medium" })}, and may be out of date.`;
  }
  say("stale", problem);
  document.body.classList.toggle("stale", Boolean(problem));
}

async function refresh() {
  if (document.hidden || isRefreshing) return;
  isRefreshing = true;
  await keepCurrent(async () => {
    if (document.querySelector("[data-live]")) await refreshText();
    await refreshCharts(false);
  });
  isRefreshing = false;
}

for (const part of document.querySelectorAll("[data-live]")) part.source = part.innerHTML;
for (const holder of document.querySelectorAll(".charts")) holder.onZoom = (start, end) => zoom(holder, { start, end });
showTimes(document);
keepCurrent(() => refreshCharts(true));
setInterval(refresh, REFRESH_MS);
setInterval(() => showAges(document), 1000);
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => keepCurrent(() => refreshCharts(true)));
addEventListener("pageshow", (event) => event.persisted && location.reload()); // as by Back, after logging out
