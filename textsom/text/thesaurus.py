"""Word lists for drafting themes: words that name none, and words that name the same one.

They are model-written, short, and limited to everyday English and Finnish.
"""

GENERIC_WORDS = {
    "en": """
        people person thing something way lot get got come came go went take took make made give
        gave put see seen say said know think feel felt want need like use become try let keep
        able sure out up down off back away good better best bad worse well less
    """,
    "fi": """
        ihminen ihmiset ihmisten asia asiat juttu osa toinen tehdä saada tulla mennä pitää haluta
        antaa ottaa sanoa tietää tuntua päästä pyrkiä pyritään yrittää yritetään paljon vähän liian
        liika liikaa tarpeeksi hyvä hyvin huono huonosti suuri iso
    """,
}
"""Light verbs, particles, general nouns and evaluations. They are not stop words."""

SYNONYM_SETS = {
    "en": """
        child children kid, woman women, man men, foot feet, tooth teeth, wife wives, mouse mice,
        tell told, pay paid payment, buy bought purchase, sell sold, speak spoke spoken talk,
        teach taught, steal stole stolen theft, break broke broken, lose lost, send sent,
        choose chose chosen choice, forget forgot forgotten, spend spent, write wrote written,
        sleep slept, build built, freeze froze frozen, die death,
        price cost expensive pricey overpriced, cheap inexpensive, salary wage,
        tax taxation taxpayer, staff employee personnel, boss supervisor, colleague coworker,
        doctor physician, illness disease sickness, medicine medication,
        hunger hungry famine starvation, fast quick, rude impolite, noise noisy loud,
        fear afraid scared, safe safety, law legislation, gun firearm, documentation docs,
        information info, government govt, phone telephone, television tv, photo photograph,
        film movie, car automobile, delivery shipping, bug glitch, rubbish garbage trash,
        holiday vacation, student pupil, mother mom mum, father dad
    """,
    "fi": """
        sairaus tauti, kaveri ystävä, hinta kallis, auttaa apu avustaa, henkilökunta henkilöstö,
        epätasa-arvo epätasa-arvoisuus eriarvoisuus, esimies esihenkilö pomo,
        työkaveri työtoveri kollega, opettaja ope, kiva mukava hauska, syntymäpäivä synttärit,
        karkki makeinen, puhelin kännykkä, televisio telkkari, bussi linja-auto, elokuva leffa,
        saaste saastuminen, melu meteli, liikunta urheilu, sovellus appi, asiakaspalvelu aspa,
        väestönkasvu ylikansoitus ylikansoittuminen liikakansoitus, matematiikka matikka,
        jalkapallo futis jalkkis, jääkiekko lätkä, koulutus opetus, palkka palkkaus
    """,
}
"""Comma-separated sets of synonyms, and of irregular forms that a stemmer does not join."""
