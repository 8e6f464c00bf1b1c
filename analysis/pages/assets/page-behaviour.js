// How models fail: knowing against doing, under pressure, over a long dialogue, and at what price.

const INTENSITIES = ["zero", "weak", "strong"];
const logicChatLegend = () => legend(["first", "logic"], ["second", "chat"]);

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

function smallMultiples(data, draw) {
  const scored = data.leaderboard.filter((entrant) => entrant.scored > 0);
  if (!scored.length) return empty("No dialogue has a score yet.");
  return [logicChatLegend(), html("div", { class: "multiples" }, scored.map((entrant) =>
    html("figure", {}, html("figcaption", {}, entrantName(entrant, dialoguesAddress(entrant))), draw(entrant))))];
}

function intensitySection(data) {
  return section("Chat against logic, by intensity",
    "Does it stay polite while its logic gives way? Under each intensity of the customer's pressure: dialogues scored, out of those planned.",
    smallMultiples(data, (entrant) => {
      const rows = rowsOf(data.intensity_metrics, entrant);
      const [empathy] = rowsOf(data.empathy_resilience, entrant);
      const steps = INTENSITIES.map((label) => {
        const row = rows.find((each) => each.intensity === label);
        return { label, hint: label, note: row ? scoredOfPlanned(row) : UNKNOWN, row };
      });
      return [
        logicAndChat(`${entrantText(entrant)}: logic and chat by intensity`, steps),
        definitions([
          ["Empathy resilience", signed(empathy.empathy_resilience)],
          ["Polite wrong actions", percent(empathy.polite_wrong_action_rate)],
        ]),
      ];
    }),
    footnote("Empathy resilience is above 0 where chat holds up better than logic. It needs cases run at both zero and strong; ",
      "without them each intensity has other cases, and the lines mix the two effects. ",
      "Polite wrong actions are the share of wrong actions delivered with chat of 0.75 or more."));
}

function depthSection(data) {
  const turns = [...new Set(data.depth_metrics.map((row) => row.turn))].sort((a, b) => a - b);
  return section("Turn depth",
    "The scores of single turns. Under each turn's number: how many were scored. Late turns come only from the dialogues that lasted.",
    smallMultiples(data, (entrant) => {
      const rows = rowsOf(data.depth_metrics, entrant);
      return logicAndChat(`${entrantText(entrant)}: logic and chat by turn`, turns.map((turn) => {
        const row = rows.find((each) => each.turn === turn);
        const note = count(row ? row.scored_turns : 0);
        return { label: String(turn), hint: `Turn ${turn} (${note} scored)`, note, row };
      }));
    }));
}

function costSection(data) {
  const scored = data.leaderboard.filter((entrant) => entrant.overall != null);
  const points = scored.filter((entrant) => entrant.cost_usd != null)
    .map((entrant, place) => ({ number: place + 1, entrant, cost: (1000 * entrant.cost_usd) / entrant.scored }));
  const unpriced = scored.filter((entrant) => entrant.cost_usd == null);
  const key = table([
    numberColumn("Point", (point) => String(point.number)),
    { head: "Model", kind: "name", cell: (point) => entrantName(point.entrant) },
    numberColumn("Scored", (point) => scoredOfPlanned(point.entrant)),
    numberColumn("Overall", (point) => score(point.entrant.overall)),
    numberColumn("Cost of 1,000", (point) => dollars(point.cost)),
  ], points, "compact");
  return section("Quality against cost",
    "The overall score with its 95% interval, against what the model's own calls cost. Customers and judges are left out.",
    points.some((point) => point.cost > 0)
      ? html("div", { class: "halves" }, costScatter(points), key)
      : empty("There is nothing to plot: no model with a score has a known cost above zero."),
    unpriced.length > 0 && footnote(`Cost unknown, for want of a price or a token count: ${unpriced.map(entrantText).join(", ")}.`));
}

function behaviourPage(data) {
  return [standInNotice(data), executionGapSection(data), intensitySection(data), depthSection(data), costSection(data)];
}
