// The charts of what the program did.

const LEGEND_ITEM_WIDTH = 110;
const LEGEND_ROW_HEIGHT = 24;

function drawClusters({ work, speed, groups }) {
  const workName = work ? `${work} per burst` : "Useful ns per burst";
  const logarithmic = (side) => {
    const values = groups.flatMap(({ points }) => points.map((point) => point[side]));
    return { type: "log", min: Math.min(...values) / 1.25, max: Math.max(...values) * 1.25, logBase: Math.max(...values) > 30 * Math.min(...values) ? 10 : 2, axisLabel: { formatter: compact } };
  };
  const series = ({ cluster, share, points }) => ({
    type: "scatter", name: `${cluster ?? "noise"} (${percent(share)})`, data: points, symbolSize: 5, z: cluster ? 3 : 2,
    // Colours run out before clusters do.
    symbol: ["circle", "triangle", "rect", "diamond"][Math.floor(((cluster ?? 1) - 1) / SERIES.length) % 4],
    itemStyle: { color: cluster ? SERIES[(cluster - 1) % SERIES.length] : UNKNOWN, opacity: 0.7 },
  });
  const [noise, clusters] = [groups.filter(({ cluster }) => !cluster), groups.filter(({ cluster }) => cluster)];
  const plot = chart("clusters", 340);
  // The legend wraps, since one that scrolls would be cut off in print.
  const top = () => 10 + LEGEND_ROW_HEIGHT * Math.ceil(groups.length / Math.max(1, Math.floor(plot.getWidth() / LEGEND_ITEM_WIDTH)));
  onResize(() => plot.setOption({ grid: { top: top() } }));
  plot.setOption({
    legend: { top: 0 },
    grid: { left: 64, right: 20, top: top(), bottom: 46 },
    xAxis: axis(workName, 28, logarithmic(0)),
    yAxis: axis(speed ?? "", 44, { ...logarithmic(1), show: Boolean(speed) }),
    tooltip: { formatter: ({ seriesName, value }) => tooltip(`Cluster ${seriesName}`, [[workName, number(value[0])], ...(speed ? [[speed, number(value[1])]] : [])]) },
    series: [...clusters, ...noise].map(series),
  });
}

function drawTrend({ edges, spans_ns, whole_ns, useful_ns, rates }) {
  const plot = chart("trend", 240);
  const labels = edges.slice(1).map((end, point) => (end - edges[point] > 1 ? `${edges[point]}–${end - 1}` : `${edges[point]}`));
  const [size, unit] = timeUnit(Math.max(...whole_ns));
  const inUnits = (values) => values.map((ns) => ns / size);
  const choices = [
    { name: "time", axisName: `Time per iteration (${unit})`, lines: { whole: inUnits(whole_ns), "useful, of the mean thread": inUnits(useful_ns) } },
    ...rates.map(({ name, values }) => ({ name, axisName: "", lines: { [name]: values } })),
  ];
  plot.getZr().on("click", ({ offsetX, offsetY }) => {
    if (!plot.containPixel("grid", [offsetX, offsetY])) return;
    const [point] = plot.convertFromPixel("grid", [offsetX, offsetY]);
    element("timeline")?.dispatchEvent(new CustomEvent("show-span", { detail: spans_ns[Math.min(point, labels.length - 1)] }));
  });
  element("followed").append(...choices.map(({ name }, place) => new Option(name, place)));
  follow("followed", (place) => {
    const { axisName, lines } = choices[place];
    const describe = ([{ dataIndex }]) => tooltip(`Iteration ${labels[dataIndex]}`, Object.entries(lines).map(([name, values]) => [name, number(values[dataIndex])]));
    const option = {
      color: SERIES,
      legend: { top: 0 },
      grid: { left: 70, right: 20, top: 30, bottom: 44 },
      xAxis: axis("Iteration", 26, { type: "category", data: labels }),
      yAxis: axis(axisName, 46, { axisLabel: { formatter: compact } }),
      tooltip: { trigger: "axis", formatter: describe },
      series: Object.entries(lines).map(([name, data]) => ({ type: "line", name, data, showSymbol: labels.length <= 60 })),
    };
    plot.setOption(option, { replaceMerge: "series" });
  });
}

