// How models fail: knowing against doing, under pressure, over a long dialogue, and at what price.

const INTENSITIES = ["zero", "weak", "strong"];

// The scores to plot: the run's procedure-following score, if it is on offer, and then chat.
function linesOf(data, offered) {
  const first = offered.find((metric) => has(data, metric));
  return [...(first ? [["first", first]] : []), ["second", "chat"]];
}

function executionGapSection(data) {
  return section("Execution gap",
    "Does it act on what it understood? Wrong labels add up along a path, so even a faithful follower shows a gap. "
    + "Transition errors are the part that is not a misreading: actions that its own labels do not lead to.",
    legend(["first", "classification"], ["second", "action"]),
    table([
      entrantColumn(),
      scoredColumn(),
      stripColumn("Score", (row) => strip(`Classification ${score(row.classification)}, action ${score(row.action)}`,
        [row.action, row.classification], "gap", [["second", row.action], ["first", row.classification]])),
      ...["classification", "action"].map(scoreColumn),
      numberColumn("Gap", (row) => html("b", {}, signed(row.execution_gap))),
      numberColumn("Transition errors", (row) => percent(row.transition_error_rate)),
    ], data.leaderboard),
    footnote("The gap counts only the turns that have both scores, so it can differ from the distance between the two columns."));
}

function smallMultiples(data, lines, draw) {
  const scored = data.leaderboard.filter((entrant) => entrant.scored > 0);
  if (!scored.length) return empty("No dialogue has a score yet.");
  return [legend(...lines.map(([kind, metric]) => [kind, scoreName(metric)])), html("div", { class: "multiples" }, scored.map((entrant) =>
    html("figure", {}, html("figcaption", {}, entrantName(entrant, dialoguesAddress(entrant))), draw(entrant))))];
}

function intensitySection(data) {
  const lines = linesOf(data, ["logic", "ujcs", "success"]);
  const title = lines.length > 1 ? `Chat against ${scoreName(lines[0][1])}, by intensity` : "Chat by intensity";
  return section(title,
    "Does it stay polite while it goes wrong? Under each intensity of the customer's pressure: dialogues scored, out of those planned.",
    smallMultiples(data, lines, (entrant) => {
      const rows = rowsOf(data.intensity_metrics, entrant);
      const [empathy] = rowsOf(data.empathy_resilience, entrant);
      const steps = INTENSITIES.map((label) => {
        const row = rows.find((each) => each.intensity === label);
        return { label, hint: label, note: row ? scoredOfPlanned(row) : UNKNOWN, row };
      });
      return [
        lineChart(`${entrantText(entrant)}: scores by intensity`, lines, steps),
        has(data, "logic") && definitions([
          ["Empathy resilience", signed(empathy.empathy_resilience)],
          ["Polite wrong actions", percent(empathy.polite_wrong_action_rate)],
        ]),
      ];
    }),
    footnote("Unless the sweep ran each case at every intensity, each has other cases, and the lines mix the two effects."),
    has(data, "logic") && footnote("Empathy resilience is above 0 where chat holds up better than logic. It needs cases run at both zero and strong. ",
      "Polite wrong actions are the share of wrong actions delivered with chat of 0.75 or more."));
}

function depthSection(data) {
  const turns = [...new Set(data.depth_metrics.map((row) => row.turn))].sort((a, b) => a - b);
  const lines = linesOf(data, ["logic", "action"]);
  return section("Turn depth",
    "The scores of single turns. Under each turn's number: how many were scored. Late turns come only from the dialogues that lasted.",
    smallMultiples(data, lines, (entrant) => {
      const rows = rowsOf(data.depth_metrics, entrant);
      return lineChart(`${entrantText(entrant)}: scores by turn`, lines, turns.map((turn) => {
        const row = rows.find((each) => each.turn === turn);
        const note = count(row ? row.scored_turns : 0);
        return { label: String(turn), hint: `Turn ${turn} (${note} scored)`, note, row };
      }));
    }));
}

function costSection(data) {
  const scored = data.leaderboard.filter((entrant) => entrant.score != null);
  const points = scored.filter((entrant) => entrant.cost_usd != null)
    .map((entrant, place) => ({ number: place + 1, entrant, cost: (1000 * entrant.cost_usd) / entrant.scored }));
  const unpriced = scored.filter((entrant) => entrant.cost_usd == null);
  const key = table([
    numberColumn("Point", (point) => String(point.number)),
    { head: "Model", kind: "name", cell: (point) => entrantName(point.entrant) },
    numberColumn("Scored", (point) => scoredOfPlanned(point.entrant)),
    numberColumn(scoreTitle(data.run.metric), (point) => score(point.entrant.score)),
    numberColumn("Cost of 1,000", (point) => dollars(point.cost)),
  ], points, "compact");
  return section("Quality against cost",
    "The score that ranks the run, with its 95% interval, against what the model's own calls cost. Customers and judges are left out.",
    points.some((point) => point.cost > 0)
      ? html("div", { class: "halves" }, costScatter(points), key)
      : empty("There is nothing to plot: no model with a score has a known cost above zero."),
    unpriced.length > 0 && footnote(`Cost unknown, for want of a price or a token count: ${unpriced.map(entrantText).join(", ")}.`));
}

function behaviourPage(data) {
  return [
    html("div", { class: "notices" }, standInNotice(data), unobservedNotice(data)),
    has(data, "logic") && executionGapSection(data),
    intensitySection(data),
    depthSection(data),
    costSection(data),
  ];
}
