"""What the website adds to the plain files: the README, the changelog and the docstrings."""

import re
import shutil
import tempfile
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parent.parent
_sources = tempfile.TemporaryDirectory()


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    """mkdocstrings reads the sources without importing them, so lay them out as installed."""
    package = Path(_sources.name, "matrio_env")
    for folder, place in {
        "matrio_env": "",
        "baselines": "baselines",
        "wrappers": "wrappers",
    }.items():
        unwanted = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, package / place, ignore=unwanted, dirs_exist_ok=True)
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [_sources.name]


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, page in {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}.items():
        text = (ROOT / name).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Each module's docstrings follow its section of the API reference."""
    if page.file.src_uri != "api.md":
        return markdown
    return re.sub(r"(?ms)^## `([\w.]+)`\n.*?(?=^## |\Z)", r"\g<0>\n::: \1\n\n", markdown)
