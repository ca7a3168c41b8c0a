const AXIS = { gridcolor: "#e9ecf1", zerolinecolor: "#9aa4b2", automargin: true, fixedrange: true };
const PAPER_WIDTH = 720;

const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

function plotOf(figure) {
  const { traces, layout } = dataOf(figure);
  return {
    data: traces,
    layout: {
      height: 340,
      margin: { l: 10, r: 16, t: 10, b: 10 },
      font: { family: "Helvetica, Arial, sans-serif", size: 12, color: "#1c2430" },
      showlegend: false,
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
      ...layout,
      xaxis: { ...AXIS, ...layout.xaxis },
      yaxis: { ...AXIS, ticklabelstandoff: 6, ...layout.yaxis },
    },
    config: { displayModeBar: false, responsive: true },
  };
}

async function download(figure, format) {
  const plot = plotOf(figure);
  const link = document.createElement("a");
  link.href = format === "svg"
    ? await Plotly.toImage(plot, { format, width: PAPER_WIDTH, height: plot.layout.height })
    : URL.createObjectURL(new Blob([dataOf(figure).csv], { type: "text/csv" }));
  const title = figure.querySelector("b").textContent.toLowerCase();
  link.download = `${title.match(/[\p{L}\p{N}]+/gu).join("-")}.${format}`;
  link.click();
}

for (const button of document.querySelectorAll("figure button")) {
  button.onclick = () => download(button.closest("figure"), button.dataset.format);
}
// One at a time, so that a long report can be read while the rest is drawn.
for (const figure of document.querySelectorAll("figure")) {
  await Plotly.newPlot(figure.querySelector(".plot"), plotOf(figure));
  await new Promise((resume) => setTimeout(resume));
}
document.body.dataset.drawn = "all";
