"""A FastMCP server, with the kinds of schema that pydantic writes."""

from datetime import datetime
from typing import Any

from fastmcp import FastMCP
from pydantic import BaseModel, Field

server = FastMCP("notes")


class Note(BaseModel):
    key: str = Field(pattern=r"^a\-b$")
    at: datetime
    replies: list["Note"] = []


@server.tool
def save(note: Note, extra: dict[str, Any], count: int | None = None) -> dict[str, Any]:
    return {"year": note.at.year, "replies": len(note.replies), "extra": extra, "count": count}


@server.tool
def close(number: int) -> int:
    return number + 1


server.run(show_banner=False)
