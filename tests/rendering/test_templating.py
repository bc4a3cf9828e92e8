"""A template that applies no filter still keeps text as text."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from jinja2 import TemplateAssertionError, UndefinedError
from rendering.samples import HOSTILE
from rendering.test_files import structure

from spvcheck.render.markup import printable
from spvcheck.render.templating import environment


def fill(suffix, source, text=HOSTILE):
    return environment(suffix).from_string(source).render(text=text)


@pytest.mark.parametrize("suffix", [".html", ".xml"])
def test_in_html_and_xml(suffix):
    element = ElementTree.fromstring(fill(suffix, '<p title="{{ text }}">{{ text }}</p>'))
    assert (list(element), list(element.attrib), element.text) == ([], ["title"], printable(HOSTILE))


@pytest.mark.parametrize(
    "source",
    [
        "a {{ text }}",
        "a {{ text|code ~ text }}",
        "a {{ [text|code, text]|join(' ') }}",
        "| a | b |\n| --- | --- |\n{{ [text, text|code]|table_row }}",
    ],
)
def test_in_markdown(source):
    assert structure(fill(".md", source)) == structure(fill(".md", source, "plain"))


@pytest.mark.parametrize("value", ["text", "'' ~ text|shell_comment"])
def test_in_a_shell_script(value, tmp_path):
    script = fill(".sh", '# {{ text }}\nset -- {{ VALUE }}\necho $# "$1"'.replace("VALUE", value))
    said = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True)
    assert said.startswith("1 </pre>")
    assert "$(touch planted)" in said
    assert not list(tmp_path.iterdir())


def test_in_a_lit_test():
    assert not re.search(r"\n|RUN:|CHECK:|XFAIL:|END\.|-----|expected-", fill(".mlir", "// {{ text }}"))


def test_one_languages_filter_cannot_pass_text_into_another():
    with pytest.raises(TemplateAssertionError, match="code"):
        fill(".sh", "{{ text|code }}")


@pytest.mark.parametrize("suffix", [".html", ".xml", ".md", ".sh", ".mlir"])
def test_a_misspelt_name_is_an_error(suffix):
    with pytest.raises(UndefinedError):
        fill(suffix, "{{ txet }}")


def test_jinja_is_imported_only_to_write_a_report():
    script = (
        "import sys; from spvcheck import Checker; from spvcheck.cli import check, fuzz, lower, reduce\n"
        "assert 'jinja2' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
