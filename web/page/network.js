import { controls } from "./controls.js";
import { card, h } from "./dom.js";
import { byName, figure, millis, position } from "./format.js";
import { labeller } from "./names.js";
import { placeTags } from "./tags.js";

// Above this many members, only one member's working links are drawn.
const maxRoomy = 6;
const maxFaultsListed = 4;
// spokeRoom is how many characters of a name fit beside its round trip.
const spokeRoom = 8;

export function network({ status, picked, label, change }) {
  const linked = new Set(status.links.flatMap((link) => [link.from, link.to]));
  const nodes = status.nodes.filter((node) => !node.client && linked.has(node.name)).sort((a, b) => byName(a.name, b.name));
  if (nodes.length < 2) return null;
  const crowded = nodes.length > maxRoomy;
  const places = arrange(nodes, crowded);
  const centre = [picked, status.leader, status.node, nodes[0].name].find((name) => places.has(name));
  const touches = (link, name) => link.from === name || link.to === name;
  const links = status.links
    .filter((link) => places.has(link.from) && places.has(link.to))
    .filter((link) => !crowded || touches(link, centre) || link.state === "relayed")
    .map((link) => ({
      ...link, a: places.get(link.from), b: places.get(link.to),
      classes: [link.state, link.cut && "cut", touches(link, status.leader) && "led"],
    }));
  const roundTrip = (name) => links.find((link) => name !== centre && touches(link, centre) && touches(link, name))?.rtt_ms;
  const note = crowded ? `Round trips from ${centre}, in ms. Choose a member to see its own.` : "Round trips, in ms.";
  const spots = crowded ? [] : placeTags(links, [...places.values()]);
  const brief = labeller([...linked], spokeRoom), pick = (name) => change({ picked: name });
  return card("network", "Network", controls?.hint ?? note,
    h("div.map", { class: crowded && "crowded" },
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, links.map(wire)),
      crowded
        ? nodes.map((node) => spoke(status, node, places.get(node.name), roundTrip(node.name), centre, pick, brief))
        : [nodes.map((node) => box(status, node, places.get(node.name), label)), links.map((link, i) => tag(link, spots[i]))]),
    h("p.legend", {}, [linked.has(status.leader) && ["led", "to the leader"], ["direct", "direct"], ["relayed", "relayed"], ["dead", "no path"]]
      .filter(Boolean).map(([kind, text]) => h("span", { class: kind }, text))),
    detours(status.links));
}

// arrange puts the members on a circle, in percent of the map. Boxes are spread to fill it.
function arrange(nodes, crowded) {
  const places = nodes.map((_, i) => {
    const turn = i / nodes.length + (nodes.length === 2 ? 0.75 : 0);
    return { turn, x: 50 + 50 * Math.sin(2 * Math.PI * turn), y: 50 - 50 * Math.cos(2 * Math.PI * turn) };
  });
  for (const axis of crowded ? [] : ["x", "y"]) {
    const values = places.map((place) => place[axis]);
    const least = Math.min(...values), range = Math.max(...values) - least;
    for (const place of places) place[axis] = range < 1 ? 50 : 100 * (place[axis] - least) / range;
  }
  return new Map(nodes.map((node, i) => [node.name, places[i]]));
}

const at = ({ x, y }) => ({ "--x": `${x}%`, "--y": `${y}%` });

function wire(link) {
  const ends = { x1: link.a.x, y1: link.a.y, x2: link.b.x, y2: link.b.y };
  return h("g", { class: link.classes },
    h("line", ends),
    controls && h("line.handle", { ...ends, onclick: () => controls.toggleLink(link) }));
}

function tag(link, place) {
  const title = controls ? `${link.cut ? "Heal" : "Cut"} ${describe(link)}` : describe(link);
  return h(controls ? "button.tag" : "span.tag", {
    ...at(place), class: link.classes, title, "aria-label": title, role: controls ? null : "img",
    "data-link": `${link.from} ${link.to}`, onclick: controls && (() => controls.toggleLink(link)),
  }, link.cut && "✕", link.cut && link.state !== "relayed" ? "" : figure(link.rtt_ms));
}

function describe(link) {
  const how = { direct: millis(link.rtt_ms), relayed: `${millis(link.rtt_ms)} via ${link.via?.join(", ")}`, dead: "no path" };
  return `${link.from} ↔ ${link.to}: ${how[link.state]}`;
}

function box(status, node, place, label) {
  const part = node.killed ? "killed" : position(status, node);
  const title = controls ? `${node.killed ? "Revive" : "Kill"} ${node.name}, ${part}` : node.name;
  return h(controls ? "button.node" : "div.node", {
    ...at(place), class: node.killed ? "unreachable" : node.role, title, "aria-label": controls && title,
    "data-node": node.name, onclick: controls && (() => controls.toggleNode(node)),
  }, h("b", {}, label(node.name)), h("small", {}, part));
}

function spoke(status, node, place, roundTrip, centre, pick, label) {
  const left = place.turn > 0.5;
  return h("button.spoke", {
    ...at(place), "--turn": `${place.turn - 0.25}turn`, class: [node.role, left && "left"],
    title: `${node.name}, ${position(status, node)}`, "aria-pressed": String(node.name === centre),
    onclick: () => pick(node.name === centre ? null : node.name),
  }, h("span", {}, h("b", {}, label(node.name)), h("small", {}, roundTrip == null ? "" : figure(roundTrip))));
}

function detours(links) {
  const relayed = links.filter((link) => link.state === "relayed");
  const more = relayed.length - maxFaultsListed;
  return h("ul.detours", {},
    relayed.slice(0, maxFaultsListed).map((link) => h("li", {}, describe(link))),
    more > 0 && h("li", {}, `and ${more} more`));
}
