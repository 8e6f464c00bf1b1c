"""What a service agent is given from the company's knowledge."""

from sagebench.engine.knowledge.index import Index
from sagebench.engine.templates import Templates

RECENT_MESSAGES = 3  # a follow-up question seldom names its subject again


class Retrieval:
    """For one dialogue. It searches by the customer's words, and knows nothing of the case's own chunk."""

    def __init__(self, index: Index, count: int, templates: Templates) -> None:
        self._index = index
        self._count = count
        self._templates = templates
        self._said: list[str] = []

    def for_message(self, text: str) -> str:
        """What is to follow the system prompt in this turn."""
        self._said.append(text)
        chunks = self._index.search(" ".join(self._said[-RECENT_MESSAGES:]), self._count)
        return "\n\n" + self._templates.render("knowledge", pieces=chunks)
