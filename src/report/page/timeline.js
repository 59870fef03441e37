// The timeline. Only the bars in view go to the chart.

// The shares of a lane that a full bar and the mark of the critical path take.
const BAR_HEIGHT = 0.74;
const PATH_HEIGHT = 0.16;
// In pixels: the least height of a bar and of a lane, and how far beside a bar the pointer still finds it.
const MIN_BAR_PIXELS = 2;
const MIN_LANE_PIXELS = 8;
const REACH_PIXELS = 3;
const MARGINS = { left: 90, right: 20, top: 44, bottom: 86 };

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const boxes = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  let end = 0;
  boxes.begin_ns = boxes.gap_ns.map((gap, box) => (end += gap + boxes.duration_ns[box]) - boxes.duration_ns[box]);
  boxes.useful_ns = boxes.duration_ns.map((duration, box) => duration - boxes.other_ns[box]);
  return boxes;
}

// What can colour a box: a name, its value, and the range of the scale if that is fixed.
function colourings(boxes, isExact) {
  const origins = Object.keys(ORIGINS);
  const mainOrigin = (box) => origins.reduce((main, origin, place) => (boxes[origin][box] > boxes[origins[main]][box] ? place : main), 0);
  const rate = (values) => (box) => (!isExact || values[box] === null ? values[box] : boxes.useful_ns[box] ? (1000 * values[box]) / boxes.useful_ns[box] : null);
  return [
    ...(page.timeline.has_ipc ? [{ name: page.ipc_label, value: (box) => boxes.ipc[box] }] : []),
    ...page.counters.map(({ label }, place) => ({ name: `${label} per µs`, value: rate(boxes.counters[place]) })),
    ...page.counters.filter(() => isExact).map(({ label }, place) => ({ name: `${label} per burst`, value: (box) => boxes.counters[place][box] })),
    { name: "useful µs per burst", value: (box) => boxes.useful_ns[box] / boxes.bursts[box] / 1000 },
    { name: "origin", value: mainOrigin, pieces: origins.map((label, value) => ({ label, value, color: ORIGINS[label] })) },
    { name: "confidence", value: (box) => boxes.confidence[box], range: [0, 1] },
  ];
}

// The scale leaves out a fiftieth of the useful time at each end, so that a few outliers do not wash out the rest.
function colourRange(boxes, value) {
  const { from_ns, to_ns } = page.timeline;
  const inside = (box) => Math.min(to_ns, boxes.begin_ns[box] + boxes.duration_ns[box]) - Math.max(from_ns, boxes.begin_ns[box]);
  const length = (box) => Math.max(1, (inside(box) * boxes.useful_ns[box]) / (boxes.duration_ns[box] || 1));
  const known = boxes.lane.map((_, box) => [value(box), length(box)]).filter(([found]) => found !== null).sort((a, b) => a[0] - b[0]);
  const total = known.reduce((sum, [, weight]) => sum + weight, 0);
  const quantile = (share, sum = 0) => known.find(([, weight]) => (sum += weight) >= share * total)?.[0] ?? 0;
  const [low, high] = [quantile(0.02), quantile(0.98)];
  return low < high ? [low, high] : [low, Math.max(known.at(-1)?.[0] ?? 0, low + 1)];
}

function describeBar(boxes, [, , , value, box, filled, count], lane, choice, isExact) {
  const [call, site] = boxes.places[boxes.place[box]];
  const shares = Object.keys(ORIGINS).filter((origin) => boxes[origin][box] > 0);
  const what = isExact ? "a burst" : `${number(boxes.bursts[box])} bursts`;
  const mean = count > 1 && !choice.pieces ? [[`mean ${choice.name}`, number(value)]] : [];
  return tooltip(count > 1 ? `${lane}: ${count} ${isExact ? "bursts" : "boxes"} in one bar` : `${lane}: ${what}`, [
    ["useful share of the bar", percent(filled)],
    ...mean,
    ...(count > 1 ? [["none is longer than", isExact ? "this burst" : `this box of ${what}`]] : []),
    ["begins at", `${number(boxes.begin_ns[box])} ns`],
    ["useful time", time(boxes.useful_ns[box])],
    [isExact ? "ends at" : "a longest burst ends at", [call, site?.slice(0, 80)].filter(Boolean).join(" in ") || "no call"],
    ["origin", shares.map((origin) => (shares.length > 1 ? `${percent(boxes[origin][box])} ${origin}` : origin)).join(", ")],
    ["confidence", number(boxes.confidence[box])],
    ...(page.timeline.has_ipc ? [[page.ipc_label, number(boxes.ipc[box])]] : []),
    ...page.counters.map(({ label }, place) => [isExact ? label : `${label} per µs`, number(boxes.counters[place][box])]),
  ]);
}

