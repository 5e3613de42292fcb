import re

import ltr
from ltr.report.training import training_report


def test_the_page_marks_the_saved_model_and_explains_its_words(sample, tmp_path):
    recipe = ltr.Recipe(["letor"], retriever="bm25", candidates=10, learner="linear")
    training = ltr.Workspace(tmp_path, sample).train(recipe)
    page = training_report(training, "default").html()
    assert re.findall(r">saved</span> (\w+)", page) == [training.ranker.system]
    assert len(re.findall(r'data-column="what it is">(?!Your own)', page)) == len(training.table)
    assert "ln is the natural logarithm" in page
    assert "`" not in page
