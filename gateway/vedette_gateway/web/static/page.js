// Keeps every page current by asking for it again, and says so when it cannot.
"use strict";

const REFRESH_MS = 5000;
const ANSWER_WITHIN_MS = 8000;
const STALE_AFTER_MS = 30000; // as after a phone's sleep, before any request has failed
const { root, server, status: ownStatus } = document.documentElement.dataset;
const live = { shownAt: setClock(document), problem: "", nWaiting: 0, turn: Promise.resolve() };
const chartHolder = document.getElementById("charts");
/** @type {{text: string, dueAt: number, zoom: {start: number, end: number} | null}} */
const chartState = { text: "", dueAt: 0, zoom: null };

/** Returns when the gateway made that page. @param {Document} page */
function setClock(page) {
  const madeAt = Number(page.documentElement.dataset.now);
  gatewayClock.ahead = madeAt - Date.now();
  return madeAt;
}

/** @param {string} id @param {string} text */
function say(id, text) {
  const element = document.getElementById(id);
  if (element && element.textContent !== text) Object.assign(element, { textContent: text, hidden: !text });
}

/** @param {string} address @param {Asking} options */
async function send(address, options = {}) {
  const signal = AbortSignal.timeout(options.withinMs ?? ANSWER_WITHIN_MS);
  const response = await fetch(address, { ...options, headers: { "X-Requested-With": "Vedette" }, signal }).catch(() => null);
  if (!response) throw new Error(`The ${server} does not answer`);
  return response;
}

/** @param {Response} response */
async function accepted(response) {
  if (response.status === 401 && ownStatus !== "401") location.reload(); // the login has ended
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({}))).error ?? `The ${server} answered ${response.status}`);
}

/** @param {string} path @param {Asking} options */
async function askApi(path, options) {
  return accepted(await send(`${root}api/${path}`, options));
}

async function refreshText() {
  const response = await send(location.href);
  if (ownStatus !== "200") {
    // The login, or an error: it stands for as long as the answer is the same.
    if (response.ok) location.reload();
    else if (String(response.status) !== ownStatus) await accepted(response);
    live.shownAt = gatewayClock.now();
    return;
  }
  const fresh = new DOMParser().parseFromString(await (await accepted(response)).text(), "text/html");
  const [shownMain, freshMain] = [document, fresh].map((page) => page.getElementById("main"));
  if (!shownMain || !freshMain) throw new Error(`Something else than the ${server} answered`);
  if (fresh.documentElement.dataset.zone !== document.documentElement.dataset.zone) location.reload();
  live.shownAt = setClock(fresh);
  showTimes(fresh);
  morph(shownMain, freshMain);
}

/** @param {HTMLElement} holder */
async function refreshCharts(holder) {
  const [path, query] = (holder.dataset.source ?? "").split("?");
  const parameters = new URLSearchParams(query);
  const { zoom } = chartState;
  for (const [name, time] of Object.entries(zoom ?? {})) parameters.set(name, String(Math.round(time)));
  const text = await (await askApi(`${path}?${parameters}`, { withinMs: 4 * ANSWER_WITHIN_MS })).text();
  if (zoom !== chartState.zoom) return;
  /** @type {Series | Comparison} */
  const series = JSON.parse(text);
  chartState.dueAt = zoom ? Infinity : Date.now() + (series.end - series.start) / 2000;
  if (text === chartState.text) return;
  chartState.text = text;
  holder.style.minHeight = `${holder.offsetHeight}px`; // or the page would jump while it is empty
  drawCharts(holder, series, (start, end) => redraw({ start, end }));
  if (zoom) {
    const note = holder.insertBefore(append(holder, "p", "Zoomed in, so new readings are not drawn. ", "actions"), holder.firstChild);
    append(note, "button", "Reset the zoom").onclick = () => redraw(null);
  }
  holder.style.minHeight = "";
}

/** @param {typeof chartState.zoom} zoom */
function redraw(zoom) {
  Object.assign(chartState, { text: "", dueAt: 0, zoom });
  refresh({ withText: false });
}

// One at a time, so that an older answer never replaces a newer one.
function refresh({ withText = true } = {}) {
  live.nWaiting += 1;
  live.turn = live.turn.then(async () => {
    try {
      if (withText) await refreshText();
      if (chartHolder && Date.now() >= chartState.dueAt) await refreshCharts(chartHolder);
      if (withText) live.problem = "";
    } catch (error) {
      live.problem = /** @type {Error} */ (error).message;
    }
    live.nWaiting -= 1;
    showStanding();
  });
  return live.turn;
}

// While it is not current, nothing on the page may look well.
function showStanding() {
  const problem = live.problem || (gatewayClock.now() - live.shownAt > STALE_AFTER_MS ? `Waiting for the ${server}` : "");
  const since = formatTime(live.shownAt, { dateStyle: "medium", timeStyle: "medium" });
  say("stale", problem && `${problem}. What you see is from ${since}, and may be out of date.`);
  document.body.classList.toggle("stale", Boolean(problem));
  showAges(document);
}

function refreshIfIdle() {
  if (!document.hidden && !live.nWaiting) refresh();
}

showTimes(document);
say("zone", `Times are in ${timeZone}.`);
refresh({ withText: false });
setInterval(refreshIfIdle, REFRESH_MS);
setInterval(showStanding, 1000);
document.addEventListener("visibilitychange", refreshIfIdle);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw(chartState.zoom));
addEventListener("pageshow", (event) => event.persisted && location.reload()); // as by Back, after logging out
