// Draws the tree with callers above their callees. Text from the job reaches the page only through textContent.
"use strict";

/**
 * @typedef {{function: string, file: ?string, line: ?number, module: ?string, ranks: string, workers?: string,
 *            variables?: {name: string, text: string}[],
 *            threads?: string[], nodes: string, count: number, children: Frame[]}} Frame
 * @typedef {{step: string, tree: Frame[], missing: {ranks: string, reason: string}[], stuck?: string,
 *            moving?: string, samples?: number, notes: string[], snapshot?: SavedFacts}} StackReport
 * @typedef {[number, number]} Span
 */

const rowHeight = 40;
const hint = "Click a frame to zoom in, and a frame above it to zoom out. Amber marks the ranks that are in a minority.";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const searchBox = /** @type {HTMLInputElement} */ (element("search"));
/** @type {StackReport} */
const report = JSON.parse(element("report").textContent ?? "");

/** @type {Map<string, Span[]>} */
const knownSpans = new Map();

/** @param {string} list @returns {Span[]} */
function spansOf(list) {
  const spans = knownSpans.get(list) ?? (list.match(/\d+(\s*-\s*\d+)?/g) ?? []).map((item) => {
    const ends = item.split("-").map(Number);
    return /** @type {Span} */ ([ends[0], ends[ends.length - 1]]);
  });
  knownSpans.set(list, spans);
  return spans;
}

/** @param {Span[]} some @param {Span[]} others */
const overlap = (some, others) => some.some(([a, b]) => others.some(([c, d]) => a <= d && c <= b));

/** @param {string} query */
const isRankList = (query) => /^[\d\s,[\]-]+$/.test(query);

/** @param {string} list */
const countRanks = (list) => spansOf(list).reduce((sum, [first, last]) => sum + last - first + 1, 0);
/** @param {Frame[]} frames @param {string} ranks */
function inheritRanks(frames, ranks) {
  for (const frame of frames) inheritRanks(frame.children, (frame.ranks ??= ranks));
}
inheritRanks(report.tree, "");

const mostRanks = report.tree.reduce((most, frame) => Math.max(most, countRanks(frame.ranks)), 0);

/** @param {Frame} frame */
function ranksOf(frame) {
  const count = countRanks(frame.ranks);
  const samples = report.samples ? `${frame.count} ${frame.count === 1 ? "sample" : "samples"}, ` : "";
  const threads = frame.threads ? `, in ${frame.threads.join(", ")}` : "";
  return `${samples}${count === 1 ? "rank" : `${count} ranks:`} ${(frame.workers ?? frame.ranks).slice(0, 200)} on ${frame.nodes}${threads}`;
}

/** @param {Frame} frame */
const placeOf = (frame) => (frame.line ? `${frame.file}:${frame.line}` : frame.module ?? "");

/** @param {string} query @returns {(frame: Frame) => boolean} */
function matcherFor(query) {
  if (!isRankList(query)) {
    return (frame) => `${frame.function} ${placeOf(frame)}`.toLowerCase().includes(query.toLowerCase());
  }
  return (frame) => overlap(spansOf(frame.ranks), spansOf(query));
}

/** @param {HTMLElement} parent @param {string} tag @param {string} text */
function append(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

/**
 * Widths follow the samples. After a single look they follow the logarithm of the ranks, or the one
 * rank that matters would be a hair among thousands.
 * @param {Frame} frame @returns {number}
 */
function weightOf(frame) {
  if (report.samples) return frame.count;
  return frame.children.reduce((sum, child) => sum + weightOf(child), 0) || 1 + Math.log2(countRanks(frame.ranks)) / 16;
}

// The path from the root to the frame that fills the width.
/** @type {Frame[]} */
let zoom = [];

function draw() {
  const picture = element("picture");
  const query = searchBox.value.trim();
  const matches = matcherFor(query);
  let rows = 0;
  let found = 0;

  /** @param {Frame[]} path @param {number} left @param {number} width In percent. */
  function drawFrame(path, left, width) {
    const frame = path[path.length - 1];
    const box = append(picture, "button", "");
    const place = placeOf(frame).replace(/.*\//, "");
    append(box, "b", place ? `${frame.function} (${place})` : frame.function);
    append(box, "small", ranksOf(frame));
    box.className = "frame";
    box.classList.toggle("odd", countRanks(frame.ranks) * 2 < mostRanks);
    box.classList.toggle("outer", path.length < zoom.length);
    box.classList.toggle("faded", !matches(frame));
    Object.assign(box.style, {top: `${(path.length - 1) * rowHeight}px`, left: `${left}%`, width: `${width}%`});
    box.onclick = () => zoomTo(path);
    box.onmouseenter = box.onfocus = () => {
      element("details").textContent = `${frame.function}  ${placeOf(frame)} — ${ranksOf(frame)}`;
      for (const { name, text } of frame.variables ?? []) append(element("details"), "div", `${name} = ${text}`);
    };
    rows = Math.max(rows, path.length);
    found += Number(matches(frame));
    drawChildren(path, frame.children, left, width);
  }

  /** @param {Frame[]} path @param {Frame[]} frames @param {number} left @param {number} width */
  function drawChildren(path, frames, left, width) {
    const shown = path.length < zoom.length ? [zoom[path.length]] : frames;
    const weights = shown.map(weightOf);
    // A frame's own samples leave room beside its callees.
    const own = report.samples && path.length >= Math.max(zoom.length, 1) ? path[path.length - 1].count : 0;
    const total = own || weights.reduce((sum, weight) => sum + weight, 0);
    shown.forEach((frame, i) => {
      drawFrame([...path, frame], left, (width * weights[i]) / total);
      left += (width * weights[i]) / total;
    });
  }

  picture.textContent = "";
  drawChildren([], report.tree, 0, 100);
  picture.style.height = `${rows * rowHeight}px`;
  element("found").textContent = query ? `${found} ${found === 1 ? "frame matches" : "frames match"}` : "";
}

/** @param {Frame[]} path */
function zoomTo(path) {
  zoom = path;
  draw();
}

document.title = element("title").textContent = `Stacks of step ${report.step}`;
element("details").textContent = hint;
for (const gap of report.missing) append(element("notes"), "li", `Ranks ${gap.ranks} could not be read: ${gap.reason}`);
if (report.stuck) append(element("notes"), "li", `Stuck: ranks ${report.stuck}`);
for (const note of report.notes) append(element("notes"), "li", note);
searchBox.addEventListener("input", draw);
element("whole").onclick = () => zoomTo([]);
draw();
