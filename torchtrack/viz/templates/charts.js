// Draws a row's charts, from what `Chart.pack` wrote, when the row comes into sight.
const WIDTH = 330, HEIGHT = 92, LEFT = 26, RIGHT = 326, TOP = 12, BOTTOM = 72, STRIP = 7, GAP = 255;
// The least range of each panel, so that noise does not look like movement.
const RANGES = { measures: [-10, 10], pose: [-15, 15], "action units": [0, 5] };
const UNITS = { measures: ", % of eye distance", pose: ", degrees" };

function unpack(chart) {
  const bytes = Uint8Array.from(atob(chart.data), each => each.charCodeAt(0));
  const keys = Object.entries(chart.panels).flatMap(([panel, names]) => names.map(name => [panel, name]));
  const count = keys.length, steps = chart.edges.length - 1;
  const scales = new Float32Array(bytes.buffer, 0, 2 * count), levels = bytes.subarray(8 * count);
  return keys.map(([panel, name], index) => {
    const [mean, low, high] = [0, 1, 2].map(layer => {
      const start = (layer * count + index) * steps;
      const scale = level => level === GAP ? NaN : scales[index] + level * scales[count + index];
      return Array.from(levels.subarray(start, start + steps), scale);
    });
    return { panel, name, mean, low, high, colour: colours[panel][name] };
  });
}

function add(parent, tag, attributes, text) {
  const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text ?? "";
  return node;
}

// The unbroken runs of steps that have a value.
function runs(values) {
  const found = [];
  values.forEach((value, step) => {
    if (isNaN(value)) return;
    if (!step || isNaN(values[step - 1])) found.push([]);
    found.at(-1).push(step);
  });
  return found;
}

function clock(seconds, span) {
  if (span < 120) return `${+seconds.toFixed(span < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

function drawPanel(parent, chart, panel, series, confidence) {
  const svg = add(parent, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": panel });
  const text = (x, y, anchor, words) => add(svg, "text", { x, y, "text-anchor": anchor }, words);
  const start = chart.edges[0], span = chart.edges.at(-1) - start;
  const x = time => (LEFT + (time - start) / (span || 1) * (RIGHT - LEFT)).toFixed(1);
  const edges = span ? chart.edges.map(x) : chart.edges.map((_, step) => step ? RIGHT : LEFT);
  const known = series.flatMap(each => [...each.mean, ...each.low, ...each.high]).filter(isFinite);
  const [least, most] = panel in RANGES
    ? [Math.floor(Math.min(RANGES[panel][0], ...known)), Math.ceil(Math.max(RANGES[panel][1], ...known) - 0.01)]
    : [0, 1];
  const y = value => (BOTTOM - (value - least) / (most - least) * (BOTTOM - TOP)).toFixed(1);
  const path = (each, attributes) => add(add(svg, "path", attributes), "title", {}, each.name);
  const stairs = (run, heights) => run.flatMap(at => [0, 1].map(end => `${edges[at + end]} ${heights[at]}`));
  const band = (each, lower, upper) => runs(each.mean)
    .map(run => `M${[...stairs(run, upper), ...stairs(run, lower).reverse()].join(" ")}Z`).join("");

  add(svg, "rect", { x: LEFT, y: TOP, width: RIGHT - LEFT, height: BOTTOM - TOP });
  if (panel in RANGES) {
    for (const each of series.filter(each => each.low.length)) {
      path(each, { class: "spread", fill: each.colour, d: band(each, each.low.map(y), each.high.map(y)) });
    }
    for (const each of series) {
      const middles = run => run.map(at => `${(+edges[at] + +edges[at + 1]) / 2} ${y(each.mean[at])}`);
      const d = runs(each.mean).map(run => `M${(run.length > 1 ? middles(run) : stairs(run, each.mean.map(y))).join(" ")}`);
      path(each, { class: "line", stroke: each.colour, d: d.join("") });
    }
  } else {
    // Means are stacked, so a class's area is its share of the clip however long that is.
    let floor = edges.map(() => 0);
    for (const each of series) {
      const top = each.mean.map((value, step) => floor[step] + (value || 0));
      path(each, { class: "share", fill: each.colour, d: band(each, floor.map(y), top.map(y)) });
      floor = top;
    }
  }
  if (confidence) {
    const base = BOTTOM + 1 + STRIP, tops = confidence.mean.map(value => (base - STRIP * value).toFixed(1));
    path(confidence, { fill: confidence.colour, opacity: 0.6, d: band(confidence, tops.map(() => base), tops) });
    text(LEFT - 3, base + 1, "end", "conf.");
  } else {
    text(LEFT - 3, BOTTOM, "end", least);
  }
  text(LEFT - 3, TOP + 7, "end", most);
  text(LEFT, TOP - 3, "start", panel + (UNITS[panel] ?? ""));
  if (!span) return;
  for (const [name, time] of Object.entries(chart.marks)) {
    path({ name }, { class: "mark", d: `M${x(time)} ${TOP}V${BOTTOM}` });
  }
  ["start", "middle", "end"].forEach((anchor, half) => {
    const time = start + half * span / 2;
    text(x(time), HEIGHT - 2, anchor, clock(time, span));
  });
}

function drawCharts(cell) {
  const chart = JSON.parse(cell.firstElementChild.textContent), parent = cell.lastElementChild;
  const all = unpack(chart), confidence = all.find(each => each.panel === "confidence");
  parent.replaceChildren();
  for (const fieldset of document.querySelectorAll("#series fieldset")) {
    const panel = fieldset.dataset.panel;
    const chosen = [...fieldset.querySelectorAll(":checked")].map(box => box.value);
    const series = all.filter(each => each.panel === panel && chosen.includes(each.name));
    if (series.length) drawPanel(parent, chart, panel, series, !parent.children.length && confidence);
  }
  if (!parent.children.length) drawPanel(parent, chart, "confidence", [confidence]);
}

const inSight = new Set();
const observer = new IntersectionObserver(entries => {
  for (const { target, isIntersecting } of entries) {
    const cell = target.querySelector(".charts");
    if (isIntersecting) {
      inSight.add(cell);
      drawCharts(cell);
    } else {
      inSight.delete(cell);
    }
  }
}, { rootMargin: "400px" });
for (const data of document.querySelectorAll(".charts script")) observer.observe(data.closest("tr"));
document.getElementById("series").addEventListener("change", () => inSight.forEach(drawCharts));
