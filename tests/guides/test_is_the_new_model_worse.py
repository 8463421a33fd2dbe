import os
from pathlib import Path

from support.guides import Guide
from support.transcripts import MARCH, Transcript


def test_the_guide():
    folder = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/-work-shop")
    for number in range(24):  # four a day, with the new model from 8 March
        start = MARCH + number * 21600 - MARCH % 86400
        Transcript(start=start, model="claude-opus-4-5").work(20 + number % 5, 4).save(folder)
        Transcript(start=start + 6 * 86400, model="claude-opus-4-6").work(6 + number % 3, 8).save(folder)

    with Guide("is-the-new-model-worse") as guide:
        for _ in range(4):
            answer = guide.run("nukez compare").stdout.splitlines()[0]
            assert "(24 sessions) differs from" in answer
            assert "(24 sessions): research:edit 5.5 against 0.9" in answer
