// The map of one election's shards. It has one path for each owner, so 4,096 shards draw as fast as a few.
import { card, h, named } from "./dom.js";
import { byName, count } from "./format.js";
import { colour } from "./names.js";

const maxNumbered = 128;
const maxHoldersListed = 24;
const narrowScreen = 512; // pixels

export function shards({ status, label, shard, holder, change }) {
  const owners = status.owners ?? [];
  if (owners.length < 2) return null;
  const wide = owners.length <= 32 ? Math.max(8, Math.ceil(owners.length / 2)) : 2 ** Math.ceil(Math.log2(2 * owners.length) / 2);
  const columns = innerWidth < narrowScreen ? Math.max(8, Math.ceil(wide / 2)) : wide;
  const rows = Math.ceil(owners.length / columns);
  const x = (number) => number % columns, y = (number) => Math.floor(number / columns);
  const cell = (owner) => `M${x(owner.shard) + 0.05} ${y(owner.shard) + 0.05}h.9v.9h-.9z`;
  const held = [...Map.groupBy(owners, (owner) => owner.leader)].sort(([a], [b]) => byName(a, b));
  const faded = (name) => held.some(([other]) => other === holder) && name !== holder && "faded";
  const point = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const number = Math.floor(rows * (event.clientY - box.top) / box.height) * columns + Math.floor(columns * (event.clientX - box.left) / box.width);
    if (owners[number] && number !== shard) change({ shard: number });
  };
  const chosen = owners[shard];
  return card("shards", "Shards", "Each square is a shard, in its owner's colour. Point at one, or look it up.",
    h("div.chart", {},
      h("svg", { viewBox: `0 0 ${columns} ${rows}`, "--columns": columns, role: "img", "aria-label": "The shards, by owner", onpointermove: point, onclick: point },
        held.map(([name, own]) => h("path", { d: own.map(cell).join(""), class: [name === "" && "vacant", faded(name)], "--colour": name && colour(name) })),
        owners.length <= maxNumbered && owners.map((owner) =>
          h("text", { x: x(owner.shard) + 0.5, y: y(owner.shard) + 0.64, class: owner.leader === "" && "vacant" }, owner.shard)),
        chosen && h("path.chosen", { d: cell(chosen) })),
      h("div", {},
        h("ul.holders", {}, held.slice(0, maxHoldersListed).map(([name, own]) => h("li", {},
          h("button.holder", {
            class: [name === "" && "vacant", faded(name)], "--colour": name && colour(name), "aria-pressed": String(name === holder),
            onclick: () => change({ holder: name === holder ? null : name }),
          }, name ? named(name, label) : "unowned", h("b", {}, count(own.length)))))),
        held.length > maxHoldersListed && h("p.note.more", {}, `and ${count(held.length - maxHoldersListed)} more owners`))),
    h("div.lookup", {},
      h("input", { type: "number", min: 0, max: owners.length - 1, placeholder: "Shard", "aria-label": "Shard", oninput: (event) => change({ shard: event.target.valueAsNumber }) }),
      h("output", {}, chosen ? describe(chosen) : `They are numbered from 0 to ${owners.length - 1}.`)));
}

function describe(owner) {
  return [
    owner.leader ? `Shard ${owner.shard}: ${owner.leader}` : `Shard ${owner.shard} has no owner`,
    owner.advertise && `at ${owner.advertise}`, owner.leader && `token ${owner.token}`,
    owner.pin && `pinned to ${owner.pin}`, owner.next && `next is ${owner.next}`,
  ].filter(Boolean).join(" · ");
}
