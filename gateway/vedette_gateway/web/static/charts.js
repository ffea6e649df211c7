// Draws what /api/nodes/NAME/series returns. The replay report uses it too.
"use strict";

const timeZone = document.documentElement.dataset.zone;
const formatTime = (ms, parts) => new Date(ms).toLocaleString(undefined, { timeZone, ...parts });
const FULL_TIME = { dateStyle: "medium", timeStyle: "short" };

function showTimes(root) {
  for (const element of root.querySelectorAll("time")) element.textContent = formatTime(element.dateTime, FULL_TIME);
}

function colour(name, opacity = 1) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return hex + Math.round(opacity * 255).toString(16).padStart(2, "0");
}

function drawCharts(holder, series) {
  for (const plot of holder.plots ?? []) plot.destroy();
  holder.plots = [];
  holder.replaceChildren();
  const only = holder.dataset.only?.split(" ");
  for (const [name, line] of Object.entries(series.channels)) {
    if (!only || only.includes(name)) holder.plots.push(drawChart(holder, name, line, series));
  }
  const key = holder.appendChild(document.createElement("p"));
  key.className = "faint";
  key.textContent = holder.plots.length
    ? "Grey: the usual range at that hour. Red: incidents. A score above the dashed line is an anomaly."
    : "No readings in this span.";
  holder.watcher ??= new ResizeObserver(() => {
    for (const plot of holder.plots) plot.setSize({ width: holder.clientWidth - 16, height: plot.height });
  });
  holder.watcher.observe(holder);
}

function drawChart(holder, name, line, series) {
  const isScore = name === "score";
  const inFahrenheit = line.unit === "°C" && document.documentElement.dataset.unit === "F";
  const unit = inFahrenheit ? "°F" : line.unit;
  const convert = (column) => (inFahrenheit ? column.map((value) => (value === null ? null : value * 1.8 + 32)) : column);
  // A score matters at its peak, and anything far past the threshold is just high.
  const main = isScore ? line.high.map((value) => (value === null ? null : Math.min(value, 3))) : line.mean;
  const columns = isScore ? [main] : [main, line.low, line.high, line.usual_low, line.usual_high].map(convert);
  const show = (value) => `${value.toLocaleString(undefined, { maximumFractionDigits: isScore ? 2 : 1 })} ${unit}`.trim();

  const figure = holder.appendChild(document.createElement("figure"));
  const caption = figure.appendChild(document.createElement("figcaption"));
  caption.appendChild(document.createElement("span")).textContent = unit ? `${line.label} (${unit})` : line.label;
  const readout = caption.appendChild(document.createElement("span"));
  const known = (isScore ? line.high : [...columns[1], ...columns[2]]).filter((value) => value !== null);
  const extremes = `${show(Math.min(...known))} to ${show(Math.max(...known))}`;
  readout.className = "faint";
  readout.textContent = extremes;

  const axis = { stroke: colour("--faint"), grid: { stroke: colour("--rule", 0.6), width: 1 }, ticks: { show: false } };
  const edge = { width: 0, points: { show: false } };
  const tickParts = (step) =>
    step >= 28 * 864e5 ? { month: "short", year: "2-digit" }
    : step >= 864e5 ? { month: "short", day: "numeric" }
    : series.end - series.start > 1.1 * 864e5 ? { weekday: "short", hour: "numeric" }
    : { hour: "numeric", minute: "2-digit" };
  const marked = series.incidents.filter((one) => (isScore ? one.kind === "anomaly" : one.channels.includes(name)));
  return new uPlot({
    width: holder.clientWidth - 16,
    height: isScore ? 120 : 180,
    ms: 1,
    ...(timeZone && { tzDate: (ms) => uPlot.tzDate(new Date(ms), timeZone) }),
    legend: { show: false },
    cursor: { y: false, points: { show: false }, sync: { key: holder.dataset.source ?? String(series.start) } },
    scales: {
      x: { range: (plot, low, high) => (low <= line.time[0] && high >= line.time.at(-1) ? [series.start, series.end] : [low, high]) },
      y: isScore ? { range: [0, 3.1] } : {},
    },
    axes: [
      { ...axis, size: 28, space: 85, values: (plot, ticks, index, space, step) => ticks.map((ms) => formatTime(ms, tickParts(step))) },
      { ...axis, size: 52, values: (plot, ticks) => ticks.map((value) => value.toLocaleString(undefined, Math.abs(value) >= 1e4 ? { notation: "compact" } : {})) },
    ],
    series: [{}, { stroke: colour("--accent"), width: 1.5, points: { size: 3 } }, ...columns.slice(1).map(() => edge)],
    bands: isScore ? [] : [{ series: [3, 2], fill: colour("--accent", 0.3) }, { series: [5, 4], fill: colour("--faint", 0.18) }],
    hooks: {
      drawClear: [(plot) => drawMarks(plot, marked, isScore)],
      setCursor: [({ cursor: { idx } }) => {
        const value = (isScore ? line.high : columns[0])[idx] ?? null;
        readout.textContent = value === null ? extremes : `${formatTime(line.time[idx], FULL_TIME)}: ${show(value)}`;
      }],
    },
  }, [line.time, ...columns], figure);
}

function drawMarks(plot, incidents, withThreshold) {
  const { ctx, bbox } = plot;
  const place = (ms) => Math.max(bbox.left, Math.min(bbox.left + bbox.width, plot.valToPos(ms, "x", true)));
  ctx.save();
  ctx.fillStyle = colour("--alarm", 0.22);
  for (const { opened, closed } of incidents) {
    const [from, to] = [Date.parse(opened), closed ? Date.parse(closed) : plot.scales.x.max];
    if (to >= plot.scales.x.min && from <= plot.scales.x.max) {
      ctx.fillRect(place(from), bbox.top, Math.max(place(to) - place(from), 2 * devicePixelRatio), bbox.height);
    }
  }
  if (withThreshold) {
    const y = plot.valToPos(1, "y", true);
    ctx.strokeStyle = colour("--alarm");
    ctx.setLineDash([6, 5]);
    ctx.beginPath();
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
    ctx.stroke();
  }
  ctx.restore();
}
