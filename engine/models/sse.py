"""Server-sent events, as model servers and bots stream them."""

from collections.abc import Iterator


def server_sent_events(body: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and data of each event, without OpenAI's closing `[DONE]`. Spaces in the data are kept."""
    name, lines = "message", list[bytes]()
    for line in (*body.splitlines(), b""):
        key, _, value = line.partition(b":")
        if key == b"event":
            name = value.strip().decode(errors="replace")
        elif key == b"data" and value.strip() != b"[DONE]":
            lines.append(value.removeprefix(b" "))
        elif not line:
            if lines:
                yield name, b"\n".join(lines)
            name, lines = "message", []
