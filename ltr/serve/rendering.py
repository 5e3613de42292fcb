"""Filling in the templates: the visitor's language, links, and answers as safe HTML."""

import html
import re
import tomllib
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlencode

import jinja2
import numpy as np
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from ltr.data.markup import BARE_URL
from ltr.data.tables.source import MAX_QUERY_CHARACTERS
from ltr.data.tables.values import category_paths
from ltr.search.highlight import Mark, Piece, excerpt, pieces
from ltr.serve.schemas import MAX_DEPTH, MAX_OFFSET, Result
from ltr.serve.site import Site
from ltr.serve.snapshot import levels_of

_HERE = Path(__file__).parent
_WORDING = {  # Templates read an attribute several times faster than a dictionary's item.
    language: SimpleNamespace(**words)
    for language, words in tomllib.loads((_HERE / "wording.toml").read_text("utf-8")).items()
}
_LANGUAGE_COOKIE = "ltr_language"
_COOKIE_SECONDS = 365 * 24 * 3600
_SMALLEST_PART = 0.005
_PARTS_SHOWN = 6
# Text of at most the first luminance has a contrast of 5 to 1 on the light page, and text of at
# least the second has it on the dark one.
_LIGHTEST_ON_LIGHT, _DARKEST_ON_DARK = 0.155, 0.29
_GAMMA = 2.2


def render(
    template: str, request: Request, site: Site, status: int = 200, **content: Any
) -> Response:
    contents, settings = site.workers.contents, site.settings
    language = content.pop("language", None) or _language(request) or contents.language
    path = path_of(request)
    embedded = path.startswith("/widget/")
    text = _TEMPLATES.get_template(f"{template}.html").render(
        content,
        contents=contents,
        settings=settings,
        language=language,
        say=_WORDING[language],
        given=request.query_params,
        embedded=embedded,
        # Links are relative, so that the site also works under a prefix behind a proxy.
        root="../" * (path.count("/") - 1) or "./",
        link=partial(link, request),
        # An address such as /faq/12 means the owner's site, which may not be this server.
        home=settings.origins[0] if settings.origins and not embedded else "",
    )
    page = HTMLResponse(text, status)
    if "remember" in request.query_params:  # Only the link that switches the language has this.
        page.set_cookie(_LANGUAGE_COOKIE, language, _COOKIE_SECONDS)
    return page


def path_of(request: Request) -> str:
    """The request's path, without any prefix under which the application is mounted."""
    return str(request.scope["path"]).removeprefix(request.scope.get("root_path", ""))


def link(request: Request, path: str, **changes: object) -> str:
    """An address with this request's parameters, changed; None removes one."""
    changes = {"remember": None, "impression_id": None} | changes
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
    return f"{path}?{urlencode([pair for pair in (*kept, *changes.items()) if pair[1]])}"


def colours(colour: str) -> str:
    """A style sheet with the site's colour, darkened or lightened until text in it is readable."""
    light = (np.array(list(bytes.fromhex(colour[1:]))) / 255) ** _GAMMA
    luminance = light @ [0.2126, 0.7152, 0.0722]
    darker = light * _LIGHTEST_ON_LIGHT / max(luminance, _LIGHTEST_ON_LIGHT)
    lighter = 1 - (1 - light) * (1 - _DARKEST_ON_DARK) / (1 - min(luminance, _DARKEST_ON_DARK))
    shades = np.rint(255 * np.array([darker, lighter]) ** (1 / _GAMMA)).astype(np.uint8)
    on_light, on_dark = (shade.tobytes().hex() for shade in shades)
    return f":root, .widget {{ --on-light: #{on_light}; --on-dark: #{on_dark}; }}\n"


def _language(request: Request) -> str | None:
    """The one in the address, else the one last switched to, else the browser's first."""
    accepted = request.headers.get("accept-language", "").lower().split(",")
    chosen = request.query_params.get("lang"), request.cookies.get(_LANGUAGE_COOKIE)
    wishes = [*chosen, *(wish.strip()[:2] for wish in accepted)]
    return next((wish for wish in wishes if wish in _WORDING), None)


def _marked(parts: list[Piece]) -> str:
    escaped = ((html.escape(text), is_match) for text, is_match in parts)
    return "".join(f"<mark>{text}</mark>" if is_match else text for text, is_match in escaped)


def _marks(result: Result, field: str) -> list[Mark]:
    return (result.highlights or {}).get(field, [])


def _excerpt(result: Result, field: str, length: int) -> Markup:
    return Markup(_marked(excerpt(getattr(result, field), _marks(result, field), length)))


def _linked(text: str, marks: list[Mark] | None = None) -> Markup:
    """Plain text as HTML, with its matches marked and its bare addresses as links."""
    parts, start, marks = [], 0, marks or []
    for found in BARE_URL.finditer(text):
        before, address = pieces(text, marks, start, found.start()), html.escape(found[0])
        parts.append(f'{_marked(before)}<a href="{address}" rel="nofollow">{address}</a>')
        start = found.end()
    return Markup("".join(parts) + _marked(pieces(text, marks, start)))


def _answer_html(result: Result, home: str) -> Markup:
    """`Result` has sanitised it, so `<a href="` can only be the start of a link."""
    return Markup(re.sub(r'<a href="(?=/(?![/\\]))', f'<a href="{home}', result.answer_html))


def _address(url: str, home: str) -> str:
    return home + url if url.startswith("/") else url


def _matched_spellings(result: Result) -> list[str]:
    """As the post spells them: the index's own forms, such as `requir`, would puzzle a visitor."""
    marks = (result.highlights or {}).items()
    spelt = [getattr(result, field)[a:b].lower() for field, some in marks for a, b in some]
    return list(dict.fromkeys(spelt)) or result.matched or []


def _largest_parts(contributions: dict[str, float]) -> list[tuple[str, float]]:
    parts = sorted(contributions.items(), key=lambda part: -abs(part[1]))[:_PARTS_SHOWN]
    return [part for part in parts if abs(part[1]) >= _SMALLEST_PART]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    address=_address,
    answer_html=_answer_html,
    excerpt=_excerpt,
    largest_parts=_largest_parts,
    linked=_linked,
    marks=_marks,
    matched_spellings=_matched_spellings,
    category_paths=category_paths,
    levels_of=levels_of,
    MAX_DEPTH=MAX_DEPTH,
    MAX_OFFSET=MAX_OFFSET,
    MAX_QUERY_CHARACTERS=MAX_QUERY_CHARACTERS,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
