// Which model is best, and where does it go wrong?

function weakestStep(data, entrant) {
  const [node] = failingNodes(data, entrant);
  if (!node) return muted(rowsOf(data.node_metrics, entrant).length ? "none" : UNKNOWN);
  return [
    link(procedureAddress(entrant, node.scenario), node.title ?? node.node),
    below(`${scenarioOf(data, node.scenario).title}, ${percent(1 - node.accuracy)} wrong`),
  ];
}

function leaderboard(data) {
  const range = (row) => (row.overall_low == null ? UNKNOWN : `${score(row.overall_low)}–${score(row.overall_high)}`);
  const ends = data.leaderboard.flatMap((row) => [row.overall_low, row.overall_high]).filter((end) => end != null);
  const scale = ends.length ? [Math.floor(10 * Math.min(...ends)) / 10, Math.ceil(10 * Math.max(...ends)) / 10] : [0, 1];
  const columns = [
    numberColumn("Rank", (row) => count(row.rank), "1 plus the number of models that are clearly better."),
    entrantColumn(),
    numberColumn("Overall", (row) => [html("b", {}, score(row.overall)), row.overall != null && below(range(row))], MEANINGS.overall),
    { ...scoredColumn(), cell: (row) => html("a", { href: dialoguesAddress(row), class: row.scored < row.planned && "short" }, scoredOfPlanned(row)) },
    stripColumn("95% interval", (row) =>
      strip(`95% interval: ${range(row)}`, [row.overall_low, row.overall_high], "interval", [["tick", row.overall]], scale), scale),
    ...["logic", "chat", "success"].map(scoreColumn),
    numberColumn("Undeter\u00admined", (row) => percent(row.undetermined_rate), "Turns without a logic score, as the customer had not yet shown a needed fact."),
    numberColumn("Format errors", (row) => percent(row.format_error_rate), "Turns whose output could not be read. They score 0."),
    { head: "Weakest step", kind: "step", cell: (row) => weakestStep(data, row) },
  ];
  return section("Leaderboard", null, table(columns, data.leaderboard, "leaderboard"),
    footnote("Models that cannot be told apart on the same cases share a rank, and one with too few scores has none. ",
      "A dash means unknown. The weakest step is where the most turns first go wrong. ", link(address("run"), "What the scores mean")));
}

function overviewPage(data, parameters) {
  return [
    html("div", { class: "notices" }, unscoredNotice(data), selfJudgingNotice(data), standInNotice(data), sampleNotice(data)),
    leaderboard(data),
    procedureSection(data, chosenPair(data, parameters)),
    scenarioHeatmap(data, parameters),
  ];
}
