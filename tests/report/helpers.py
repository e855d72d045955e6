"""A study with a known answer, and a reader for reports."""

import itertools
import math
import random
from html.parser import HTMLParser

from racing import Choice, Integer, Real, Study

SPACE = {
    "rule": Choice(["plain", "scaled"]),
    "scale": Real(0.01, 100, log=True, when="rule == 'scaled'"),
    "rate": Real(0, 1),
    "irrelevant": Integer(1, 50),
}
DEFAULT = {"rule": "plain", "rate": 0.1, "irrelevant": 25}
MARKUP_TEXT = "</pre><script>$x_1$ & \\b 50% {#} | *a* `b` [c](d) -- ~^ é"


def compute_true_cost(config):
    branch = 0.02 * math.log(config["scale"]) ** 2 if "scale" in config else 0.4
    return 1 + branch + 2 * (1 - config["rate"])


def target(config, size, seed):
    return size * (compute_true_cost(config) + random.Random(f"{seed}{config}").gauss(0, 0.1))


def make_known_study(target=target, **options):
    sizes = [1, 4, 16, 64, 250, 1000]
    settings = {"budget": 300, "default": DEFAULT, "test": [size + 1 for size in sizes]}
    return Study(target, SPACE, sizes, **settings | options)


def interrupt_after(call_count, function):
    """Return a target that raises KeyboardInterrupt once, after `call_count` calls."""
    counter = itertools.count()

    def interrupted_target(*arguments):
        if next(counter) == call_count:
            raise KeyboardInterrupt
        return function(*arguments)

    return interrupted_target


class Page(HTMLParser):
    """Collects a page's tags, attributes and visible text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)
        self.text = "\n".join(self.texts)

    @classmethod
    def from_report(cls, result, directory):
        return cls(result.report(directory / "page.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.append(dict(attributes))

    def handle_data(self, data):
        if self.lasttag != "style" and data.strip():
            self.texts.append(data.strip())

    def find_elements(self, style):
        return [item for item in self.attributes if style in item.get("class", "").split()]

    def is_self_contained(self):
        links = [v for a in self.attributes for k, v in a.items() if k.endswith(("href", "src"))]
        return "script" not in self.tags and all(link.startswith("#") for link in links)

    def is_drawable(self):
        coordinates = [
            a.get(k, "") for a in self.attributes for k in ("d", "cx", "cy", "x", "width")
        ]
        return not any("nan" in text or "inf" in text for text in coordinates)
