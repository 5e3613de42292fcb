"""Every report in a real Chromium: printed to A4, and shown on a phone."""

import base64
import datetime
import itertools
import re
import shutil
import subprocess
import unicodedata

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.online.live import ExperimentLog
from ltr.report.render.page import Report, Section, first_rows

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    not (CHROMIUM and shutil.which("pdftotext")), reason="chromium or pdftotext is not on PATH"
)

PHONE, PAPER, LAPTOP = 390, 703, 1280  # In CSS pixels; paper is A4 without its margins.
RUNS = [
    *(
        f"lambdamart_localgovfaq_lr{rate}_leaves{leaves}_seed{seed}_2024-06-01.tsv"
        for rate, leaves, seed in itertools.product((0.01, 0.1), (15, 31, 63), (0, 1))
    ),
    "尼崎市のよくある質問で学習したランキングモデルの提出版.tsv",
    "知恵袋の質問と回答から作った擬似クエリだけで学習した線形ランカーの最終調整済み版.tsv",
]
COMMANDS = {
    "eval": "eval runs --qrels qrels.tsv --queries queries.tsv --metrics ndcg@10 --workspace {ws}",
    "one run": "eval runs/" + RUNS[-1] + " --qrels qrels.tsv --metrics q",
    "multileave": "multileave runs --qrels qrels.tsv --impressions 600 --top-k 4 --metrics ndcg@10",
    "adaptive": "multileave runs --qrels qrels.tsv --impressions 900 --adaptive --metrics q",
    "live": "multileave --log clicks.sqlite",
    "log": "log --log clicks.sqlite --language ja --workspace {ws}",
    "train": "train features.txt --workspace own",
    "irt": "irt responses.csv",
    "hardness": "hardness table.csv --trees 10 --runs 2 --instances 500",
    "ratings": "ratings --workspace {ws}",
}

# The text of every table's rows; and the size and box of every text in a plot.
ROWS = "[...document.querySelectorAll('tr')].map(row => row.textContent)"
TEXTS = """[...document.querySelectorAll('text')].filter(t => t.textContent.trim()).map(t => ({
    ...t.getBoundingClientRect().toJSON(), text: t.textContent,
    size: parseFloat(getComputedStyle(t).fontSize) * Math.hypot(t.getCTM().a, t.getCTM().b)}))"""


