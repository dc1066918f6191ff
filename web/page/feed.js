// The feed keeps asking the node, and says at once when the node stops answering.
import { controls } from "./controls.js";

// A silent leader is replaced in about a second, so the page must stop vouching for one sooner than
// that. Both times grow only if the node is usually slow to answer.
const pollInterval = 250;
const lateAfter = 400;
const longestPause = 3000;
const giveUpAfter = 10_000;
const historyInterval = 2000;
// The node's Date header is coarse, so it serves only if our clock is further off than this.
const maxClockError = 3000;

export const asked = new URLSearchParams(location.search).get("election");
export const query = asked === null ? "" : `?election=${encodeURIComponent(asked)}`;

// isOverview holds when there is no election to show in detail, as on a member that only serves clients.
export function isOverview(status) {
  return asked === null && status.election === "default" && status.shards === 0 && (status.ready || status.totals.elections > 0);
}

// follow calls change with each piece of news, and never returns.
export async function follow(change) {
  let hurry = () => {}, stream = null, times = [], historyDue = 0;
  document.addEventListener("visibilitychange", () => hurry());
  if (controls) controls.onchange = () => hurry();
  for (;;) {
    const sent = performance.now(), usual = times.toSorted((a, b) => a - b)[times.length >> 1] ?? giveUpAfter;
    const late = setTimeout(() => change({ lost: true }), Math.min(Math.max(lateAfter, 3 * usual), longestPause));
    const hurried = new Promise((resolve) => { hurry = resolve; });
    const news = await load();
    clearTimeout(late);
    change(news);
    if (news.status) times = [...times.slice(-4), performance.now() - sent];
    if (news.status && isOverview(news.status) && sent >= historyDue) {
      historyDue = sent + historyInterval;
      get("history?election=*&last=64").then((response) => response.json()).then(({ terms }) => change({ history: terms }), () => {});
    }
    // The stream only hurries the next poll. A hidden tab gives it up, as browsers allow few to one host.
    if (document.hidden || news.status?.shards !== 1) {
      stream?.close();
      stream = null;
    } else if (!stream) {
      stream = new EventSource(`events${query}`);
      stream.onmessage = () => hurry();
    }
    const pause = Math.max(document.hidden || !news.status ? 1000 : pollInterval, Math.min(usual, performance.now() - sent) * 3);
    await Promise.race([hurried, new Promise((resolve) => setTimeout(resolve, Math.min(pause, longestPause)))]);
  }
}

class Refusal extends Error {}

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(giveUpAfter) });
  if (response.status === 400 || response.status === 429) throw new Refusal(await response.text());
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function load() {
  try {
    const response = await get(`status${query}`), status = await response.json();
    for (const list of ["succession", "terms", "nodes", "links", "elections", "drained"]) status[list] ??= [];
    await controls?.annotate(status, AbortSignal.timeout(giveUpAfter));
    const theirs = Date.parse(response.headers.get("Date"));
    return { status, now: Math.abs(theirs - Date.now()) > maxClockError ? theirs : Date.now(), lost: false, refusal: null };
  } catch (error) {
    return { lost: true, refusal: error instanceof Refusal ? error.message : null };
  }
}
