"""Answers written in HTML: their text for the index, and their safe form for a page."""

import html
import re

# A bare address ends before a blank, a quote, Japanese text or a sentence's last mark.
BARE_URL = re.compile(r"https?://[A-Za-z0-9\-._~:/?#@!$&*+,;=%]*[A-Za-z0-9/=#_%~+-]")

_BLOCKS = r"p|br|hr|li|ul|ol|pre|div|blockquote|h[1-6]|table|tr|td|th|dt|dd"
_COMMENT = re.compile(r"<!--.*?(?:-->|$)", re.S)
_BREAK = re.compile(rf"</?(?:{_BLOCKS})\b[^<>]*>", re.I)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_MARKUP = re.compile(
    rf"<br\s*/?>|<img\s|<!--|</(?:{_BLOCKS}|a|b|strong|em|i|u|span|font|code)>", re.I
)
# An answer that explains HTML, or quotes a whole page's source, is plain text.
_ABOUT_MARKUP = re.compile(
    r"<(?:html|body|!doctype|\?php)\b|<\w+\s*/?>\s*(?:タグ|要素|tags?\b|elements?\b)|<br\s*/?>[をがはで](?![ぁ-ん])",
    re.I,
)
_NOT_A_TAG = re.compile(r"<(?=[a-z][\w+-]*(?:[@.]|://))", re.I)  # Such as <info@example.jp>.
_IMAGE = re.compile(r"<img\s[^<>]*>", re.I)
_HIDING = r"display\s*:\s*none|visibility\s*:\s*hidden|(?<!:)\shidden\b"
_HIDDEN = re.compile(rf"<(\w+)[^<>]*(?:{_HIDING})[^<>]*>.*?</\1>", re.I | re.S)
_SHOWN_TAGS = "a b blockquote br caption code dd div dl dt em h3 h4 h5 h6 hr i li ol p pre s"
_SHOWN_TAGS += " strong sub sup table tbody td tfoot th thead tr u ul"
_LINK_OR_TAG = re.compile(r"(<a\b.*?</a>|<(?:[^>\"]|\"[^\"]*\")*>|&(?!amp;)\w+;)", re.S)
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*|/(?![/\\])\S*", re.I)


def is_html(text: str) -> bool:
    return bool(_MARKUP.search(text)) and not _ABOUT_MARKUP.search(text)


def html_text(markup: str) -> str:
    """The text of HTML that is sanitised already, with a line for each paragraph."""
    text = html.unescape(_TAG.sub("", _BREAK.sub("\n", _COMMENT.sub("", markup))))
    return "\n".join(line for line in text.split("\n") if line.strip())


def plain_text(answer: str) -> str:
    """An answer's text, whether it is written in HTML or not."""
    return html_text(_sanitised(answer)) if is_html(answer) else answer


def safe_html(markup: str) -> str:
    """HTML that can run nothing and load nothing. Bare addresses become links."""
    pieces = _LINK_OR_TAG.split(_sanitised(markup))
    pieces[::2] = [BARE_URL.sub(r'<a href="\g<0>">\g<0></a>', text) for text in pieces[::2]]
    return _sanitised("".join(pieces))  # The sanitiser has the last word.


def safe_url(url: str) -> str:
    """`url` if it is a web address or a path on the same site, and otherwise ""."""
    url = url.strip().replace(" ", "%20")
    return url if _WEB_ADDRESS.fullmatch(url) and url.isprintable() else ""


def _sanitised(markup: str) -> str:
    import nh3

    # The page has the two highest headings itself.
    markup = re.sub(r"(?i)(</?h)[12]\b", r"\g<1>3", _NOT_A_TAG.sub("&lt;", markup))
    markup = _IMAGE.sub(_link_to_image, markup)
    shown = _HIDDEN.sub("", markup)
    # An answer that is hidden as a whole was waiting for a click to unfold it.
    markup = shown if html_text(shown) else markup
    cell = {"colspan", "rowspan"}
    return nh3.clean(
        markup,
        tags=set(_SHOWN_TAGS.split()),
        attributes={"*": set(), "a": {"href"}, "td": cell, "th": cell},
        url_schemes={"http", "https", "mailto", "tel"},
        # An address that is relative to the answer's own page would lead nowhere from ours.
        attribute_filter=lambda _, name, value: (
            None if name == "href" and not re.match(r"\s*(/|\w+:)", value) else value
        ),
    )


def _link_to_image(tag: re.Match[str]) -> str:
    """A page loads nothing from elsewhere, so an image becomes a link to it."""
    given = dict(re.findall(r"""(?i)\s(src|alt)\s*=\s*["']?([^"'<>]*)""", tag[0]))
    address = safe_url(given.get("src", ""))
    return f'<a href="{address}">[{given.get("alt") or "image"}]</a>' if address else ""
