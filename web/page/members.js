import { controls } from "./controls.js";
import { card, h, table } from "./dom.js";
import { byName, figure, millis, none, ordinal, standing } from "./format.js";

// members lists the leader, then the succession, then the rest.
export function members(status) {
  const line = [status.leader, ...status.succession];
  const place = (node) => line.includes(node.name) ? line.indexOf(node.name) : line.length;
  const best = Math.max(0, ...status.nodes.map((node) => node.score));
  const rows = status.nodes.toSorted((a, b) => place(a) - place(b)).map((node) => [
    h("tr", { class: node.role },
      h("th.text", { scope: "row" }, h("span.name", { title: node.address }, node.name)),
      h("td.text", {}, h("span.badge", { class: node.role }, node.killed ? "killed" : standing(status, node))),
      h("td", {}, node.score != null && best > 0 && h("span.bar", { "--share": node.score / best }),
        h("span.score", {}, node.score == null ? none : Number(node.score.toFixed(2)))),
      h("td", {}, millis(node.mean_rtt_ms)),
      h("td", {}, millis(node.quorum_rtt_ms))),
    remarks(status, node),
  ]);
  return card("members", "Succession", `By the ${status.rule} rule. The line comes from a second vote, without the leader.`,
    table("Members", [["Member", "text"], ["Role", "text"], ["Score"], ["Mean RTT"], ["Quorum RTT"]], rows),
    controls?.panel(status));
}

function remarks(status, node) {
  const text = [
    status.pin === node.name && "pinned",
    node.priority !== 0 && `priority ${node.priority}`,
    node.clients > 0 && `${node.clients} clients`,
    node.role !== "unreachable" && node.rule !== status.rule && `asks for the ${node.rule} rule`,
    !node.killed && node.trouble,
  ].filter(Boolean).join(" · ");
  return text !== "" && h("tr.remarks", {}, h("td.text", { colspan: 5 }, text));
}

export function ballots(status) {
  const voters = status.nodes.filter((node) => node.ballot.length > 0).sort((a, b) => byName(a.name, b.name));
  if (voters.length === 0) return card("ballots", "Ballots", "No member has another candidate to rank.");
  const roundTrips = new Map(status.links.flatMap(({ from, to, rtt_ms }) => [[`${from} ${to}`, rtt_ms], [`${to} ${from}`, rtt_ms]]));
  const places = Array.from({ length: Math.max(...voters.map((node) => node.ballot.length)) }, (_, i) => i);
  const choice = (voter, name) => h("td.text", {}, name && h("span.choice", { class: name === status.leader && "leader" },
    h("span.name", { title: name }, name), h("small", {}, figure(roundTrips.get(`${voter} ${name}`)))));
  return card("ballots", "Ballots", "Each member ranks the other candidates by its round trip to them, in ms.",
    table("Ballots", [["Voter", "text"], ...places.map((i) => [ordinal(i + 1), "text"])],
      voters.map((node) => h("tr", {},
        h("th.text", { scope: "row" }, h("span.name", { title: node.name }, node.name)),
        places.map((i) => choice(node.name, node.ballot[i]))))));
}
