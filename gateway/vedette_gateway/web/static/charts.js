// Draws what /api/nodes/NAME/series and /api/compare return. The replay report uses it too.
"use strict";

const LINE_COLOURS = ["#1d83e4", "#e07b00", "#2a9d5c", "#d6336c", "#8e5bd9", "#0aa5b5", "#9c7a2e", "#7a8594"];
const MAX_SCORE = 3; // anything far past the threshold is just high

function colour(name, opacity = 1) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return hex + Math.round(opacity * 255).toString(16).padStart(2, "0");
}

function append(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function formatNumber(value) {
  return value.toLocaleString(undefined, Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 1 });
}

// A channel's unit for this reader, and how to get there.
function readerUnit(unit) {
  const inFahrenheit = unit === "°C" && document.documentElement.dataset.unit === "F";
  const name = inFahrenheit ? "°F" : unit;
  return {
    name,
    convert: (column) => (inFahrenheit ? column.map((value) => (value === null ? null : value * 1.8 + 32)) : column),
    show: (value) => `${formatNumber(value)} ${name}`.trim(),
  };
}

// `holder.onZoom(start, end)`, if it is set, takes the place of zooming into what is loaded.
function drawCharts(holder, series) {
  for (const plot of holder.plots ?? []) plot.destroy();
  holder.replaceChildren();
  const only = holder.dataset.only?.split(" ").filter(Boolean);
  const lines = Object.entries(series.channels ?? {}).filter(([name]) => !only?.length || only.includes(name));
  holder.plots = series.nodes?.length ? [drawComparison(holder, series)] : lines.map(([name, line]) => drawChannel(holder, name, line, series));
  const key = series.nodes ? "Dashed: limits." : "Grey: the usual range. Dots: what it should have read. Red: incidents. Dashed: limits, and the score at which an anomaly begins.";
  append(holder, "p", holder.plots.length ? `${key} A break is a time with no readings. Drag to zoom in.` : "No readings in this span.", "faint");
  holder.watcher ??= new ResizeObserver(() => {
    for (const plot of holder.plots) plot.setSize({ width: holder.clientWidth - 16, height: plot.height });
  });
  holder.watcher.observe(holder);
}

function drawChannel(holder, name, line, series) {
  const isScore = name === "score";
  const unit = readerUnit(line.unit);
  const [mean, low, high, usualLow, usualHigh, expected] = [line.mean, line.low, line.high, line.usual_low, line.usual_high, line.expected].map(unit.convert);
  const columns = isScore ? [high.map((value) => (value === null ? null : Math.min(value, MAX_SCORE)))] : [mean, low, high, usualLow, usualHigh, expected];
  const known = [...low, ...high].filter((value) => value !== null);
  const edge = { width: 0, points: { show: false } };
  const dots = { width: 0, points: { show: true, size: 3, width: 0, fill: colour("--faint") } };
  return drawPlot(holder, series, {
    title: unit.name ? `${line.label} (${unit.name})` : line.label,
    data: [line.time, ...columns],
    height: isScore ? 120 : 180,
    range: isScore ? [0, MAX_SCORE + 0.1] : null,
    limits: isScore ? [1] : unit.convert(series.limits?.[name] ?? []),
    incidents: series.incidents.filter((incident) => (isScore ? incident.kind === "anomaly" : incident.channels.includes(name))),
    series: [{ stroke: colour("--accent"), width: 1.5, points: { size: 3 } }, ...(isScore ? [] : [edge, edge, edge, edge, dots])],
    bands: isScore ? [] : [{ series: [3, 2], fill: colour("--accent", 0.3) }, { series: [5, 4], fill: colour("--faint", 0.18) }],
    atRest: `${unit.show(Math.min(...known))} to ${unit.show(Math.max(...known))}`,
    describe(index) {
      if (mean[index] === null) return null;
      const doubt = expected[index] === null ? "" : `; should be about ${unit.show(expected[index])}`;
      if (low[index] === high[index]) return unit.show(mean[index]) + doubt;
      return `mean ${unit.show(mean[index])}, from ${formatNumber(low[index])} to ${formatNumber(high[index])}${doubt}`;
    },
  });
}

