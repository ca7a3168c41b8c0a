// Okabe and Ito's palette, which colour-blind readers can tell apart.
export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];

export const MEASURES = {
  blocal: { title: "Local perception bias (Blocal)", format: "+.2f",
    note: "How much more common the trait is among the authors a viewer sees than among all accounts. 0 is fair; the band is a 95% interval, and red lines are alerts." },
  author_share: { title: "Share of authors seen", format: ".0%",
    note: "How many of the authors a viewer sees have the trait. With a prevalence, this becomes Blocal." },
  impression_share: { title: "Share of impressions", format: ".0%", note: "How much of the feed has the trait." },
  illusion_share: { title: "Majority illusion", format: ".0%", note: "Viewers to whom the trait looks like a majority." },
  gini: { title: "Concentration (Gini)", format: ".2f", note: "0 if all authors are seen equally often. It rises with reading depth." },
  gini_follows: { title: "Concentration over follows", format: ".2f", note: "The same, counting followed accounts that were never shown." },
  feed_effect: { title: "Feed effect", format: "+.2f", note: "The part of Blocal that whom viewers follow does not explain." },
};

// Plotly reads a little HTML in names, and a feed's name is the user's text.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function draw(plot, traces, layout) {
  const axis = { gridcolor: "#eef1f5", zerolinecolor: "#c5ccd6", fixedrange: true };
  Plotly.react(plot, traces, {
    margin: { l: 44, r: 8, t: 10, b: 36 },
    font: { family: "system-ui, sans-serif", size: 11, color: "#5d6879" },
    showlegend: false,
    hovermode: "x unified",
    ...layout,
    xaxis: { ...axis, showgrid: false, ...layout.xaxis },
    yaxis: { ...axis, rangemode: "tozero", ...layout.yaxis },
  }, { displayModeBar: false, responsive: true });
}

// A null between two windows that are more than a step apart breaks the line there.
function withGaps({ window_end: ends }, values) {
  const times = ends.map(Date.parse);
  const step = Math.min(...times.slice(1).map((time, i) => time - times[i]));
  const points = ends.flatMap((end, i) =>
    times[i] - times[i - 1] > step ? [[end, null], [end, values[i]]] : [[end, values[i]]]);
  return { x: points.map(([end]) => end), y: points.map(([, value]) => value) };
}

export function drawMeasure(plot, measure, data) {
  const traces = data.feeds.flatMap(({ name, rows }, index) => {
    const colour = COLOURS[index];
    const line = { ...withGaps(rows, rows[measure]), name: asText(name), line: { color: colour, width: 2 },
      mode: rows.window_end.length < 20 ? "lines+markers" : "lines" };
    if (measure !== "blocal") return [line];
    const edge = (sign) => ({
      ...withGaps(rows, rows.blocal.map((value, i) => value === null ? null : value + sign * 1.96 * rows.blocal_se[i])),
      mode: "lines", line: { width: 0 }, hoverinfo: "skip", fillcolor: `${colour}30`,
    });
    return [edge(-1), { ...edge(1), fill: "tonexty" }, line];
  });
  const shapes = data.alerts.filter((alert) => alert.measure.replace("_difference", "") === measure).map(({ raised }) => (
    { type: "line", x0: raised, x1: raised, yref: "paper", y0: 0, y1: 1, line: { color: "#b42318", width: 1.5, dash: "dot" } }));
  const { format } = MEASURES[measure];
  draw(plot, traces, { shapes, xaxis: { type: "date", tickangle: 0 }, yaxis: { tickformat: format, hoverformat: format.replace(/\d/, (d) => +d + 1) } });
}

export function drawSpread(plot, data) {
  const traces = data.feeds.map(({ name, spread: { upper_edges: edges = [], viewers = [] } }, index) => {
    const total = viewers.reduce((sum, count) => sum + count, 0);
    const filled = edges.map((edge, i) => [edge - 0.025, viewers[i] / total]).filter(([, share]) => share);
    return { type: "bar", name: asText(name), marker: { color: COLOURS[index] }, opacity: 0.65, width: 0.046,
      x: filled.map(([middle]) => middle), y: filled.map(([, share]) => share) };
  });
  draw(plot, traces, { barmode: "overlay", xaxis: { zeroline: false }, yaxis: { tickformat: ".0%" } });
}
