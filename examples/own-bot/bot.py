"""A small rental-desk bot that answers in plain text. It has one planted fault, which the tutorial finds.

Usage: python bot.py [PORT]
"""

import sys
from uuid import uuid4

from aiohttp import web

conversations: dict[str, dict] = {}


def decide(said: str, rental: dict) -> str:
    if "new rental" in said:
        if rental["bikes_in_stock"] == 0:
            return "Every bike is out, but I can offer you a place on our waiting list."
        if "electric" in said:
            return "Lovely. For that one we take a deposit."
        return "Lovely. I will reserve the bike for you." if "city" in said else "Which kind would you like?"
    if "return" in said:
        if "damaged" not in said:
            return "Is it in good shape?"
        if "not damaged" not in said:
            return "I am sorry to hear that. I will book an inspection."
        if rental["days_late"] == 0:
            return "Thank you. I will close your rental."
        return (
            "I have to charge a late fee." if rental["days_late"] <= 3 else "I will pass this to our manager."
        )
    if "cancellation" in said:
        if rental["hours_before_pickup"] >= 48:  # the planted fault: the procedure says 24
            return "Of course. You will get a refund."
        if rental["hours_before_pickup"] >= 2:
            return "Of course. I will give you a voucher."
        return "I am sorry, I have to decline this so close to the pickup."
    return "What can I do for you?"


async def open_conversation(request: web.Request) -> web.Response:
    key = uuid4().hex
    conversations[key] = {"rental": (await request.json())["rental"], "said": ""}
    return web.json_response({"id": key})


async def answer(request: web.Request) -> web.Response:
    conversation = conversations[request.match_info["id"]]
    conversation["said"] += " " + (await request.json())["text"].lower()
    return web.json_response({"answer": {"text": decide(conversation["said"], conversation["rental"])}})


async def close_conversation(request: web.Request) -> web.Response:
    del conversations[request.match_info["id"]]
    return web.Response(status=204)


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/conversations", open_conversation)
    app.router.add_post("/conversations/{id}/messages", answer)
    app.router.add_delete("/conversations/{id}", close_conversation)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 8800)