@pytest.fixture(scope="module")
def page():
    flags = ["--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, trained, split_sample):
    folder, random = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    queries, qrels = split_sample.test_queries[:12], split_sample.test_qrels
    queries[["query_id", "text"]].to_csv(folder / "queries.tsv", sep="\t", index=False)
    ltr.write_qrels(qrels[qrels["query_id"].isin(queries["query_id"])], folder / "qrels.tsv")
    run = trained.rank(queries, model="bm25", depth=4)
    for noise, name in enumerate(RUNS):
        places = run["rank"] + random.normal(0, noise / 4, len(run))
        shuffled = run.assign(rank=places).sort_values(["query_id", "rank"])
        ltr.write_run(shuffled, folder / "runs" / name)
    with ExperimentLog(folder / "clicks.sqlite") as log:
        for query, ranked in run.merge(queries).groupby("text")["question_id"]:
            ids = ranked.tolist()
            shown = log.record_impression(query, {RUNS[0]: ids, RUNS[-1]: ids[::-1]}, ids)
            log.record_click(shown, ids[0])
            log.record_impression(query * 8, {RUNS[0]: []}, [])
    chances = 1 / (1 + np.exp(random.normal(size=32) - random.normal(size=(200, 1))))
    items = [f"第{n}問 年金の免除申請に必要な書類をすべて選びなさい" for n in range(32)]
    responses = pd.DataFrame(random.random(chances.shape) < chances, columns=items)
    responses.astype(int).to_csv(folder / "responses.csv", index=False)
    table = pd.DataFrame(random.normal(size=(600, 3)), columns=list("abc"))
    table["grade"] = (table["a"] + random.normal(0, 2, 600) > 0).astype(int)
    table.to_csv(folder / "table.csv", index=False)
    ids = {"query_id": [f"q{n // 20}" for n in range(600)], "question_id": table.index.map(str)}
    ltr.write_letor(table.assign(**ids)[[*ids, "grade", *"abc"]], folder / "features.txt")
    return folder


@pytest.fixture(scope="module")
def report_of(cli, folder, trained):
    made = {}

    def report(name):
        if name not in made:
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(folder)
                words = [word.format(ws=trained.path) for word in COMMANDS[name].split()]
                finished = cli(*words, "--report", "report.html")
            assert finished.code == 0, finished.err
            made[name] = (folder / "report.html").read_text("utf-8")
        return made[name]

    return report


def show(page, html, width, media="screen"):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(html)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def printed(page, html):
    show(page, html, PAPER, "print")
    pdf = page.pdf(prefer_css_page_size=True)
    return squeezed(subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=pdf).decode())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_row_and_column_is_on_the_paper(page, report_of, name):
    text = printed(page, report_of(name))
    rows = [squeezed(row) for row in page.evaluate(ROWS)]
    assert rows
    assert [row for row in rows if row not in text] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_it_opens_with_its_verdict_data_and_date(page, report_of, name):
    show(page, report_of(name), PHONE)
    verdict = page.locator("h1 + .verdict p").first
    assert len(verdict.inner_text()) > 20
    assert verdict.bounding_box()["y"] < 150
    *data, made = page.locator("dd").all_inner_texts()
    assert data
    assert abs(datetime.date.fromisoformat(made[:10]) - datetime.date.today()).days <= 1
    assert not re.search(r'data-column="(corrected )?p([_ ][^"]*)?">0\.0000<', report_of(name))


@pytest.mark.parametrize("name", COMMANDS)
def test_plot_text_is_legible_on_a_phone(page, report_of, name):
    show(page, report_of(name), PHONE)
    images = page.evaluate("[...document.images].map(i => [i.src, i.width, i.height])")
    assert images or name == "log"  # The owner's report needs only tables.
    for source, width, height in images:
        svg = base64.b64decode(source.partition(",")[2]).decode()
        style = f"<style>body {{margin: 0}} svg {{width: {width}px; height: {height}px}}</style>"
        page.set_content(style + svg[svg.index("<svg") :])
        texts = page.evaluate(TEXTS)
        for text in texts:
            assert text["size"] >= 10, text
            assert text["left"] > -2 and text["right"] < width + 2, text
        for a, b in itertools.combinations(texts, 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert across < 1 or down < 4, (a, b)  # A text's box is taller than its letters.


@pytest.mark.parametrize("name", COMMANDS)
def test_every_table_is_whole_on_a_laptop(page, report_of, name):
    show(page, report_of(name), LAPTOP)
    cut = "[...document.querySelectorAll('table')].filter(t => t.scrollWidth > t.clientWidth + 1)"
    assert page.evaluate(cut + ".length") == 0
    for heading in page.locator("thead", has_text="p_tukey").all_inner_texts():
        assert "difference" in heading


def test_parts_and_samples_are_declared(report_of):
    assert "9 of the 32 rising curves" in report_of("irt")
    assert "This is a sample: 500 of 600 instances" in report_of("hardness")
    assert re.search(r"These are the first 100 of \d+ rows", report_of("hardness"))
    assert re.search(r"TrueSkill and IRT .* \(Spearman\) is -?0\.\d\d", report_of("ratings"))


def test_a_table_of_any_width_is_printed_whole_and_fits_a_phone(page):
    table = pd.DataFrame(np.arange(60 * 40).reshape(60, 40) + 10**6).add_prefix("column_")
    table.insert(0, "text", "x" * 200)
    html = Report("Wide", ["Verdict."], {}, [Section("All", first_rows(table, 50))]).html()
    text = printed(page, html)
    assert all(f"{cell:,}" in text for cell in table.iloc[:50, 1:].to_numpy().ravel())
    assert "first50of60rows" in text
    show(page, html, PHONE)
