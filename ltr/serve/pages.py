"""The pages: search, one question, and the API's reference. They work without JavaScript."""

import tomllib
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from ltr.data.limits import MAX_QUERY_CHARACTERS
from ltr.search.highlight import excerpt, pieces
from ltr.serve.reference import describe_api
from ltr.serve.schemas import MAX_DEPTH, Click, Name, QueryText, Result, Search
from ltr.serve.site import Site
from ltr.serve.snapshot import Snapshot

_HERE = Path(__file__).parent
_WORDING = tomllib.loads((_HERE / "wording.toml").read_text(encoding="utf-8"))
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_SMALLEST_PART = 0.005
_PARTS_SHOWN = 6


class PageSearch(Search):
    q: QueryText = ""


def add_pages(app: FastAPI, site: Site) -> None:
    app.mount("/static", StaticFiles(directory=_HERE / "static"))
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)

    @app.get("/", include_in_schema=False)
    async def search(request: Request, asked: Annotated[PageSearch, Query()]) -> Response:
        asked.explain = asked.highlight = True
        asked.log &= not _is_prefetch(request)
        return _page("search", request, site, asked=asked, found=await site.search(asked))

    @app.get("/click", include_in_schema=False)
    async def click(request: Request, id: Name, impression: Name = "") -> Response:
        """The redirect keeps the impression out of an address that a visitor may pass on."""
        if not _is_prefetch(request):
            await site.click(Click(impression_id=impression, question_id=id))
        return RedirectResponse(_link("question", request, impression=None), 303)

    @app.get("/question", include_in_schema=False)
    async def question(request: Request, id: Name, q: QueryText = "") -> Response:
        if (row := await site.workers.ask(Snapshot.question, id, q)) is None:
            raise HTTPException(404, "there is no such question")
        return _page("question", request, site, result=Result.model_validate(row))

    @app.get("/docs", include_in_schema=False)
    async def reference(request: Request) -> Response:
        return _page("reference", request, site, language="en", api=describe_api(app.openapi()))

    @app.get("/robots.txt", include_in_schema=False)
    async def robots() -> Response:
        """A crawler would click every result."""
        return Response("User-agent: *\nDisallow: /\n", media_type="text/plain")


def error_page(request: Request, site: Site, status: int, message: str) -> Response:
    page = _page("error", request, site, status=status, message=message)
    page.status_code = status
    return page


def _page(template: str, request: Request, site: Site, **content: Any) -> Response:
    content_language = site.workers.contents.language
    language = content.pop("language", None) or _language(request) or content_language
    # Links are relative, so that the site also works under a prefix behind a proxy.
    depth = request.scope["path"].removeprefix(request.scope.get("root_path", "")).count("/") - 1
    html = _TEMPLATES.get_template(f"{template}.html").render(
        content,
        contents=site.workers.contents,
        language=language,
        content_language=content_language,
        say=_WORDING[str(language)],
        given=request.query_params,
        root="../" * depth or "./",
        link=lambda path, **changes: _link(path, request, **changes),
    )
    return HTMLResponse(html)


def _language(request: Request) -> str | None:
    """The one asked for in the address, else the browser's first that the page has."""
    accepted = request.headers.get("accept-language", "").lower().split(",")
    wishes = [request.query_params.get("lang"), *(wish.strip()[:2] for wish in accepted)]
    return next((wish for wish in wishes if wish in _WORDING), None)


def _link(path: str, request: Request, **changes: object) -> str:
    """An address with this request's parameters, changed; None removes one."""
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
    return f"{path}?{urlencode([pair for pair in (*kept, *changes.items()) if pair[1]])}"


def _is_prefetch(request: Request) -> bool:
    return "prefetch" in request.headers.get("sec-purpose", "")


def _matched_spellings(result: Result) -> list[str]:
    """As the post spells them: the index's own forms, such as `requir`, would puzzle a visitor."""
    marks = (result.highlights or {}).items()
    spelt = [getattr(result, field)[a:b].lower() for field, some in marks for a, b in some]
    return list(dict.fromkeys(spelt)) or result.matched or []


def _largest_parts(contributions: dict[str, float]) -> list[tuple[str, float]]:
    parts = sorted(contributions.items(), key=lambda part: -abs(part[1]))[:_PARTS_SHOWN]
    return [part for part in parts if abs(part[1]) >= _SMALLEST_PART]


_TEMPLATES.globals.update(
    excerpt=excerpt,
    pieces=pieces,
    matched_spellings=_matched_spellings,
    largest_parts=_largest_parts,
    MAX_DEPTH=MAX_DEPTH,
    MAX_QUERY_CHARACTERS=MAX_QUERY_CHARACTERS,
)
