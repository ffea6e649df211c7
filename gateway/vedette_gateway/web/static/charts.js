// Draws what /api/nodes/NAME/series and /api/compare return. The replay report uses it too.
"use strict";

const LINE_COLOURS = ["#1d83e4", "#e07b00", "#2a9d5c", "#d6336c", "#8e5bd9", "#0aa5b5", "#9c7a2e", "#7a8594"];
const MAX_SCORE = 3; // anything far past the threshold is just high
const MIN_DRAG_PX = 8;
const EDGE = { width: 0, points: { show: false } }; // of a band
/** @type {WeakMap<Element, uPlot[]>} */
const plotsOf = new WeakMap();
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    for (const plot of plotsOf.get(target) ?? []) plot.setSize({ width: target.clientWidth - 16, height: plot.height });
  }
});

/** @param {string} name of a CSS variable, or a colour in hex */
function colour(name, opacity = 1) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(name).trim() || name;
  return hex + Math.round(opacity * 255).toString(16).padStart(2, "0");
}

/** @param {Element} parent @param {string} tag */
function append(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

/** @param {number} value */
function formatNumber(value) {
  return value.toLocaleString(undefined, Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 1 });
}

/** A channel's unit for this reader, and how to get there. @param {{label: string, unit: string}} channel */
function readerUnit({ label, unit }) {
  const inFahrenheit = unit === "°C" && document.documentElement.dataset.unit === "F";
  const name = inFahrenheit ? "°F" : unit;
  const one = (/** @type {number} */ value) => (inFahrenheit ? value * 1.8 + 32 : value);
  return {
    title: name ? `${label} (${name})` : label,
    one,
    convert: (/** @type {Column} */ column) => column.map((value) => (value === null ? null : one(value))),
    show: (/** @type {number} */ value) => `${formatNumber(value)} ${name}`.trim(),
  };
}

/** @param {HTMLElement} holder @param {Series | Comparison} series @param {Zoom} [onZoom] in place of zooming into what is loaded */
function drawCharts(holder, series, onZoom) {
  for (const plot of plotsOf.get(holder) ?? []) plot.destroy();
  holder.replaceChildren();
  const frame = { holder, series, onZoom };
  const plots = "nodes" in series ? drawComparison(frame, series) : drawChannels(frame, series);
  plotsOf.set(holder, plots);
  const key = "nodes" in series
    ? "Each line is a mean, in a band from the lowest reading to the highest. Red: incidents. Dashed: limits."
    : "Grey: the usual range. Orange: what the model expected, where the readings part from it. Red: incidents. Dashed: limits, and the score at which an anomaly begins.";
  append(holder, "p", plots.length ? `${key} A break is a time with readings missing. Drag to zoom in.` : "No readings in this span.", "faint");
  resizing.observe(holder);
}

/** @param {Frame} frame @param {Series} series */
function drawChannels(frame, series) {
  const only = frame.holder.dataset.only?.split(" ").filter(Boolean);
  const lines = Object.entries(series.channels).filter(([name]) => !only?.length || only.includes(name));
  return lines.map(([name, line]) => (name === "score" ? drawScore(frame, series, line) : drawChannel(frame, series, name, line)));
}

/** @param {string} stroke @param {boolean} holds @param {boolean} goesOn to the chart's end @returns {uPlot.Series} */
function lineStyle(stroke, holds = false, goesOn = false) {
  const stepping = { align: /** @type {const} */ (1), extend: goesOn };
  return { stroke, width: 1.5, points: { size: 3, filter: loneOnes, show: true }, ...(holds && { paths: uPlot.paths.stepped?.(stepping) }) };
}

/** A value between two breaks has no line, so it gets a dot. @param {uPlot} plot @param {number} place */
function loneOnes(plot, place) {
  const known = [...plot.data[place].entries()].filter(([, value]) => value !== undefined);
  return known.filter(([, value], at) => value !== null && known[at - 1]?.[1] == null && known[at + 1]?.[1] == null).map(([index]) => index);
}

/** @param {Frame} frame @param {Series} series @param {Line} line */
function drawScore(frame, series, line) {
  return drawPlot(frame, {
    title: line.label,
    data: [line.time, line.high.map((value) => (value === null ? null : Math.min(value, MAX_SCORE)))],
    height: 120,
    range: [0, MAX_SCORE + 0.1],
    limits: [1],
    incidents: series.incidents.filter((incident) => incident.kind === "anomaly"),
    series: [lineStyle(colour("--accent"))],
    atRest: `up to ${formatNumber(Math.max(...line.high.filter((value) => value !== null)))}`,
    describe: (index) => (line.high[index] === null ? null : formatNumber(line.high[index])),
  });
}

