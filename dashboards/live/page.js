import { COLOURS, MEASURES, drawMeasure, drawSpread } from "./charts.js";

const REFRESH_MS = 1000;
const STATES = { alerting: "Alert", warming_up: "Warming up", learning_week: "Learning the week",
  watching: "Watching", too_few_viewers: "Too few viewers" };
const LEAD_NAMES = { blocal: "Blocal", author_share: "author share", gini: "Gini" };
const VIEWER_COLUMNS = { viewer: "Viewer", feed: "Feed", impressions: "Impressions", authors: "Authors",
  author_share: "Author share", blocal: "Blocal", impression_share: "Impression share", gini: "Gini" };

const $ = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(3);
const moment = (time) => `${time.replace("T", " ").replace(/(:00)?Z/, "")} UTC`;

// Children are nodes or plain text, so nothing from the data is ever read as HTML.
function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const leadMeasure = ({ trait, prevalence }) => !trait ? "gini" : prevalence === null ? "author_share" : "blocal";

function feedCard({ name, rows, states }, index, data) {
  const last = (column) => rows[column].at(-1);
  const measure = leadMeasure(data), value = states.length ? last(measure) : null;
  const state = Object.keys(STATES).find((candidate) => states.includes(candidate));
  const figure = value === null ? "–" : { blocal: signed, author_share: percent, gini: (v) => v.toFixed(3) }[measure](value);
  const seen = last("author_share") === null ? "" : `${percent(last("author_share"))} of authors seen · `;
  const depth = Math.round(last("impressions") / last("viewers"));
  const card = make("div", { className: "card feed" },
    make("div", { className: "top" }, make("h2", {}, name), make("span", { className: `state ${state}` }, STATES[state] ?? "Silent")),
    make("div", {}, make("span", { className: "figure" }, figure), ` ${LEAD_NAMES[measure]}`),
    make("p", { className: "note" }, states.length
      ? `${seen}${last("viewers").toLocaleString()} viewers · ${depth} impressions each` : "No impression in this window"));
  card.style.setProperty("--colour", COLOURS[index]);
  return card;
}

function plotFor(name, title, note) {
  if (!$(name)) {
    $("charts").append(make("div", { className: "card" },
      make("h2", {}, title), make("p", { className: "note" }, note), make("div", { id: name, className: "plot" })));
  }
  return $(name);
}

function showCharts(data) {
  const lead = leadMeasure(data);
  const hasValues = (measure) => data.feeds.some(({ rows }) => rows[measure].some((value) => value !== null));
  const others = Object.keys(MEASURES).filter((measure) => measure !== "author_share" && hasValues(measure));
  $("charts").hidden = false;
  const plots = [...new Set([lead, ...others])].map((m) => [m, plotFor(m, MEASURES[m].title, MEASURES[m].note)]);
  const spread = plotFor("spread", "Spread over viewers", `Viewers by their own ${LEAD_NAMES[lead]}, in the latest window.`);
  for (const [measure, plot] of plots) drawMeasure(plot, measure, data);
  drawSpread(spread, data);
}

function showAlerts(alerts) {
  const items = alerts.map(({ text, raised, resolved, ending }) => make("li", { className: resolved ? "resolved" : "firing" },
    make("b", {}, resolved ? `Resolved ${moment(resolved)}` : `Firing from ${moment(raised)}`),
    resolved ? `${text}; ${ending}.` : `${text}.`));
  $("alerts").replaceChildren(...(items.length ? items : [make("li", { className: "note" },
    "None. A feed is watched once it has 7 days of history, or at once against a baseline feed.")]));
}

function show(data) {
  const counted = (data.outcomes.counted ?? 0) + (data.outcomes.late ?? 0);
  const others = Object.values(data.outcomes).reduce((sum, count) => sum + count, 0) - counted;
  const counts = `${counted.toLocaleString()} impressions counted here, ${others.toLocaleString()} left out`;
  const waiting = data.merges ? "Waiting for the first window to close" : "Another worker merges the windows: open its page";
  $("status").textContent = `${data.window_end ? `Window to ${moment(data.window_end)}` : waiting} · ${counts}`;
  showAlerts(data.alerts ?? []);
  if (!data.window_end) {
    $("charts").hidden = true;
    return $("feeds").replaceChildren();
  }
  if (!$("trait").length) $("trait").append(...data.traits.map((trait) => make("option", { value: trait ?? "" }, trait ?? "")));
  $("trait-choice").hidden = data.traits.length < 2;
  const share = data.prevalence === null ? "" : ` ${percent(data.prevalence)} of accounts have it.`;
  const more = data.feed_count > data.feeds.length ? ` Shown are ${data.feeds.length} of ${data.feed_count} feeds.` : "";
  $("lead").textContent = (data.trait ? `How common does each feed make the trait ${data.trait} look?${share}`
    : "How much does each feed dwell on a few authors?") + more;
  $("feeds").replaceChildren(...data.feeds.map((feed, index) => feedCard(feed, index, data)));
  showCharts(data);
  const names = JSON.stringify(data.feeds.map(({ name }) => name));
  if ($("skewed").dataset.names === names) return;
  $("skewed").dataset.names = names;
  $("skewed").replaceChildren(...data.feeds.map(({ name }) => make("button",
    { type: "button", onclick: () => lookUp("skewed", { feed: name, limit: 10, trait: $("trait").value }) }, `Most skewed in ${name}`)));
}

async function lookUp(path, query) {
  const headers = $("token").value ? { Authorization: `Bearer ${$("token").value}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { headers });
  const { rows, error, partition } = await response.json();
  if (response.status === 401) $("token").hidden = false;
  if (error) {
    const where = partition === undefined ? "" : ` (partition ${partition})`;
    return $("viewer-rows").replaceChildren(make("p", { className: "note" }, `Not shown: ${error}${where}.`));
  }
  const cell = (row, column) => row[column] === null ? "–"
    : ["viewer", "feed", "impressions", "authors"].includes(column) ? row[column] : row[column].toFixed(3);
  $("viewer-rows").replaceChildren(make("table", {},
    make("tr", {}, ...Object.values(VIEWER_COLUMNS).map((title) => make("th", {}, title))),
    ...rows.filter((row) => (row.trait ?? "") === $("trait").value || !$("trait").length).map((row) =>
      make("tr", {}, ...Object.keys(VIEWER_COLUMNS).map((column) => make("td", {}, cell(row, column)))))));
}

let shown;
async function refresh() {
  const answer = await fetch(`live.json?${new URLSearchParams({ trait: $("trait").value })}`).then((r) => r.text()).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  if (answer === null) $("status").textContent = "feedskew is not answering. These figures are the last that it gave.";
  else if (answer !== shown) show(JSON.parse(answer));
  shown = answer;
}

$("look-up").onsubmit = (event) => {
  event.preventDefault();
  lookUp("viewer", { id: $("viewer").value });
};
refresh();
