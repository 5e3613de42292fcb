"""The JSON routes. Their docstrings are their OpenAPI descriptions."""

from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, HTTPException, Path, Query, Request, Response

from ltr.serve import schemas
from ltr.serve.site import Site, is_a_visit
from ltr.serve.snapshot import Row, Snapshot

_Id = Annotated[schemas.Name, Path(description="The question's id.", examples=["q116"])]
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Problem, "description": "A bad request, or one past a limit."},
    503: {"model": schemas.Problem, "description": "The workspace or the log cannot be used."},
}


def add_api(app: FastAPI, site: Site) -> None:
    api = APIRouter(responses=PROBLEMS)

    @api.get("/api/search", response_model=schemas.Results)
    async def search(request: Request, asked: Annotated[schemas.Search, Query()]) -> Response:
        """Find questions, in the order of `ltr rank`. A live experiment mixes its models' lists."""
        asked.log &= is_a_visit(request)
        found = await site.search(asked)
        return Response(found.model_dump_json(), media_type="application/json")

    @api.get("/api/suggest", response_model=schemas.Suggestions)
    async def suggest(asked: Annotated[schemas.Suggest, Query()]) -> Row:
        """Complete a query with the collection's own words. Nothing is logged or learnt."""
        return {"suggestions": await site.workers.ask(Snapshot.suggest, asked)}

    @api.post("/api/click")
    async def click(click: schemas.Click) -> schemas.Counted:
        """Log a click on a search's result. Once answered, it survives a kill of the server."""
        counted = await site.click(click.impression_id, click.question_id)
        if counted is None:
            raise HTTPException(503, "the log cannot be written; send the click again later")
        return schemas.Counted(counted=counted)

    @api.post("/api/rerank", response_model=schemas.Reranked)
    async def rerank(request: schemas.Rerank) -> Row:
        """Reorder another engine's candidates, as `ltr rank --candidates` does. Not logged."""
        return await site.workers.ask(Snapshot.rerank, request, is_slow=request.is_slow)

    @api.post("/api/similar", response_model=schemas.Similar)
    async def similar(draft: schemas.Draft) -> Row:
        """Find questions like a draft. It has no operators, is not corrected, and is not logged."""
        return await site.similar(draft)

    # An id may hold slashes, so the longer path must come first.
    @api.get("/api/questions/{id:path}/similar", response_model=schemas.Similar)
    async def related(id: _Id, asked: Annotated[schemas.Listing, Query()]) -> Row:
        """Find questions like this one, which is itself left out. Not logged."""
        return await site.workers.ask(Snapshot.related, id, asked)

    @api.get("/api/questions/{id:path}", response_model=schemas.Question)
    async def question(id: _Id) -> Row:
        """Give one question, with all of its answers."""
        return await site.workers.ask(Snapshot.question, id)

    app.include_router(api)

    @app.get("/api/health")
    async def health() -> schemas.Health:
        """Say what is being served. It answers even while searches queue."""
        return await site.health()