/** @param {Frame} frame @param {Series} series @param {string} name @param {Line} line */
function drawChannel(frame, series, name, line) {
  const unit = readerUnit(line);
  const [mean, low, high, usualLow, usualHigh, expected] = [line.mean, line.low, line.high, line.usual_low, line.usual_high, line.expected].map(unit.convert);
  const known = [...low, ...high].filter((value) => value !== null);
  const incidents = series.incidents.filter((incident) => incident.channels.includes(name));
  const isHeard = !incidents.some(({ kind, closed }) => !closed && (kind === "silent" || kind === "sensor_fault"));
  const parting = colour("--expected", 0.22);
  return drawPlot(frame, {
    title: unit.title,
    data: [line.time, low, high, usualLow, usualHigh, expectedLine(line.time, mean, expected, series.channels.score), line.holds ? high : mean],
    height: line.holds ? 100 : 180,
    limits: (series.limits[name] ?? []).map(unit.one),
    incidents,
    series: [EDGE, EDGE, EDGE, EDGE, { stroke: colour("--expected"), width: 2, points: { show: false } }, lineStyle(colour("--accent"), line.holds, isHeard)],
    bands: line.holds ? [] : [
      { series: [2, 1], fill: colour("--accent", 0.3) },
      { series: [4, 3], fill: colour("--faint", 0.18) },
      { series: [6, 5], fill: parting },
      { series: [5, 6], fill: parting },
    ],
    atRest: `${unit.show(Math.min(...known))} to ${unit.show(Math.max(...known))}`,
    describe(index) {
      const doubt = expected[index] === null ? "" : `; ${unit.show(expected[index])} was expected`;
      const range = describeRange(unit.show, low[index], mean[index], high[index]);
      return range && range + doubt;
    },
  });
}

/**
 * The model speaks at each scored step, and what it expected is kept where it doubts the readings. The line joins those
 * steps, and meets the readings at the agreeing step on either side.
 * @param {number[]} times @param {Column} mean @param {Column} expected @param {Line | undefined} score
 */
function expectedLine(times, mean, expected, score) {
  const scored = new Set(score?.time.filter((_, index) => score.high[index] !== null));
  const steps = [...times.keys()].filter((index) => expected[index] !== null || mean[index] === null || scored.has(times[index]));
  const joined = [...expected];
  for (const [place, to] of steps.slice(1).entries()) {
    const from = steps[place];
    const [first, last] = [expected[from] ?? mean[from], expected[to] ?? mean[to]];
    if (first === null || last === null || (expected[from] === null && expected[to] === null)) continue;
    for (let index = from; index <= to; index++) {
      joined[index] = first + ((last - first) * (times[index] - times[from])) / (times[to] - times[from]);
    }
  }
  return joined;
}

/** @param {(value: number) => string} show @param {(number | null | undefined)[]} values the lowest, the mean and the highest */
function describeRange(show, ...[low, mean, high]) {
  if (low == null || mean == null || high == null) return null;
  return low === high ? show(mean) : `mean ${show(mean)}, from ${formatNumber(low)} to ${formatNumber(high)}`;
}

/** @param {Frame} frame @param {Comparison} series */
function drawComparison(frame, series) {
  const absent = series.absent.map(({ label, has_channel, last_reading }) => {
    if (!last_reading) return `${label} has never reported.`;
    if (!has_channel) return `${label} does not measure this.`;
    return `${label} has no value in this span; its last reading is of ${formatTime(last_reading, FULL_TIME)}.`;
  });
  const plots = series.nodes.length ? [drawNodes(frame, series)] : [];
  for (const text of absent) append(frame.holder, "p", text, "absent");
  return plots;
}

/** @param {Frame} frame @param {Comparison} series */
function drawNodes(frame, series) {
  const unit = readerUnit(series);
  const keepBreaks = series.nodes.map(() => [0, 2, 2, 2]); // a null spreads over the times that only others have
  const data = uPlot.join(series.nodes.map((node) => [node.time, ...[node.low, node.mean, node.high].map(unit.convert)]), keepBreaks);
  const strokes = series.nodes.map((_, place) => LINE_COLOURS[place % LINE_COLOURS.length]);
  const legend = Object.assign(document.createElement("ul"), { className: "legend" });
  const readouts = series.nodes.map((node, place) => {
    const item = append(legend, "li");
    append(item, "span", place < LINE_COLOURS.length ? "━ " : "┅ ").style.color = strokes[place];
    append(item, "span", `${node.label} `);
    const count = series.incidents.filter((incident) => incident.node === node.name).length;
    if (count) append(item, "span", `${count} incident${count > 1 ? "s" : ""} `, "bad");
    return append(item, "span", "", "faint");
  });
  const plot = drawPlot(frame, {
    title: unit.title,
    data,
    height: 320,
    limits: series.limits.map(unit.one),
    incidents: series.incidents,
    series: strokes.flatMap((stroke, place) => [EDGE, { ...lineStyle(stroke), dash: place < LINE_COLOURS.length ? [] : [2, 4] }, EDGE]),
    bands: strokes.map((stroke, place) => ({ series: [3 * place + 3, 3 * place + 1], fill: colour(stroke, 0.25) })),
    atRest: "",
    describe(index) {
      for (const [place, readout] of readouts.entries()) {
        readout.textContent = describeRange(unit.show, ...[1, 2, 3].map((column) => data[3 * place + column][index])) ?? "";
      }
      return "see below";
    },
  });
  plot.root.after(legend);
  return plot;
}

