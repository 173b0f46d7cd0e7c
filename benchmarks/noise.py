"""Synthetic noise that wraps clean texts as mail clients, web forms and bug trackers do."""

import html
from collections.abc import Callable, Sequence
from random import Random

FIRST_NAMES = [
    "Ada",
    "Bo",
    "Cy",
    "Dana",
    "Eino",
    "Fia",
    "Gus",
    "Hanna",
    "Ilse",
    "Jon",
    "Kaisa",
    "Lars",
    "Mira",
    "Nils",
    "Oona",
    "Per",
]
LAST_NAMES = [
    "Example",
    "Sample",
    "Tester",
    "Esimerkki",
    "Malli",
    "Exempel",
    "Provsson",
    "Mock",
    "Dummy",
    "Fixture",
]
ROLES = [
    "Head of Purchasing",
    "Senior Architect",
    "Partner",
    "Controller",
    "Myyntipäällikkö",
    "Inköpschef",
]
FIRM_WORDS = [
    "Northwind",
    "Bluefield",
    "Stonemarsh",
    "Kuusamo",
    "Havsbris",
    "Redwood",
    "Alderley",
    "Quarry",
    "Lumo",
]
TRADES = [
    "Timber",
    "Design Studio",
    "Solicitors",
    "Logistics",
    "Bakery",
    "Dental Clinic",
    "Rakennus",
    "Förlag",
]
GREETINGS = ["Hi,", "Dear support team,", "Hello Anna,", "Good morning!", "Hei,", "Hej!", "Howdy,"]
CLOSINGS = [
    "Kind regards,",
    "Thanks,",
    "Best,",
    "Ystävällisin terveisin",
    "Mvh",
    "Stay safe,",
    "Ciao",
    "Ta,",
]
FOOTERS = [
    "",
    "Sent from my iPhone",
    "Award-winning homes and gardens since 1987",
    "Follow us on social media and subscribe to our newsletter.",
    "This message is confidential and meant only for the addressee. If you received it by mistake, "
    "delete it and tell the sender.",
    "Regulated by the national authority. Copying, disclosure or distribution is prohibited.",
    "Käsittelemme henkilötietoja tietosuojaselosteemme mukaisesti.",
]
HTML_WRAPPERS = [
    '<div class="WordSection1"><p class="MsoNormal"><span style="font-size:11.0pt">{}&nbsp;'
    "<o:p></o:p></span></p></div>",
    '<div dir="ltr"><div style="font-family:verdana">{}<br clear="all"></div></div>',
    '<table border="0"><tbody><tr><td align="left"><strong>{}</strong></td></tr></tbody></table>',
    "<html><head><style>p {{ margin: 0; color: navy }}</style></head><body><p>{}</body></html>",
]
TEMPLATES = [
    "### Before you post\n- [x] I searched the open reports\n- [x] I use release {version}\n\n"
    "### What happened\n{text}\n\n### Steps\n_No response_\n\n**Browser**: Firefox {version}",
    "h3. Summary\n{text}\n\nh3. Environment\n||Item||Value||\n|Build|{version}|\n\n"
    "{{panel}}Attach screenshots if they make the fault easier to see.{{panel}}",
    "New request from the web form\nName: {name}\nDepartment: {trade}\nMessage: {text}\n"
    "Consent to store my details: yes",
]

type Noise = Callable[[str, Random, Sequence[str]], str]


def create_signature(sender: int) -> str:
    """Return the signature of `sender`. A quarter of the senders use no closing phrase."""
    random = Random(sender)
    name = f"{random.choice(FIRST_NAMES)} {random.choice(LAST_NAMES)}"
    firm = random.choice(FIRM_WORDS)
    lines = [random.choice(CLOSINGS) if sender % 4 else "", name]
    details = [
        f"{random.choice(ROLES)}, {firm} {random.choice(TRADES)}",
        f"Tel. +358 40 {random.randrange(10**6, 10**7)}",
        f"{name.lower().replace(' ', '.')}@{firm.lower()}.example",
        random.choice(FOOTERS),
    ]
    return "\n".join(filter(None, lines + [line for line in details if random.random() < 0.75]))