// Whole pixels, because blended edges would give thin bars colours that are not on the scale.
function rectangle({ coordSys }, api, topShare, heightShare, fill) {
  const [[begin, middle], [end]] = [1, 2].map((dimension) => api.coord([api.value(dimension), api.value(0)]));
  const lane = api.size([0, 1])[1];
  const x = Math.round(Math.max(begin, coordSys.x));
  const width = Math.max(Math.round(Math.min(end, coordSys.x + coordSys.width)) - x, 1);
  return { type: "rect", shape: { x, y: middle + (topShare - 0.5) * lane, width, height: heightShare * lane }, style: { fill } };
}

function renderBar(chart, api) {
  const height = Math.max(BAR_HEIGHT * api.value(5), MIN_BAR_PIXELS / api.size([0, 1])[1]);
  return rectangle(chart, api, BAR_HEIGHT - height, height, api.visual("color"));
}

const renderPath = (chart, api) => rectangle(chart, api, BAR_HEIGHT + PATH_HEIGHT / 4, PATH_HEIGHT, PATH);

// A bar can be too low to point at, so the whole height of its lane takes the pointer.
function renderLane(chart, api) {
  const parts = [rectangle(chart, api, 0, BAR_HEIGHT, "#f1f2f5"), rectangle(chart, api, 0, 1, "transparent")];
  return { type: "group", emphasisDisabled: true, children: parts };
}

// The bar of a lane that is nearest to a time, if any is within `reach` of it.
function barNear(shown, lane, time, reach) {
  const distance = ([, begin, end]) => Math.max(begin - time, time - end, 0);
  const near = shown.filter((bar) => bar[0] === lane && distance(bar) <= reach);
  return near.sort((one, other) => distance(one) - distance(other))[0];
}

