import { controls } from "./controls.js";
import { card, h, named, table } from "./dom.js";
import { byName, count, figure, millis, moment, none, ordinal, plural, position } from "./format.js";
import { colour } from "./names.js";

// A ballot of 64 choices is read for its first few.
const maxChoicesShown = 12;

// members lists the nodes: for one election the leader and its succession first, and otherwise by name.
export function members({ status, overview }) {
  const single = !overview && status.shards <= 1, fleet = !single || status.totals.elections > 1;
  const line = [status.leader, ...status.succession];
  const place = (node) => single && line.includes(node.name) && node.role !== "unreachable" ? line.indexOf(node.name) : line.length;
  const order = (a, b) => place(a) - place(b) || Boolean(a.client) - Boolean(b.client) || byName(a.name, b.name);
  const best = Math.max(0, ...status.nodes.map((node) => node.score)), most = Math.max(1, ...status.nodes.map((node) => node.held));
  const timed = single && status.nodes.some((node) => node.mean_rtt_ms != null || node.quorum_rtt_ms != null);
  const columns = [
    [["Node", "text"], (node) => h("span.wraps", { title: node.address }, node.name)],
    [["Role", "text"], (node) => h("span.badge", { class: node.role }, node.killed ? "killed" : position(status, node))],
    fleet && [["Holds"], (node) => [
      !single && node.held > 0 && h("span.bar", { "--share": node.held / most, "--colour": colour(node.name) }), h("span.score", {}, count(node.held))]],
    timed && [["Score"], (node) => [
      node.score != null && best > 0 && h("span.bar", { "--share": node.score / best }),
      h("span.score", {}, node.score == null ? none : Number(node.score.toFixed(2)))]],
    timed && [["Mean RTT"], (node) => millis(node.mean_rtt_ms)],
    timed && [["Quorum RTT"], (node) => millis(status.connected ? node.quorum_rtt_ms : null)],
  ].filter(Boolean);
  const rows = status.nodes.toSorted(order).map((node) => [
    h("tr", { class: (single || node.role !== "leader") && node.role },
      columns.map(([[, kind], cell], i) => h(i === 0 ? "th" : "td", { class: kind, scope: i === 0 ? "row" : null }, cell(node)))),
    remarks(status, node, columns.length),
  ]);
  const clients = status.nodes.filter((node) => node.client).length, unlisted = clients > 0 ? status.totals.clients - clients : 0;
  const absent = status.drained.filter((name) => !status.nodes.some((node) => node.name === name));
  const note = [single && `Who would take over, in order, under the ${status.rule} rule.`, fleet && "“Holds” counts shards in all elections."];
  return card("members", single ? "Succession" : "Nodes", note.filter(Boolean).join(" "),
    table("Nodes", columns.map(([heading]) => heading), rows),
    unlisted > 0 && h("p.note.more", {}, `${count(unlisted)} more clients are not listed. Those in trouble are listed first.`),
    absent.length > 0 && h("p.note.more", {}, `Drained, and not listed: ${absent.join(", ")}.`),
    controls?.panel(status));
}

function remarks(status, node, colspan) {
  const { demotion } = node;
  const text = [
    status.pin === node.name && "pinned",
    node.drained && node.role !== "drained" && "drained",
    node.priority !== 0 && `priority ${node.priority}`,
    node.clients > 0 && `weighted as ${plural(node.clients, "client")}`,
    ["leader", "candidate"].includes(node.role) && node.rule !== status.rule && `asks for the ${node.rule} rule`,
    node.unhealthy,
    demotion && `at the back until ${moment(demotion.until)}, after ${plural(demotion.failures, "failure")}${demotion.detail ? `: ${demotion.detail}` : ""}`,
    !node.killed && node.trouble,
  ].filter(Boolean).join(" · ");
  return text !== "" && h("tr.remarks", {}, h("td.text", { colspan }, h("p", {}, text)));
}

export function ballots({ status, overview, label }) {
  const targets = (status.targets ?? []).map((target) => ({ ...target, name: target.address + (target.weight === 1 ? "" : ` ×${target.weight}`) }));
  const voters = [...targets, ...status.nodes].filter((voter) => voter.ballot?.length > 0).sort((a, b) => byName(a.name, b.name));
  if (overview || status.shards > 1 || voters.length === 0) return null;
  const places = Array.from({ length: Math.min(maxChoicesShown, Math.max(...voters.map((voter) => voter.ballot.length))) }, (_, i) => i);
  const choice = (name, roundTrip) => h("td.text", {}, name && h("span.choice", { class: name === status.leader && "leader" },
    named(name, label), h("small", {}, figure(roundTrip))));
  const note = targets.length > 0 ? "Each target ranks the candidates by their round trips to it, in ms."
    : "Each member ranks the other candidates by its round trip to them, in ms.";
  return card("ballots", "Ballots", note,
    table("Ballots", [["Voter", "text"], ...places.map((i) => [ordinal(i + 1), "text"])],
      voters.map((voter) => h("tr", {},
        h("th.text", { scope: "row" }, named(voter.name, label)),
        places.map((i) => choice(voter.ballot[i], voter.ballot_rtt_ms?.[i]))))));
}