def add_greeting(text: str, random: Random, corpus: Sequence[str]) -> str:
    return f"{random.choice(GREETINGS)}\n{text}"


def add_signature(text: str, random: Random, corpus: Sequence[str]) -> str:
    return f"{text}\n\n{create_signature(random.randrange(60))}"


def add_unique_signature(text: str, random: Random, corpus: Sequence[str]) -> str:
    return f"{text}\n\n{create_signature(random.randrange(10**9))}"


def add_html(text: str, random: Random, corpus: Sequence[str]) -> str:
    return random.choice(HTML_WRAPPERS).format(html.escape(text))


def add_quote(text: str, random: Random, corpus: Sequence[str]) -> str:
    name, day, earlier = random.choice(FIRST_NAMES), random.randint(1, 28), random.choice(corpus)
    headers = [
        f"On Mon, {day} Mar 2025 at 10:{day + 10}, {name} <desk@example.com> wrote:\n> ",
        f"-----Original Message-----\nFrom: {name}\nSent: {day} March 2025\nSubject: Ticket\n\n",
        f"ma {day}.3.2025 klo 9.15 {name} (desk@example.com) kirjoitti:\n> ",
        f"Den {day} mars 2025 kl. 09:15 skrev {name} <desk@example.com>:\n> ",
    ]
    return f"{text}\n\n{random.choice(headers)}{earlier}"


def add_template(text: str, random: Random, corpus: Sequence[str]) -> str:
    name = f"{random.choice(FIRST_NAMES)} {random.choice(LAST_NAMES)}"
    version = f"{random.randint(1, 9)}.{random.randint(0, 20)}"
    fields = {"text": text, "name": name, "trade": random.choice(TRADES), "version": version}
    return random.choice(TEMPLATES).format(**fields)


def add_trace(text: str, random: Random, corpus: Sequence[str]) -> str:
    names = random.sample(FIRM_WORDS, 4)
    frames = (f"\n\tat com.{n.lower()}.{n}Service.run({n}Service.java:{len(n)})" for n in names)
    python_frames = (f'\n  File "/srv/{n}.py", line {len(n)}, in load_{n}' for n in names)
    traces = [
        f"java.lang.IllegalStateException: {names[0]} pool is closed{''.join(frames)}",
        f"Traceback (most recent call last):{''.join(python_frames)}\nKeyError: '{names[0]}'",
        "\n".join(f"2025-03-01 10:15:0{i} WARN [{n}] retrying lease" for i, n in enumerate(names)),
    ]
    return f"{text}\n{random.choice(traces)}"


def add_mail(text: str, random: Random, corpus: Sequence[str]) -> str:
    text = add_signature(add_greeting(text, random, corpus), random, corpus)
    return add_quote(text, random, corpus) if random.random() < 0.5 else text


def remove_line_breaks(noise: Noise) -> Noise:
    return lambda text, random, corpus: " ".join(noise(text, random, corpus).split())


NOISES: dict[str, Noise] = {
    "greeting": add_greeting,
    "60 signatures": add_signature,
    "unique signatures": add_unique_signature,
    "HTML": add_html,
    "quoted reply": add_quote,
    "template": add_template,
    "trace or log": add_trace,
    "whole mail": add_mail,
}
NOISES |= {
    f"{name}, one line": remove_line_breaks(NOISES[name])
    for name in ("60 signatures", "unique signatures", "template", "trace or log", "whole mail")
}


def add_noise(texts: Sequence[str], name: str, seed: int = 0) -> list[str]:
    """Wrap each of `texts` in the noise `NOISES[name]`."""
    random = Random(seed)
    return [NOISES[name](text, random, texts) for text in texts]