function drawShares({ from_ns, slice_ns, slices, shares }) {
  const [size, unit] = timeUnit(from_ns + slices * slice_ns);
  const starts = Array.from({ length: slices }, (_, slice) => number((from_ns + slice * slice_ns) / size));
  const series = [...new Set(shares.map((row) => row.function))].map((name) => {
    const rows = shares.filter((row) => row.function === name);
    const data = starts.map((_, slice) => 100 * (rows.find((row) => row.slice === slice)?.share ?? 0));
    return { type: "bar", stack: "all", barCategoryGap: 0, name: rows[0].short_name, data };
  });
  const describe = ([{ dataIndex }]) => tooltip(`From ${starts[dataIndex]} ${unit}`, series.map(({ name, data }) => [name, `${number(data[dataIndex])}%`]));
  chart("shares", 280).setOption({
    color: SERIES,
    legend: { top: 8, type: "scroll" },
    grid: { left: 70, right: 20, top: 40, bottom: 44 },
    xAxis: axis(`Time (${unit})`, 26, { type: "category", data: starts }),
    yAxis: axis("% of the sampled time", 46, { max: 100 }),
    tooltip: { trigger: "axis", formatter: describe },
    series,
  });
}

function drawWaits({ by_kind, by_rank }) {
  const groups = rankGroups(page.rank_group);
  const ranksIn = (group) => Math.min(page.rank_group, page.ranks - group * page.rank_group);
  const mean = (kind, group) => (by_rank.find((row) => row.kind === kind && row.lane === group)?.wait_ns ?? 0) / ranksIn(group);
  const [size, unit] = timeUnit(Math.max(...by_rank.map((row) => row.wait_ns / ranksIn(row.lane))));
  chart("waits", 280).setOption({
    color: SERIES,
    legend: { top: 0, type: "scroll" },
    grid: { left: 60, right: 12, top: 36, bottom: 46 },
    tooltip: { trigger: "axis", valueFormatter: (value) => time(value * size) },
    xAxis: axis(page.rank_group > 1 ? "Ranks" : "Rank", 28, { type: "category", data: groups }),
    yAxis: axis(`Waiting per rank (${unit})`, 42),
    series: by_kind.map(({ kind }) => ({ type: "bar", name: kind, stack: "all", barMaxWidth: 48, data: groups.map((_, group) => mean(kind, group) / size) })),
  });
}

function drawTraffic(cells) {
  const [plot, groups] = [chart("traffic", 380), rankGroups(page.rank_group)];
  const side = { type: "category", data: groups, axisTick: { show: false } };
  const gap = 16 + 7 * groups.at(-1).length;
  follow("volume", (measure) => {
    const max = Math.max(1, ...cells.map((cell) => cell[measure]));
    plot.setOption({
      grid: { left: gap + 24, right: 110, top: 8, bottom: 46, show: true, backgroundColor: "#f4f5f7" },
      xAxis: axis("Receiving rank", 28, side),
      yAxis: axis("Sending rank", gap, { ...side, inverse: true }),
      visualMap: { min: 0, max, dimension: 2, right: 0, top: "middle", text: [`${compact(max)} ${measure}`, "0"], formatter: compact, inRange: { color: SEQUENTIAL } },
      tooltip: {
        formatter: ({ dataIndex }) => {
          const { sender, receiver, messages, bytes } = cells[dataIndex];
          return tooltip(`From ${groups[sender]} to ${groups[receiver]}`, [["messages", number(messages)], ["bytes", number(bytes)]]);
        },
      },
      series: { type: "heatmap", data: cells.map((cell) => [cell.receiver, cell.sender, cell[measure]]) },
    });
  });
}
