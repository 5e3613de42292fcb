"""A part of `ltr` imports only from the parts before it in ARCHITECTURE.md."""

import ast
from pathlib import Path

import ltr

ROOT = Path(ltr.__file__).parent
LAYERS = [
    *("errors", "public", "progress", "storage", "parallel", "plugins"),
    *("jit", "data", "text", "index"),
    *("embeddings", "offline", "clicks", "ratings", "query", "online", "features", "retrieve"),
    *("learn", "search", "studies", "workspace_options", "migration", "indexer", "workspace"),
    *("pyterrier", "report", "serve", "cli", "__main__"),
]


def imports():
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                yield from ((path, part, f"{node.module}.{name.name}") for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path, part, name.name) for name in node.names)


def test_imports_point_one_way():
    ours = [
        (path, part, name.split(".")[1]) for path, part, name in imports() if name[:4] == "ltr."
    ]
    assert len(ours) > 500
    backwards = {
        f"{path.relative_to(ROOT)} imports {target}"
        for path, part, target in ours
        if target != "__version__"
        if LAYERS.index(target) > LAYERS.index(part)
    }
    assert not backwards


def test_threads_and_processes_start_in_one_module():
    starters = ("ThreadPoolExecutor", "ProcessPoolExecutor", "multiprocessing", "subprocess")
    users = {part for _, part, name in imports() if any(word in name for word in starters)}
    assert users == {"parallel"}
