// The demo serves this in place of the page's own controls.js, which has none.
import { h } from "./dom.js";

let faults = null;
let failure = "";
let death = "crash";

const deaths = { crash: "a click crashes a node", silence: "a click silences it" };

async function send(method, ...path) {
  try {
    const response = await fetch(`demo/${path.map(encodeURIComponent).join("/")}${death === "silence" ? "?silently" : ""}`, { method });
    failure = await response.text();
  } catch {
    failure = ""; // the page says that the demo has gone
  }
  controls.onchange();
}

export const controls = {
  hint: "Round trips, in ms. Click a node to kill or revive it, and a link to cut or heal it.",
  onchange() {},

  // annotate marks what has been killed and cut, before the nodes have noticed.
  async annotate(status, signal) {
    faults = await (await fetch("demo", { signal })).json();
    for (const node of status.nodes) {
      node.killed = faults.killed.includes(node.name);
      if (node.killed) Object.assign(node, { role: "unreachable", ballot: [], score: null, mean_rtt_ms: null, quorum_rtt_ms: null });
    }
    status.succession = status.succession.filter((name) => !faults.killed.includes(name));
    for (const link of status.links) {
      link.cut = faults.cut.some((ends) => ends.includes(link.from) && ends.includes(link.to));
      if (faults.killed.includes(link.from) || faults.killed.includes(link.to)) Object.assign(link, { state: "dead", rtt_ms: null });
    }
  },

  toggleNode: (node) => send(node.killed ? "DELETE" : "PUT", "killed", node.name),
  toggleLink: (link) => send(link.cut ? "DELETE" : "PUT", "cut", link.from, link.to),

  panel: () => h("div.panel", {},
    h("p.note", { role: "alert" }, failure),
    h("div.switch", { role: "group", "aria-label": "How a node dies" }, Object.entries(deaths).map(([kind, text]) =>
      h("button", { "data-death": kind, "aria-pressed": String(kind === death), onclick: () => { death = kind; controls.onchange(); } }, text))),
    h("p.note", {}, "A crash is proved by the node's guard, in one hop. Silence costs a lease."),
    h("div.switch", { role: "group", "aria-label": "Rule" }, faults.rules.map((rule) =>
      h("button", { "data-rule": rule, "aria-pressed": String(rule === faults.rule), onclick: () => send("PUT", "rule", rule) }, rule))),
    h("p.note", {}, "A new rule reorders the succession at once. A sitting leader makes way only for a round trip that is clearly lower, and stays so.")),
};
