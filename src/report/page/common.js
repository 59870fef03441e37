// What all charts share. Text from a trace goes to a canvas, to `textContent`, or through `tooltip`.
"use strict";

const page = JSON.parse(document.getElementById("data").textContent);
const element = (id) => document.getElementById(id);

// Okabe and Ito's colours, viridis, and a scale from blue to orange all stay apart for colour-blind readers.
const ORIGINS = { measured: "#0072b2", matched: "#56b4e9", estimated: "#e69f00", missing: "#3b3b3b" };
const SERIES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#3b3b3b"];
const SEQUENTIAL = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"];
const DIVERGING = ["#2166ac", "#92c5de", "#f7f7f7", "#fdb863", "#c85a00"];
const UNKNOWN = "#c9ccd2";
const PATH = "#d55e00";
const TOOLTIP_ROWS = 28;
const TOOLTIP_GAP = 14;
// In pixels. The style sheet scales that to the paper.
const PRINTED_WIDTH = 800;
const PRINTED_SHARPNESS = 2;

// Puts a tooltip beside the pointer, on the side that has room, and wholly inside the window.
function besidePointer(id) {
  return ([x, y], _items, _tip, _shape, { contentSize: [width, height] }) => {
    const { left, top } = element(id).getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    const place = (pointer, size, offset, room) => {
      const after = offset + pointer + TOOLTIP_GAP;
      // ECharts rounds to whole pixels, which must not push it over the edge.
      return Math.ceil(Math.max(0, after + size <= room ? after : after - 2 * TOOLTIP_GAP - size) - offset);
    };
    return [place(x, width, left, clientWidth), place(y, height, top, clientHeight)];
  };
}

// A chart is a picture of a fixed size, so it is drawn anew for the window and for paper.
const resizers = [];
const onResize = (resize) => resizers.push(resize);
let chartWidth = "auto";
function resizeCharts(width) {
  chartWidth = width;
  resizers.forEach((resize) => resize(width));
}
addEventListener("resize", () => resizeCharts(chartWidth));

// Paper gets a flat copy of each chart. On the screen a chart can have several layers, which print as opaque.
addEventListener("beforeprint", () => {
  resizeCharts(PRINTED_WIDTH);
  for (const each of document.querySelectorAll(".chart")) {
    const copy = echarts.getInstanceByDom(each)?.renderToCanvas({ pixelRatio: PRINTED_SHARPNESS, backgroundColor: "white" });
    if (copy) each.after(Object.assign(copy, { className: "printed", style: "" }));
  }
});
addEventListener("afterprint", () => {
  document.querySelectorAll(".printed").forEach((copy) => copy.remove());
  resizeCharts("auto");
});

function chart(id, height) {
  element(id).style.height = `${height}px`;
  const made = echarts.init(element(id));
  const extraCssText = "box-sizing: border-box; width: max-content; max-width: min(760px, 96vw); max-height: 96vh; overflow: hidden; white-space: normal; overflow-wrap: anywhere";
  // Drawing in steps would leave a printed chart incomplete.
  made.setOption({ animation: false, progressive: 0, tooltip: { position: besidePointer(id), transitionDuration: 0, extraCssText } });
  onResize((width) => made.resize({ width }));
  return made;
}

const number = (value) => (value === null ? "unknown" : value.toLocaleString("en", { maximumSignificantDigits: Number.isInteger(value) ? 21 : 4 }));
const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }).replace("B", "G");
const percent = (share) => `${number(Math.round(share * 1000) / 10)}%`;
const timeUnit = (ns) => [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => ns >= size) ?? [1, "ns"];
const time = (ns) => `${number(ns / timeUnit(ns)[0])} ${timeUnit(ns)[1]}`;

function tooltip(title, rows) {
  const escape = (text) => echarts.format.encodeHTML(String(text));
  const lines = rows.map(([name, value]) => `<tr><td>${escape(name)}</td><td class="number">${escape(value)}</td></tr>`);
  const tables = [];
  while (lines.length) tables.push(`<table>${lines.splice(0, TOOLTIP_ROWS).join("")}</table>`);
  return `<b>${escape(title)}</b><div class="tip">${tables.join("")}</div>`;
}

const axis = (name, nameGap, more) => ({ name, nameGap, nameLocation: "middle", ...more });

// The labels of the ranks, in groups of `size`.
function rankGroups(size) {
  return Array.from({ length: Math.ceil(page.ranks / size) }, (_, group) => {
    const [first, last] = [group * size, Math.min(page.ranks, (group + 1) * size) - 1];
    return first === last ? `${first}` : `${first}–${last}`;
  });
}

// Draws now, and again whenever the choice changes.
function follow(id, draw) {
  element(id).addEventListener("change", () => draw(element(id).value));
  draw(element(id).value);
}