async function drawTimeline({ layout, from_ns, to_ns }) {
  const boxes = await unpack(page.timeline.boxes);
  const [choices, perRank] = [colourings(boxes, layout.is_exact), layout.lanes_per_rank];
  const lanes = rankGroups(layout.ranks_per_lane).flatMap((ranks) => (perRank > 1 ? Array.from({ length: perRank }, (_, thread) => `${ranks}.${thread}`) : ranks));
  const laneName = perRank > 1 ? "Rank.thread" : layout.ranks_per_lane > 1 ? "Ranks" : "Rank";
  const plot = chart("timeline", 140 + Math.min(lanes.length * 30, Math.max(360, lanes.length * MIN_LANE_PIXELS)));
  const whole = [page.window.from_ns, Math.max(page.window.to_ns, to_ns, 1)];
  const opening = [from_ns, Math.max(to_ns, from_ns + 1)];
  const laneOf = (rank, thread) => Math.floor(rank / layout.ranks_per_lane) * perRank + Math.min(thread, perRank - 1);
  let [view, choice] = [opening, choices[0]];
  let [shown, pointerX] = [[], 0];

  const timeAt = (x) => plot.convertFromPixel({ xAxisIndex: 0 }, x);
  const describe = ({ value: [lane] }) => {
    const bar = barNear(shown, lane, timeAt(pointerX), timeAt(pointerX + REACH_PIXELS) - timeAt(pointerX));
    return bar ? describeBar(boxes, bar, `${laneName} ${lanes[lane]}`, choice, layout.is_exact) : "";
  };
  const redraw = () => {
    const [size, unit] = timeUnit(view[1]);
    const digits = Math.min(9, Math.max(0, Math.ceil(-Math.log10((view[1] - view[0]) / size / 20))));
    const pixels = Math.max(1, plot.getWidth() - MARGINS.left - MARGINS.right);
    shown = bars(boxes, view, pixels, choice, layout.threads);
    const path = element("show-path")?.checked ? pathMarks(page.behaviour.path.legs, view, pixels, laneOf) : [];
    plot.setOption({
      xAxis: { name: `Time (${unit})`, axisLabel: { formatter: (ns) => (ns / size).toFixed(digits) } },
      series: [{ data: shown.filter((bar) => bar[3] !== null) }, { data: shown.filter((bar) => bar[3] === null) }, { data: path }, { data: lanes.map((_, lane) => [lane, ...view]) }],
    });
  };
  const zoomTo = (from, to) => plot.dispatchAction({ type: "dataZoom", startValue: Math.max(from, whole[0]), endValue: Math.min(to, whole[1]) });
  const zoomBy = (factor) => zoomTo(...view.map((edge) => (view[0] + view[1]) / 2 + (edge - (view[0] + view[1]) / 2) * factor));
  const zoom = { filterMode: "none", startValue: view[0], endValue: view[1], minValueSpan: 10, throttle: 80 };
  const series = { type: "custom", renderItem: renderBar, encode: { x: [1, 2], y: 0 }, progressive: 0, silent: true, dimensions: ["lane", "begin", "end", "value", "box", "filled", "boxes"] };
  plot.setOption({
    grid: MARGINS,
    xAxis: axis("", 26, { min: whole[0], max: whole[1], splitLine: { show: false }, axisLabel: { showMinLabel: false, showMaxLabel: false } }),
    yAxis: axis(laneName, 16 + 7 * lanes.at(-1).length, { type: "category", data: lanes, inverse: true, axisTick: { show: false }, axisLine: { onZero: false }, axisLabel: { interval: Math.ceil(lanes.length / 20) - 1 } }),
    dataZoom: [
      { type: "inside", zoomOnMouseWheel: "ctrl", ...zoom },
      { type: "slider", height: 18, bottom: 12, showDataShadow: false, showDetail: false, realtime: false, ...zoom },
    ],
    legend: { data: ["unknown"], right: 20, top: 8, selectedMode: false },
    tooltip: { formatter: describe },
    series: [series, { ...series, name: "unknown", color: UNKNOWN }, { ...series, renderItem: renderPath }, { ...series, renderItem: renderLane, silent: false, z: 1 }],
  });
  plot.on("dataZoom", () => {
    const { startValue, endValue } = plot.getOption().dataZoom[0];
    view = [startValue, endValue];
    redraw();
  });
  // Without Ctrl the wheel scrolls the page, which the chart would prevent.
  element("timeline").addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { capture: true, passive: true });
  element("zoom-in").onclick = () => zoomBy(1 / 3);
  element("zoom-out").onclick = () => zoomBy(3);
  element("zoom-reset").onclick = () => zoomTo(...opening);
  element("zoom-all")?.addEventListener("click", () => zoomTo(...whole));
  element("show-path")?.addEventListener("change", redraw);
  // This comes before the chart's own listener, which asks for the tooltip.
  const followPointer = ({ clientX }) => (pointerX = clientX - element("timeline").getBoundingClientRect().left);
  ["pointermove", "pointerdown"].forEach((kind) => element("timeline").addEventListener(kind, followPointer, { capture: true }));
  element("timeline").addEventListener("show-span", ({ detail: span }) => {
    zoomTo(...span);
    element("timeline").closest("section").scrollIntoView({ block: "nearest" });
  });
  onResize(redraw);
  element("colour").append(...choices.map(({ name }, place) => new Option(name, place)));
  follow("colour", (place) => {
    choice = choices[place];
    const common = { dimension: 3, seriesIndex: 0, orient: "horizontal", left: 90, top: 4, hoverLink: false };
    const [min, max] = choice.range ?? colourRange(boxes, choice.value);
    const [below, above] = choice.range ? ["", ""] : ["≤ ", "≥ "];
    const scale = { min, max, inRange: { color: SEQUENTIAL }, itemHeight: 220, itemWidth: 14, text: [`${above}${compact(max)}  ${choice.name}`, below + compact(min)] };
    plot.setOption({ visualMap: { ...common, ...(choice.pieces ? { type: "piecewise", pieces: choice.pieces } : scale) } }, { replaceMerge: "visualMap" });
    redraw();
  });
}
