import shutil

import pytest

from ltr.errors import InputError
from ltr.text.analyser import AnalyserSettings, analyser_for
from ltr.text.synonyms import Synonyms, read_synonyms
from ltr.text.user_dictionary import read_user_dictionary


def written(folder, text, encoding="utf-8"):
    (folder / "words.csv").write_bytes(text.encode(encoding))
    return folder / "words.csv"


HEADER = (
    "IndexForm,LeftId,RightId,Cost,Headword,POS1,POS2,POS3,POS4,POS5,POS6,ReadingForm,"
    "NormalizedForm,DictionaryForm,Mode,SplitA,SplitB,SplitC,WordStructure,SynonymGroups,UserData"
)
ENTRIES = [
    "\ufeff# ours",
    "ＡＢ子育て便,エービーコソダテビン",
    "",
    *["国保", "年金", "住民票", "つどいの広場", "尼ロック", "アマ・ネット"],
    "猫又堂,4786,4786,-3000,猫又堂,名詞,固有名詞,一般,*,*,*,ネコマタドウ,猫又屋,*,*,*,*,*",
    HEADER,
    "犬神の社,4786,4786,5000,,名詞,固有名詞,一般,*,*,*,イヌガミノヤシロ,,,,,,,,,",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The settings with our entries, and the folder that holds them compiled."""
    folder = tmp_path_factory.mktemp("site")
    entries = read_user_dictionary(written(folder, "\r\n".join(ENTRIES)))
    return AnalyserSettings(user_dictionary=entries), folder / "cache"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ab子育て便を猫又堂で", ["ab子育て便", "猫又屋"]),
        ("国保と年金の住民票", ["国保", "年金", "住民票"]),
        ("つどいの広場は犬神の社です", ["つどいの広場", "犬神の社"]),
        ("新尼ロック", ["新", "尼ロック"]),
        ("アマ・ネット", ["アマ", "ネット", "アマネット"]),
    ],
)
def test_a_user_dictionary_keeps_its_words_whole(site, text, expected):
    assert analyser_for(*site).analyse(text).words == expected


@pytest.mark.parametrize("text", ["全国保険協会", "毎年金額が", "外国保険", "今年金利が"])
def test_a_user_dictionary_leaves_other_words_alone(site, text):
    assert analyser_for(*site).analyse(text) == analyser_for(AnalyserSettings()).analyse(text)


def test_a_damaged_copy_of_the_compiled_dictionary_is_mended(site, tmp_path):
    settings, cache = site
    assert "rエービーコソダテビン" in analyser_for(*site).subfield_keys("ab子育て便")
    (compiled,) = shutil.copytree(cache, tmp_path / "cut").rglob("*.npy*")
    compiled.write_bytes(compiled.read_bytes()[:-4] + b"oops")
    assert analyser_for(settings, tmp_path / "cut").analyse("猫又堂").words == ["猫又屋"]


def test_a_word_that_cannot_be_kept_whole_is_named(tmp_path, caplog):
    read_user_dictionary(written(tmp_path, "アマ・ネット\nつどい 広場\nAB-Net\nWi-Fiスポット\n"))
    assert [record.levelname for record in caplog.records].count("WARNING") == 2
    assert "words.csv:2: 'つどい 広場' is still split" in caplog.text
    assert "words.csv:4: 'wi-fiスポット' is still split" in caplog.text


def test_a_bad_user_dictionary_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"words\.csv:1: not an entry"):
        read_user_dictionary(written(tmp_path, ",イヌ\n"))
    with pytest.raises(InputError, match=r"words\.csv:2: not an entry"):
        read_user_dictionary(written(tmp_path, "猫\n犬,イヌ,名詞\n"))
    with pytest.raises(InputError, match=r"words\.csv:2: not an entry"):
        read_user_dictionary(written(tmp_path, f"{HEADER}\n犬\n"))
    entries = read_user_dictionary(written(tmp_path, ",".join(["猫"] * 18)))
    with pytest.raises(InputError, match="Sudachi refuses the user dictionary"):
        analyser_for(AnalyserSettings(user_dictionary=entries))


def test_synonyms_are_read_with_any_separator_and_a_named_encoding(tmp_path):
    path = written(tmp_path, "# ours\nごみ,廃棄物\tくず\n\n住民票、住民登録，\n", "cp932")
    with pytest.raises(InputError, match="--encoding"):
        read_synonyms(path)
    groups = read_synonyms(path, encoding="cp932")
    assert groups == [["ごみ", "廃棄物", "くず"], ["住民票", "住民登録"]]


def test_utf8_is_not_read_as_the_data_files_encoding(tmp_path):
    with pytest.raises(InputError, match="this is UTF-8 text, not cp932"):
        read_synonyms(written(tmp_path, "住民票,証明\n"), encoding="cp932")


@pytest.mark.parametrize("line", ["ごみ 廃棄物", "a =>", "=> a, b", "a => b → c", "a, b ← c"])
def test_a_line_that_is_no_group_is_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"words\.csv:1: not a group"):
        read_synonyms(written(tmp_path, line))


@pytest.mark.parametrize("arrow", ["=>", " => ", "→", "\t＝＞\t", "->"])
def test_synonyms_with_an_arrow_go_one_way(tmp_path, arrow):
    groups = read_synonyms(written(tmp_path, f"猫,犬{arrow}動物、ペット\n"))
    synonyms = Synonyms(groups, analyser_for(AnalyserSettings()))
    assert synonyms.expand(["猫"]) == synonyms.expand(["犬"]) == ["動物", "ペット"]
    assert synonyms.expand(["動物"]) == []


def test_synonyms_match_whole_phrases_in_any_spelling(caplog):
    analyser = analyser_for(AnalyserSettings())
    synonyms = Synonyms([["引越", "転居"], ["厚生年金", "社保", "の"]], analyser)

    def added(text):
        return synonyms.expand(analyser.analyse(text).words)

    assert added("引っ越しの手続き") == ["転居"]
    assert added("社保と年金") == ["厚生"]
    assert added("厚生年金") == ["社保"]
    assert added("年金と厚生") == []
    assert "'の' has no searchable word" in caplog.text


@pytest.mark.parametrize("read", [read_user_dictionary, read_synonyms])
@pytest.mark.parametrize("title", ["Our words\n\n", "用語集,\n,\n", "市の　用語集\t\r\n\t\r\n"])
def test_a_title_row_is_refused(tmp_path, read, title):
    with pytest.raises(InputError, match=r"words\.csv:1: this line looks like a title"):
        read(written(tmp_path, title + "猫又,ねこまた\n"))


def test_a_word_above_an_empty_line_is_no_title(tmp_path):
    assert read_user_dictionary(written(tmp_path, "猫又\n\n犬神\n")).count("\n") == 2
