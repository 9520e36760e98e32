"use strict";
// The profile's text reaches the page only through textContent.

const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId("profile").textContent);
// Tiers, then the states other than running, in the model's order.
const KINDS = [
  ["zjit", "ZJIT"], ["yjit", "YJIT"], ["interpreter", "interpreter"], ["cfunc", "C methods"],
  ["unknown", "tier unknown"],
  ["gvl", "waiting for the GVL"], ["blocked", "blocked"], ["gc", "garbage collection"],
];
const TIERS = 5;
const ROW_PIXELS = 18;
const TABLE_ROWS = 100;

// A box stands for a method on one call path, in all its tiers. `parts` are the profile's nodes, one tier each.
const box = (label, place, parent) => ({ label, place, parent, children: new Map(), depth: parent ? parent.depth + 1 : 0 });
const root = box("all", "", null);
const nodes = [];
const parts = [];
for (const [parentIndex, frame] of profile.nodes) {
  const method = Math.floor(frame / TIERS);
  const parent = parts[parentIndex]?.node ?? root;
  if (!parent.children.has(method)) {
    nodes.push(box(...profile.functions[method], parent));
    parent.children.set(method, nodes.at(-1));
  }
  parts.push({ node: parent.children.get(method), tier: frame % TIERS, parent: parts[parentIndex] });
}
let focus = root;

const time = (ns) => (ns >= 1e9 ? `${(ns / 1e9).toFixed(2)} s` : `${(ns / 1e6).toFixed(1)} ms`);
const share = (ns) => (root.total ? `${((100 * ns) / root.total).toFixed(1)}%` : "-");

function* reversed(items) {
  for (let index = items.length - 1; index >= 0; index--) yield items[index];
}

// The kinds of a box's time, each with its share, the largest first.
const mix = ({ kinds, total }) =>
  kinds.map((ns, kind) => [KINDS[kind], ns / total]).filter(([, part]) => part > 0).sort((a, b) => b[1] - a[1]);

function stripes(kinds) {
  let edge = 0;
  const stops = kinds.map(([[name], part]) => `var(--${name}) ${100 * edge}% ${100 * (edge += part)}%`);
  return kinds.length > 1 ? `--fill:linear-gradient(90deg,${stops})` : "";
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function fillTable(id, rows) {
  const dearest = rows.filter(([ns]) => ns > 0).sort((a, b) => b[0] - a[0]).slice(0, TABLE_ROWS);
  const cells = dearest.map(([ns, ...texts]) => [time(ns), share(ns), ...texts]);
  byId(id).replaceChildren(...(cells.length ? cells : [["", "", "None sampled"]]).map((texts) => {
    const row = element("tr", "");
    row.append(...texts.map((text) => element("td", text)));
    return row;
  }));
}

// Adds up the chosen thread's weights, and shows everything that depends on them.
function weigh() {
  const chosen = byId("thread").value;
  const kinds = KINDS.map(() => 0);
  const causes = profile.causes.map(() => 0);
  for (const node of [root, ...nodes]) Object.assign(node, { total: 0, own: 0, kinds: KINDS.map(() => 0) });
  for (const part of parts) part.total = 0;
  for (const [thread, index, state, cause, ns] of profile.weights) {
    if (chosen !== "" && thread !== Number(chosen)) continue;
    const { node, tier } = parts[index];
    const kind = state ? TIERS + state - 1 : tier;
    parts[index].total += ns;
    node.own += ns;
    root.total += ns;
    kinds[kind] += ns;
    // A leaf that is not running shows its state in place of its tier.
    node.kinds[kind] += ns;
    node.kinds[tier] -= ns;
    if (cause >= 0) causes[cause] += ns;
  }
  for (const { node, tier, parent, total } of reversed(parts)) {
    node.total += total;
    node.kinds[tier] += total;
    if (parent) parent.total += total;
  }
  byId("legend").replaceChildren(
    ...KINDS.flatMap(([name, title], kind) => (kinds[kind] ? [element("li", `${title} ${share(kinds[kind])}`, name)] : [])),
  );
  const titles = new Map();
  profile.causes.forEach(([title], index) => titles.set(title, (titles.get(title) ?? 0) + causes[index]));
  fillTable("causes", [...titles].map(([title, ns]) => [ns, title]));
  fillTable("exits", profile.causes.flatMap(([, ...exit], index) => (exit.length ? [[causes[index], ...exit]] : [])));
  focus = root;
  search();
}

function search() {
  const wanted = byId("search").value.toLowerCase();
  let matched = 0;
  for (const node of nodes) {
    node.match = wanted !== "" && `${node.label} ${node.place}`.toLowerCase().includes(wanted);
    node.covered = node.match || node.parent.covered;
    if (node.match && !node.parent.covered) matched += node.total;
  }
  byId("matched").textContent = wanted ? `Matched: ${share(matched)}` : "";
  draw();
}

// Draws only the boxes that are at least a pixel wide, so the cost follows the screen and not the profile.
function draw() {
  const boxes = document.createDocumentFragment();
  const smallest = focus.total / byId("flame").clientWidth;
  let rows = 0;
  const add = (node, left, width, extra = "") => {
    const kinds = mix(node);
    const div = element("div", node.label, `${kinds[0]?.[0][0] ?? "all"} ${node.match ? "match" : ""} ${extra}`);
    div.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${node.depth * ROW_PIXELS}px;${stripes(kinds)}`;
    div.node = node;
    boxes.append(div);
    rows = Math.max(rows, node.depth + 1);
  };
  for (let node = focus.parent; node; node = node.parent) add(node, 0, 1, "ancestor");
  const work = focus.total ? [[focus, 0]] : [];
  while (work.length) {
    let [node, left] = work.pop();
    add(node, left / focus.total, node.total / focus.total);
    const wide = [...node.children.values()].filter(({ total }) => total >= smallest);
    for (const child of wide.sort((a, b) => b.total - a.total)) {
      work.push([child, left]);
      left += child.total;
    }
  }
  byId("flame").style.height = `${rows * ROW_PIXELS}px`;
  byId("flame").replaceChildren(boxes);
  byId("reset").disabled = focus === root;
  describe(focus);
}

function describe(node) {
  const times = `total ${time(node.total)} (${share(node.total)}), self ${time(node.own)}`;
  const kinds = mix(node).map(([[, title], part]) => `${title} ${(100 * part).toFixed(0)}%`).join(", ");
  byId("detail").textContent = [node.label, kinds, times, node.place].filter(Boolean).join("  ·  ");
}

function zoom(node) {
  focus = node;
  draw();
}

byId("headline").textContent = profile.headline;
byId("ruby").textContent = profile.ruby;
profile.threads.forEach((title, index) => byId("thread").append(new Option(title, index)));
byId("thread").onchange = weigh;
byId("search").oninput = search;
byId("controls").onsubmit = (event) => event.preventDefault();
byId("reset").onclick = () => zoom(root);
byId("flame").onclick = ({ target }) => target.node && zoom(target.node);
byId("flame").onmouseover = ({ target }) => target.node && describe(target.node);
byId("exits").onclick = ({ target }) => {
  const cells = target.closest("tr")?.cells;
  if (!cells?.[3]) return;
  byId("search").value = cells[2].textContent;
  search();
  byId("controls").scrollIntoView();
};
onkeydown = ({ key }) => key === "Escape" && zoom(root);
onresize = draw;
weigh();
