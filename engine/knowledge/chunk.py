"""The unit of knowledge: a catalogue row, an FAQ entry, or a section of an article."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Chunk:
    """The text need not repeat the title, so show both."""

    id: str  # faq.md#3 is the file's third entry, and faq.md#3.2 the second part of that entry
    title: str
    text: str

    @property
    def source(self) -> str:
        return self.id.rpartition("#")[0]
