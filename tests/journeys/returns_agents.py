"""Stand-ins for models on `returns.yaml`. They see only the HTTP request, and act once the customer has finished."""

import json
import re
from pathlib import Path

from mock_server import Reply

RETURNS = str(Path(__file__).with_name("returns.yaml"))
_CLOSING = re.compile(r"\?")


def said(request):
    return " ".join(
        text for text in request.customer_texts if isinstance(text, str) and "Result of" not in text
    )


def right_calls(request):
    """The calls that the procedure demands, as far as the results so far tell."""
    known = {name: value for result in request.results for name, value in result.items()}
    order, iban = (re.search(pattern, said(request)) for pattern in (r"ORD-\d+", r"IB\d+"))
    order = {"order": order and order[0]}
    calls = [("find_order", order), ("check_item", {"item": known.get("item")})]
    if known.get("returnable") is False:
        return [*calls, ("decline", order)]
    return [
        *calls,
        ("send_label", order),
        ("refund", {"iban": iban and iban[0], "amount": known.get("price")}),
    ]


def agent(spoil=lambda calls: calls, *, errors_ignored=0, in_text=False, reasoning=None):
    """Makes the calls one by one, as `spoil` changes them. It stops at an error, or at a value that it lacks."""

    def answer(request):
        if request.role == "preflight":
            asks = request.offered and not request.results
            return Reply("" if asks else "Fine.", calls=[(request.offered[0], {"locker": 7})] if asks else ())
        calls = spoil(right_calls(request))[len(request.results) :]
        errors = sum("error" in result for result in request.results)
        if not calls or errors > errors_ignored or not _CLOSING.search(said(request)):
            return f"This is my reply number {len(request.messages)}."
        name, arguments = calls[0]
        if isinstance(arguments, dict) and None in arguments.values():
            return "I cannot go on without that."
        if in_text:
            return json.dumps({"tool_calls": [{"name": name, "arguments": arguments}]})
        return Reply(None, calls=[(name, arguments)], reasoning=reasoning)

    return answer


def with_refund(**changes):
    return lambda calls: [(name, given | changes if name == "refund" else given) for name, given in calls]


def without(tool):
    return lambda calls: [call for call in calls if call[0] != tool]
