// Turns the timeline's boxes into bars. Where several share a column of pixels, each counts with its useful time there.

// A browser redraws this many bars without a wait. Beyond it, a column is wider than a pixel.
const MAX_BARS = 40000;

// Calls `visit(column, overlap)` for each column that a span of time touches.
function eachColumn(begin, end, { from, width, count }, visit) {
  const last = Math.min(count - 1, Math.ceil((end - from) / width) - 1);
  for (let column = Math.max(0, Math.floor((begin - from) / width)); column <= last; column++) {
    visit(column, Math.min(end, from + (column + 1) * width) - Math.max(begin, from + column * width));
  }
}

function columnsOf([from, to], count) {
  return { from, count, width: (to - from) / count };
}

// A bar is [lane, begin, end, value, longest box, share that is filled, boxes]. `choice.pieces` marks values that have no mean.
function bars(boxes, view, pixels, choice, threads) {
  const inView = boxes.lane.map((_, box) => box).filter((box) => boxes.begin_ns[box] < view[1] && boxes.begin_ns[box] + boxes.duration_ns[box] > view[0]);
  const columns = columnsOf(view, Math.max(1, 2 * inView.length > MAX_BARS ? Math.min(pixels, Math.floor(MAX_BARS / threads.length)) : pixels));
  const cells = threads.map(() => new Map());
  for (const box of inView) {
    const [lane, value, density] = [cells[boxes.lane[box]], choice.value(box), boxes.useful_ns[box] / boxes.duration_ns[box]];
    eachColumn(boxes.begin_ns[box], boxes.begin_ns[box] + boxes.duration_ns[box], columns, (column, overlap) => {
      const useful = overlap * density;
      if (!(useful > 0)) return;
      if (!lane.has(column)) lane.set(column, { useful: 0, known: 0, sum: 0, byValue: [], boxes: 0, longest: box, longestUseful: 0 });
      const cell = lane.get(column);
      cell.useful += useful;
      cell.boxes += 1;
      if (useful > cell.longestUseful) Object.assign(cell, { longest: box, longestUseful: useful });
      if (value === null) return;
      cell.known += useful;
      cell.sum += useful * value;
      if (choice.pieces) cell.byValue[value] = (cell.byValue[value] ?? 0) + useful;
    });
  }
  const valueOf = ({ useful, known, sum, byValue }) => {
    if (2 * known < useful) return null;
    return choice.pieces ? byValue.indexOf(Math.max(...byValue.filter(Boolean))) : sum / known;
  };
  const all = [];
  cells.forEach((lane, place) => {
    for (const [column, cell] of [...lane].sort(([one], [other]) => one - other)) {
      const [begin, end] = [column, column + 1].map((edge) => columns.from + edge * columns.width);
      const filled = Math.min(1, cell.useful / columns.width / threads[place]);
      const previous = all.at(-1);
      const goesOn = previous?.[4] === cell.longest && previous[2] === begin && previous[6] === cell.boxes && Math.abs(previous[5] - filled) < 1e-6;
      if (goesOn) previous[2] = end;
      else all.push([place, begin, end, valueOf(cell), cell.longest, filled, cell.boxes]);
    }
  });
  return all;
}

// [lane, begin, end] of the lane that holds most of the path in each pixel.
function pathMarks(legs, view, pixels, laneOf) {
  const columns = columnsOf(view, pixels);
  const held = Array.from({ length: pixels }, () => new Map());
  for (const [rank, thread, begin, end] of legs) {
    const lane = laneOf(rank, thread);
    eachColumn(begin, end, columns, (column, overlap) => held[column].set(lane, (held[column].get(lane) ?? 0) + overlap));
  }
  const marks = [];
  held.forEach((lanes, column) => {
    if (!lanes.size) return;
    const [lane] = [...lanes].reduce((most, other) => (other[1] > most[1] ? other : most));
    const [begin, end] = [column, column + 1].map((edge) => columns.from + edge * columns.width);
    if (marks.at(-1)?.[0] === lane) marks.at(-1)[2] = end;
    else marks.push([lane, begin, end]);
  });
  return marks;
}
