// Places the boxes and lines of the diagram in rows, by Sugiyama's method: break cycles, give each entity a row below
// those that it refers to, order each row so that few lines cross, and move each box toward its neighbours.

export const boxHeight = 44;
const rowGap = 46;
const boxGap = 26;
const lineGap = 14;
const margin = 32;
const sweeps = 24;

/**
 * Takes boxes, { name, width }, and references, { from, to }, which name boxes.
 * Returns { width, height, boxes, lines }. A box gains x and y, its centre. A line is a reference with an SVG path.
 */
export function layOut(boxes, references) {
  const nodes = new Map(boxes.map((box) => [box.name, newNode(box)]));
  const edges = references.map((reference) => ({ reference, lower: nodes.get(reference.from), upper: nodes.get(reference.to) }));
  const loops = edges.filter((edge) => edge.lower === edge.upper);
  const links = edges.filter((edge) => edge.lower !== edge.upper);
  const linked = new Set(links.flatMap((edge) => [edge.lower, edge.upper]));
  const unlinked = [...nodes.values()].filter((node) => !linked.has(node));

  breakCycles(linked, links);
  const rows = assignRows(linked, links);
  addWaypoints(rows, links);
  orderRows(rows);
  placeRows(rows);
  straighten(rows, links);
  appendUnlinked(rows, unlinked);
  const size = moveToOrigin(rows);
  assignPorts(linked, links);
  return {
    ...size,
    boxes: [...nodes.values()].map((node) => ({ ...node.box, x: node.x, y: node.y })),
    lines: [...links.map(linkLine), ...loops.map(loopLine)],
  };
}

/** A node is a box, or with none a waypoint, where a line passes through a row. */
function newNode(box) {
  return { box, width: box?.width ?? 0, above: [], below: [], x: 0 };
}

/** Reverses the edges that close a cycle in a depth-first search. */
function breakCycles(nodes, edges) {
  const outgoing = Map.groupBy(edges, (edge) => edge.lower);
  const visited = new Set();
  const path = new Set();
  const visit = (node) => {
    if (visited.has(node)) return;
    visited.add(node);
    path.add(node);
    for (const edge of outgoing.get(node) ?? []) {
      if (path.has(edge.upper)) {
        Object.assign(edge, { lower: edge.upper, upper: edge.lower, reversed: true });
      } else {
        visit(edge.upper);
      }
    }
    path.delete(node);
  };
  nodes.forEach(visit);
}

function assignRows(nodes, edges) {
  const upward = Map.groupBy(edges, (edge) => edge.lower);
  const downward = Map.groupBy(edges, (edge) => edge.upper);
  const maxBoxesInRow = Math.max(6, Math.ceil(Math.sqrt(nodes.size)));
  const boxesInRow = [];
  const placed = [];
  const place = (node) => {
    if (node.row !== undefined) return node.row;
    node.row = Math.max(-1, ...(upward.get(node) ?? []).map((edge) => place(edge.upper))) + 1;
    while (boxesInRow[node.row] >= maxBoxesInRow) node.row++;
    boxesInRow[node.row] = (boxesInRow[node.row] ?? 0) + 1;
    placed.push(node);
    return node.row;
  };
  nodes.forEach(place);

  // A box with more lines below it than above moves down, which shortens them.
  for (const node of placed.toReversed()) {
    const below = downward.get(node) ?? [];
    if (below.length <= (upward.get(node)?.length ?? 0)) continue;
    const lowest = Math.min(...below.map((edge) => edge.lower.row)) - 1;
    if (boxesInRow[lowest] >= maxBoxesInRow) continue;
    boxesInRow[node.row]--;
    boxesInRow[lowest]++;
    node.row = lowest;
  }
  return boxesInRow.map((_, row) => placed.filter((node) => node.row === row));
}

