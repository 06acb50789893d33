"""The pieces of HTML and Markdown that tables, figures and prose share."""

import re
from base64 import b64encode
from collections.abc import Mapping
from html import escape
from pathlib import Path

from IPython.display import HTML

from rebart.files import write_atomically

# Only links within the book are read, so a caption cannot be made to point anywhere else.
LINK = re.compile(r"\[([^\[\]]+)\]\(((?!/)[\w./-]*(?:#[\w-]+)?)\)")
DOWNLOADS = {
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "text/x-tex"),
    "pdf": ("PDF", "application/pdf"),
}


class Output(HTML):
    """A table or a figure, with the files that it offers for download."""

    def __init__(self, html: str, files: Mapping[str, bytes]) -> None:
        super().__init__(html)
        self.files = files

    def save(self, folder: Path | None) -> "Output":
        """Write its files into `folder`, if there is one."""
        if folder:
            for name, content in self.files.items():
                write_atomically(folder / name, content)
        return self


def caption_html(caption: str) -> str:
    """Escaped text, in which `[text](page.html#anchor)` is a link."""
    return LINK.sub(r'<a href="\2">\1</a>', escape(caption))


def code_span(text: str) -> str:
    """Markdown that shows a user's string as it is."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " * ("`" in text)
    return f"{fence}{space}{' '.join(text.split())}{space}{fence}"


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def download_links(files: Mapping[str, bytes]) -> str:
    return " ".join(
        f'<a download="{escape(name)}" href="{data_address(content, media_type)}">{label}</a>'
        for name, content in files.items()
        for label, media_type in [DOWNLOADS[name.rpartition(".")[2]]]
    )
