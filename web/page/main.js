import { h, keepingFocus, patch } from "./dom.js";
import { asked, follow, isOverview, query } from "./feed.js";
import { elections, jobs } from "./fleet.js";
import { count, length, moment, none, outOfReach, plural, span, sum } from "./format.js";
import { ballots, members } from "./members.js";
import { labeller } from "./names.js";
import { network } from "./network.js";
import { shards } from "./shards.js";
import { measureMap } from "./tags.js";
import { terms } from "./terms.js";

// labelRoom is how many characters of a name fit a member's box on the narrowest screen.
const labelRoom = 14;
const longHeadline = 32; // characters

// now is the node's time when it gave the status. The second line is what the reader has chosen.
const state = {
  status: null, history: [], now: 0, lost: false, refusal: null,
  picked: null, shard: null, holder: null, filters: {},
};

function change(news) {
  Object.assign(state, news);
  const { status, lost } = state;
  document.title = `${headline()} · Caucus`;
  document.body.classList.toggle("lost", lost);
  const draw = () => patch(document.getElementById("app"), [masthead(), h("main", {}, hero(), status && cards())]);
  // The map's figures are placed for the size that it had, which drawing may change.
  const size = String(measureMap());
  keepingFocus(draw);
  if (String(measureMap()) !== size) draw();
}

function cards() {
  const { status, history } = state, overview = isOverview(status);
  const names = [
    status.nodes.map((node) => node.name), status.elections.flatMap((election) => Object.keys(election.holders)),
    (overview ? history : status.terms).map((term) => term.leader),
  ];
  const view = { ...state, change, overview, label: labeller(names.flat(), labelRoom) };
  // Each card has a slot even while it is absent, so that the others keep their elements.
  const slots = (...views) => views.map((card) => h("div.slot", {}, card(view)));
  return h("div.cards", { class: overview && "overview" }, slots(shards),
    h("div.column", {}, overview ? slots(elections, network) : slots(network, ballots)),
    h("div.column", {}, slots(jobs, members, terms), !overview && slots(elections)));
}

function vacancies(status) {
  if (isOverview(status)) return status.totals.unowned;
  if (status.shards <= 1) return status.leader && !outOfReach(status, status.leader) ? 0 : 1;
  const summary = status.elections.find(({ name }) => name === status.election);
  return status.owners?.filter((owner) => !owner.leader).length ?? status.shards - sum(Object.values(summary?.holders ?? {}));
}

function headline() {
  const { status, lost, refusal } = state;
  if (refusal) return "The node refuses to answer";
  if (lost) return `${status?.node ?? "The node"} does not answer`;
  if (!status) return "Connecting";
  const vacant = vacancies(status);
  if (!isOverview(status) && status.shards <= 1) {
    return status.leader ? `${status.leader} ${vacant > 0 ? "is unreachable" : "leads"}` : "No leader";
  }
  if (!status.connected) return `${status.node} is out of touch`;
  if (vacant > 0) return `${plural(vacant, "shard")} unowned`;
  if (!isOverview(status)) return `All ${count(status.shards)} shards are owned`;
  return status.totals.elections === 0 ? "No elections yet" : plural(status.totals.elections, "election");
}

function masthead() {
  const { status, lost } = state;
  return h("header", {},
    h("a.brand", { href: "./" }, h("img", { src: "page/icon.svg", alt: "", width: 22, height: 22 }), "Caucus"),
    h("span.where", {}, status && [
      (asked !== null || status.election !== "default") && ["election ", h("b", {}, status.election), " of "],
      "cluster ", h("b", {}, status.cluster), ", as seen from ", h("b", {}, status.node),
    ]),
    h("span.pulse", {}, lost ? "offline" : "live"));
}

function hero() {
  const { status } = state;
  return h("section.hero", { class: !(status?.connected && vacancies(status) === 0) && "vacant" },
    h("div", {}, h("h1", { "aria-live": "polite", class: headline().length > longHeadline && "long" }, unbroken(headline())), h("p.why", {}, unbroken(why()))),
    status && facts(status));
}

function why() {
  const { status, now, lost, refusal } = state;
  if (refusal) return startSentence(refusal);
  if (lost) return `${status ? `Below is what it last said, at ${moment(now)}, which may no longer hold. ` : ""}This page keeps trying.`;
  if (!status) return "";
  if (!isOverview(status) || !status.connected) return status.why.replace(/^No leader: (.*)/s, (_, rest) => startSentence(rest));
  if (status.totals.elections === 0) return "The members are ready. An election appears here when its first candidate joins.";
  return status.totals.unowned > 0 ? "Those that lack a holder come first below." : "Every election that has candidates is held.";
}

// unbroken keeps a line from breaking at a hyphen within a name.
function unbroken(text) {
  return text.split(" ").map((word, i) => [i > 0 && " ", h("span", {}, word)]);
}

function startSentence(text) {
  return state.status?.nodes.some((node) => text.startsWith(`${node.name} `)) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

function facts(status) {
  const term = status.terms.findLast((term) => term.token === status.token);
  const voters = status.nodes.filter((node) => !node.client);
  const single = !isOverview(status) && status.shards <= 1;
  return h("dl.facts", {}, [
    single && ["Token", status.token ?? none, "token"],
    single && ["Led for", term?.since ? span(state.now - Date.parse(term.since)) : none, "age"],
    isOverview(status) ? ["Shards", count(status.totals.shards)] : ["Lease", length(status.lease_ms), "lease"],
    ["In reach", `${voters.filter((node) => node.role !== "unreachable").length} of ${voters.length}`, "reach"],
    voters.length < status.nodes.length && ["Clients", count(status.totals.clients), "clients"],
    status.advertise && ["Leader's address", status.advertise, "advertise"],
  ].filter(Boolean).map(([name, value, kind]) => h("div", { class: kind }, h("dt", {}, name), h("dd", {}, value))));
}

for (const link of document.querySelectorAll("footer .scoped")) link.search = query;
addEventListener("resize", () => change({}));
change({});
await follow(change);
