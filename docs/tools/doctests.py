"""A Griffe extension that shows the doctests in docstrings as code. Markdown would take them for quotations."""

import re

import griffe


class FenceDoctests(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            doctest = r"^>>> .*(?:\n.+)*"
            obj.docstring.value = re.sub(doctest, r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.MULTILINE)
