import pytest

from sagebench import InputError
from sagebench.engine.files.document import Document, parse_document
from sagebench.engine.procedure.check import checked_scenario
from sagebench.engine.procedure.rules import walk


def scenario_of(text):
    return checked_scenario(parse_document(text, "shop.yaml"))


@pytest.mark.parametrize(
    "capabilities",
    [
        "{track_order: Find a {parcel}, 退货: }",
        "[{track_order: Find a {parcel}}, 退货]",
    ],
)
def test_capabilities_become_a_graph_that_a_run_can_store(capabilities):
    scenario = scenario_of(
        f"id: shop\ncapabilities: {capabilities}".replace("Find a {parcel}", "'Find a {parcel}'")
    )
    assert scenario.graphless and list(scenario.intents) == list(scenario.actions) == ["track_order", "退货"]
    assert walk(scenario, {"goal": "退货"}).action == "退货"
    assert all(
        phrase.endswith("Find a {parcel}.") for phrase in scenario.fields["goal"].phrases["track_order"]
    )
    assert checked_scenario(Document("stored", dict(scenario.source))) == scenario


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("capabilities: []", "shop.yaml:2: capabilities"),
        ("capabilities:\n  Track: a\n  track: b", "shop.yaml:4: the name 'track' is already taken"),
        ("capabilities: [a]\nstart: a", "shop.yaml:3: 'capabilities' stands in for a graph"),
        ("capabilities: [[a]]", "each entry must be a name"),
    ],
)
def test_bad_capabilities_are_named(text, expected):
    with pytest.raises(InputError, match=expected):
        scenario_of(f"id: shop\n{text}")
