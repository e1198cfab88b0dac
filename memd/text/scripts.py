"""The scripts that write no blanks between words, as ranges for a pattern's character class."""

HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
HIRAGANA = "\u3041-\u309f"
KANA = "\u3041-\u30ff"
HANGUL = "\uac00-\ud7a3"
"""Korean has blanks, but joins its particles and endings to the word before."""
EAST_ASIAN = HAN + KANA + HANGUL
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Burmese and Khmer."""
UNSPACED = EAST_ASIAN + SOUTHEAST_ASIAN
