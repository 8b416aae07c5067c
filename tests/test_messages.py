import ast
import pickle
from pathlib import Path

import numpy as np

import bayesift
from bayesift import InputError
from bayesift.messages import Column, InPython, Member, Row, Setting, say, sentences


def test_python_wording():
    message = say(
        "{column} has {n:,} gaps from {row}. Use {fill}, {drop} or {@terms}; see {notes}.{code}",
        column=Column("age"),
        n=np.int64(1200),
        row=Row(3),
        fill=Setting("missing", "median"),
        drop=Setting("exclude", ("age",)),
        notes=Member("notes"),
        code=InPython(" Or call fillna."),
    )
    assert str(message) == (
        "'age' has 1,200 gaps from data row 3. Use missing=\"median\", exclude=['age'] or `terms`; see `notes`."
        " Or call fillna."
    )


def test_users_text_is_never_a_template():
    name = "{n} {@budget} `terms` {"
    inner = say("{column}, {text}", column=Column(name), text=name, n=1)
    whole = sentences([inner, "", name])
    assert [part for part in whole.parts() if not isinstance(part, str)] == [Column(name)]
    assert str(whole) == f"'{name}', {name} {name}"


def test_the_subject_is_the_first_mention_unless_one_is_given():
    assert say("{@budget} needs {@costs}.").subject == Setting("budget")
    inner = say("{@budget} needs {@costs}.", about="costs")
    assert say("For {column}: {inner}", column=Column("x"), inner=inner).subject == Setting("costs")
    assert say("No rows.").subject is None


def test_an_error_keeps_its_facts_between_processes():
    error = InputError("{column} is empty.", column=Column("{a}"), about="time")
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.message, str(copy)) == (error.message, "'{a}' is empty.")


def test_no_template_is_built_from_other_text():
    built = [
        f"{path.name}:{call.lineno}"
        for path in Path(bayesift.__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("InputError", "say")
        if call.args and isinstance(call.args[0], ast.JoinedStr)
    ]
    assert built == []
