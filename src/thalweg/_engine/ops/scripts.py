"""UnicodeScript. Which script a character has comes from RE2's Unicode tables."""

import contextlib
import functools
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.ops.regex import compiled
from thalweg._engine.ops.strings import each, elementwise_op
from thalweg._engine.ops.unicode import LAST_CODE_POINT
from thalweg._engine.primitives import Value

# In the order of ICU's UScriptCode, whose numbers the op gives. A dash is a code that no character has.
_NAMES = """
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari Ethiopic Georgian
Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian
Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog
Hanunoo Buhid Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese Glagolitic
Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi Cham - - - - Egyptian_Hieroglyphs -
- - Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - - Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic
Old_Permic Phags_Pa Phoenician Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang
Saurashtra SignWriting Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi Manichaean
Inscriptional_Pahlavi Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet - - Bamum Lisu - Old_South_Arabian
Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene
Khudawadi Warang_Citi - - Mro Nushu Sharada Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta
Caucasian_Albanian Mahajani Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - -
Masaram_Gondi Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian
Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho Chorasmian Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan
Old_Uyghur Tangsa Toto Vithkuqi Kawi Nag_Mundari
- Garay Gurung_Khema Kirat_Rai Ol_Onal Sunuwar Todhri Tulu_Tigalari
"""
_INVALID, _NOT_LOOKED_UP, _UNASSIGNED = -1, -2, 103
_PAGE = 256  # code points that are looked up together


@functools.cache
def _programs() -> dict[int, Any]:
    programs = {}
    for code, name in enumerate(_NAMES.split()):
        with contextlib.suppress(BadOperand):  # a dash, or a script that is newer than this RE2
            programs[code] = compiled(rb"\p{%s}+" % name.encode())
    return programs


@functools.cache
def _table() -> Array:
    """Each code point's script, filled in as it is needed. The last entry is for all that are not code points."""
    table = np.full(LAST_CODE_POINT + 2, _NOT_LOOKED_UP, np.int16)
    table[0xD800:0xE000], table[-1] = _UNASSIGNED, _INVALID
    return table


def _look_up(codes: Array) -> Array:
    text = codes.astype("<u4").tobytes().decode("utf-32-le").encode()
    by_byte = np.full(len(text), _UNASSIGNED)
    for script, program in _programs().items():
        for match in program.finditer(text):
            by_byte[slice(*match.span())] = script
    return by_byte[np.frombuffer(text, np.uint8) & 0xC0 != 0x80]


def _scripts(codes: Array) -> Array:
    table, codes = _table(), np.minimum(codes.view(np.uint32), LAST_CODE_POINT + 1)
    scripts = table.take(codes)
    if (new := scripts == _NOT_LOOKED_UP).any():
        pages = (np.unique(codes[new] // _PAGE)[:, None] * _PAGE + np.arange(_PAGE)).reshape(-1)
        table[pages] = _look_up(pages)
        return table.take(codes)
    return scripts


@elementwise_op("UnicodeScript(input: int32) -> output: int32")
def unicode_script(input: Value) -> Value:
    return each(_scripts, input, dtype=np.int32)
