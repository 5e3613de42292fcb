"""The words of the owner's report, each in English and in Japanese."""

WORDS = {
    "title": ("What visitors searched for", "サイト内検索のレポート"),
    "log": ("Log", "ログ"),
    "no_searches": ("There are no searches in this period.", "この期間の検索はありません。"),
    "totals": (
        "Searches from {first} to {last}: {searches:,}. Clicks: {clicks:,}. "
        "A result was opened in {opened_share:.0%} of the searches.",
        "{first} から {last} までの検索は {searches:,} 回、クリックは {clicks:,} 回でした。"
        "検索の {opened_share:.0%} で結果が開かれました。",
    ),
    "failures": (
        "Searches that found nothing: {no_hit:,} ({no_hit_share:.0%}). "
        "Searches that found only weak matches: {weak:,} ({weak_share:.0%}).",
        "何も見つからなかった検索は {no_hit:,} 回（{no_hit_share:.0%}）、"
        "あまり合わない結果しか出なかった検索は {weak:,} 回（{weak_share:.0%}）でした。",
    ),
    "filtered": (
        "Searches with a filter and no results, which are not counted as finding nothing: "
        "{emptied_by_filter:,}.",
        "このほかに、絞り込みをして 0 件になった検索が {emptied_by_filter:,} 回ありました。",
    ),
    "worst": (
        "The search that failed most often was “{query}”. "
        "Suggested below: FAQs to add, {faqs:,}; synonyms to add, {synonyms:,}.",
        "うまくいかないことが最も多かった検索は「{query}」です。"
        "追加するとよい FAQ の候補が {faqs:,} 件、同義語の候補が {synonyms:,} 件あります。",
    ),
    "comparison": (
        "The models {models} have been compared; searches so far: {searches:,}.",
        "モデル {models} を、これまでに {searches:,} 回の検索で比べました。",
    ),
    "frequent": ("Most frequent searches", "よく検索された言葉"),
    "frequent_meaning": (
        "Searches that differ only in word order, case, width or kana share a row.",
        "語順、大文字と小文字、全角と半角、ひらがなとカタカナだけの違いは 1 行にまとめています。",
    ),
    "not_found": ("Nothing found, or only weak matches", "答えが見つからなかった検索"),
    "not_found_meaning": (
        "Similar searches share a row. The next two sections say what to do about them.",
        "似た検索は 1 行にまとめています。対策は、続く 2 つの表をご覧ください。",
    ),
    "questions": ("FAQs to add", "追加するとよい FAQ"),
    "questions_meaning": (
        "Visitors looked for these and seldom reached any answer. If a subject belongs on your "
        "site, write an FAQ that uses their words. If one exists, add their words to its keywords.",
        "探されたのに、答えにほとんどたどり着けていません。サイトで扱う内容なら、この言葉を使って "
        "FAQ を書いてください。すでに FAQ があるなら、そのキーワードにこの言葉を足してください。",
    ),
    "synonyms": ("Synonyms to add", "追加するとよい同義語"),
    "synonyms_meaning": (
        "These words match badly, yet visitors opened an FAQ or succeeded with other words just "
        "afterwards. So the answer probably exists under another name. If the two mean the same, "
        "put the visitors' word and yours on one line of your synonyms file, with a comma between.",
        "この言葉ではうまく見つかりませんが、FAQ が開かれたか、"
        "直後に別の言葉で検索し直されています。"
        "答えは別の呼び方で載っているようです。同じ意味なら、利用者の言葉とサイトの言葉を、"
        "同義語ファイルの同じ行にカンマで区切って書いてください。",
    ),
    "no_click": ("Results found, but none opened", "結果は出たのに開かれなかった検索"),
    "no_click_meaning": (
        "These were searched for at least three times. Try them yourself: the answer may be "
        "missing, or its title may not show that it is the answer.",
        "3 回以上検索された言葉です。ご自分でも検索してみてください。"
        "答えがないか、題名からは答えだと分からないのかもしれません。",
    ),
    "never_opened": ("Shown, but never opened", "表示されたのに一度も開かれなかった FAQ"),
    "never_opened_meaning": (
        "These were among the first ten results at least five times. Check whether the title says "
        "what the FAQ is about, and whether the FAQ is still needed.",
        "上位 10 件に 5 回以上表示された FAQ です。"
        "題名で内容が伝わるか、今も必要な FAQ かを確かめてください。",
    ),
    "over_time": ("Searches over time", "検索回数の推移"),
    "by_day": ("Searches on each day.", "日ごとの検索回数です。"),
    "by_month": ("Searches in each month.", "月ごとの検索回数です。"),
    "none": ("None in this period.", "この期間にはありません。"),
    "see_json": ("ltr log --json gives all.", "すべての行は ltr log --json で見られます。"),
    "and_more": (" and {count:,} more", " ほか {count:,} 通り"),
    "deleted": ("(deleted)", "(削除済み)"),
    "column_queries": ("Searched for", "検索された言葉"),
    "column_searches": ("Searches", "検索回数"),
    "column_opened": ("With a click", "クリックあり"),
    "column_no_hit": ("Nothing found", "結果なし"),
    "column_weak": ("Weak matches", "合わない結果"),
    "column_missing_words": ("Words in no FAQ", "どの FAQ にもない言葉"),
    "column_most_opened": ("Opened most", "最も開かれた FAQ"),
    "column_retyped_as": ("Searched for next", "直後の検索"),
    "column_question": ("FAQ", "FAQ"),
    "column_shown": ("Times shown", "表示回数"),
}
