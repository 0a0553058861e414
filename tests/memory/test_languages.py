"""The texts are model-written. Each row has the task that taught a lesson, a related one, and unrelated ones."""
# ruff: noqa: RUF001

import pytest

from reflexion import Reflexion, Verdict, reflectors
from reflexion.memory import Lessons

LANGUAGES = {
    "zh": ("请为客户写一份台灯的报价。", "请为客户写一份椅子的报价。", "天空为什么是蓝色的?", "请写一首关于秋天的诗。"),
    "ru": (
        "Составь предложение с ценой на настольную лампу.",
        "Составь предложение с ценой на офисный стул.",
        "Почему небо синее и как возникает гроза?",
        "Напиши стихотворение про осень на берегу с друзьями.",
    ),
    "hi": (
        "ग्राहक के लिए लैंप की कीमत का प्रस्ताव लिखें।",
        "ग्राहक के लिए कुर्सी की कीमत का प्रस्ताव लिखें।",
        "आसमान नीला क्यों होता है और बारिश कैसे होती है?",
        "भारत की राजधानी का नाम बच्चों के लिए बताइए।",
    ),
    "es": (
        "Escribe un presupuesto de la lámpara para el cliente.",
        "Prepara el presupuesto de una silla para un cliente.",
        "¿Cuál es la capital de Australia y el río más largo?",
        "Escribe un poema de amor para el otoño.",
    ),
    "de": (
        "Schreibe ein Angebot für eine Schreibtischlampe für den Kunden.",
        "Schreibe dem Kunden ein Angebot für einen Stuhl.",
        "Warum ist der Himmel blau und wie entsteht ein Gewitter?",
        "Schreibe ein Gedicht über den Herbst für eine Feier.",
    ),
    "fr": (
        "Rédige un devis pour une lampe de bureau pour le client.",
        "Rédige un devis pour une chaise pour le client.",
        "Pourquoi le ciel est-il bleu pendant la journée ?",
        "Écris un poème sur la mer pour une fête.",
    ),
    "ja": (
        "お客様にデスクランプの見積書を作成してください。",
        "お客様に椅子の見積書を作成してください。",
        "空はなぜ青いのか説明してください。",
        "秋についての詩を書いてください。",
    ),
    "ko": (
        "고객을 위해 책상 램프의 견적서를 작성해 주세요.",
        "고객을 위해 의자의 견적서를 작성해 주세요.",
        "하늘은 왜 파란지 설명해 주세요.",
        "호주의 수도는 어디입니까?",
    ),
    "th": (
        "เขียนใบเสนอราคาโคมไฟสำหรับลูกค้า",
        "เขียนใบเสนอราคาเก้าอี้สำหรับลูกค้า",
        "ทำไมท้องฟ้าถึงเป็นสีฟ้า",
        "เขียนบทกวีเกี่ยวกับฤดูใบไม้ร่วง",
    ),
    "ar": (
        "اكتب عرض سعر لمصباح مكتب للعميل.",
        "اكتب عرض سعر لكرسي للعميل.",
        "لماذا السماء زرقاء وكيف يحدث المطر؟",
        "اكتب قصيدة عن الخريف.",
    ),
}
RULE = "Prices must name their currency."


def priced(task, attempt):
    return Verdict("EUR" in attempt.output, feedback=RULE)


def anything(task, attempt):
    return True


def shown(lessons, task, check):
    loop = Reflexion(lambda brief: "5 EUR" if RULE in str(brief) else "5", check, reflectors.Feedback(), memory=lessons)
    return [lesson.text for lesson in loop.run_sync(task).trials[0].brief.lessons]


@pytest.mark.parametrize("embedder", ["none", "minilm"])
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("taught", ["by a run", "by hand"])
def test_a_lesson_reaches_a_related_task_and_no_unrelated_one(language, embedder, taught):
    task, related, *unrelated = LANGUAGES[language]
    lessons = Lessons(":memory:", embedder=embedder)
    if taught == "by hand":
        lessons.add(RULE, task=task)
    else:
        shown(lessons, task, priced)
    assert [shown(lessons, other, anything) for other in (related, *unrelated)] == [[RULE], [], []]
