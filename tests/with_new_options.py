"""Run by test_options.py, with the path of an `options.py` that declares `favourites` and `patience` as well."""

import importlib.util
import inspect
import sys

# Python puts this script's folder first, where the tests' own packages would hide installed ones.
del sys.path[0]
specification = importlib.util.spec_from_file_location("bayesift.options", sys.argv[1])
sys.modules["bayesift.options"] = importlib.util.module_from_spec(specification)
specification.loader.exec_module(sys.modules["bayesift.options"])


def check():
    import pytest

    import bayesift as bs
    from bayesift.app.call import Call
    from bayesift.app.form import Form
    from bayesift.app.page import fill
    from bayesift.app.source import Source
    from bayesift.cli import main
    from bayesift.sklearn import BayesiftClassifier

    frame = bs.datasets.pima()[["type", "glu", "bmi"]]
    given = {"favourites": ["glu", "bmi"], "patience": 7}

    for analysis in (bs.cox, bs.glm, bs.maximize_utility):
        assert inspect.signature(analysis).parameters["patience"].default == 3
        assert "Those that we like." in analysis.__doc__
    with pytest.raises(bs.InputError, match="patience"):
        bs.glm(frame, response="type", patience=0)
    from_python = bs.glm(frame, response="type", **given)
    assert "favourites=(" in from_python.report_html()

    frame.to_csv("pima.csv", index=False)
    assert main(["glm", "pima.csv", "--response=type", "--favourites", "glu", "bmi", "--patience=7", "--save=fit"]) == 0
    assert main(["glm", "pima.csv", "--response=type", "--favourites", "--save=none"]) == 0
    assert bs.load("none").settings["favourites"] == "()"

    form = Form(Source.of("pima", frame, "frame"))
    assert "Those that we like." in fill("setup.html", "whole", form, 50)
    form.enter("favourites", "glu; bmi")
    form.enter("patience", "7")

    model = BayesiftClassifier().set_params(**given).fit(frame[["glu", "bmi"]], frame["type"])

    for fit in (from_python, bs.load("fit"), Call.of(form).run(), model.posterior_):
        assert (fit.settings["favourites"], fit.settings["patience"]) == ("('glu', 'bmi')", "7")


check()
