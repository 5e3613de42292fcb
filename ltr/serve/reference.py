"""The OpenAPI document as tables, for a reference page that loads nothing from elsewhere."""

import json
from collections.abc import Mapping
from typing import Any

Schema = Mapping[str, Any]

_LIMITS = {
    "minimum": "from {:,.0f}",
    "maximum": "up to {:,.0f}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
}


def describe_api(document: Schema) -> dict[str, Any]:
    """`info`, `routes` with their `fields`, `body`, `example` and `answers`, and `objects`."""
    objects = {
        name: [
            _field(field, details, field in schema.get("required", ()))
            for field, details in schema["properties"].items()
        ]
        for name, schema in document["components"]["schemas"].items()
    }
    examples = {
        name: _example(schema["properties"])
        for name, schema in document["components"]["schemas"].items()
    }
    routes = [
        {
            "method": method.upper(),
            "path": path,
            "description": route["description"],
            "fields": [
                _field(parameter["name"], parameter["schema"], parameter["required"])
                for parameter in route.get("parameters", ())
            ],
            "body": _content(route["requestBody"]) if "requestBody" in route else None,
            "example": examples[_content(route["requestBody"])]
            if "requestBody" in route
            else _example({one["name"]: one["schema"] for one in route.get("parameters", ())}),
            "answers": {status: _content(answer) for status, answer in route["responses"].items()},
        }
        for path, methods in document["paths"].items()
        for method, route in methods.items()
    ]
    return {"info": document["info"], "routes": routes, "objects": objects}


def _example(fields: Schema) -> dict[str, Any]:
    return {name: field["examples"][0] for name, field in fields.items() if "examples" in field}


def _content(message: Schema) -> str:
    return _type(message["content"]["application/json"]["schema"])


def _field(name: str, schema: Schema, required: bool) -> dict[str, Any]:
    limits = [
        form.format(choice[limit])
        for choice in schema.get("anyOf", [schema])
        for limit, form in _LIMITS.items()
        if limit in choice
    ]
    if schema.get("default", "") != "":
        limits.append(f"default {json.dumps(schema['default'])}")
    return {
        "name": name,
        "type": _type(schema),
        "required": required,
        "limits": ", ".join(["required"] * required + limits),
        "description": schema.get("description", ""),
    }


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return str(schema.get("format", schema["type"]))