/** Gives each edge a node in each row that it passes. Edges to one entity share them, so a hub has one trunk. */
function addWaypoints(rows, edges) {
  for (const edge of edges) {
    const trunk = edge.reversed ? [] : (edge.upper.trunk ??= []);
    edge.nodes = [edge.upper];
    for (let row = edge.upper.row + 1; row < edge.lower.row; row++) {
      if (!trunk[row]) {
        trunk[row] = { ...newNode(), row };
        rows[row].push(trunk[row]);
      }
      edge.nodes.push(trunk[row]);
    }
    edge.nodes.push(edge.lower);
    edge.nodes.slice(1).forEach((node, i) => connect(edge.nodes[i], node));
  }
}

function connect(upper, lower) {
  if (upper.below.includes(lower)) return;
  upper.below.push(lower);
  lower.above.push(upper);
}

/** Sorts each row by the mean position of its nodes' neighbours, down and up, and keeps the order with the fewest crossings. */
function orderRows(rows) {
  rows.forEach(numberRow);
  let best = { crossings: Infinity };
  for (let sweep = 0; sweep < sweeps; sweep++) {
    const side = sweep % 2 === 0 ? "above" : "below";
    for (const row of side === "above" ? rows : rows.toReversed()) {
      const wanted = new Map(row.map((node) => [node, mean(node[side].map((other) => other.position)) ?? node.position]));
      row.sort((a, b) => wanted.get(a) - wanted.get(b));
      numberRow(row);
    }
    rows.forEach(swapNeighbours);
    const crossings = sum(rows.map(crossingsBelow));
    if (crossings < best.crossings) best = { crossings, rows: rows.map((row) => [...row]) };
  }
  rows.splice(0, rows.length, ...best.rows);
}

function numberRow(row) {
  row.forEach((node, i) => {
    node.position = (i + 0.5) / row.length;
  });
}

function swapNeighbours(row) {
  const cost = (left, right) => crossings(left, right, "above") + crossings(left, right, "below");
  for (let i = 1; i < row.length; i++) {
    if (cost(row[i], row[i - 1]) < cost(row[i - 1], row[i])) row.splice(i - 1, 2, row[i], row[i - 1]);
  }
  numberRow(row);
}

function crossingsBelow(row) {
  return sum(row.flatMap((left, i) => row.slice(i + 1).map((right) => crossings(left, right, "below"))));
}

function crossings(left, right, side) {
  let count = 0;
  for (const a of left[side]) {
    for (const b of right[side]) {
      if (a.position > b.position) count++;
    }
  }
  return count;
}

function placeRows(rows) {
  for (let sweep = 0; sweep < 2 * sweeps; sweep++) {
    for (const row of sweep % 2 === 0 ? rows : rows.toReversed()) {
      placeRow(row, (node) => mean([...node.above, ...node.below].map((other) => other.x)) ?? node.x);
    }
  }
}

/** Puts each node as near to wantedX as its order allows: nodes that would overlap join a run, which moves as one. */
function placeRow(row, wantedX) {
  const offsets = [];
  const runs = [];
  row.forEach((node, i) => {
    offsets.push(i === 0 ? 0 : offsets[i - 1] + spacing(row[i - 1], node));
    let run = [wantedX(node) - offsets[i]];
    while (runs.length > 0 && mean(runs.at(-1)) > mean(run)) run = [...runs.pop(), ...run];
    runs.push(run);
  });
  const shifts = runs.flatMap((run) => run.map(() => mean(run)));
  row.forEach((node, i) => {
    node.x = shifts[i] + offsets[i];
  });
}

/** Moves the waypoints of each line onto as few uprights as their neighbours leave room for. */
function straighten(rows, edges) {
  for (const edge of edges.toSorted((a, b) => a.nodes.length - b.nodes.length)) {
    const runs = [];
    for (const node of edge.nodes.slice(1, -1)) {
      const { low, high } = room(rows[node.row], node);
      const run = runs.at(-1);
      if (run && low <= run.high && high >= run.low) {
        Object.assign(run, { low: Math.max(low, run.low), high: Math.min(high, run.high), nodes: [...run.nodes, node] });
      } else {
        runs.push({ low, high, nodes: [node] });
      }
    }
    for (const { low, high, nodes } of runs) {
      for (const node of nodes) node.x = Math.max(low, Math.min(edge.upper.x, high));
    }
  }
}

