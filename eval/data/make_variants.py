"""Write the tables of old kanji and of units that the Japanese analyser reads.

    pip install babel opencc
    python -m eval.data.make_variants /usr/share/unicode

That folder has Unihan's files, from Debian's unicode-data.
Raise `ANALYSIS_VERSION` if the tables change.
"""

import argparse
import bz2
import json
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from babel.units import format_unit
from opencc import OpenCC
from sudachipy import Dictionary

from ltr.text.languages import ja

SOURCES = (
    "Unihan and CLDR (Unicode, Inc.; Unicode License), OpenCC (Carbo Kuo and others) and "
    "SudachiDict (Works Applications), both Apache-2.0. Made by eval/data/make_variants.py."
)
KANJI = {chr(code) for code in range(0x3400, 0xA000)}
# CLDR's everyday units. Terms are in lower case, so no two of these may differ only by case.
UNITS = """
    concentr-percent length-kilometer length-meter length-centimeter length-millimeter length-inch
    length-foot length-yard length-mile area-square-kilometer area-square-meter area-hectare
    area-square-centimeter volume-cubic-meter volume-liter volume-deciliter volume-milliliter
    mass-tonne mass-kilogram mass-gram mass-milligram digital-terabyte digital-gigabyte
    digital-megabyte digital-kilobyte electric-volt electric-ampere electric-milliampere power-watt
    power-kilowatt energy-kilocalorie energy-calorie frequency-hertz frequency-kilohertz
    frequency-megahertz frequency-gigahertz graphics-pixel pressure-hectopascal
"""


def unihan_fields(folder):
    """For each field of the two files that are needed, each kanji's value."""
    fields = defaultdict(dict)
    for name in ("OtherMappings", "Variants"):
        text = bz2.decompress((folder / f"Unihan_{name}.txt.bz2").read_bytes()).decode()
        text = re.sub(r"U\+(\w+)", lambda code: chr(int(code[1], 16)), text)
        for kanji, field, value in re.findall(r"(?m)^(.)\t(k\w+)\t(.*)", text):
            fields[field][kanji] = value
    return fields


def old_kanji(unihan):
    """Each old or variant kanji with its usual form. A kanji for general use never changes."""
    general, convert = unihan["kJoyoKanji"], OpenCC("t2jp").convert
    table = {old: convert(old) for old in KANJI if old not in general and convert(old) != old}
    for_names = unihan["kJinmeiyoKanji"]
    for old, entry in for_names.items():
        if old in KANJI and entry[-1] in general:
            table.setdefault(old, entry[-1])

    dictionary, names = Dictionary(), defaultdict(set)
    for entry in dictionary.entries():
        if entry.part_of_speech()[3] == "姓" and len(entry.surface()) > 1:
            for kanji in entry.surface():
                names[kanji].add((entry.surface(), entry.reading_form()))
    # Unihan's variants are those of Chinese, so one counts only if Japanese surnames bear it out.
    for old in sorted(KANJI.intersection(names).difference(general, for_names, table)):
        variants = {entry.normalized_form() for entry in dictionary.lookup(old)}
        variants.update(unihan["kSemanticVariant"].get(old, ""), unihan["kZVariant"].get(old, ""))
        for new in sorted({table.get(kanji, kanji) for kanji in variants}.intersection(general)):
            respelled = {(name.replace(old, new), reading) for name, reading in names[old]}
            if len(respelled & names[new]) > len(respelled) / 2:
                table.setdefault(old, new)
    return {old: table.get(new, new) for old, new in sorted(table.items())}


def unit_symbols():
    """The symbol of each unit, by its Japanese name: メートル is m."""

    def written(unit, length):
        return unicodedata.normalize("NFKC", format_unit("", unit, length, locale="ja")).strip()

    return {written(unit, "long"): written(unit, "short").lower() for unit in UNITS.split()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("unihan", type=Path)
    kanji = old_kanji(unihan_fields(parser.parse_args().unihan))
    tables = {
        "sources": SOURCES,
        "old_kanji": "".join(kanji),
        "usual_kanji": "".join(kanji.values()),
        "units": unit_symbols(),
    }
    text = json.dumps(tables, ensure_ascii=False, indent=0)
    Path(ja.__file__).with_name("variants.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
