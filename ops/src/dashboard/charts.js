"use strict";

const SLOTS = 120;
const HEIGHT = 50;

/** Children that are strings become text nodes, so no name is ever taken for markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const number = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const rate = (tasks) => `${number(Math.round(tasks ?? 0))}/s`;

function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds >= 120) return `${Math.round(seconds / 60)} min`;
  if (seconds >= 1) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds >= 1e-3 ? `${Math.round(seconds * 1e3)} ms` : `${Math.round(seconds * 1e6)} µs`;
}

/** Each line is [field, label, colour]. The first is filled, and one labelled "limit" is dashed. */
function chart(history, { title, figure, lines, format = number, isBad }) {
  const top = Math.max(0, ...history.flatMap((sample) => lines.map(([field]) => sample[field] ?? 0)));
  const slots = Math.min(SLOTS, Math.max(30, history.length));
  const paths = [];
  const keys = lines.map(([field, label, colour], index) => {
    const paint = `var(--${index === 0 && isBad ? "red" : colour})`;
    const points = history.flatMap((sample, at) => {
      const y = HEIGHT - ((sample[field] ?? 0) / (top || 1)) * (HEIGHT - 3);
      return sample[field] == null ? [] : [[slots - history.length + at, y]];
    });
    if (points.length > 0) {
      const d = `M${points.join("L")}`;
      const dashes = label === "limit" ? "4 3" : "none";
      paths.unshift(shape("path", { d, style: `fill:none;stroke:${paint};stroke-dasharray:${dashes}` }));
      const area = `${d}V${HEIGHT}H${points[0][0]}Z`;
      if (index === 0) paths.unshift(shape("path", { d: area, style: `fill:${paint};opacity:.15` }));
    }
    const key = element("span", "", label);
    key.style.color = paint;
    return key;
  });
  const box = { viewBox: `0 0 ${slots - 1} ${HEIGHT + 1}`, preserveAspectRatio: "none" };
  return element("div", isBad ? "chart bad" : "chart",
    element("h3", "", title),
    element("div", "figure", figure),
    shape("svg", { ...box, role: "img", "aria-label": title }, ...paths),
    element("div", "legend", keys, element("span", "", top ? `top ${format(top)}` : "")));
}
