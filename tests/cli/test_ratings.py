import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.report.ratings import ratings_report

ATTACK = "<script>alert(1)</script>"


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"user_id": str, "question_id": str})


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    rows = [(f"{n:03}", f"visa {ATTACK} {n}", f"asker{n % 5}") for n in range(30)]
    pd.DataFrame(rows, columns=["question_id", "title", "asker_id"]).to_csv(
        folder / "questions.csv", index=False
    )
    return folder


def rate(cli, data, *options):
    places = "--data", data, "--workspace", data.parent / "ws", "--output", data.parent / "out"
    return cli("ratings", *places, "--report", data.parent / "report.html", *options)


def test_ratings_of_threads(cli, data):
    answers = [
        (f"{n:03}", user, user == "=best") for n in range(29) for user in ("=best", f"other{n % 3}")
    ]
    pd.DataFrame(answers, columns=["question_id", "user_id", "accepted"]).to_csv(
        data / "answers.csv", index=False
    )
    (data / "users.csv").write_text(
        "user_id,reputation,name\n=best,900,花子\nother0,5,\nother1,1,Taro\n"
    )
    finished = rate(cli, data, "--mu", "30")
    assert finished.code == 0
    assert "Correlation with reputation" in finished.out
    assert "p_value" in finished.out
    assert 'data-column="name">花子<' in (data.parent / "report.html").read_text("utf-8")
    users, questions = (
        read(data.parent / "out" / f"{name}.tsv") for name in ("users", "questions")
    )
    for column in ("trueskill", "irt_ability"):
        assert users["user_id"][users[column].idxmax()] == "'=best"
    assert users["trueskill"].tolist() == pytest.approx(
        (users["mu"] - 3 * users["sigma"] + 10).tolist(), abs=1e-4
    )
    assert questions["question_id"][7] == "007"
    assert questions[["trueskill", "irt_difficulty"]].notna().all().all()
    assert questions["mu"].mean() == pytest.approx(30, abs=6)
    assert (questions["games"].iloc[-1], questions["sigma"].iloc[-1]) == pytest.approx((0, 25 / 3))
    page = (data.parent / "report.html").read_text("utf-8")
    assert page.index("The hardest questions") < page.index("<img")
    assert "The hardest question by TrueSkill, of the 29 that it rated, is" in page
    assert "&lt;script&gt;" in page
    assert ATTACK not in page


def test_ratings_say_what_the_evidence_is(cli, data):
    assert "says nothing" in " ".join(rate(cli, data).out.split())
    (data / "queries.tsv").write_text("a\tvisa\nb\tvisa alert\n")
    (data / "qrels.tsv").write_text("a\t004\t1\nb\t004\t1\n")
    assert "judgments or clicks" in " ".join(rate(cli, data).out.split())
    questions = read(data.parent / "out" / "questions.tsv")
    assert questions["question_id"][questions["trueskill"].idxmax()] == "004"

    table = pd.read_csv(data / "questions.csv", dtype=str).assign(answer_count=np.arange(30) % 5)
    table.to_csv(data / "questions.csv", index=False)
    assert "hard to get answered" in " ".join(rate(cli, data).out.split())
    assert "appeal_mu" in read(data.parent / "out" / "questions.tsv")


def test_ratings_never_overwrite_the_data(cli, data):
    finished = cli("ratings", "--data", data, "--workspace", data.parent / "ws", "--output", data)
    assert (finished.code, [path.name for path in data.iterdir()]) == (2, ["questions.csv"])
    assert rate(cli, data, "--sigma", "0").code == 2


def test_irt_json_and_report(cli, public_data, tmp_path):
    files = "--report", tmp_path / "irt.html", "--abilities", tmp_path / "abilities.tsv"
    finished = cli("irt", public_data("irt") / "lsat6.csv", "--prior", "none", "--json", *files)
    result = json.loads(finished.out)
    assert result["log_likelihood"] == pytest.approx(-2466.653, abs=0.01)
    first = result["items"][0]
    assert first["item"] == "item1"
    assert [first[name] for name in "abc"] == pytest.approx([0.825, -3.36, 0], abs=0.02)
    assert len(read(tmp_path / "abilities.tsv")) == 1000
    assert "The hardest of those is item3" in (tmp_path / "irt.html").read_text("utf-8")


