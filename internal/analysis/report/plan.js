// Looks up any pair in the file's own figures, by name, pointer, touch or keyboard.
const book = JSON.parse(document.getElementById("book").textContent);
const packed = [...document.getElementById("figures").content.children];
const [map, reading, fromBox, toBox] = ["map", "reading", "from", "to"].map(id => document.getElementById(id));

// eachFigure visits a site's figures. figureBook.Encoded, in plan_figures.go, describes their form.
function eachFigure(site, visit) {
  const bytes = atob(packed[site].textContent);
  let at = 0;
  const next = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = bytes.charCodeAt(at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  for (let to = 0; at < bytes.length; to++) {
    const code = next(), figure = Math.floor(code / 2);
    if (code > 2 * figure) to += next();
    visit(to, figure);
  }
}

function figure(from, to) {
  let found;
  eachFigure(from, (site, value) => { if (site === to) found = value; });
  return found;
}

// shortestPath is Dijkstra's algorithm. Of two equal paths it keeps the direct one.
function shortestPath(from, to) {
  const size = book.names.length;
  const delays = new Float64Array(size).fill(Infinity), previous = new Int32Array(size), settled = new Uint8Array(size);
  delays[from] = 0;
  for (let nearest = from; nearest !== to;) {
    const via = nearest;
    settled[via] = 1;
    eachFigure(via, (site, value) => {
      if (delays[via] + value < delays[site]) {
        delays[site] = delays[via] + value;
        previous[site] = via;
      }
    });
    nearest = to;
    for (let site = 0; site < size; site++) {
      if (!settled[site] && delays[site] < delays[nearest]) nearest = site;
    }
  }
  if (delays[to] === Infinity) return undefined;
  const through = [];
  for (let site = previous[to]; site !== from; site = previous[site]) through.push(book.names[site]);
  return {delay: delays[to], through: through.reverse()};
}

const ms = units => `${Math.floor(units * book.unit) / 1e6} ms`;

function route({through}) {
  const mostNamed = 24;
  if (through.length === 0) return "direct";
  if (through.length <= mostNamed) return `through ${through.join(" → ")}`;
  return `through ${[...through.slice(0, mostNamed / 2), `${through.length - mostNamed} more`, ...through.slice(-mostNamed / 2)].join(" → ")}`;
}

// describe returns a pair's round trip, and where it comes from.
function describe(a, b) {
  if (a === b) return ["0 ms", "They are one site."];
  const out = figure(a, b), back = figure(b, a), share = book.links ? 1 : 0.5;
  const given = out === back ? ms(out) : `${ms(out)} from ${book.names[a]} and ${ms(back)} from ${book.names[b]}`;
  const measured = book.links ? `Measured: the file's link takes ${given}${out === back ? " each way" : ""}.`
    : out === back ? "Measured: this is the file's figure." : `Measured: the mean of the file's ${given}.`;
  if (out !== undefined && !(book.links && book.paths)) return [ms((out + back) * share), measured];
  const there = book.paths && shortestPath(a, b), home = there && shortestPath(b, a);
  if (!there) return ["no figure", book.rows.includes(a) && book.columns.includes(b) || book.rows.includes(b) && book.columns.includes(a)
    ? "The file has none, so the pair counts as out of reach." : "The file has none, and the plan does not need one."];
  if (there.through.length + home.through.length === 0) return [ms(out + back), measured];
  const retraces = route(there) === route({through: home.through.toReversed()});
  const way = retraces ? route(there) : `${route(there)}, and back ${route(home)}`;
  const why = out === undefined ? "The file has no figure for this pair." : `The file's link takes ${given}, which is slower.`;
  return [ms((there.delay + home.delay) * share), `Inferred ${way}. ${why}`];
}

let pending, row = 0, column = 0;

// show waits for the pointer to rest, since a path through thousands of sites takes a while.
function show(a, b) {
  const say = (trip, how) => {
    reading.querySelector("b").textContent = `${book.names[a]} ↔ ${book.names[b]}: ${trip}`;
    reading.querySelector("span").textContent = how;
  };
  clearTimeout(pending);
  mark(book.rows.indexOf(a), book.columns.indexOf(b));
  if (book.names.length <= 500 || !book.links && figure(a, b) !== undefined) return say(...describe(a, b));
  say("…", "Finding the path.");
  pending = setTimeout(() => say(...describe(a, b)), 100);
}

function mark(r, c) {
  map.querySelector(".picked")?.classList.remove("picked");
  if (r < 0 || c < 0) return;
  [row, column] = [r, c];
  const spot = map.querySelector("#spot") ?? map.tBodies[0].rows[r].cells[c + 1];
  spot.classList.add("picked");
  if (spot.id) Object.assign(spot.style, {left: `${100 * (c + 0.5) / book.columns.length}%`, top: `${100 * (r + 0.5) / book.rows.length}%`});
}

function pick(r, c) {
  const within = (sites, i) => sites[Math.max(0, Math.min(sites.length - 1, Math.floor(i)))];
  const a = within(book.rows, r), b = within(book.columns, c);
  [fromBox.value, toBox.value] = [book.names[a], book.names[b]];
  show(a, b);
}

function point(event) {
  const cell = event.target.closest("tbody td"), box = map.getBoundingClientRect();
  if (cell) {
    pick(cell.parentElement.sectionRowIndex, cell.cellIndex - 1);
  } else if (!map.tBodies) {
    pick((event.clientY - box.top) / box.height * book.rows.length, (event.clientX - box.left) / box.width * book.columns.length);
  }
}
map.onclick = point;
// A pointer that only passes over the map must not wipe out a name that is being typed.
map.onpointermove = event => { if (event.pointerType !== "touch" && !document.activeElement.matches("input")) point(event); };

map.onkeydown = event => {
  const step = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key], far = event.shiftKey ? 10 : 1;
  if (!step) return;
  event.preventDefault();
  pick(row + step[0] * far, column + step[1] * far);
  map.querySelector(".picked").scrollIntoView({block: "nearest", inline: "nearest"});
};

const loosely = name => name.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/[\s_-]+/g, " ").trim().toLowerCase();
const keys = book.names.map(loosely);
const find = name => book.names.includes(name) ? book.names.indexOf(name) : keys.indexOf(loosely(name));

fromBox.oninput = toBox.oninput = () => {
  const unknown = [fromBox, toBox].find(box => find(box.value) < 0);
  if (!unknown) return show(find(fromBox.value), find(toBox.value));
  clearTimeout(pending);
  mark(-1, -1);
  reading.querySelector("b").textContent = unknown.value ? `No site here is named “${unknown.value}”.` : "Name two sites.";
  reading.querySelector("span").textContent = "";
};
document.getElementById("sites").append(...book.names.map(name => new Option(name)));
