// The charts of the counters and the merge, and the start of the drawing. The template leaves out the element of a chart that has no data.

function drawCoverage(rows) {
  const runs = [...new Set(rows.map((row) => row.run))];
  const measures = ["bursts", "time"];
  const share = (run, origin, measure) => 100 * (rows.find((row) => row.run === run && row.origin === origin)?.[measure] ?? 0);
  const label = { show: true, formatter: ({ value }) => (value >= 22 ? percent(value / 100) : "") };
  chart("coverage", 90 + 34 * runs.length).setOption({
    legend: { top: 4 },
    tooltip: { trigger: "axis", axisPointer: { type: "none" }, valueFormatter: (value) => `${number(value)}%` },
    grid: [{ left: "22%", width: "35%", top: 36, bottom: 44 }, { left: "62%", width: "35%", top: 36, bottom: 44 }],
    xAxis: measures.map((measure, gridIndex) => axis(`% of ${measure}`, 26, { gridIndex, max: 100, interval: 25 })),
    yAxis: measures.map((_, gridIndex) => ({
      gridIndex, type: "category", inverse: true, data: runs.map((run) => run ?? "merged"), axisTick: { show: false },
      axisLabel: { show: !gridIndex, width: 110, overflow: "truncate" },
    })),
    series: measures.flatMap((measure, index) =>
      Object.entries(ORIGINS).map(([name, color]) => ({
        type: "bar", name, color, label, stack: measure, xAxisIndex: index, yAxisIndex: index, data: runs.map((run) => share(run, name, measure)),
      })),
    ),
  });
}

function drawAgreement(rows) {
  const plot = chart("agreement", 330);
  element("shared").append(...rows.map((row, place) => new Option(`${row.label}, ${row.run}`, place)));
  follow("shared", (place) => {
    const { label, run, reference, points } = rows[place];
    // A logarithmic axis has no 0, so those readings are drawn at its edge.
    const positive = points.flat().filter((value) => value > 0);
    const [min, max] = [10 ** Math.floor(Math.log10(Math.min(...positive, 1e18))), 10 ** Math.ceil(Math.log10(Math.max(...positive, 1)) + 1e-9)];
    const range = { type: "log", min: Math.min(min, max / 10), max, axisLabel: { formatter: compact } };
    plot.setOption({
      grid: { left: 70, right: 24, top: 12, bottom: 48 },
      xAxis: axis(`Count per burst in ${reference}`, 28, range),
      yAxis: axis(`Count per burst in ${run}`, 48, range),
      tooltip: { formatter: ({ value }) => tooltip(label, [[reference, number(value[2])], [run, number(value[3])]]) },
      series: [
        { type: "line", silent: true, symbol: "none", z: 1, lineStyle: { color: "#9aa1ad", width: 1 }, data: [[range.min, range.min], [max, max]] },
        { type: "scatter", symbolSize: 5, itemStyle: { color: SERIES[0], opacity: 0.4 }, data: points.map((pair) => [...pair.map((value) => Math.max(value, range.min)), ...pair]) },
      ],
    });
  });
}

function drawCorrelation({ size, pairs }) {
  const counters = page.counters.slice(0, size);
  const names = counters.map(({ label }) => label);
  const plot = chart("correlation", 120 + (size - 1) * (size > 20 ? 18 : 32));
  // Long names tend to differ at their ends.
  const shortened = (text) => {
    const { name, label } = counters.find(({ label }) => label === text);
    const mark = label.slice(name.length);
    const room = 21 - (mark ? 6 : 0);
    return (name.length > room ? `${name.slice(0, room - 13)}…${name.slice(-12)}` : name) + mark;
  };
  const width = () => Math.min(plot.getWidth() - 300, (size - 1) * 110);
  onResize(() => plot.setOption({ grid: { width: width() } }));
  const labels = { interval: 0, formatter: shortened, fontSize: size > 20 ? 10 : 12 };
  const side = { type: "category", axisTick: { show: false }, axisLine: { show: false } };
  const text = ({ needs_merge }, value) => [needs_merge && value !== null ? "★" : "", value === null ? (size > 20 ? "–" : "none") : size > 20 ? "" : value.toFixed(2)].join(" ").trim();
  follow("measure", (measure) =>
    plot.setOption({
      grid: { left: 200, width: width(), top: 8, bottom: 104 },
      xAxis: { ...side, data: names.slice(0, -1), axisLabel: { ...labels, rotate: 35 } },
      yAxis: { ...side, data: names.slice(1), inverse: true, axisLabel: labels },
      visualMap: { min: -1, max: 1, dimension: 2, precision: 2, right: 10, top: 0, itemHeight: 100, text: ["r = 1", "r = −1"], inRange: { color: DIVERGING } },
      tooltip: {
        formatter: ({ dataIndex, data: { pair } }) =>
          tooltip(`${names[pair.row]} and ${names[pair.column]}`, [["r", number(pairs[dataIndex][measure])], ["bursts with both", number(pair.bursts)], ["recorded together", pair.needs_merge ? "in no run" : "yes"]]),
      },
      series: {
        type: "heatmap",
        itemStyle: { borderColor: "white", borderWidth: 2 },
        label: { show: true, formatter: ({ data: { pair } }) => text(pair, pair[measure]) },
        data: pairs.map((pair) => ({
          pair, value: [pair.column, pair.row - 1, pair[measure] ?? 0], label: { color: Math.abs(pair[measure]) > 0.8 ? "white" : "#1d2330" },
        })),
      },
    }),
  );
}

const drawings = {
  coverage: () => drawCoverage(page.trust.coverage),
  clusters: () => drawClusters(page.clusters),
  shares: () => drawShares(page.behaviour.functions.over_time),
  trend: () => drawTrend(page.trend),
  timeline: () => drawTimeline(page.timeline),
  agreement: () => drawAgreement(page.trust.agreement),
  correlation: () => drawCorrelation(page.correlation),
  waits: () => drawWaits(page.behaviour.waits),
  traffic: () => drawTraffic(page.traffic.cells),
};
const drawn = Object.entries(drawings).filter(([id]) => element(id)).map(async ([, draw]) => draw());
Promise.all(drawn).then(() => document.body.classList.add("drawn"));
