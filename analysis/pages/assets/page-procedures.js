// One model on one procedure: the drawing, its faults and its intents.

const MOST_FAULT_CARDS = 4;

function detours(data, entrant, scenario, node) {
  const named = (name) => html("b", {}, name == null ? "No action" : nodeTitle(scenario, name));
  const bothCauses = node.label_divergences > 0 && node.transition_divergences > 0;
  const rows = rowsOf(data.divergences, entrant, scenario).filter((row) => row.node === node.node);
  return html("ul", { class: "detours" }, rows.map((row) => html("li", {},
    row.went_to === row.target
      ? ["Went on to ", named(row.target), " with wrong outputs"]
      : [named(row.went_to), " instead of ", named(row.target)],
    muted(` ×${count(row.turns)}`, bothCauses && `, ${row.cause}`))));
}

function faultCard(data, entrant, scenario, node) {
  const examples = (cause) => dialoguesAddress(entrant, { scenario: scenario.id, node: node.node, cause });
  const causes = [["label", node.label_divergences], ["transition", node.transition_divergences]];
  return html("li", { class: "fault" },
    html("div", { class: "fault-head" },
      html("span", {}, link(examples(), node.title ?? node.node), node.title && muted(` ${node.node}`)),
      html("b", { class: "share", style: faultShade(node) }, percent(1 - node.accuracy))),
    html("p", {}, `Left wrongly on ${count(node.first_divergences)} of ${counted(node.visits, "turn")}`),
    html("p", {},
      causes.filter(([, turns]) => turns > 0).map(([cause, turns], place) =>
        [place > 0 && ", ", link(examples(cause), `${count(turns)} by a wrong ${cause}`)])),
    detours(data, entrant, scenario, node));
}

function faultList(data, entrant, scenario) {
  const failing = failingNodes(data, entrant, scenario);
  if (!failing.length) {
    const visited = rowsOf(data.node_metrics, entrant, scenario).length > 0;
    return empty(visited ? "No turn with a path score left this procedure." : "No turn here has a path to compare.");
  }
  const cards = failing.map((node) => faultCard(data, entrant, scenario, node));
  const rest = cards.splice(MOST_FAULT_CARDS);
  return [
    html("ol", { class: "faults" }, cards),
    rest.length > 0 && html("details", {}, html("summary", {}, counted(rest.length, "more step")), html("ol", { class: "faults" }, rest)),
    footnote(html("b", {}, "Wrong label:"), " it misread the customer."),
    footnote(html("b", {}, "Wrong transition:"), " its own labels led the right way, and it went another."),
  ];
}

function procedureSection(data, { entrant, scenario }) {
  const [metrics] = rowsOf(data.scenario_metrics, entrant, scenario);
  const scenarios = data.scenarios.map((each) =>
    [each.id, `${each.title} (${counted(total(failingNodes(data, entrant, each), "first_divergences"), "fault")})`]);
  return section("Where it first leaves the procedure", null,
    html("div", { class: "controls" },
      entrantPicker(data, entrant, (picked) => change({ ...picked, scenario: scenario.id })),
      picker("Scenario", scenarios, scenario.id, (id) => change({ ...entrantOf(entrant), scenario: id })),
      metrics && html("p", { class: "beside" }, "Logic ", html("b", {}, score(metrics.logic)), " with ",
        link(dialoguesAddress(entrant, { scenario: scenario.id }), `${scoredOfPlanned(metrics)} dialogues scored`),
        metrics.format_error_rate > 0 && `. Format errors (${percent(metrics.format_error_rate)} of turns) have no path to draw`)),
    html("div", { class: "procedure" },
      procedureGraph(data, entrant, scenario), html("aside", {}, faultList(data, entrant, scenario))));
}

function intentSection(data, { entrant, scenario }) {
  const rows = rowsOf(data.intent_metrics, entrant, scenario).sort((a, b) => (a.logic ?? 2) - (b.logic ?? 2));
  const [coverage] = rowsOf(data.route_coverage, entrant, scenario);
  const examples = (row) => dialoguesAddress(entrant, { scenario: scenario.id, intent: row.intent });
  return section("By intent", `What the customers came for, and how ${entrantText(entrant)} did. The lowest logic score is first.`,
    table([
      { head: "Intent", kind: "name", cell: (row) => (row.dialogues ? link(examples(row), spaced(row.intent)) : spaced(row.intent)) },
      scoredColumn(),
      stripColumn("Logic", (row) => strip(`Logic ${score(row.logic)}`, [0, row.logic], "interval", [["tick", row.logic]])),
      ...["logic", "classification", "path", "action", "chat", "success"].map(scoreColumn),
    ], rows),
    coverage && footnote(`Its dialogues reached ${coverage.routes_reached} of ${counted(coverage.routes_planned, "planned route")}.`));
}

function proceduresPage(data, parameters) {
  const pair = chosenPair(data, parameters);
  return [procedureSection(data, pair), intentSection(data, pair), nodeHeatmap(data, pair.scenario)];
}
