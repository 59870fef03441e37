"""What a notebook needs: signatures, examples and tables."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import burstlake
import pytest
from burstlake import learn

PROGRAM = Path(sys.executable).with_name("burstlake")
COMMANDS = [name for name in vars(burstlake.Lake) if not name.startswith("_")]


def flags_in(text):
    return set(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)", text, re.MULTILINE)) - {"help"}


def flags_of(function):
    parameters = inspect.signature(function).parameters.values()
    named = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY or each.name == "output"]
    return {name.rstrip("_").replace("_", "-") for name in named}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_method_s_keywords_are_its_command_s_flags(command):
    text = subprocess.check_output([PROGRAM, command, "-h"], text=True)
    # These choose how a table is printed, or where a query comes from.
    not_needed = {"plan": set(), "sql": {"format", "file", "output", "force"}}.get(command, {"format"})
    expected = flags_in(text) - not_needed - {"lake"}
    assert flags_of(getattr(burstlake.Lake, command)) | flags_of(burstlake.Lake) == expected


def test_everything_public_has_an_example_that_fits_its_signature():
    functions = [getattr(burstlake.Lake, command) for command in COMMANDS]
    functions += [each for name in learn.__all__ if inspect.isfunction(each := getattr(learn, name))]
    for function in [*functions, learn.Model.predict, learn.Model.save, learn.Model.load]:
        examples = "".join(example.source for example in doctest.DocTestParser().get_examples(function.__doc__))
        compile(examples, function.__name__, "exec")
        assert f".{function.__name__}(" in examples
        if function.__name__ not in ("label", "merge", "ingest"):
            assert set(re.findall(r"\b(\w+)=", examples)) <= set(inspect.signature(function).parameters), examples


def test_the_version_is_the_program_s():
    assert subprocess.check_output([PROGRAM, "--version"], text=True).split() == ["burstlake", burstlake.__version__]


def test_a_method_takes_the_lake_s_settings_for_one_call(sample):
    with pytest.raises(burstlake.UsageError, match="memory-limit"):
        sample.sql("SELECT 1", memory_limit="much")
    assert sample.sql("SELECT 1", threads=1).num_rows == 1


def test_results_display_as_tables_with_their_text_escaped(sample):
    script = """if True:
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        import burstlake, sys
        lake = burstlake.Lake(sys.argv[1])
        for result in [lake.sql("SELECT '<i>' AS \\"<b>\\", 9007199254740993 AS n UNION ALL SELECT '', NULL"), lake]:
            print(shell.display_formatter.format(result)[0]["text/html"])
    """
    html = subprocess.check_output([sys.executable, "-c", script, sample.path], text=True)
    assert html.count("<table") == 2 and "<td>9007199254740993</td>" in html
    assert "&lt;i&gt;" in html and "&lt;b&gt;" in html and "<i>" not in html and "<b>" not in html
