"""The unit of knowledge: a catalogue row, an FAQ entry, or a section of an article."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Chunk:
    """The text need not repeat the title, so show both."""

    id: str  # the file, '#', and the entry's place in it: faq.md#3, or faq.md#3.2 for a long entry's second part
    title: str
    text: str

    @property
    def source(self) -> str:
        return self.id.rpartition("#")[0]
