// The lists of elections and of scheduled jobs. Each draws a bounded number of rows, those in trouble first.
import { card, h, named, table } from "./dom.js";
import { byName, count, moment, none, plural, span, sum } from "./format.js";
import { colour } from "./names.js";

const maxRows = 50;
const maxSegments = 24;
const jobPrefix = "cron:";

const unowned = (election) => election.candidates === 0 ? 0 : election.shards - sum(Object.values(election.holders));

export function electionLink(name, text = name) {
  return h("a.wraps", { href: `?election=${encodeURIComponent(name)}` }, text);
}

function list({ name, title, note, items, troubled, headings, row }, { filters, change }) {
  const filter = filters[name] ?? "", text = filter.trim().toLowerCase();
  const matches = items.filter((item) => !text || [item.name, ...Object.keys(item.holders)].some((word) => word.toLowerCase().includes(text)));
  const { true: first = [], false: rest = [] } = Object.groupBy(matches, troubled);
  return card(name, title, note,
    (items.length > 10 || filter !== "") && h("input", {
      type: "search", placeholder: "Filter by name or holder", "aria-label": `Filter the ${title.toLowerCase()}`,
      oninput: (event) => change({ filters: { ...filters, [name]: event.target.value } }),
    }),
    table(title, headings, [...first, ...rest].slice(0, maxRows).map(row)),
    matches.length > maxRows && h("p.note.more", {}, `${count(matches.length - maxRows)} more are not shown. Filter to find them.`),
    matches.length === 0 && h("p.note.more", {}, "None matches."));
}

export function elections(view) {
  const { status } = view, items = status.elections.filter((election) => !election.job);
  if (items.every((election) => election.name === status.election)) return null;
  const unlisted = status.totals.elections - status.elections.length;
  return list({
    name: "elections", title: "Elections", items, troubled: (election) => unowned(election) > 0,
    note: `Who holds what. Choose one to see it in detail.${unlisted > 0 ? ` The last ${count(unlisted)} by name are not listed.` : ""}`,
    headings: [["Election", "text"], ["Held by", "text"], ["Shards"], ["Candidates", "roomy"]],
    row: (election) => h("tr", { class: election.name === status.election && "chosen" },
      h("th.text", { scope: "row" }, electionLink(election.name)),
      h("td.text", {}, holders(election, view)),
      h("td", {}, count(election.shards)),
      h("td.roomy", {}, count(election.candidates))),
  }, view);
}

function holders(election, { label }) {
  const held = Object.entries(election.holders), vacant = unowned(election);
  if (held.length === 0) return h("span.badge", { class: vacant > 0 && "bad" }, vacant > 0 ? "nobody" : "no candidates");
  if (election.shards === 1) return h("span.holder", { "--colour": colour(held[0][0]) }, named(held[0][0], label));
  const counts = held.map(([, shards]) => shards), least = Math.min(...counts), most = Math.max(...counts);
  const segments = held.length > maxSegments ? [h("i", { "--share": sum(counts) })] : held.sort(([a], [b]) => byName(a, b))
    .map(([name, shards]) => h("i", { "--share": shards, "--colour": colour(name), title: `${name}: ${count(shards)}` }));
  return [
    h("span.shares", {}, segments, vacant > 0 && h("i.vacant", { "--share": vacant })),
    h("small", {}, `${plural(held.length, "node")}, ${least === most ? count(most) : `${count(least)}–${count(most)}`} each`),
    vacant > 0 && h("small.bad", {}, `${count(vacant)} unowned`),
  ];
}

const failed = (job) => ![undefined, "ok", "running"].includes(job.result);

export function jobs(view) {
  const { status, now, label } = view, items = status.elections.filter((election) => election.job);
  if (items.length === 0) return null;
  const when = (time) => {
    const ahead = Date.parse(time) - now, distance = span(Math.max(1000, Math.abs(ahead)));
    return h("span", { title: moment(time) }, ahead > 0 ? `in ${distance}` : `${distance} ago`);
  };
  const row = ({ name, job, holders, candidates }) => {
    const host = Object.keys(holders)[0];
    const remarks = [
      failed(job) && `${job.result}, on ${job.node}`,
      job.failed > 0 && `${count(job.failed)} of ${plural(job.runs, "run")} failed`,
      job.skipped > 0 && `${plural(job.skipped, "tick")} skipped`,
    ].filter(Boolean).join(" · ");
    return [
      h("tr", {},
        h("th.text", { scope: "row" }, electionLink(name, name.replace(jobPrefix, "")), h("small.wraps", {}, job.schedule)),
        h("td.text", {}, job.result ? h("span.badge", { class: failed(job) ? "bad" : job.result },
          failed(job) && job.result !== "unknown" ? "failed" : job.result) : none),
        h("td", {}, job.last_run ? when(job.last_run) : "never"),
        h("td", {}, candidates > 0 && job.next_run ? when(job.next_run) : none),
        h("td.text", {}, host ? h("span.holder", { "--colour": colour(host) }, named(host, label)) : "no host")),
      remarks !== "" && h("tr.remarks", {}, h("td.text", { colspan: 5 }, h("p", {}, remarks))),
    ];
  };
  return list({
    name: "jobs", title: "Scheduled jobs", note: "Each job's last run, its result, and its next run.", items, row,
    troubled: (election) => election.candidates > 0 && failed(election.job) || unowned(election) > 0,
    headings: [["Job", "text"], ["Result", "text"], ["Last run"], ["Next run"], ["Host", "text"]],
  }, view);
}
