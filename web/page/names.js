// Long names often differ in only a few characters, and not always at the end. A label keeps those.

const separator = /[-_.:/]/;

function sharedPrefix(a, b = "") {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

// excerpts cuts each name to the room given, up to the end of the word in which it parts from its nearest.
function excerpts(names, room) {
  return names.map((name, i) => {
    if (name.length <= room) return name;
    const parts = Math.max(sharedPrefix(name, names[i - 1]), sharedPrefix(name, names[i + 1]));
    const word = name.slice(parts + 1).search(separator);
    const end = Math.min(word < 0 ? name.length : parts + 1 + word, parts + room - 2);
    if (end < room) return `${name.slice(0, room - 1)}…`;
    const tail = end < name.length ? "…" : "";
    const start = end - room + 1 + tail.length, broken = name.slice(start - 1, Math.max(start, parts - 4)).search(separator);
    return `…${name.slice(start + Math.max(0, broken), end)}${tail}`;
  });
}

// labeller returns a function that shortens any of the names. No two get the same label, whatever the room.
export function labeller(all, room) {
  const names = [...new Set(all)].sort();
  const labels = new Map(excerpts(names, room).map((label, i) => [names[i], label]));
  const clashes = () => [...Map.groupBy(names, (name) => labels.get(name)).values()].filter((alike) => alike.length > 1);
  for (const alike of clashes()) {
    const half = Math.ceil(room / 2);
    excerpts(alike, half + 1).forEach((first, i) => labels.set(alike[i], first + labels.get(alike[i]).slice(1 - half)));
  }
  for (const name of clashes().flat()) labels.set(name, name);
  return (name) => labels.get(name) ?? name;
}

// A node keeps its colour while the page is open, so that a shard changes colour only when it moves.
const colours = new Map();
const maxColoursKept = 8192;
const goldenAngle = 137.5;

export function colour(name) {
  if (colours.size > maxColoursKept) colours.clear();
  if (!colours.has(name)) colours.set(name, `oklch(${[0.72, 0.8, 0.66][colours.size % 3]} 0.115 ${(165 + colours.size * goldenAngle) % 360})`);
  return colours.get(name);
}
