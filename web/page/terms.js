import { card, h, named, table } from "./dom.js";
import { electionLink } from "./fleet.js";
import { byName, moment, span } from "./format.js";

// Older terms would squeeze the latest out of sight. The table has them all.
const maxDrawn = 10;

const causes = {
  elected: "There was no earlier term",
  failover: "The earlier leader crashed, fell silent or ran out of lease",
  resigned: "The earlier leader's work returned, or it shut down",
  health: "The earlier leader failed its health check",
  transfer: "An operator moved the lead",
  priority: "A candidate with a higher priority was ready",
  latency: "A better placed candidate was ready",
  balance: "The term moved to even out the load",
  drain: "An operator drained or removed the earlier leader",
};

// terms shows the cluster's own history, so it reads the same on every node, whenever that node started.
export function terms({ status, history, overview, now, label }) {
  const all = (overview ? history : status.terms).map((term) => {
    const start = Date.parse(term.began ?? term.since), until = term.ended ?? term.until;
    return { ...term, start, current: !until, end: until ? Date.parse(until) : Math.max(now, start) };
  });
  if (all.length === 0) return card("terms", "Terms", "The cluster has recorded none.");
  const single = !overview && status.shards <= 1;
  const sharded = new Set(status.elections.filter((election) => election.shards > 1).map((election) => election.name));
  const lasted = !single && "roomy";
  const headings = [!single && [overview ? "Election" : "Shard", "text"], ["Leader", "text"], ["Cause", "text"], ["Began"], ["Lasted", lasted]].filter(Boolean);
  const rows = all.toReversed().map((term) => [
    h("tr", { class: single && term.current && "leader" },
      !single && h("td.text", {}, overview ? electionLink(term.election, term.election + (sharded.has(term.election) ? ` #${term.shard}` : "")) : term.shard),
      h("th.text", { scope: "row" }, named(term.leader, label)),
      h("td.text", {}, h("span.badge", { class: term.cause, title: causes[term.cause] }, term.cause)),
      h("td.began", {}, moment(term.start)),
      h("td", { class: lasted }, span(term.end - term.start))),
    h("tr.remarks", {}, h("td.text", { colspan: headings.length }, h("p", {}, term.detail && `${term.detail} · `, `token ${term.token}`))),
  ]);
  return card("terms", "Terms", "The latest in the cluster's history: who led, and why each began.",
    single && timeline(all.slice(-maxDrawn), now, label), table("Terms", headings, rows));
}

function timeline(drawn, now, label) {
  const first = drawn[0].start, length = Math.max(1, now - first, drawn.at(-1).end - first);
  const percent = (ms) => `${100 * ms / length}%`;
  const bar = (term) => h("i", {
    class: term.current && "current", title: `${term.cause}, ${span(term.end - term.start)}`,
    "--from": percent(term.start - first), "--length": percent(term.end - term.start),
  });
  return h("div.timeline", { "aria-hidden": "true" },
    [...new Set(drawn.map((term) => term.leader))].sort(byName).map((name) => [
      named(name, label),
      h("div.lane", {}, drawn.filter((term) => term.leader === name).map(bar)),
    ]),
    h("div.axis", {}, h("span", {}, moment(first)), h("span", {}, moment(now))));
}
