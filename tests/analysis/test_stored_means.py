"""Dialogues are scored from means that are stored with each verdict. They must say what its turns say."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from run_builder import RunBuilder, turn

part = st.none() | st.floats(0, 1)
flag = st.none() | st.booleans()
scored_turn = st.fixed_dictionaries(
    {"classification": part, "path": part, "action": part, "grade": st.none() | st.floats(3, 9)}
    | {"format_error": st.booleans(), "undetermined": flag, "transition_error": flag}
)
weight = st.sampled_from([0, 0.3, 2])
SCORES = "avg(COLUMNS(['classification', 'path', 'action', 'logic', 'chat']))"


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(scored_turn, min_size=1, max_size=6), min_size=3, max_size=6), weight, weight, weight
)
@pytest.mark.slow
def test_under_any_weights_a_dialogue_has_the_means_of_its_turns(
    tmp_path_factory, dialogues, first, second, third
):
    run = RunBuilder(tmp_path_factory.mktemp("means") / "run")
    for case, turns in enumerate(dialogues):
        alike = [each | {"path": each["path"] and each["path"] / 2} for each in turns[:2]]
        run.dialogue("m", case, [turn(number, **each) for number, each in enumerate(turns + alike, 1)])
    weights = {"path": first, "action": second, "content_utility": third}
    from_turns = f"""
        SELECT
            {SCORES}, avg(classification - action) FILTER (NOT format_error) AS execution_gap,
            sum((NOT format_error)::INT) AS judged_turns, sum(undetermined::INT) AS undetermined_turns,
            count(transition_error) AS transitions, sum(transition_error::INT) AS transition_errors
        FROM internal.turn_scores GROUP BY dialogue_id ORDER BY dialogue_id"""
    expected = run.query(from_turns, weights=weights)
    found = run.query(
        f"SELECT {', '.join(expected[0])} FROM internal.outcomes ORDER BY dialogue_id", weights=weights
    )
    assert found == [pytest.approx(row, abs=1e-9) for row in expected]
