"""Answers written in HTML: their text for the index, and their safe form for a page."""

import html
import re
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# A bare address ends before a blank, a quote, Japanese text or a sentence's last mark.
BARE_URL = re.compile(r"https?://[A-Za-z0-9\-._~:/?#@!$&*+,;=%]*[A-Za-z0-9/=#_%~+-]")
# The time that any HTML parser takes grows with the square of the number of open elements.
MAX_TAGS, MAX_OPEN_TAGS = 50_000, 500

_BLOCKS = "p,br,hr,li,ul,ol,pre,div,blockquote,h1,h2,h3,h4,h5,h6,table,tr,td,th,dt,dd,caption"
_BLOCKS += ",section,article,details,summary,figcaption"
_INLINE = "a,b,code,del,em,i,ins,rp,rt,ruby,s,strike,strong,sub,sup,u"
_NEVER_SHOWN = "script,style,template,title,noscript,iframe,object,svg,select,textarea"
_NOT_THE_ANSWER = "del,s,strike,rt,rp"  # Struck text, and the readings above kanji.
_STRUCK_BY_STYLE = ":is(span,font,p,div)[style*=line-through i]"  # The page shows it as <s>.
_HIDING_STYLE = re.compile(r"(?i)(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)")
_NEED_NO_END = ("br", "hr", "img", "input", "wbr", "p", "li", "tr", "td", "th", "dt", "dd")

_MARKUP = re.compile(
    r"(?i)<br\s*/?>|<img\s|<!--|</(?:span|font|small|mark|center|"
    + f"{_BLOCKS},{_INLINE})>".replace(",", "|")
)
# An answer that explains HTML, or quotes a whole page's source, is plain text.
_ABOUT_MARKUP = re.compile(
    r"(?i)<(?:html|body|!doctype|\?php)\b|<\w+\s*/?>\s*(?:タグ|要素|tags?\b|elements?\b)"
    r"|<br\s*/?>[をがはで](?![ぁ-ん])"
)
_NOT_A_TAG = re.compile(r"(?i)<(?=[a-z][\w+-]*(?:[@.]|://))")  # Such as <info@example.jp>.
_LINK_OR_TAG = re.compile(r"(<a\b.*?</a>|<(?:[^>\"]|\"[^\"]*\")*>|&(?!amp;)\w+;)", re.S)
_WEB_ADDRESS = re.compile(r"(?i)https?://[^\s/\\]\S*|/(?![/\\])\S*")


def is_html(text: str) -> bool:
    return "<" in text and bool(_MARKUP.search(text)) and not _ABOUT_MARKUP.search(text)


def is_too_complex(markup: str) -> bool:
    """Whether `markup` is over the limit on tags, or on elements that are open at once."""
    if (count := markup.count("<")) <= MAX_OPEN_TAGS or count > MAX_TAGS:
        return count > MAX_TAGS
    opened, depth = Counter[str](), 0
    for is_end, name in re.findall(r"<(/?)([a-z]\w*)", markup.lower()):
        if name not in _NEED_NO_END and (opened[name] or not is_end):
            opened[name] += (step := -1 if is_end else 1)
            if (depth := depth + step) > MAX_OPEN_TAGS:
                return True
    return False


def html_text(markup: str) -> str:
    """The text that a browser shows, a line for each paragraph, without struck text or readings."""
    body = _visible(markup)
    for node in reversed(body.css(_NOT_THE_ANSWER)):
        node.decompose()
    for node in body.css(_BLOCKS):
        node.insert_before("\n")
        node.insert_after("\n")
    return "\n".join(line for line in body.text().split("\n") if line.strip())


def plain_text(answer: str) -> str:
    """An answer's text, whether it is written in HTML or not."""
    return html_text(answer) if is_html(answer) else answer


def safe_html(markup: str) -> str:
    """HTML that can run nothing and load nothing. Bare addresses become links.

    A relative link is kept as it is, for the page to resolve against the answer's own address.
    """
    if is_too_complex(markup):
        return html.escape(markup)
    # The page has the two highest headings itself.
    shown = _sanitised(re.sub(r"(</?h)[12]\b", r"\g<1>3", _visible(markup).html or ""))
    pieces = _LINK_OR_TAG.split(shown)
    pieces[::2] = [BARE_URL.sub(r'<a href="\g<0>">\g<0></a>', text) for text in pieces[::2]]
    return _sanitised("".join(pieces))  # The sanitiser has the last word.


def safe_url(url: str) -> str:
    """`url` if it is a web address or a path on the same site, and otherwise ""."""
    url = url.strip().replace(" ", "%20")
    return url if _WEB_ADDRESS.fullmatch(url) and url.isprintable() else ""


def _visible(markup: str) -> "LexborNode":
    """The parsed body, without what is hidden. An image becomes a link, as a page loads none."""
    from selectolax.lexbor import LexborHTMLParser

    body = LexborHTMLParser("<body>" + _NOT_A_TAG.sub("&lt;", markup)).body
    assert body is not None
    styled = [n for n in body.css("[style]") if _HIDING_STYLE.search(n.attributes["style"] or "")]
    for node in styled:
        node.attrs["hidden"] = ""
    for node in reversed(body.css(f"{_NEVER_SHOWN},[hidden]:not([hidden=until-found]):not(body)")):
        node.decompose()
    for node in body.css(f"{_STRUCK_BY_STYLE}:not({_STRUCK_BY_STYLE} *)"):
        node.replace_with(LexborHTMLParser(f"<s>{node.html}</s>").css("s")[0])
    for image in body.css("img[src]"):
        address, name = image.attributes["src"] or "", image.attributes.get("alt") or "image"
        if not address.startswith("data:"):
            link = f'<a href="{html.escape(address)}">[{html.escape(name)}]</a>'
            image.replace_with(LexborHTMLParser(link).css("a")[0])
    return body


def _sanitised(markup: str) -> str:
    import nh3

    cell, numbering = {"colspan", "rowspan"}, {"start", "reversed", "type", "value"}
    attributes = {"a": {"href"}, "td": cell, "th": cell, "ol": numbering, "li": numbering}
    return nh3.clean(
        markup,
        tags=set(f"{_BLOCKS},{_INLINE},dl,thead,tbody,tfoot".split(",")),
        attributes={"*": set(), **attributes},
        url_schemes={"http", "https", "mailto", "tel"},
    )
