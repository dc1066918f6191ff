import { controls } from "./controls.js";
import { h, patch } from "./dom.js";
import { millis, moment, none, span } from "./format.js";
import { ballots, members } from "./members.js";
import { network } from "./network.js";
import { terms } from "./terms.js";

const pollInterval = 500;
const patience = 3000;

// now is the node's time when it gave the status. picked is whose links a large network shows.
const state = { status: null, now: 0, lost: false, picked: null };

function render() {
  const { status, now, lost } = state;
  document.title = `${headline()} · Caucus`;
  document.body.classList.toggle("lost", lost);
  const pick = (name) => { state.picked = name; render(); };
  patch(document.getElementById("app"), [
    masthead(),
    h("main", {}, hero(), status && h("div.cards", {},
      network(status, state.picked, pick), members(status), terms(status, now), ballots(status))),
  ]);
}

function headline() {
  const { status, lost } = state;
  if (lost) return `${controls ? "The demo" : status?.node ?? "The node"} does not answer`;
  if (!status) return "Connecting";
  return status.leader ? `${status.leader} leads` : "No leader";
}

function masthead() {
  const { status, lost } = state;
  return h("header", {},
    h("span.brand", {}, h("img", { src: "page/icon.svg", alt: "", width: 22, height: 22 }), "Caucus"),
    h("span.where", {}, status && ["cluster ", h("b", {}, status.cluster), ", as seen from ", h("b", {}, status.node)]),
    h("span.pulse", {}, lost ? "offline" : "live"));
}

function hero() {
  const { status, now, lost } = state;
  let why = status?.why.replace(/^No leader: (\S+)/, (_, word) => startSentence(status, word));
  if (lost) why = `${status ? `Below is what it last said, at ${moment(now)}. ` : ""}This page keeps trying.`;
  return h("section.hero", { class: !status?.leader && "vacant" },
    h("div", {}, h("h1", { "aria-live": "polite" }, headline()), h("p.why", {}, why && unbroken(why))),
    status && facts(status, now));
}

// unbroken keeps a line from breaking at a hyphen within a name.
function unbroken(text) {
  return text.split(" ").map((word, i) => [i > 0 && " ", h("span", {}, word)]);
}

function startSentence(status, word) {
  return status.nodes.some((node) => node.name === word) ? word : word[0].toUpperCase() + word.slice(1);
}

function facts(status, now) {
  const term = status.terms.findLast((term) => term.token === status.token);
  const live = status.nodes.filter((node) => node.role !== "unreachable");
  return h("dl.facts", {}, [
    ["Token", status.token ?? none],
    ["Led for", term ? span(now - Date.parse(term.since)) : none],
    ["Lease", millis(status.lease_ms)],
    ["In reach", `${live.length} of ${status.nodes.length}`],
  ].map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

async function load() {
  const signal = AbortSignal.timeout(patience);
  try {
    const response = await fetch("status", { signal });
    if (!response.ok) throw new Error(response.statusText);
    const status = await response.json();
    await controls?.annotate(status, signal);
    Object.assign(state, { status, now: nodeTime(response), lost: false });
  } catch {
    state.lost = true;
  }
  render();
}

// Terms are dated by the node's clock. Its Date header is coarse, so it serves only if ours is far off.
function nodeTime(response) {
  const theirs = Date.parse(response.headers.get("Date"));
  return Math.abs(theirs - Date.now()) > patience ? theirs : Date.now();
}

// The stream only hurries the next poll. A hidden tab gives it up, as browsers allow few to one host.
let stream = null;
let hurry = () => {};

function listen() {
  if (document.hidden || state.lost) {
    stream?.close();
    stream = null;
  } else if (!stream) {
    stream = new EventSource("events");
    stream.onmessage = () => hurry();
  }
}

document.addEventListener("visibilitychange", () => hurry());
if (controls) controls.onchange = () => hurry();
render();
for (;;) {
  const due = new Promise((resolve) => { hurry = resolve; setTimeout(resolve, pollInterval); });
  await load();
  listen();
  await due;
}
