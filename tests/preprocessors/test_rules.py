"""The rule-based preprocessors, the chain, and the conformance check."""

import json
import re
from random import Random

import pytest

from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.errors import PluginError
from textsom.kernels.literal_search import WordStartFinder, match_literals
from textsom.preprocessors import DEFAULT_PREPROCESSORS
from textsom.preprocessors import email_phrases as phrases
from textsom.preprocessors.chain import NO_EDIT, PreprocessorChain
from textsom.preprocessors.rules import AnchoredPattern, RulePreprocessor
from textsom.protocols import MaskedSpan, TextEdit
from textsom.registry import default_registry
from textsom.testing import check_preprocessor
from textsom.text.content import remove_spans

BODY = "The printer jams."
PARAGRAPH = {"type": "paragraph", "content": [{"type": "text", "text": BODY}]}
WRAPPED_TEXTS = [
    f"Dear support team,\n{BODY}",
    f"Hi Anna, {BODY} Kind regards Ada Example Head of Sales",
    f"Hei,\r\n{BODY}\r\n\r\nYstävällisin terveisin\r\nKaisa Malli\r\nmyyntipäällikkö",
    f"Moi! {BODY} t. Kaisa",
    f"Hej!\n{BODY}\nMvh\nLars\n\nSkickat från min iPhone",
    f"{BODY}\n\nThanks,\nBo",
    f"{BODY}\n\nBo Sample\nArchitect\nTel. +358 40 1234567",
    f"{BODY}\n-- \nbo",
    f"{BODY} This email is confidential. If you are not the addressee, delete it.",
    f"{BODY}\n\nOn Mon, 3 Mar 2025 at 10:15, Bo <bo@example.com> wrote:\n> Old\n> text",
    f"{BODY} On 3 March 2025, Bo wrote: > Old text",
    f"{BODY}\n\nDen 3 mars 2025 kl. 09:15 skrev Bo <bo@example.com>:\nGammal text",
    f"{BODY}\n\nLähettäjä: Bo\nLähetetty: 3.3.2025\nAihe: Vanha\n\nVanha viesti",
    f"---------- Forwarded message ---------\nFrom: Bo\nDate: 3 March\n\n{BODY}",
    f'<div dir="ltr"><p>{BODY}&nbsp;</p><blockquote>Old text</blockquote></div>',
    f"&lt;p&gt;{BODY}&lt;/p&gt;",
    f"<!-- Describe the fault -->\n**{BODY}**\n```py\nprint(page)\n```\n![shot](http://x/y.png)",
    f"{{color:red}}{BODY}{{color}}\n{{code:java}}int page;{{code}}\n!shot.png|thumbnail!",
    json.dumps({"type": "doc", "version": 1, "content": [PARAGRAPH]}),
    f"{BODY}\njava.io.IOException: closed\n\tat a.b.Tray.open(Tray.java:12)\n\t... 3 more",
    f"{BODY} java.io.IOException: closed at a.b.Tray.open(Tray.java:12) at a.B.c(B.java:1)",
    f'{BODY}\nTraceback (most recent call last):\n  File "a.py", line 1, in f\n  g()\nKeyError: 1',
    f"{BODY}\n2025-03-01 10:15:00 WARN [spool] retrying",
    f"{BODY} Mar 12 10:15:00 host cups[12]: queue stopped Mar 12 10:15:07 host cups[12]: retrying",
    f'{BODY} time="2025-03-01T10:15:00Z" level=warning msg="queue stopped"',
    f'{BODY} 10.0.0.4 - - [12/Mar/2025:10:15:00 +0000] "GET /queue HTTP/1.1" 502 157',
    f"{BODY} [2025-03-01 10:15:00] spool.ERROR: queue stopped",
    f"{BODY} [^spool.log]",
    f":grey_question: **{BODY}**",
    f"{BODY} 3 mars 2025 kl. 10:15 skrev Bo <bo@example.com>: > Gammal text",
    f"{BODY} Bo Malli <bo@example.com> kirjoitti 3.3.2025 kello 10.15: > Vanha viesti",
    f"{BODY}\n##- Please type your reply above this line -##\nOld text",
    f"Liebes Team,\n{BODY} Freundliche Grüße Bo Muster",
]
PLAIN_TEXTS = [
    "How do I centre a <div> in List<String> when a < b and c > d?",
    "Hello World fails to compile",
    "Hyvä palvelu, kiitos",
    "With regards to my invoice, the amount is wrong",
    "Thanks to the update, Excel starts again",
    "My teacher wrote: read more",
    "The mass of $A^{**}$ and $B^{**}$ is at 800.8(22) MeV, AT&T says",
    "My train was late. From: Helsinki To: Turku Date: 3 March. The toilet was locked.",
    "The update is out. Thanks, Microsoft Teams now crashes when I share my screen.",
    "The letter should end with Kind regards but Word replaces it.",
    "I was ill. On 3 March 2024 the doctor wrote: rest. The pharmacy was closed.",
    "Problems:\nThe price is high (over 20);\nSupport is slow",
    "The job ran at 2024-03-12 10:00:00 and the report shows ERROR in every cell",
    "Too expensive\r\nSlow delivery",
]


@pytest.fixture(scope="module")
def chain():
    return PreprocessingConfig.from_options().create_chain("en")


def extract_content(chain, text):
    edit = chain.transform([text]).get(0, NO_EDIT)
    return remove_spans(text if edit.text is None else edit.text, edit.spans)


