"""The routes that give HTML: the pages, which work without JavaScript, and the widget's parts."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from ltr.serve.rendering import colours, link, path_of, render
from ltr.serve.schemas import Draft, Listing, Name, PageSearch, QueryText, Result, Similar
from ltr.serve.site import Site, is_a_visit
from ltr.serve.snapshot import Snapshot

_STATIC = Path(__file__).parent / "static"
_SEARCH_TEMPLATES = {"/": "search", "/widget/results": "results"}
_RELATED = Listing(depth=5)
_SECONDS_FOR_A_CLICK = 1  # A visitor waits no longer for the log.


def add_pages(app: FastAPI, site: Site) -> None:
    pages = APIRouter(include_in_schema=False)

    async def search(template: str, request: Request, asked: PageSearch) -> Response:
        asked.highlight = True
        asked.explain |= site.settings.scores
        asked.log &= is_a_visit(request)
        found = await site.search(asked)
        return render(template, request, site, asked=asked, found=found, mistake=None)

    async def log_click(request: Request, id: str, impression: str) -> None:
        if is_a_visit(request):
            await site.click(impression, id, _SECONDS_FOR_A_CLICK)

    @pages.get("/")
    async def search_page(request: Request, asked: Annotated[PageSearch, Query()]) -> Response:
        """The ETag holds the impression's id. A reload sends it back, and so is no new search."""
        cached = request.headers.get("if-none-match", "").removeprefix("W/").strip('"')
        asked.impression_id = cached or asked.impression_id
        page = await search("search", request, asked)
        if asked.log and asked.q:
            page.headers["etag"] = f'W/"{asked.impression_id}"'
        return page

    @pages.get("/question")
    async def question_page(request: Request, id: Name, q: QueryText = "") -> Response:
        result = Result(**await site.workers.ask(Snapshot.question, id, q))
        related = Similar(**await site.workers.ask(Snapshot.related, id, _RELATED))
        return render("question", request, site, result=result, related=related.results)

    @pages.get("/click")
    async def click(request: Request, id: Name, impression: Name = "") -> Response:
        """The redirect keeps the impression out of an address that a visitor may pass on."""
        await log_click(request, id, impression)
        return RedirectResponse(link(request, "question", impression=None), 303)

    @pages.post("/click", status_code=204)
    async def beacon(request: Request, id: Name, impression: Name = "") -> None:
        """A link to the site's own page reports its click here."""
        await log_click(request, id, impression)

    @pages.get("/widget.js")
    async def widget() -> Response:
        return FileResponse(_STATIC / "widget.js", media_type="text/javascript")

    @pages.get("/widget/box")
    async def widget_box(request: Request) -> Response:
        return render("widget", request, site)

    @pages.get("/widget/results")
    async def widget_results(request: Request, asked: Annotated[PageSearch, Query()]) -> Response:
        return await search("results", request, asked)

    @pages.get("/widget/question")
    async def widget_question(
        request: Request, id: Name, q: QueryText = "", impression: Name = ""
    ) -> Response:
        await log_click(request, id, impression)
        result = Result(**await site.workers.ask(Snapshot.question, id, q))
        return render("answers", request, site, result=result)

    @pages.post("/widget/similar")
    async def widget_similar(request: Request, draft: Draft) -> Response:
        return render("similar", request, site, found=Similar(**await site.similar(draft)))

    @pages.get("/colours.css")
    async def site_colours() -> Response:
        return Response(colours(site.settings.colour), media_type="text/css")

    @pages.get("/docs")
    async def reference(request: Request) -> Response:
        return render("reference", request, site, language="en", api=app.openapi())

    @pages.get("/robots.txt")
    async def robots() -> Response:
        """A crawler would click every result."""
        return Response("User-agent: *\nDisallow: /\n", media_type="text/plain")

    app.include_router(pages)
    app.mount("/static", StaticFiles(directory=_STATIC))


def error_page(request: Request, site: Site, status: int, error: Exception) -> Response:
    """A mistake in a search is explained beside its form, which keeps what was typed."""
    template = _SEARCH_TEMPLATES.get(path_of(request))
    if template and isinstance(error, RequestValidationError):
        first = error.errors()[0]
        mistake = first["type"] if first["type"] in ("date", "order") else first["loc"][1]
        return render(template, request, site, status, mistake=mistake)
    return render("error", request, site, status, code=status)
