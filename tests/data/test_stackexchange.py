from xml.etree import ElementTree

import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.errors import InputError

POSTS = """\ufeff<?xml version="1.0" encoding="utf-8"?>
<!-- Licence: <row Id="0" PostTypeId="1" /> -->
<posts>
 <row Id="4" PostTypeId="2" ParentId="9" Score="0" OwnerUserId="5" Body="&lt;p&gt;採用&lt;/p&gt;" />
 <row Id="5" PostTypeId="2" ParentId="9" Score="8" OwnerUserId="-1" Body="popular" />
 <row Id="9" PostTypeId="1" AcceptedAnswerId="4" CreationDate="2020-01-01T00:00:00.000"
  Title="List&lt;T&gt;" Tags="&lt;c#&gt;&lt;型&gt;" OwnerUserId="7" ViewCount="3"
  Body="一&lt;b&gt;行&lt;/b&gt;&lt;pre&gt;a &amp;lt;T&amp;gt;&#x0E;b&lt;/pre&gt;" />
 <row Id="2" PostTypeId="1" CreationDate="2020-03-01T00:00:00.000" Title="last" Tags="|a|b|"
  ClosedDate="2020-03-02T00:00:00.000" />
 <row Id="3" PostTypeId="1" CreationDate="2020-02-01T00:00:00.000" Title="middle" />
 <row Id="6" PostTypeId="5" Body="a tag's wiki" />
</posts>"""
LINKS = """<postlinks>
 <row PostId="2" RelatedPostId="9" LinkTypeId="1" />
 <row PostId="2" RelatedPostId="9" LinkTypeId="3" />
 <row PostId="9" RelatedPostId="3" LinkTypeId="1" />
 <row PostId="3" RelatedPostId="3" LinkTypeId="1" />
 <row PostId="3" RelatedPostId="404" LinkTypeId="3" />
</postlinks>"""


@pytest.mark.usefixtures("small_blocks")
def test_an_untidy_dump(tmp_path, write):
    write("Posts.xml", POSTS)
    write("PostLinks.xml", LINKS)
    write("Users.xml", '<users><row Id="5" Reputation="101" /></users>')
    folder = open_folder(tmp_path)
    columns = ["title", "body", "best_answer", "category", "status", "asker_id"]
    assert folder.questions()[columns].to_numpy().tolist() == [
        ["List<T>", "一行\na <T> b", "採用", "c# | 型", "solved", "7"],
        ["last", "", "", "a | b", "closed", ""],
        ["middle", "", "", "", "open", ""],
    ]
    answers = folder.answers()[["question_id", "user_id", "accepted", "score"]]
    assert answers.to_numpy().tolist() == [["9", "5", True, 0], ["9", "", False, 8]]
    assert folder.users().to_numpy().tolist() == [["5", 101, ""]]
    assert folder.queries().to_numpy().tolist() == [
        ["3", "middle", pd.Timestamp(2020, 2, 1)],
        ["2", "last", pd.Timestamp(2020, 3, 1)],
    ]
    assert folder.qrels().to_numpy().tolist() == [["3", "9", 1], ["2", "9", 2]]


def test_a_dump_without_links_or_answers(tmp_path, write):
    write("Posts.xml", '<posts><row Id="1" PostTypeId="1" Title="a" /></posts>')
    write("PostLinks.xml", "<postlinks />")
    folder = open_folder(tmp_path)
    assert (len(folder.questions()), len(folder.answers())) == (1, 0)
    assert (folder.queries(), folder.qrels(), folder.users()) == (None, None, None)


def test_a_dump_that_was_cut_short(write):
    with pytest.raises(InputError, match=r"Posts.xml:\d+: broken XML"):
        open_folder(write("Posts.xml", POSTS[:-30])).questions()


@pytest.mark.parametrize("site", ["beer", "cardano"])
def test_a_real_dump_agrees_with_elementtree(public_data, site):
    path = public_data("stackexchange") / site
    rows = [row.attrib for row in ElementTree.parse(path / "Posts.xml").getroot()]
    folder = open_folder(path)
    questions, answers = folder.questions().set_index("question_id"), folder.answers()
    titles = {row["Id"]: row["Title"].strip() for row in rows if row["PostTypeId"] == "1"}
    assert questions["title"].to_dict() == titles
    answer_ids = [row["Id"] for row in rows if row["PostTypeId"] == "2"]
    assert answers["answer_id"].tolist() == answer_ids
    accepted = {row.get("AcceptedAnswerId") for row in rows} & set(answer_ids)
    assert set(answers["answer_id"][answers["accepted"]]) == accepted
    qrels, created = folder.qrels(), questions["created_at"]
    assert (created[qrels["question_id"]].array < created[qrels["query_id"]].array).all()