@pytest.mark.parametrize("text", WRAPPED_TEXTS)
def test_only_the_body_is_content(chain, text):
    assert re.findall(r"\w+", extract_content(chain, text)) == ["The", "printer", "jams"]


@pytest.mark.parametrize("text", PLAIN_TEXTS)
def test_plain_text_is_unchanged(chain, text):
    assert chain.transform([text]) == {}


def test_messages_of_a_chat_are_content(chain):
    text = "[10:15:02] Customer: My parcel is lost\n[10:15:40] Agent Bo: I will trace it"
    assert " ".join(extract_content(chain, text).split()) == "My parcel is lost I will trace it"


def test_text_after_a_closing_or_a_quote_is_content(chain):
    text = "> Which tray?\nThe lower one.\n\nBest regards\nBo\n\nPS: The scanner fails too."
    assert extract_content(chain, text) == "The lower one.\nPS: The scanner fails too."


@pytest.mark.parametrize(
    "text",
    ["<h2>Setup</h2><p>One</p><p>Two</p>", "h2. Setup\n\nOne\n\nTwo", "## Setup\n\n**One**\n\nTwo"],
)
def test_indexed_text_keeps_headings_and_paragraphs(chain, text):
    assert chain.transform([text])[0].text == "## Setup\n\nOne\n\nTwo"


def test_large_batch_is_edited_like_single_texts(chain):
    texts = (WRAPPED_TEXTS + PLAIN_TEXTS) * 8
    edits = chain.transform(texts)
    assert [edits.get(row) for row in range(len(texts))] == [
        chain.transform([t]).get(0) for t in texts
    ]


def test_automaton_agrees_with_substring_search():
    random = Random(0)
    for _ in range(30):
        texts = ["".join(random.choices("abä\n", k=random.randrange(9))) for _ in range(200)]
        literals = ["".join(random.choices("abä\n", k=random.randint(2, 5))) for _ in range(5)]
        expected = [any(literal in f"\n{text}" for literal in literals) for text in texts]
        assert match_literals(texts, literals).tolist() == expected


@pytest.mark.parametrize("name", DEFAULT_PREPROCESSORS)
def test_built_ins_conform(name):
    check_preprocessor(default_registry().load("preprocessor", name), WRAPPED_TEXTS)


class OutOfRange(RulePreprocessor):
    def edit_text(self, text):
        return TextEdit(spans=[MaskedSpan(0, len(text) + 1)])


class Stateful(RulePreprocessor):
    length = 0

    def fit(self, sample):
        self.length = 3

    def edit_text(self, text):
        return TextEdit(text[self.length :])


def test_faulty_preprocessors_are_reported():
    with pytest.raises(PluginError, match=r"'bad' returned .* for a text of 4 characters"):
        PreprocessorChain({"bad": OutOfRange()}).transform(["text"])
    with pytest.raises(AssertionError, match="for a text of"):
        check_preprocessor(OutOfRange)
    with pytest.raises(AssertionError, match="must restore its fitted state"):
        check_preprocessor(Stateful)


def test_anchored_pattern_matches_like_plain_pattern():
    anchored, random = AnchoredPattern(r"\bab*|[bc]:a?", ["a", ":(?<=([bc]):)"]), Random(0)
    for _ in range(500):
        text = "".join(random.choices("abc: ", k=12))
        assert anchored.sub(repr, text) == anchored.pattern.sub(repr, text)


def test_transform_reuses_edits_of_fitted_sample(monkeypatch):
    chain = PreprocessingConfig.from_options(None).create_chain("en")
    chain.fit(WRAPPED_TEXTS[::2])
    uncached_edits = PreprocessorChain(chain.preprocessors).transform(WRAPPED_TEXTS)
    assert chain.transform(WRAPPED_TEXTS) == uncached_edits
    monkeypatch.setattr(RulePreprocessor, "transform", None)
    assert chain.transform(WRAPPED_TEXTS[:1]) == {0: uncached_edits[0]}


def test_word_start_finder_ignores_case_and_the_middle_of_words():
    finder = WordStartFinder(["tel", "+3", "ämne: ", "-- "])
    assert finder.find_offsets("TEL hotel ✆+358 Ämne: Tell-- te") == [0, 11, 16, 22, 26]
    assert finder.find_offsets("") == []


def iter_shortest_matches(items):
    """Yield a string for each choice of alternatives in the start of a parsed pattern."""
    if not items:
        yield ""
        return
    (operator, argument), *rest = items
    match str(operator):
        case "LITERAL":
            heads = [chr(argument)]
        case "IN" if all(str(kind) == "LITERAL" for kind, _ in argument):
            heads = [chr(code) for _, code in argument]
        case "BRANCH":
            heads = [head for branch in argument[1] for head in iter_shortest_matches(branch)]
        case "MAX_REPEAT" if argument[:2] == (0, 1):
            heads = ["", *iter_shortest_matches(argument[2])]
        case _:
            heads, rest = [""], []
    yield from (head + tail for head in heads for tail in iter_shortest_matches(rest))


@pytest.mark.parametrize(
    "name", ["CLOSINGS", "SHORT_CLOSINGS", "THANKS", "DEVICE_FOOTERS", "DISCLAIMERS"]
)
def test_every_phrase_starts_with_a_listed_literal(name):
    finder = WordStartFinder(f"{phrases.CLOSING_STARTS}|{phrases.FOOTER_STARTS}".split("|"))
    texts = list(iter_shortest_matches(re._parser.parse(getattr(phrases, name))))
    assert texts
    assert [text for text in texts if 0 not in finder.find_offsets(text)] == []
