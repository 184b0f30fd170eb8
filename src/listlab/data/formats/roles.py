"""Which column of a user's table fills which role, going by the words of its name.

A column is taken where that is beyond doubt. Where a name only suggests a role that is unfilled,
the run stops, since passing it over could merge lists, reverse them or count dislikes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from listlab.data.formats.cells import Found, shown
from listlab.data.formats.header import Question, Wanted, missing, quoted, words
from listlab.errors import UserError

_ID = r"( ?(id|name|uri|url|key|no|number|code|uuid|guid|hash|email|idx))?"
_OWNER = "user|owner|creator|customer|curator|reviewer|visitor"
_THING = "item|track|song|movie|film|book|product|article|video|game|business|recipe"
_EVENT = "added|created|played|listened|watched|rated|purchased|viewed|clicked|saved"
_NOT_AN_EVENT = "release|publi|birth|duration|signature|zone|length|play ?time|run ?time|total"
_NOT_A_VERDICT = "average|avg|mean|imdb|record|popularity|content|count|num"
# For each role: the names that are beyond doubt, and those that suggest it.
_NAMES = {
    "user": (
        rf"((play)?list )?({_OWNER}){_ID}|uid|created by",
        rf"(.* )?({_OWNER}|member|account|client|profile|person|listener|buyer|shopper|login){_ID}",
    ),
    "list": (
        rf"(play)?list{_ID}|(session|basket) ?id",
        rf"(.* )?(\w*list|session|basket|cart|\w*shel(f|ves)|collection|board|mix){_ID}"
        r"|order ?id|pid",
    ),
    "item": (
        rf"item|({_THING}) ?id",
        rf"(.* )?({_THING}){_ID}|(.* )?(uri|url|id|sku|asin|isrc|isbn ?(13)?|title|name)",
    ),
    "position": (
        r"((play)?list |item )?(position|pos|rank)",
        r"(.* )?(position|pos|rank(ing)?|order|ordinal|seq(uence)?|step)( no| number| index)?|#",
    ),
    "time": (
        rf"((utc|unix|event) ?)?(time( ?stamp)?|date( ?time)?)( utc| ms)?|ts|clock|time of day"
        rf"|({_EVENT}) ?(at|on|date|time)|added|created|(date|time) ?({_EVENT})",
        rf"(?!.*({_NOT_AN_EVENT}))(.*(time|(?<!up)(?<!candi)date).*|.*\b(at|ts|when|{_EVENT} on))",
    ),
    "rating": (
        r"(my |your |user |star )?ratings?|stars|overall|label|(is )?liked?",
        rf"(?!.*({_NOT_A_VERDICT}))(.* )?(rating|stars|score|vote|label|thumbs?( up)?|feedback)",
    ),
    "title": (rf"(({_THING}) ?)?title|({_THING})( ?name)?", ""),
    "list_title": (r"(play)?list( ?(title|name))?", ""),
}
_STAKES = {"user": "owner", "list": "list", "position": "order", "time": "order"}


def is_sure(role: str, name: str) -> bool:
    return bool(re.fullmatch(_NAMES[role][0], words(name)))


def _suggests(role: str, name: str) -> bool:
    return bool(name.strip() and re.fullmatch(_NAMES[role][1], words(name)))


def _best(role: str, names: list[str]) -> list[str]:
    """Of several sure names: the role's own, or else the id of a thing that has a name too."""
    own = [name for name in names if words(name) == role.replace("_", " ")]
    if len({re.sub(f"{_ID}$", "", words(name)) for name in names}) == 1:
        return own or [name for name in names if words(name).endswith(("id", "uri"))] or names
    return own or names


def sure_column(role: str, names: list[str]) -> list[str]:
    """The one name that fills the role beyond doubt, or none."""
    sure = _best(role, [name for name in names if is_sure(role, name)])
    return sure if len(sure) == 1 else []


def _likeliest_item(names: list[str], header: Sequence[str]) -> list[str]:
    """An id before a name, which with the artist or the year makes one."""
    others = r"artist|album|author|added|image|preview|user|list|session|cover"
    names = [name for name in names if not re.search(others, words(name))]
    if ids := [name for name in names if re.search(r"(id|uri|url|sku|asin)$", words(name))]:
        return ids[:1]
    more = [name for name in header if re.fullmatch(r"artists?( names?( s)?)?|year", words(name))]
    return more[:1] + names[:1] if names else []


def _ask(table: object, role: str, names: list[str], header: Sequence[str]) -> NoReturn:
    names = sorted(names, key=lambda name: name.endswith("s"))  # a plural is less likely
    line = " or ".join(f"`columns: {{{role}: {quoted(name)}}}`" for name in names)
    if role == "time" and len(names) == 2:
        line += f", or [{quoted(names[0])}, {quoted(names[1])}] for a date and a clock"
    raise Question(
        f"{table} has {' and '.join(map(shown, names))}, which may give the "
        f"{_STAKES.get(role, role)}; set {line} to read it so, or `columns: {{{role}: null}}` if "
        "there is none.",
        {"columns": {role: names[0]}},
        header,
    )


@dataclass(frozen=True)
class Roles(Wanted):
    """`open` holds the roles that the config leaves to be found, in the order to settle them."""

    open: tuple[str, ...] = ()
    # Whether it matters which column is the rating, and not only whether there is one.
    reads_ratings: bool = False
    # The config line that names the item's column, with a place for that.
    item_line: str = "columns: {{item: {}}}"

    def score(self, header: Sequence[str]) -> int:
        sure = [role for role in self.open if any(is_sure(role, name) for name in header)]
        lacks_item = "item" in self.open and "item" not in sure
        return 0 if lacks_item or not super().score(header) else 1 + len(sure)

    def _no_item(self, table: object, header: Sequence[str], free: list[str]) -> Question:
        likely = _likeliest_item([name for name in free if _suggests("item", name)], header)
        value = ", ".join(map(quoted, likely)) or "..."
        line = self.item_line.format(f"[{value}]" if len(likely) > 1 else value)
        fix = f"name it with `{line}`"
        if not any(re.search(r"[^\W\d]", name) for name in header):
            fix = "if that is a row, set `header: false` and give `columns` by number"
        answer = {"columns": {"item": likely if len(likely) > 1 else likely[0]}} if likely else {}
        return Question(f"{missing(table, header, 'item')}; {fix}.", answer, header)

    def find(self, table: object, header: Sequence[str]) -> Found:
        places = super().find(table, header).places
        for role in self.open:
            # A feature may be the title too, but no column fills two roles.
            taken = [
                at
                for key, ats in places.items()
                for at in ats
                if ":" not in key or "title" not in role
            ]
            free = [name for at, name in enumerate(header) if at not in taken]
            sure = _best(role, [name for name in free if is_sure(role, name)])
            names = sure or [name for name in free if _suggests(role, name)]
            if len({words(name) for name in sure}) < len(sure):
                raise UserError(
                    f"{table} has {len(sure)} columns named {shown(sure[0])}; keep one."
                )
            is_settled = len(sure) == 1
            if role == "position" and is_settled and words(sure[0]) == "rank":
                # Beside a time, it may as well be a chart's rank.
                is_settled = "time" not in places and not any(is_sure("time", one) for one in free)
            if is_settled or (names and role in ("title", "list_title")):
                places[role] = (header.index(names[0]),)
            elif role == "item":
                raise self._no_item(table, header, free)
            elif role == "rating" and names and not self.reads_ratings:
                places[role] = (header.index(names[0]),)
            elif names and not (role == "time" and "position" in places):
                _ask(table, role, names, header)
        return Found(header, places)
