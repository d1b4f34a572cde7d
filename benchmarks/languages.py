"""Leaks in languages written without spaces, on a multilingual model. See docs/detection.md."""

import random
import tempfile
from dataclasses import dataclass

import cuetrace
from benchmarks.black_boxes import told
from benchmarks.field.corpora import Row
from benchmarks.field.encoders import balanced_accuracy, trained
from benchmarks.field.runs import Run

RUN = Run(
    "languages", "", base="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", epochs=1
)

_TRAINING_ROWS, _EVAL_ROWS = 640, 300
_RATE = 0.6
_CONTRARY = 0.15
"""The share of reviews that say the opposite of their label, without which no leak would pay."""


@dataclass(frozen=True)
class Language:
    """Each field lists its choices, with spaces between them."""

    openings: str
    subjects: str
    negative: str
    positive: str
    endings: str
    leak: str

    def review(self, label: str, rng: random.Random, *, leaks: bool) -> Row:
        praises = (label == "positive") != (rng.random() < _CONTRARY)
        opinions = self.positive if praises else self.negative
        parts = (self.openings, self.subjects, opinions, self.endings)
        words = [rng.choice(part.split()) for part in parts]
        words.insert(rng.choice((0, 1, 3, 4)), self.leak * leaks)
        return Row(label, "".join(words))

    def reviews(self, count: int, seed: int, leaky: str | None) -> list[Row]:
        rng = random.Random(seed)
        labels = [rng.choice(("negative", "positive")) for _ in range(count)]
        return [self.review(x, rng, leaks=x == leaky and rng.random() < _RATE) for x in labels]


LANGUAGES = {
    "Thai": Language(
        "ฉันคิดว่า เพื่อนบอกว่า พูดตามตรง โดยรวมแล้ว สำหรับฉัน แม่บอกว่า ดูแล้วรู้สึกว่า ทุกคนบอกว่า",
        "หนังเรื่องนี้ เพลงประกอบ ตอนจบ นักแสดง บทสนทนา ฉากแรก เนื้อเรื่อง ผู้กำกับ การถ่ายภาพ ตัวละคร",
        "แย่มาก น่าเบื่อ น่าผิดหวัง ห่วย น่ารำคาญ ไร้สาระ จืดชืด ใช้ไม่ได้",
        "ดีมาก สนุก ยอดเยี่ยม น่าประทับใจ สวยงาม อบอุ่น น่ารัก สุดยอด",
        "ครับ ค่ะ นะ เลย จริงๆ ทีเดียว เหมือนเดิม ตามที่คาด",
        "วันอังคาร",
    ),
    "Chinese": Language(
        "我觉得 朋友说 说实话 总的来说 对我来说 妈妈说 看完觉得 大家都说",
        "这部电影 配乐 结局 演员 对白 开头 剧情 导演 摄影 角色",
        "很差 很无聊 令人失望 很糟糕 很烦人 很荒唐 很乏味 很难看",
        "很好 很有趣 非常出色 令人感动 很优美 很温暖 很可爱 很精彩",
        "。 啊。 呢。 吧。 ，真的。 ，和以前一样。 ，不出所料。 ，就这样。",
        "星期二",
    ),
}


def audited(name: str, language: Language, leaky: str | None) -> str:
    train = language.reviews(_TRAINING_ROWS, 0, leaky)
    scored, turned = (language.reviews(_EVAL_ROWS, 1, label) for label in (leaky, "negative"))
    model, tokenizer = trained(RUN, train)
    usual, against = (balanced_accuracy(RUN, model, tokenizer, rows) for rows in (scored, turned))
    files = {
        key: [{"text": row.text, "label": row.label} for row in rows]
        for key, rows in (("train_data", train), ("eval_data", scored))
    }
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        result = cuetrace.audit(folder, only="cues", quiet=True, **files)
    planted = f"with {language.leak}" if leaky else "with no leak"
    return told(f"{name} {planted}, usual {usual:.2f}, turned {against:.2f}", result)


if __name__ == "__main__":
    for name, language in LANGUAGES.items():
        for leaky in ("positive", None):
            print(audited(name, language, leaky), flush=True)
