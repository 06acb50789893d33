"""The pieces of HTML and Markdown that tables, figures and prose share."""

import re
from base64 import b64encode
from html import escape

# Only links within the book are read, so a caption cannot be made to point anywhere else.
LINK = re.compile(r"\[([^\[\]]+)\]\(((?!/)[\w./-]*(?:#[\w-]+)?)\)")


def caption_html(caption: str) -> str:
    """Escaped text, in which `[text](page.html#anchor)` is a link."""
    return LINK.sub(r'<a href="\2">\1</a>', escape(caption))


def code_span(text: str) -> str:
    """Markdown that shows a user's string as it is."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def download_link(label: str, file_name: str, content: bytes, media_type: str) -> str:
    address = data_address(content, media_type)
    return f'<a download="{escape(file_name)}" href="{address}">{label}</a>'
