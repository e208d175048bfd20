// The parts that a snapshot's page has besides the tree. The ranks in the search box filter them all.
"use strict";

/**
 * A run is its first rank, its number of ranks, the first one's peer, the step between peers, and its kind.
 * @typedef {[number, number, number, number, number]} Run
 * @typedef {{kinds: string[][], runs: Run[], left_out: number}} RunTable
 * @typedef {{text: string, line: number, variables: string[][], source: [number, string][]}} FailedFrame
 * @typedef {{time: string, rank_count: number,
 *            verdict: {verdict: string, culprits: string, summary: string, details: string[],
 *                      missing: {ranks: string, reason: string}[]},
 *            waits: RunTable & {sets: string[]}, queues: RunTable & {unavailable: string[]},
 *            failures: {ranks: string, cause: string, frames: FailedFrame[]}[]}} SavedFacts
 * @typedef {{call: string, rank?: number, count: number, x: number, y: number}} GraphNode
 */

const mostSingleRanks = 8;
const mostGroups = 4;
const mostQueueRows = 200;

/** @param {string} list */
function choose(list) {
  searchBox.value = searchBox.value === list ? "" : list;
  searchBox.dispatchEvent(new Event("input"));
}

/** @param {HTMLElement} parent @param {string} list */
function appendRanks(parent, list) {
  for (const part of list.split(/(\d+(?:-\d+)?)/)) {
    if (!/^\d/.test(part)) parent.append(part);
    else Object.assign(append(parent, "button", part), {className: "rank", onclick: () => choose(part)});
  }
}

/**
 * Makes a button of each rank that a sentence names.
 * @param {HTMLElement} parent @param {string} text
 */
function appendSentence(parent, text) {
  text.split(/((?<=\branks?:? )[\d,-]*\d)/).forEach((part, i) => (i % 2 ? appendRanks(parent, part) : parent.append(part)));
}

/** @param {number} first @param {number} count */
const spanText = (first, count) => (count > 1 ? `${first}-${first + count - 1}` : `${first}`);

/**
 * The parts of the runs that are of these ranks.
 * @param {Run[]} runs @param {Span[]} ranks @returns {Run[]}
 */
function runsOf(runs, ranks) {
  return runs.flatMap(([first, count, peer, step, kind]) =>
    ranks.flatMap(([from, to]) => {
      const start = Math.max(first, from);
      const end = Math.min(first + count - 1, to);
      return start > end ? [] : [/** @type {Run} */ ([start, end - start + 1, peer + step * (start - first), step, kind])];
    }),
  );
}

/** @param {Span[]} spans @param {number} most */
function firstRanks(spans, most) {
  const lists = spans.slice(0, most).map(([from, to]) => Array.from({length: Math.min(to - from + 1, most)}, (_, i) => from + i));
  return lists.flat().slice(0, most);
}

/**
 * The chosen ranks, or else the culprits, have a node each, and so have the nearest that they wait for. The
 * others are grouped by their call.
 * @param {SavedFacts} facts @param {?Span[]} chosen
 */
