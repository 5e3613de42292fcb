"""Two model-written FAQs that several tests share."""

UMBRELLA, HOLIDAY = (
    ["傘は借りられますか", "受付で貸し出します。"],
    ["休館日はいつですか", "月曜日です。"],
)
PAIRS = [UMBRELLA, HOLIDAY]
OBJECTS = [{"question": question, "answer": answer} for question, answer in PAIRS]


def pairs(questions):
    return questions[["title", "best_answer"]].to_numpy().tolist()
