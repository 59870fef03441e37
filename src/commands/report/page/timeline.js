// The timeline. Only the boxes in view go to the chart, and of those in one pixel only the longest.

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
    ...(page.timeline.has_ipc ? [{ name: "IPC", value: (box) => boxes.ipc[box] }] : []),
    ...page.counters.map(({ name }, place) => ({ name: `${name} per µs`, value: rate(boxes.counters[place]) })),
    ...page.counters.filter(() => isExact).map(({ name }, place) => ({ name: `${name} per burst`, value: (box) => boxes.counters[place][box] })),
    { name: "useful µs per burst", value: (box) => boxes.useful_ns[box] / boxes.bursts[box] / 1000 },
    { name: "origin", value: mainOrigin, pieces: origins.map((label, value) => ({ label, value, color: ORIGINS[label] })) },
    { name: "confidence", value: (box) => boxes.confidence[box], range: [0, 1] },
  ];
}

// The scale leaves out a fiftieth of the drawn length at each end, so that a few outliers do not wash out the rest.
function colourRange(boxes, value) {
  const { from_ns, to_ns } = page.timeline;
  const length = (box) => Math.max(1, Math.min(to_ns, boxes.begin_ns[box] + boxes.duration_ns[box]) - Math.max(from_ns, boxes.begin_ns[box]));
  const known = boxes.lane.map((_, box) => [value(box), length(box)]).filter(([found]) => found !== null).sort((a, b) => a[0] - b[0]);
  const total = known.reduce((sum, [, weight]) => sum + weight, 0);
  const quantile = (share, sum = 0) => known.find(([, weight]) => (sum += weight) >= share * total)?.[0] ?? 0;
  const [low, high] = [quantile(0.02), quantile(0.98)];
  return low < high ? [low, high] : [low, Math.max(known.at(-1)?.[0] ?? 0, low + 1)];
}

function describeBox(boxes, box, lane, isExact) {
  const [call, site] = boxes.places[boxes.place[box]];
  const shares = Object.keys(ORIGINS).filter((origin) => boxes[origin][box] > 0);
  return tooltip(`${lane}: ${isExact ? "a burst" : `${number(boxes.bursts[box])} bursts`}`, [
    ["begins at", `${number(boxes.begin_ns[box])} ns`],
    ["useful time", time(boxes.useful_ns[box])],
    [isExact ? "ends at" : "the longest ends at", [call, site?.slice(0, 80)].filter(Boolean).join(" in ") || "no call"],
    ["origin", shares.map((origin) => (shares.length > 1 ? `${percent(boxes[origin][box])} ${origin}` : origin)).join(", ")],
    ["confidence", number(boxes.confidence[box])],
    ...(page.timeline.has_ipc ? [["IPC", number(boxes.ipc[box])]] : []),
    ...page.counters.map(({ name }, place) => [isExact ? name : `${name} per µs`, number(boxes.counters[place][box])]),
  ]);
}

function visibleBoxes(boxes, [from, to], pixels) {
  const kept = [];
  let last;
  boxes.begin_ns.forEach((begin, box) => {
    if (begin > to || begin + boxes.duration_ns[box] < from) return;
    const pixel = boxes.lane[box] * 1e5 + Math.floor((Math.max(0, begin - from) / (to - from)) * pixels);
    if (pixel !== last) kept.push(box);
    else if (boxes.duration_ns[box] > boxes.duration_ns[kept.at(-1)]) kept[kept.length - 1] = box;
    last = pixel;
  });
  return kept;
}

function renderBox({ coordSys }, api) {
  const [[begin, middle], [end]] = [1, 2].map((dimension) => api.coord([api.value(dimension), api.value(0)]));
  // Whole pixels, because blended edges would give thin boxes colours that are not on the scale.
  const [x, height] = [Math.floor(Math.max(begin, coordSys.x)), api.size([0, 1])[1] * 0.86];
  const width = Math.max(Math.floor(Math.min(end, coordSys.x + coordSys.width)) - x, 1);
  return { type: "rect", shape: { x, y: middle - height / 2, width, height }, style: { fill: api.visual("color") } };
}

async function drawTimeline({ layout, from_ns, to_ns }) {
  const boxes = await unpack(page.timeline.boxes);
  const [choices, perRank] = [colourings(boxes, layout.is_exact), layout.lanes_per_rank];
  const lanes = rankGroups(layout.ranks_per_lane).flatMap((ranks) => (perRank > 1 ? Array.from({ length: perRank }, (_, thread) => `${ranks}.${thread}`) : ranks));
  const laneName = perRank > 1 ? "Rank.thread" : layout.ranks_per_lane > 1 ? "Ranks" : "Rank";
  const plot = chart("timeline", 140 + Math.min(lanes.length * 30, Math.max(360, lanes.length * 4)));
  const whole = [0, Math.max(page.duration_ns, to_ns, 1)];
  let [view, choice] = [[from_ns, Math.max(to_ns, from_ns + 1)], choices[0]];

  const redraw = () => {
    const [size, unit] = timeUnit(view[1]);
    const digits = Math.min(9, Math.max(0, Math.ceil(-Math.log10((view[1] - view[0]) / size / 20))));
    const shown = visibleBoxes(boxes, view, plot.getWidth() - 110).map((box) => [boxes.lane[box], boxes.begin_ns[box], boxes.begin_ns[box] + boxes.duration_ns[box], choice.value(box), box]);
    plot.setOption({
      xAxis: { name: `Time (${unit})`, axisLabel: { formatter: (ns) => (ns / size).toFixed(digits) } },
      series: [{ data: shown.filter((box) => box[3] !== null) }, { data: shown.filter((box) => box[3] === null) }],
    });
  };
  const zoomTo = (from, to) => plot.dispatchAction({ type: "dataZoom", startValue: Math.max(from, 0), endValue: Math.min(to, whole[1]) });
  const zoomBy = (factor) => zoomTo(...view.map((edge) => (view[0] + view[1]) / 2 + (edge - (view[0] + view[1]) / 2) * factor));
  const zoom = { filterMode: "none", startValue: view[0], endValue: view[1], minValueSpan: 10, throttle: 80 };
  const series = { type: "custom", renderItem: renderBox, encode: { x: [1, 2], y: 0 }, progressive: 0, dimensions: ["lane", "begin", "end", "value", "box"] };
  plot.setOption({
    animation: false,
    grid: { left: 90, right: 20, top: 44, bottom: 86 },
    xAxis: axis("", 26, { min: whole[0], max: whole[1], splitLine: { show: false }, axisLabel: { showMinLabel: false, showMaxLabel: false } }),
    yAxis: axis(laneName, 16 + 7 * lanes.at(-1).length, { type: "category", data: lanes, inverse: true, axisTick: { show: false }, axisLine: { onZero: false }, axisLabel: { interval: Math.ceil(lanes.length / 20) - 1 } }),
    dataZoom: [
      { type: "inside", zoomOnMouseWheel: "ctrl", ...zoom },
      { type: "slider", height: 18, bottom: 12, showDataShadow: false, showDetail: false, realtime: false, ...zoom },
    ],
    legend: { data: ["unknown"], right: 20, top: 8, selectedMode: false },
    tooltip: { confine: true, formatter: ({ value }) => describeBox(boxes, value[4], `${laneName} ${lanes[value[0]]}`, layout.is_exact) },
    series: [series, { ...series, name: "unknown", color: UNKNOWN }],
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
  element("zoom-all").onclick = () => zoomTo(...whole);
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
