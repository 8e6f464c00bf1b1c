// Paints a procedure, laid out by drawing.py, with one model's faults.

const LARGE_GRAPH = 1700; // pixels

const causesAt = (data, node) => data.node_causes.filter((row) => sameEntrant(row, node) && row.scenario === node.scenario && row.node === node.node);

function causeText(data, node) {
  const causes = causesAt(data, node);
  if (causes.length === 1) return causeName(causes[0].cause);
  if (!inTools(data)) return causes.map((row) => `${count(row.times)} ${row.cause}`).join(", ");
  return `${causeName(causes[0].cause)}, +${causes.length - 1} more`;
}

function textLines(box, lines, top, step, kind) {
  return lines.map((line, place) =>
    svg("text", { x: box.x + box.width / 2, y: box.y + top + place * step, class: kind }, line));
}

const outline = ({ x, y, width, height }, rx, style) => svg("rect", { x, y, width, height, rx, style });

function nodeShape(data, box, scenario, entrant, metrics) {
  const { title, about } = scenario.nodes.find((node) => node.name === box.name);
  const failing = metrics?.first_divergences > 0;
  const colours = failing ? faultShade(metrics) : {};
  const unvisited = !metrics && followsPaths(data);
  let notes = unvisited ? [`no ${walkNoun(data)} got here`, "on the right path"] : [];
  if (failing) notes = [`${count(metrics.first_divergences)} of ${count(metrics.visits)} left wrongly`, causeText(data, metrics)];
  else if (metrics) notes = [`${count(metrics.visits)} of ${count(metrics.visits)} right`];
  const top = notes.length === 1 ? 25 : 18;
  return svg(failing ? "a" : "g", {
    class: `node ${failing ? "failing" : unvisited ? "unvisited" : "right"}`,
    "data-node": box.name,
    href: failing && dialoguesAddress(entrant, { scenario: scenario.id, node: box.name }),
    style: { color: colours.color },
  },
  svg("title", {}, `${title} (${box.name}): ${notes.join(metrics ? ", " : " ")}. ${about}`),
  outline(box, 7, { fill: colours.background }),
  textLines(box, box.lines, top, 16, "title"),
  textLines(box, box.remarks, top + 16 * box.lines.length - 2, 13, "remark"),
  textLines(box, notes, box.height - (notes.length > 1 ? 22 : 15), 14, "note"));
}

function leafShape(box) {
  const condition = box.kind === "condition";
  return svg("g", { class: box.kind }, svg("title", {}, box.name),
    outline(box, condition ? 3 : 12), textLines(box, box.lines, condition ? 12 : 16.5, 13));
}

function arrowShape(arrow, missed) {
  const edge = missed.find((each) => each.node === arrow.node && each.target === arrow.target);
  if (!edge) return svg("path", { d: arrow.path, class: "arrow", "marker-end": "url(#plain)" });
  const share = edge.misses / edge.visits;
  const style = { strokeWidth: 1.2 + 2 * share, stroke: shade(FAULT_RAMP, 0.42 + 0.38 * share).background };
  return svg("path", { d: arrow.path, class: "arrow missed", "marker-end": "url(#missed)", style },
    svg("title", {}, `The way to ${arrow.target} was missed on ${count(edge.misses)} of ${counted(edge.visits, "visit")}`));
}

function arrowhead(id) {
  return svg("marker", { id, markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 7, refX: 4, refY: 1 },
    svg("path", { d: "M0 0H8L4 7Z" }));
}

function procedureGraph(data, entrant, scenario) {
  const { width, height, boxes, arrows } = scenario.drawing;
  const metrics = new Map(rowsOf(data.node_metrics, entrant, scenario).map((node) => [node.node, node]));
  const missed = rowsOf(data.missed_branches, entrant, scenario);
  const shapes = arrows.map((arrow) => arrowShape(arrow, missed));
  const picture = svg("svg", {
    class: "graph",
    viewBox: `0 0 ${width} ${height}`,
    role: "group",
    "aria-label": followsPaths(data) ? `${scenario.title}: where ${entrantText(entrant)} first leaves the procedure` : scenario.title,
    style: { maxWidth: `${width}px`, minWidth: `${Math.round(width * 0.76)}px` }, // any smaller is unreadable
  },
  svg("defs", {}, arrowhead("plain"), arrowhead("missed")),
  shapes.sort((a, b) => a.classList.length - b.classList.length), // missed branches lie on top
  boxes.map((box) => (box.kind === "node" ? nodeShape(data, box, scenario, entrant, metrics.get(box.name)) : leafShape(box))));

  const frame = html("div", { class: "graph-frame" }, picture);
  const worst = failingNodes(data, entrant, scenario)[0];
  const focus = boxes.find((box) => box.kind === "node" && (!worst || box.name === worst.node));
  requestAnimationFrame(() => {
    const scale = picture.clientWidth / width;
    frame.scrollTo((focus.x + focus.width / 2) * scale - frame.clientWidth / 2, focus.y * scale - frame.clientHeight / 2);
  });
  const whole = html("input", { type: "checkbox", onchange: () => frame.classList.toggle("whole", whole.checked) });
  const large = width > LARGE_GRAPH || height > LARGE_GRAPH;
  return html("figure", {}, large && html("label", { class: "toggle" }, whole, "Show it whole"), frame, followsPaths(data) && legend(
    [faultRamp(), "of visits first go wrong here"], ["right", "always right"], ["unvisited", "not reached"],
    ["missed", "missed branch, thicker if often"], ["action", "action"]));
}
