import pytest

import ltr
from ltr.plugins import load_class, source_of

CODE = "class Mine:\n    def score(self):\n        return 1\n"


def test_an_edit_of_the_same_size_takes_effect_at_once(tmp_path):
    source = f"{tmp_path / '自作.py'}:Mine"
    (tmp_path / "自作.py").write_text(CODE)
    first = load_class(source, "learner", ["score"])
    assert load_class("自作.py:Mine", "learner", ["score"], tmp_path) is first
    assert source_of(first) == source
    (tmp_path / "自作.py").write_text(CODE.replace("1", "2"))
    assert (first().score(), load_class(source, "learner", ["score"])().score()) == (1, 2)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("Mine = 3", "defines no class named Mine"),
        ("class Mine: ...", "is no learner; give it the method `score`"),
        ("\nimport absent_module", "line 2: ModuleNotFoundError"),
        ("\n\nclass Mine(:", "line 3: SyntaxError"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, code, cause):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(ltr.InputError, match=cause):
        load_class("mine.py:Mine", "learner", ["score"], tmp_path)
