// Draws a replay's charts as they come near the screen.
"use strict";

showTimes(document);
const nearby = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    nearby.unobserve(target);
    if (target instanceof HTMLElement) drawCharts(target, JSON.parse(target.textContent));
  }
}, { rootMargin: "1500px" });
for (const holder of document.querySelectorAll(".charts")) nearby.observe(holder);
