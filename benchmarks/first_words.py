"""How often a new user's first message reaches the profile, when it should and when it should not.

    python -m benchmarks.first_words

No model is fitted on its messages, which are in harness/quality/statements/first_words_test.tsv.
"""

import anyio

from benchmarks.passed_on import profiles_after, report
from harness.quality import statements

if __name__ == "__main__":
    cases = statements.first_words()
    profiles = anyio.run(profiles_after, [text for *_, text in cases])
    report(
        (f"{'English' if language == 'en' else 'other'}, {belongs}", bool(profile))
        for (language, belongs, _), profile in zip(cases, profiles, strict=True)
    )
