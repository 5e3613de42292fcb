"""`site.toml`: what an owner says about their site. It is read again whenever it changes."""

import logging
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, AnyHttpUrl, BeforeValidator, Field, ValidationError

from ltr.data.markup import safe_url
from ltr.errors import InputError

FILE_NAME = "site.toml"
_notes = logging.getLogger("ltr.serve")


def _colour(text: str) -> str:
    if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", text):
        raise ValueError('write it as "#1f5fbf"')
    return text if len(text) == 7 else re.sub(r"\w", r"\g<0>\g<0>", text)


def _contact(text: str) -> str:
    if text and not (safe_url(text) or re.fullmatch(r"(mailto|tel):\S+", text)):
        raise ValueError("it must start with https://, http://, /, mailto: or tel:")
    return text


def _host(text: str) -> str:
    """As a browser sends it: in lower case, and with Japanese names in their ASCII form."""
    name = text.strip("[]") if text.count(":") > 1 else text
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}", name):
        raise ValueError('give a name alone, such as "search.example.jp", without a port or a *')
    return name.encode("idna").decode().lower().rstrip(".")


def _origin(text: str) -> str:
    """As a browser sends it: without a default port, and with the host as in `_host`."""
    if not re.fullmatch(r"https?://[^/?#@*\s]+/*", text, re.IGNORECASE):
        raise ValueError('give an address without a path, such as "https://www.example.jp"')
    return str(pydantic.TypeAdapter(AnyHttpUrl).validate_python(text)).rstrip("/")


# One value may be written without the brackets of a list.
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_Text = Annotated[str, Field(min_length=1)]


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True
    )


class Pin(_Table):
    """`questions` go first when a query holds every word of any one of `words`."""

    words: Annotated[tuple[_Text, ...], _AS_LIST, Field(min_length=1)]
    questions: Annotated[tuple[_Text, ...], _AS_LIST, Field(min_length=1)]


class Settings(_Table):
    name: str = ""
    colour: Annotated[str, AfterValidator(_colour)] = Field(
        default="#1f5fbf", validation_alias=pydantic.AliasChoices("colour", "color")
    )
    contact: Annotated[str, AfterValidator(_contact)] = ""
    origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], _AS_LIST] = ()
    hosts: Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], _AS_LIST] = ()
    scores: bool = False
    pinned: Annotated[tuple[Pin, ...], _AS_LIST] = ()


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the name after --site") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: this is not valid TOML in UTF-8: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {_mistake(error.errors()[0])}") from error


def _mistake(error: Any) -> str:
    place = " ".join(part if isinstance(part, str) else f"#{part + 1}" for part in error["loc"])
    if error["type"] != "extra_forbidden":
        value = "" if error["type"] == "missing" else f" is {error['input']!r}"
        return f"{place}{value}: {error['msg'].removeprefix('Value error, ')}"
    return (
        f"{place} is not a setting; use {', '.join(Settings.model_fields)}. A [[pinned]] has only "
        "words and questions; for any other, move it above the first [[pinned]]"
    )


class SettingsFile:
    """If the last edit `is_refused`, the earlier settings stay in use."""

    def __init__(self, path: Path, *, required: bool) -> None:
        self.path, self._stamp, self.is_refused = path, _stamp(path), False
        self.settings = read_settings(path) if required or self._stamp else Settings()

    def current(self) -> Settings:
        """The settings, which are read again if the file has changed."""
        if self._stamp != (stamp := _stamp(self.path)):
            self._stamp = stamp
            try:
                self.settings, self.is_refused = read_settings(self.path), False
                _notes.info("Now using the settings in %s.", self.path)
            except InputError as error:
                self.is_refused = True
                _notes.warning("Keeping the earlier settings, because: %s", error)
        return self.settings


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
