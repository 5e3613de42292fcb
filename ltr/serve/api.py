"""The JSON routes. Their docstrings are their OpenAPI descriptions."""

from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel

from ltr.serve.schemas import (
    Click,
    Counted,
    Health,
    Problem,
    Rerank,
    Reranked,
    Results,
    Search,
    Suggest,
    Suggestions,
)
from ltr.serve.site import Site, is_a_visit
from ltr.serve.snapshot import Snapshot

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "A bad request, or one past a limit."},
    503: {"model": Problem, "description": "The workspace or the log cannot be used."},
}


def add_api(app: FastAPI, site: Site) -> None:
    @app.get("/api/search", response_model=Results, responses=_PROBLEMS)
    async def search(request: Request, asked: Annotated[Search, Query()]) -> Response:
        """Find questions, in the order of `ltr rank`. A live experiment mixes its models' lists."""
        asked.log &= is_a_visit(request)
        return _json(await site.search(asked))

    @app.get("/api/suggest", response_model=Suggestions, responses=_PROBLEMS)
    async def suggest(asked: Annotated[Suggest, Query()]) -> Response:
        """Complete a query with the collection's own words. Nothing is logged or learnt."""
        return _json(Suggestions(suggestions=await site.workers.ask(Snapshot.suggest, asked)))

    @app.post("/api/click", responses=_PROBLEMS)
    async def click(click: Click) -> Counted:
        """Log a click on a search's result. Once answered, it survives a kill of the server."""
        counted = await site.click(click)
        if counted is None:
            raise HTTPException(503, "the log cannot be written; send the click again later")
        return Counted(counted=counted)

    @app.post("/api/rerank", response_model=Reranked, responses=_PROBLEMS)
    async def rerank(request: Rerank) -> Response:
        """Reorder another engine's candidates, as `ltr rank --candidates` does. Not logged."""
        return _json(await site.rerank(request))

    @app.get("/api/health")
    async def health() -> Health:
        """Say what is being served. It answers even while searches queue."""
        return site.health()


def _json(answer: BaseModel) -> Response:
    """Given the model itself, FastAPI would validate every result a second time."""
    return Response(answer.model_dump_json(), media_type="application/json")