def test_irt_reads_japanese_and_names_a_bad_cell(cli, tmp_path):
    path = tmp_path / "responses.csv"
    path.write_text("氏名,問1,問2\n佐藤,1,\n鈴木,0,1\n田中,1,0\n", "cp932")
    assert "問2" in cli("irt", path, "--encoding", "cp932").out
    path.write_text("name,a,b\nx,1,0\ny,1,0\nz,1,yes?\n")
    finished = cli("irt", path)
    assert finished.code == 2
    assert finished.err.splitlines()[-1].startswith(f"ltr: {path}: row 3, column 'b'")


def test_hardness_of_a_table(cli, public_data, tmp_path):
    files = "--report", tmp_path / "heart.html", "--output", tmp_path / "heart.tsv"
    finished = cli(
        "hardness", public_data("irt") / "heart.dat", "--trees", "20", "--runs", "3", *files
    )
    assert finished.code == 0
    instances = read(tmp_path / "heart.tsv")
    assert len(instances) == 270
    assert 27 <= instances["noise"].sum() <= 60  # Published, with other pools: 27 to 44.
    page = (tmp_path / "heart.html").read_text("utf-8")
    assert f"{instances['noise'].sum()} of the 270 instances studied may have a wrong" in page


def test_hardness_of_training_pairs(cli, data):
    (data / "queries.tsv").write_text("".join(f"t{n}\tvisa {n}\n" for n in range(12)))
    (data / "qrels.tsv").write_text("".join(f"t{n}\t{n:03}\t1\n" for n in range(12)))
    places = "--data", data, "--workspace", data.parent / "ws"
    finished = cli(
        "hardness", *places, "--trees", "5", "--runs", "2", "--instances", "60", "--json"
    )
    instances = pd.DataFrame(json.loads(finished.out)["instances"])
    relevant = instances[instances["label"] == "relevant"]
    assert relevant["question_id"].tolist() == [f"{n:03}" for n in range(12)]


def test_suspects_are_shown_with_their_text_or_the_tables_id(cli, data, tmp_path):
    (data / "queries.tsv").write_text("".join(f"t{n}\tvisa {n}\n" for n in range(12)))
    (data / "qrels.tsv").write_text("".join(f"t{n}\t{n:03}\t1\n" for n in range(12)))
    small = "--trees", "5", "--runs", "2", "--json"
    found = cli("hardness", "--data", data, "--workspace", tmp_path / "ws", *small)
    for pair in json.loads(found.out)["instances"]:
        assert pair["query"] == f"visa {pair['query_id'][1:]}"
        assert pair["title"] == f"visa {ATTACK} {int(pair['question_id'])}"

    x = np.random.default_rng(0).normal(size=80)
    table = pd.DataFrame({"case_id": [f"c{n}" for n in range(80)], "x": x, "y": x > 0})
    table.loc[x.argmax(), "y"] = False
    table.to_csv(tmp_path / "table.csv", index=False)
    command = "hardness", tmp_path / "table.csv", *small[:-1], "--report", tmp_path / "r.html"
    assert f" c{x.argmax()} " in cli(*command).out.replace("  ", " ")
    assert f">c{x.argmax()}<" in (tmp_path / "r.html").read_text("utf-8")
    for said in (cli(*command, "--model", "1pl").out, (tmp_path / "r.html").read_text("utf-8")):
        assert "cannot tell" in " ".join(said.split())
        assert "may have a wrong label" not in said


def test_the_report_on_beer_names_users_and_marks_estimates(public_data, tmp_path):
    from scipy.stats import pearsonr

    space = ltr.Workspace(tmp_path, public_data("stackexchange") / "beer")
    ratings = space.ratings()
    users = ratings.users[ratings.users["games"] > 0].dropna(subset="reputation")
    check = ratings.reputation_check().set_index("score").loc["trueskill"]
    line = np.polyfit(users["trueskill"], users["reputation"], 1)
    assert check[["slope", "intercept"]].tolist() == pytest.approx(line)
    assert check["p_value"] == pytest.approx(
        pearsonr(users["trueskill"], users["reputation"])[1], rel=1e-6, abs=0
    )

    named = replace(ratings, users=ratings.users.assign(name="<b>" + ratings.users["user_id"]))
    page = ratings_report(named, space.current_index()).html()
    assert f"&lt;b&gt;{users.nlargest(1, 'trueskill')['user_id'].item()}<" in page
    abilities = ratings.users.loc[ratings.users["responses"] > 0, "irt_ability"]
    assert f"The median here is {abilities.median():.2f}." in page
    rated = ratings.questions[ratings.questions["responses"] > 0]
    listed = pd.concat(
        [rated.nlargest(10, "irt_difficulty"), rated.nsmallest(10, "irt_difficulty")]
    )
    assert page.count(">estimated</span>") == (listed["games"] == 0).sum() > 0