/** @param {Frame} frame @param {Chart} chart */
function drawPlot({ holder, series, onZoom }, chart) {
  const figure = append(holder, "figure");
  const caption = append(figure, "figcaption");
  append(caption, "span", chart.title);
  const readout = append(caption, "span", chart.atRest, "faint");
  const axis = { stroke: colour("--faint"), grid: { stroke: colour("--rule", 0.6), width: 1 }, ticks: { show: false } };
  const [times] = chart.data;
  const axisTicks = (/** @type {uPlot} */ plot) => timeTicks(...shownSpan(plot), Math.max(2, plot.width / 80));
  const plot = new uPlot({
    width: holder.clientWidth - 16,
    height: chart.height,
    padding: [null, holder.clientWidth > 600 ? 34 : 18, null, null], // for the last label of the time axis
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: !onZoom, dist: MIN_DRAG_PX },
      sync: { key: holder.dataset.source ?? String(series.start), filters: { pub: (type) => !onZoom || type === "mousemove", sub: () => true } },
    },
    scales: {
      x: { time: false, range: (_, from, to) => (onZoom || (from <= times[0] && to >= times[times.length - 1]) ? [series.start, series.end] : [from, to]) },
      y: { range: chart.range ?? ((_, low, high) => uPlot.rangeNum(Math.min(low ?? 0, ...chart.limits), Math.max(high ?? 0, ...chart.limits), 0.1, true)) },
    },
    axes: [
      { ...axis, size: 28, splits: (plot) => axisTicks(plot).ticks, values: (plot) => axisTicks(plot).labels },
      { ...axis, size: 52, values: (_, ticks) => ticks.map(formatTick) },
    ],
    series: [{}, ...chart.series],
    bands: chart.bands ?? [],
    hooks: {
      drawClear: [(plot) => drawMarks(plot, chart.incidents, chart.limits)],
      setSelect: [(plot) => {
        const { left, width } = plot.select;
        if (width > 0) onZoom?.(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      }],
      setCursor: [({ cursor: { idx } }) => {
        const said = idx == null ? null : chart.describe(idx);
        const length = series.step > MINUTE ? `, for ${formatLength(series.step)}` : "";
        readout.textContent = idx == null || said === null ? chart.atRest : `${formatTime(times[idx], FULL_TIME)}${length}: ${said}`;
      }],
    },
  }, chart.data, figure);
  zoomByTouch(plot, onZoom ?? ((min, max) => plot.setScale("x", { min, max })));
  return plot;
}

/** @param {uPlot} plot @returns {[number, number]} */
function shownSpan({ scales: { x } }) {
  return [x.min ?? 0, x.max ?? 0];
}

/** uPlot follows only a mouse. An upright drag still scrolls the page, and cancels this. @param {uPlot} plot @param {Zoom} zoom */
function zoomByTouch(plot, zoom) {
  const { over } = plot;
  const place = (/** @type {PointerEvent} */ event) => Math.max(0, Math.min(over.clientWidth, event.clientX - over.getBoundingClientRect().left));
  const select = (left = 0, width = 0) => plot.setSelect({ left, width, top: 0, height: over.clientHeight }, false);
  let from = 0;
  over.onpointerdown = (event) => {
    from = place(event);
  };
  over.onpointermove = (event) => {
    if (event.pointerType !== "mouse") select(Math.min(from, place(event)), Math.abs(place(event) - from));
  };
  over.onpointercancel = () => select();
  over.onpointerup = (event) => {
    if (event.pointerType === "mouse") return;
    const { left, width } = plot.select;
    select();
    if (width > MIN_DRAG_PX) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  };
}

/** @param {number} value */
function formatTick(value) {
  return value.toLocaleString(undefined, Math.abs(value) >= 1e4 ? { notation: "compact" } : { maximumSignificantDigits: 5 });
}

/** @param {uPlot} plot @param {Incident[]} incidents @param {number[]} limits */
function drawMarks(plot, incidents, limits) {
  const { ctx, bbox } = plot;
  const [start, end] = shownSpan(plot);
  const place = (/** @type {number} */ time) => plot.valToPos(Math.max(start, Math.min(end, time)), "x", true);
  ctx.save();
  ctx.beginPath(); // one shape, so that incidents that overlap do not hide the lines
  for (const { began, closed } of incidents) {
    const from = Date.parse(began);
    const to = closed ? Date.parse(closed) : end;
    if (to >= start && from <= end) ctx.rect(place(from), bbox.top, Math.max(place(to) - place(from), 2 * devicePixelRatio), bbox.height);
  }
  ctx.fillStyle = colour("--alarm", 0.14);
  ctx.fill();
  ctx.strokeStyle = colour("--alarm");
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([6, 5]);
  for (const limit of limits) {
    const y = plot.valToPos(limit, "y", true);
    ctx.beginPath();
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
    ctx.stroke();
  }
  ctx.restore();
}