/** Returns the range of x in which a node keeps clear of its neighbours. */
function room(row, node) {
  const left = row[row.indexOf(node) - 1];
  const right = row[row.indexOf(node) + 1];
  return { low: left ? left.x + spacing(left, node) : -Infinity, high: right ? right.x - spacing(node, right) : Infinity };
}

function spacing(left, right) {
  return (left.width + right.width) / 2 + (left.box || right.box ? boxGap : lineGap);
}

/** Adds the entities that have no relations as a grid at the bottom. */
function appendUnlinked(rows, nodes) {
  const centre = mean(rows.flat().map((node) => node.x)) ?? 0;
  const columns = Math.max(4, Math.ceil(Math.sqrt(nodes.length)));
  for (let i = 0; i < nodes.length; i += columns) {
    rows.push(nodes.slice(i, i + columns));
    placeRow(rows.at(-1), () => centre);
  }
}

function moveToOrigin(rows) {
  const nodes = rows.flat();
  const left = Math.min(...nodes.map((node) => node.x - node.width / 2));
  const right = Math.max(...nodes.map((node) => node.x + node.width / 2));
  rows.forEach((row, i) => {
    for (const node of row) {
      node.x += margin - left;
      node.y = margin + boxHeight / 2 + i * (boxHeight + rowGap);
    }
  });
  return { width: right - left + 2 * margin, height: rows.length * (boxHeight + rowGap) - rowGap + 2 * margin };
}

/** Spreads the ends of lines along the top and bottom of each box, in the order of where they lead. */
function assignPorts(nodes, edges) {
  for (const node of nodes) {
    spread(node, edges.filter((edge) => edge.lower === node), "lowerX", (edge) => edge.nodes.at(-2));
    spread(node, edges.filter((edge) => edge.upper === node), "upperX", (edge) => edge.nodes[1]);
  }
}

function spread(node, edges, port, next) {
  // Edges that go up one trunk end in one arrow.
  const bundleOf = (edge) => (port === "upperX" && !next(edge).box ? next(edge) : edge);
  const bundles = [...Map.groupBy(edges, bundleOf).values()].sort((a, b) => next(a[0]).x - next(b[0]).x);
  bundles.forEach((bundle, i) => {
    for (const edge of bundle) edge[port] = node.x + node.width * ((i + 1) / (bundles.length + 1) - 0.5);
  });
}

/** The path runs from the entity that refers to its target, and is upright wherever it meets a row. */
function linkLine(edge) {
  const points = [
    [edge.upperX, edge.upper.y + boxHeight / 2],
    ...edge.nodes.slice(1, -1).flatMap((node) => [[node.x, node.y - boxHeight / 2], [node.x, node.y + boxHeight / 2]]),
    [edge.lowerX, edge.lower.y - boxHeight / 2],
  ];
  if (!edge.reversed) points.reverse();
  const arrowLength = edge.reversed ? 8 : -8;
  const [endX, endY] = points.pop();
  points.push([endX, endY - arrowLength], [endX, endY]);
  const curves = points.slice(1).map(([x, y], i) => {
    const [fromX, fromY] = points[i];
    const middle = (fromY + y) / 2;
    return `C${fromX},${middle} ${x},${middle} ${x},${y}`;
  });
  return { ...edge.reference, path: `M${points[0]} ${curves.join(" ")}` };
}

function loopLine({ reference, lower: node }) {
  return { ...reference, path: `M${node.x + node.width / 2},${node.y + 10} h8 c14,0 14,-20 0,-20 h-8` };
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

function mean(numbers) {
  return numbers.length > 0 ? sum(numbers) / numbers.length : undefined;
}
