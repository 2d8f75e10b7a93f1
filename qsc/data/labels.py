"""One label, however it is spelt."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

# Spreadsheets turn 1 into 1.0 or 1.00E+00.
WHOLE_NUMBER = re.compile(r"(-?\d{1,18})(?:[.,]00?|(?:[.,]0+)?e\+?0+)?", re.I)


def label_key(label: str) -> str:
    """What the spellings of one label share. Use it to compare labels from different files.

    >>> label_key(" River. "), label_key("1.0")
    ('river', '1')
    """
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return _without_decimals(key.removesuffix(".") or key)


def merge_spellings(labels: Sequence[str], notes: list[str]) -> list[str]:
    """Each label in its commonest spelling; in a tie, the plainest."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in Counter(labels).items():
        groups[label_key(label)][label] = count
    merged: dict[str, str] = {}
    for key, counts in groups.items():
        _, _, commonest = max((count, label == key, label) for label, count in counts.items())
        name = _without_decimals(commonest)
        merged |= dict.fromkeys(counts, name)
        if others := [repr(label) for label in counts if label != name]:
            notes.append(f"The label {' or '.join(others)} is read as {name!r}.")
    return [merged[label] for label in labels]


def _without_decimals(value: str) -> str:
    return number[1] if (number := WHOLE_NUMBER.fullmatch(value)) else value
