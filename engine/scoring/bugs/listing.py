"""The record that tells the views which grading counts, and which descriptions are one bug."""

from sagebench.engine.scoring.bugs.grading import Grading
from sagebench.engine.scoring.bugs.merging import Merging
from sagebench.engine.store.folder import RunFolder
from sagebench.engine.store.records import StoredAnswer, to_line
from sagebench.engine.store.writer import Writer, storing
from sagebench.engine.values import to_json

PURPOSE = "bug_list"


def store_bug_list(folder: RunFolder, grading: Grading, merging: Merging) -> None:
    """It goes among the answers, though no model wrote it. The latest replaces all earlier ones."""
    bugs = [
        # The commonest description comes first and gives the bug its id, since it is the least likely to change.
        {
            "title": bug.title,
            "descriptions": sorted(bug.descriptions, key=lambda d: (-bug.descriptions[d], d)),
        }
        for bug in merging.bugs
    ]
    listed = to_json({"grading": grading.id, "merged": merging.finished, "bugs": bugs})
    with storing(folder), folder.storage.writing():
        session = folder.manifest().sessions
        record = StoredAnswer(
            f"{PURPOSE}/{session}", session, PURPOSE, grading.model, None, None, answer=listed
        )
        Writer(folder).append_part("answers", to_line(record))
