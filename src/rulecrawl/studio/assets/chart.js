// Pages a second, over the latest run.

import { h, svg } from "./dom.js";
import { number, t } from "./words.js";

const SMOOTHING = 4;

// `points` are [seconds, pages done]. Gives [seconds, pages a second].
export function rates(points) {
  return points.slice(1).map(([time, done], at) => {
    const [earlier, before] = points[Math.max(0, at + 1 - SMOOTHING)];
    return [time, Math.max(0, done - before) / Math.max(time - earlier, 0.05)];
  });
}

function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].find((step) => step * unit >= value) * unit;
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function chart(points) {
  const series = rates(points);
  if (!series.length) return h("div.chart.blank", {}, t("run.no_rate"));
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const top = ceiling(Math.max(...series.map(([, rate]) => rate)) * 1.05);
  const line = [[first, series[0][1]], ...series]
    .map(([time, rate]) => `${(100 * (time - first)) / (last - first || 1)},${100 - (100 * rate) / top}`)
    .join(" ");
  return h("div.chart", {},
    h("div.levels", {}, [top, top / 2, 0].map((level) => h("span", {}, number(level)))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": t("run.rate") },
      svg("path", { class: "rule", d: "M0 0H100M0 50H100M0 100H100" }),
      svg("polygon", { points: `0,100 ${line} 100,100` }),
      svg("polyline", { points: line })),
    h("div.times", {}, h("span", {}, clock(first)), h("span", {}, clock(last))));
}
