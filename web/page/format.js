export const none = "–";

export const byName = new Intl.Collator("en", { numeric: true }).compare;

// figure writes milliseconds, with as many digits as mean something.
export function figure(value) {
  return value == null ? none : value.toFixed(value < 1 ? 2 : value < 10 ? 1 : 0);
}

export function millis(value) {
  return value == null ? none : `${figure(value)} ms`;
}

export function span(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  const s = Math.floor(ms / 1000), min = Math.floor(s / 60), hours = Math.floor(min / 60);
  if (s < 60) return `${s} s`;
  if (min < 60) return `${min} min ${s % 60} s`;
  if (hours < 24) return `${hours} h ${min % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

// length writes a setting, such as the lease, in the unit that a person would give it in.
export function length(ms) {
  if (ms == null || ms < 1000) return millis(ms);
  return ms < 60_000 ? `${Number((ms / 1000).toFixed(2))} s` : span(ms).replace(/ 0 \w+$/, "");
}

export const count = new Intl.NumberFormat("en").format;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export function moment(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

export function ordinal(n) {
  const rule = new Intl.PluralRules("en", { type: "ordinal" }).select(n);
  return n + { one: "st", two: "nd", few: "rd", other: "th" }[rule];
}

// outOfReach holds once every node of that name is unreachable, which can be long before its lease ends.
export function outOfReach(status, name) {
  const namesakes = status.nodes.filter((node) => node.name === name);
  return namesakes.length > 0 && namesakes.every((node) => node.role === "unreachable");
}

// position is a node's part in a few words: its place in the succession if it has one.
export function position(status, node) {
  if (node.role === "leader" && status.shards > 1) return "owner";
  const place = status.succession.filter((name) => !outOfReach(status, name)).indexOf(node.name);
  if (node.role !== "candidate" || place < 0) return node.role;
  return place === 0 ? "next in line" : `${ordinal(place + 1)} in line`;
}
