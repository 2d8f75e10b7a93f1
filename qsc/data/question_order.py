"""Answers to two yes-or-no questions that were asked in both orders."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qsc.data.sheets import Sheet, TableLike, open_sheet
from qsc.data.tables import plain_name
from qsc.maths.arrays import Array
from qsc.maths.checks import InputError

_CELLS = {"yy": "yes ?yes", "yn": "yes ?no", "ny": "no ?yes", "nn": "no ?no"}
_ROLES = {
    "study": "study|experiment|survey|poll",
    "first": "first|first question|question ?1|asked first|order",
    "second": "second|second question|question ?2|asked second",
    "n": "n|count|total|respondents|frequency",
    "first answer": "first (answer|response)|(answer|response) ?(1|first)",
    "second answer": "second (answer|response)|(answer|response) ?(2|second)",
    **{f"n {cell}": f"((n|count) ?)?({cell}|{long})" for cell, long in _CELLS.items()},
    **{f"p {cell}": f"p ?({cell}|{long})" for cell, long in _CELLS.items()},
}
_ANSWERS = {"yes": 0, "y": 0, "1": 0, "true": 0, "no": 1, "n": 1, "0": 1, "false": 1}
_ROUNDING = 0.02


class Study(NamedTuple):
    """`counts[order, a, b]` answered a to the question asked first and b to the other; 0 is yes.

    In order 0 the `questions` came as listed.
    """

    name: str
    questions: tuple[str, str]
    counts: Array


def read_studies(source: TableLike) -> tuple[list[Study], list[str]]:
    """The studies, and notes on how the table was read."""
    with open_sheet(source, _ROLES) as sheet:
        firsts, questions = sheet.codes(sheet.need("first"))
        counts, column = _counts(sheet, firsts, questions), sheet.find("study")
        studies, names = (0 * firsts, [""]) if column is None else sheet.codes(column)
        return list(_studies(sheet, studies, names, firsts, questions, counts)), sheet.notes


def _studies(
    sheet: Sheet,
    studies: Array,
    names: list[str],
    firsts: Array,
    questions: list[str],
    counts: Array,
) -> Iterator[Study]:
    column, folded = sheet.find("second"), np.array([name.casefold() for name in questions])
    for number, name in enumerate(names):
        own = studies == number
        asked = list(dict.fromkeys(firsts[own].tolist()))
        pair, title = (
            tuple(questions[index] for index in asked),
            f"study {name!r}" if name else "it",
        )
        if len(asked) != 2:
            raise InputError(
                f"{title} needs each of two questions asked first; it has {', '.join(pair[:5])}"
            )
        if column is not None:
            seconds, spelt = sheet.codes(column)
            others = folded[np.where(firsts == asked[0], asked[1], asked[0])]
            wrong = np.array([each.casefold() for each in spelt])[seconds] != others
            sheet.refuse(own & wrong, f"must ask both {pair[0]} and {pair[1]}")
        tables = np.array([counts[own & (firsts == first)].sum(axis=0) for first in asked])
        if not tables.sum(axis=1).all():
            raise InputError(f"{title} has no respondent in one of its orders")
        yield Study(name or " and ".join(pair), (pair[0], pair[1]), tables.reshape(2, 2, 2))


def _counts(sheet: Sheet, firsts: Array, questions: list[str]) -> Array:
    """Each row's respondents, as (rows, yy yn ny nn)."""
    total = sheet.find("n")
    for kind in "np":
        if sheet.find(f"{kind} yy") is not None:
            cells = np.column_stack([sheet.numbers(sheet.need(f"{kind} {c}")) for c in _CELLS])
            sheet.refuse((cells < 0).any(axis=1), "has a negative number")
            return _from_counts(sheet, cells, total) if kind == "n" else _from_shares(sheet, cells)
    if sheet.find("first answer") is not None:
        first, second = (_answers(sheet, sheet.need(f"{n} answer")) for n in ("first", "second"))
    elif len(questions) == 2 and (named := _question_columns(sheet, questions)):
        a, b = (_answers(sheet, column) for column in named)
        first, second = np.where(firsts == 0, [a, b], [b, a])
        questions[:] = [
            name[: len(sheet.names[at])] for name, at in zip(questions, named, strict=True)
        ]
    else:
        raise InputError(
            "it needs the columns n_yy, n_yn, n_ny and n_nn; or first_answer and second_answer; "
            "or one column of answers named for each question"
        )
    weights = np.ones(len(first)) if total is None else _whole(sheet, sheet.numbers(total)[:, None])
    return np.eye(4)[2 * first + second] * weights.reshape(-1, 1)


def _question_columns(sheet: Sheet, orders: list[str]) -> list[int]:
    """For each order, the column of its first question. An order may spell both, as AB does."""
    names = [name.replace(" ", "") for name in sheet.names]
    found = [
        {i for i, name in enumerate(names) for other in ("", *names) if name + other == order}
        for order in (plain_name(each).replace(" ", "") for each in orders)
    ]
    return [each.pop() for each in found] if all(len(each) == 1 for each in found) else []


def _from_counts(sheet: Sheet, cells: Array, total: int | None) -> Array:
    _whole(sheet, cells)
    if total is not None:
        sizes = sheet.numbers(total)
        off = np.abs(cells.sum(axis=1) - sizes) > np.maximum(2, _ROUNDING * sizes)
        sheet.refuse(off, "has counts that do not add up to its n")
    return cells


def _from_shares(sheet: Sheet, cells: Array) -> Array:
    sums = cells.sum(axis=1)
    off = np.minimum(np.abs(sums - 1), np.abs(sums / 100 - 1)) > _ROUNDING
    sheet.refuse(off, "has proportions that do not add up to 1, or to 100")
    return cells / sums[:, None] * _whole(sheet, sheet.numbers(sheet.need("n"))[:, None])


def _whole(sheet: Sheet, counts: Array) -> Array:
    bad = (counts < 0) | (counts != np.round(counts))
    sheet.refuse(bad.any(axis=1), "has a count that is no whole number. Name proportions p_yy")
    return counts


def _answers(sheet: Sheet, column: int) -> Array:
    codes, names = sheet.codes(column)
    answers = np.array([_ANSWERS.get(name.casefold(), -1) for name in names])[codes]
    sheet.refuse(answers < 0, "has an answer other than yes or no, 1 or 0")
    return answers