function waitGraph({waits, verdict, rank_count: rankCount}, chosen) {
  const everyone = /** @type {Span[]} */ ([[0, rankCount - 1]]);
  const start = chosen ?? (rankCount <= mostSingleRanks ? everyone : spansOf(verdict.culprits));
  const singles = new Set(firstRanks(start, chosen || start === everyone ? mostSingleRanks : mostSingleRanks / 2));
  for (const rank of singles) {
    for (const [, , peer] of runsOf(waits.runs, [[rank, rank]])) {
      if (peer >= 0 && singles.size < mostSingleRanks) singles.add(peer);
    }
  }

  const kindOf = new Int32Array(rankCount).fill(-1);
  for (const [first, count, , , kind] of waits.runs) kindOf.fill(kind, first, first + count);

  /** @type {Map<string, GraphNode>} */
  const nodes = new Map();
  /** @type {GraphNode[]} */
  const nodeOf = [];
  let groups = 0;
  for (let rank = 0; rank < rankCount; ++rank) {
    let call = waits.kinds[kindOf[rank]]?.[0] ?? "not seen waiting";
    const isSingle = singles.has(rank);
    if (!isSingle && !nodes.has(call) && ++groups > mostGroups) call = "in other calls";
    const key = isSingle ? `${rank}` : call;
    const node = nodes.get(key) ?? {call, count: 0, x: 0, y: 0};
    node.rank = ++node.count === 1 ? rank : undefined;
    nodeOf.push(node);
    nodes.set(key, node);
  }

  /** @type {Map<GraphNode, Map<GraphNode, string>>} */
  const arrows = new Map([...nodes.values()].map((node) => [node, new Map()]));
  const isChosen = (/** @type {GraphNode} */ node) => node.rank !== undefined && overlap([[node.rank, node.rank]], chosen ?? []);
  const nodesOfSets = waits.sets.map((list) => new Set(spansOf(list).flatMap(([from, to]) => nodeOf.slice(from, to + 1))));
  for (const [first, count, peer, step, kind] of waits.runs) {
    const [, waitVerdict, set] = waits.kinds[kind];
    for (let i = 0; i < count; ++i) {
      const from = nodeOf[first + i];
      for (const to of set ? nodesOfSets[Number(set)] : [nodeOf[peer + step * i]]) {
        if (to && to !== from && (!chosen || isChosen(from) || isChosen(to))) arrows.get(from)?.set(to, waitVerdict);
      }
    }
  }
  const isReached = (/** @type {GraphNode} */ node) => [...arrows.values()].some((targets) => targets.has(node));
  const shown = [...nodes.values()].filter((node) => !chosen || isChosen(node) || arrows.get(node)?.size || isReached(node));
  return {nodes: shown, arrows};
}

/** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
function appendShape(parent, tag, attributes) {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  return shape;
}

/** @param {SavedFacts} facts @param {?Span[]} chosen @param {HTMLElement} parent */
function drawWaits(facts, chosen, parent) {
  if (facts.waits.runs.length === 0) return void append(parent, "p", "No rank was seen waiting for another.");
  const {nodes, arrows} = waitGraph(facts, chosen);
  const [halfWidth, halfHeight, reach] = [105, 19, nodes.length <= 2 ? 0 : 25 + 17 * nodes.length];
  const svg = appendShape(parent, "svg", {viewBox: `-500 ${-reach - 30} 1000 ${2 * reach + 60}`});
  const head = appendShape(svg, "marker", {id: "head", markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 8, refX: 10, refY: 4, orient: "auto"});
  appendShape(head, "path", {d: "M0 0L10 4L0 8z"});
  nodes.forEach((node, i) => {
    const angle = (2 * Math.PI * i) / nodes.length;
    [node.x, node.y] = [-380 * Math.cos(angle), -reach * Math.sin(angle)];
  });

  for (const from of nodes) {
    for (const [to, verdict] of arrows.get(from) ?? []) {
      const [dx, dy] = [to.x - from.x, to.y - from.y];
      const inside = Math.min((halfWidth + 2) / Math.abs(dx), (halfHeight + 2) / Math.abs(dy));
      const bend = 14 / Math.hypot(dx, dy);  // So that two opposite arrows do not cover each other.
      const middle = `${from.x + dx / 2 + dy * bend} ${from.y + dy / 2 - dx * bend}`;
      const d = `M${from.x + dx * inside} ${from.y + dy * inside}Q${middle} ${to.x - dx * inside} ${to.y - dy * inside}`;
      appendShape(svg, "path", {d, class: verdict, "marker-end": "url(#head)"});
    }
  }
  for (const {x, y, rank, count, call} of nodes) {
    const isCulprit = rank !== undefined && overlap([[rank, rank]], spansOf(facts.verdict.culprits));
    const box = appendShape(svg, "g", {class: `${rank === undefined ? "" : "one"} ${isCulprit ? "odd" : ""}`});
    appendShape(box, "rect", {x: x - halfWidth, y: y - halfHeight, width: 2 * halfWidth, height: 2 * halfHeight, rx: 4});
    appendShape(box, "text", {x, y: y - 3, "font-weight": 600}).textContent = rank === undefined ? `${count} ranks` : `rank ${rank}`;
    appendShape(box, "text", {x, y: y + 12}).textContent = call.length > 34 ? `${call.slice(0, 33)}…` : call;
    appendShape(box, "title", {}).textContent = call;
    if (rank !== undefined) box.addEventListener("click", () => choose(`${rank}`));
  }
  if (facts.waits.left_out) append(parent, "p", `${facts.waits.left_out} waits are left out; sdebug deadlock --from lists them.`);
}

