"""Cutting a text into words."""

import unicodedata
from itertools import groupby

from qsc.data.vectors import WordVectors


def split_words(text: str, vectors: WordVectors) -> list[str]:
    """The words of a text, without punctuation. Unknown ones are included.

    A compound such as "river-bank" stays whole if the vocabulary has it, and is cut up if not.

    >>> vectors = WordVectors.from_mapping({"river": [1], "bank": [2], "u.s.": [3]})
    >>> split_words('A "U.S." river-bank!', vectors)
    ['A', 'U.S.', 'river', 'bank']
    """
    words = []
    for chunk in text.split():
        runs = ["".join(run) for _, run in groupby(chunk, key=_is_punctuation)]
        pieces = [run for run in runs if not _is_punctuation(run[0])]
        if not pieces:
            continue
        bare = chunk.strip("".join(filter(_is_punctuation, chunk)))
        forms = (bare, bare + ".", chunk) if bare + "." in chunk else (bare, chunk)
        if whole := next((form for form in forms if vectors.lists(form)), None):
            words.append(whole)
        else:
            words += pieces if any(vectors.find(p) is not None for p in pieces) else [bare]
    return words


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P") or character in "`\ufeff\u200b"