function drawComparison(holder, series) {
  const unit = readerUnit(series.unit);
  const data = uPlot.join(series.nodes.map((node) => [node.time, unit.convert(node.mean)]));
  const style = (place) => ({ stroke: LINE_COLOURS[place % LINE_COLOURS.length], dash: place < LINE_COLOURS.length ? [] : [2, 4] });
  const plot = drawPlot(holder, series, {
    title: unit.name ? `${series.label} (${unit.name})` : series.label,
    data,
    height: 320,
    limits: unit.convert(series.limits),
    incidents: [],
    series: series.nodes.map((node, place) => ({ ...style(place), width: 1.5, points: { size: 3 } })),
    atRest: "",
    describe(index) {
      for (const [place, item] of items.entries()) {
        const value = data[place + 1][index];
        item.lastChild.textContent = typeof value === "number" ? ` ${unit.show(value)}` : "";
      }
      return "means";
    },
  });
  const legend = append(plot.root.parentElement, "ul", "", "legend");
  const items = series.nodes.map((node, place) => {
    const item = append(legend, "li");
    append(item, "span", place < LINE_COLOURS.length ? "━ " : "┅ ").style.color = style(place).stroke;
    append(item, "span", node.label);
    append(item, "span", "", "faint");
    return item;
  });
  return plot;
}

function drawPlot(holder, series, chart) {
  const figure = append(holder, "figure");
  const caption = append(figure, "figcaption");
  append(caption, "span", chart.title);
  const readout = append(caption, "span", chart.atRest, "faint");
  const axis = { stroke: colour("--faint"), grid: { stroke: colour("--rule", 0.6), width: 1 }, ticks: { show: false } };
  const [times] = chart.data;
  const axisTicks = (plot) => timeTicks(plot.scales.x.min, plot.scales.x.max, Math.max(2, plot.width / 80));
  const isWhole = (from, to) => from <= times[0] && to >= times.at(-1);
  const withLimits = (plot, low, high) => uPlot.rangeNum(Math.min(low ?? 0, ...chart.limits), Math.max(high ?? 0, ...chart.limits), 0.1, true);
  return new uPlot({
    width: holder.clientWidth - 16,
    height: chart.height,
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: !holder.onZoom, dist: 8 },
      sync: { key: holder.dataset.source ?? String(series.start), filters: { pub: (type) => !holder.onZoom || type === "mousemove" } },
    },
    scales: {
      x: { time: false, range: (plot, from, to) => (holder.onZoom || isWhole(from, to) ? [series.start, series.end] : [from, to]) },
      y: { range: chart.range ?? withLimits },
    },
    axes: [
      { ...axis, size: 28, splits: (plot) => axisTicks(plot).ticks, values: (plot) => (plot.labels = axisTicks(plot).labels) },
      { ...axis, size: 52, values: (plot, ticks) => ticks.map(formatTick) },
    ],
    series: [{}, ...chart.series],
    bands: chart.bands ?? [],
    hooks: {
      drawClear: [(plot) => drawMarks(plot, chart.incidents, chart.limits)],
      setSelect: [(plot) => {
        const { left, width } = plot.select;
        if (width > 0) holder.onZoom?.(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      }],
      setCursor: [({ cursor: { idx } }) => {
        const said = idx === null || idx === undefined ? null : chart.describe(idx);
        const length = series.step > MINUTE ? `, for ${formatLength(series.step)}` : "";
        readout.textContent = said === null ? chart.atRest : `${formatTime(times[idx], FULL_TIME)}${length}: ${said}`;
      }],
    },
  }, chart.data, figure);
}

function formatTick(value) {
  return value.toLocaleString(undefined, Math.abs(value) >= 1e4 ? { notation: "compact" } : { maximumSignificantDigits: 5 });
}

function drawMarks(plot, incidents, limits) {
  const { ctx, bbox } = plot;
  const place = (time) => Math.max(bbox.left, Math.min(bbox.left + bbox.width, plot.valToPos(time, "x", true)));
  ctx.save();
  ctx.fillStyle = colour("--alarm", 0.2);
  for (const { opened, closed } of incidents) {
    const from = Date.parse(opened);
    const to = closed ? Date.parse(closed) : plot.scales.x.max;
    if (to >= plot.scales.x.min && from <= plot.scales.x.max) {
      ctx.fillRect(place(from), bbox.top, Math.max(place(to) - place(from), 2 * devicePixelRatio), bbox.height);
    }
  }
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