/** @param {SavedFacts} facts @param {?Span[]} chosen @param {HTMLElement} parent */
function drawQueues({queues, verdict}, chosen, parent) {
  const runs = chosen ? runsOf(queues.runs, chosen) : queues.runs;
  const table = append(parent, "table", "");
  const heading = append(table, "tr", "");
  for (const title of runs.length ? ["Rank", "Peer", "Communicator", "Queue", "Tag", "Size"] : []) append(heading, "th", title);
  for (const [first, count, peer, step, kind] of runs.slice(0, mostQueueRows)) {
    const row = append(table, "tr", "");
    appendRanks(append(row, "td", ""), spanText(first, count));
    appendRanks(append(row, "td", ""), peer >= 0 ? spanText(peer, step ? count : 1) + (step && count > 1 ? ", one each" : "") : peer === -1 ? "any" : "");
    for (const text of queues.kinds[kind]) append(row, "td", text);
  }
  const unread = verdict.missing.map(({ranks, reason}) => `ranks ${ranks.slice(0, 200)} could not be read: ${reason}`);
  const notes = [...queues.unavailable, ...unread];
  if (runs.length > mostQueueRows) notes.push(`${runs.length - mostQueueRows} more rows; choose a rank to see its own.`);
  if (queues.left_out) notes.push(`${queues.left_out} operations are left out; sdebug queues --from lists them.`);
  if (runs.length === 0 && notes.length === 0) notes.push("No pending operation was found.");
  for (const note of notes) appendSentence(append(parent, "p", ""), note);
}

/** @param {SavedFacts} facts @param {?Span[]} chosen @param {HTMLElement} parent */
function drawFailures({failures}, chosen, parent) {
  const shown = failures.filter(({ranks}) => !chosen || overlap(spansOf(ranks), chosen));
  if (shown.length === 0) append(parent, "p", chosen ? "None of the chosen ranks." : "No rank.");
  for (const {ranks, cause, frames} of shown) {
    appendSentence(append(parent, "h3", ""), `${countRanks(ranks) > 1 ? "ranks" : "rank"} ${ranks.slice(0, 200)}${cause && `: ${cause}`}`);
    for (const {text, line, source, variables} of frames) {
      append(parent, "pre", text);
      const listing = Object.assign(append(parent, "pre", ""), {className: "source", hidden: source.length === 0});
      for (const [number, code] of source) append(listing, "div", `${`${number}`.padStart(5)}  ${code}`).classList.toggle("here", number === line);
      const values = variables.map(([name, value]) => `${name} = ${value}`);
      if (values.length) append(parent, "pre", values.join("\n")).className = "variables";
    }
  }
}

/** @param {SavedFacts} facts */
function showSnapshot(facts) {
  document.title = element("title").textContent = `Step ${report.step} at ${facts.time}`;
  for (const part of document.querySelectorAll(".saved")) part.removeAttribute("hidden");
  element("details").textContent = `Click a rank to see only what concerns it, and again to see all. ${hint}`;
  element("verdict").classList.add(facts.verdict.verdict);
  appendSentence(element("summary"), facts.verdict.summary);
  appendSentence(element("reasons"), facts.verdict.details.join("\n"));

  function drawParts() {
    const query = searchBox.value.trim();
    const chosen = isRankList(query) ? spansOf(query) : null;
    for (const [id, drawPart] of Object.entries({waits: drawWaits, queues: drawQueues, failures: drawFailures})) {
      element(id).textContent = "";
      drawPart(facts, chosen, element(id));
    }
  }
  searchBox.addEventListener("input", drawParts);
  drawParts();
}

if (report.snapshot) showSnapshot(report.snapshot);
