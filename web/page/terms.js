import { card, h, table } from "./dom.js";
import { byName, moment, none, span } from "./format.js";

// Older terms would squeeze the latest out of sight. The table has them all.
const maxDrawn = 10;

const causes = {
  elected: "No earlier leader was known",
  failover: "The earlier leader's lease ran out",
  resigned: "The earlier leader's work returned, or it shut down",
  health: "The earlier leader failed its health check",
  transfer: "An operator moved the lead",
  priority: "A member with a higher priority was ready",
  latency: "A better placed member was ready",
};

export function terms(status, now) {
  if (status.terms.length === 0) return card("terms", "Terms", "There has been none since this node started.");
  const all = status.terms.map((term, i) => {
    const start = Date.parse(term.since), earlier = status.terms[i - 1];
    return { ...term, start, end: term.until ? Date.parse(term.until) : Math.max(now, start), gap: start - Date.parse(earlier?.until) };
  });
  const rows = all.toReversed().map((term) => h("tr", { class: !term.until && "leader" },
    h("th.text", { scope: "row" }, h("span.name", { title: term.leader }, term.leader)),
    h("td.text", {}, h("span.badge", { class: term.cause, title: causes[term.cause] }, term.cause)),
    h("td", {}, term.gap >= 1 ? span(term.gap) : none),
    h("td", {}, moment(term.start)),
    h("td", {}, span(term.end - term.start)),
    h("td", {}, term.token)));
  return card("terms", "Terms", "Who led, why the lead moved, and how long no leader was known before.",
    timeline(all.slice(-maxDrawn), now),
    table("Terms", [["Leader", "text"], ["Cause", "text"], ["Gap"], ["Began"], ["Lasted"], ["Token"]], rows));
}

function timeline(drawn, now) {
  const first = drawn[0].start, length = Math.max(1, now - first, drawn.at(-1).end - first);
  const percent = (ms) => `${100 * ms / length}%`;
  const bar = (term) => h("i", {
    class: !term.until && "current", title: `${term.cause}, ${span(term.end - term.start)}`,
    "--from": percent(term.start - first), "--length": percent(term.end - term.start),
  });
  return h("div.timeline", { "aria-hidden": "true" },
    [...new Set(drawn.map((term) => term.leader))].sort(byName).map((name) => [
      h("span.name", {}, name),
      h("div.lane", {}, drawn.filter((term) => term.leader === name).map(bar)),
    ]),
    h("div.axis", {}, h("span", {}, moment(first)), h("span", {}, moment(now))));
}
