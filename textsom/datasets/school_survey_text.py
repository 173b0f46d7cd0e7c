"""Text of the synthetic school survey. Each entry is an (English, Finnish) pair."""

Pair = tuple[str, str]

BLOCKS: dict[Pair, list[tuple[Pair, Pair]]] = {
    ("enjoyment", "viihtyminen"): [
        (("like_coming", "tulen_mielellani"), ("I like to come", "Tulen kouluun mielelläni")),
        (("lessons_fun", "tunnit_hauskoja"), ("Lessons are fun", "Tunnit ovat hauskoja")),
        (("feel_good", "hyva_olla"), ("I feel good at school", "Minun on hyvä olla koulussa")),
        (("interesting", "kiinnostavaa"), ("School work interests me", "Koulutyö kiinnostaa")),
        (("rather_home", "jaisin_kotiin"), ("I would rather stay home", "Jäisin kotiin")),
    ],
    ("distress", "ahdistus"): [
        (("lonely", "yksinainen"), ("I am often lonely", "Olen usein yksinäinen")),
        (("worried", "huolissani"), ("I worry about school", "Koulu huolettaa minua")),
        (("restless", "levoton"), ("I feel restless in class", "Olen tunneilla levoton")),
        (("sad", "surullinen"), ("School days make me sad", "Koulupäivät surettavat minua")),
    ],
    ("achievement", "osaaminen"): [
        (("keep_up", "pysyn_mukana"), ("I keep up in lessons", "Pysyn opetuksessa mukana")),
        (("do_well", "parjaan"), ("I do well in tests", "Pärjään kokeissa hyvin")),
        (("useful", "hyodyllista"), ("I learn useful things", "Opin hyödyllisiä asioita")),
        (("reach_goals", "tavoitteet"), ("I reach my goals", "Saavutan tavoitteeni")),
        (("too_hard", "liian_vaikeaa"), ("The work is too hard", "Tehtävät ovat vaikeita")),
    ],
    ("teachers", "opettajat"): [
        (("fair", "reiluja"), ("Teachers are fair to me", "Opettajat ovat minulle reiluja")),
        (("listen", "kuuntelevat"), ("Teachers listen to me", "Opettajat kuuntelevat minua")),
        (("help", "auttavat"), ("Teachers help when I ask", "Opettajat auttavat pyydettäessä")),
        (("encourage", "kannustavat"), ("Teachers encourage me", "Opettajat kannustavat minua")),
        (("know_me", "tuntevat_minut"), ("Teachers know me", "Opettajat tuntevat minut")),
        (("shout", "huutavat"), ("Teachers shout at us", "Opettajat huutavat meille")),
    ],
    ("belonging", "yhteenkuuluvuus"): [
        (("have_friends", "on_kavereita"), ("I have friends here", "Minulla on täällä kavereita")),
        (("be_myself", "oma_itseni"), ("I can be myself", "Saan olla oma itseni")),
        (("get_along", "sopu"), ("I get along with others", "Tulen toimeen kaikkien kanssa")),
        (("included", "paasen_mukaan"), ("Others include me", "Muut ottavat minut mukaan")),
        (("good_class", "hyva_luokka"), ("Our class sticks together", "Luokkamme pitää yhtä")),
    ],
    ("status", "asema"): [
        (("respected", "arvostetaan"), ("Others respect me", "Muut arvostavat minua")),
        (("asked", "kysytaan"), ("Others ask my opinion", "Muut kysyvät mielipidettäni")),
        (("trusted", "luotetaan"), ("Others trust me", "Muut luottavat minuun")),
        (("matter", "olen_tarkea"), ("I matter at school", "Olen koulussa tärkeä")),
    ],
}  # fmt: skip
REVERSED = {"rather_home", "too_hard", "shout"}
SCALE_NOTE = (
    "1 = definitely disagree, 2 = mostly disagree, 3 = mostly agree, 4 = definitely agree",
    "1 = täysin eri mieltä, 2 = osin eri mieltä, 3 = osin samaa mieltä, 4 = täysin samaa mieltä",
)

COLUMNS: dict[str, Pair] = {
    "id": ("pupil", "oppilas"),
    "year": ("year", "vuosi"),
    "school": ("school", "koulu"),
    "weight": ("weight", "paino"),
    "gender": ("gender", "sukupuoli"),
    "area": ("area", "alue"),
    "plans": ("plans", "suunnitelma"),
    "marks": ("marks", "keskiarvo"),
    "birth_month": ("birth_month", "syntymakuukausi"),
}
CATEGORIES: dict[str, list[Pair]] = {
    "gender": [("girl", "tyttö"), ("boy", "poika")],
    "area": [("city", "kaupunki"), ("town", "taajama"), ("countryside", "maaseutu")],
    "plans": [("academic", "lukio"), ("vocational", "ammattikoulu"), ("undecided", "avoin")],
}

NON_ANSWERS: list[Pair] = [("-", "-"), ("I don't know", "en tiedä"), ("?", "?"), ("idk", "eos")]
OPENINGS: list[Pair] = [("", "")] * 5 + [
    ("I guess ", "no, "),
    ("I think ", "minusta "),
    ("probably that ", "varmaan se, että "),
    ("maybe that ", "ehkä se, että "),
]

# Per question: one list of clauses for each planted group, then one that all groups share.
QUESTIONS: dict[tuple[Pair, Pair], list[list[Pair]]] = {
    (("best", "parasta"), ("What is best about school?", "Mikä koulussa on parasta?")): [
        [
            ("I learn new things", "opin uusia asioita"),
            ("you learn something every day", "joka päivä oppii jotain uutta"),
            ("the lessons are interesting", "tunnit ovat kiinnostavia"),
            ("the teachers are kind", "opettajat ovat mukavia"),
            ("kind teachers help me learn", "mukavat opettajat auttavat oppimaan"),
        ],
        [
            ("I see my friends", "näen kavereita"),
            ("breaks with friends are fun", "välitunnit kavereiden kanssa ovat hauskoja"),
            ("my friends are there", "kaverit ovat siellä"),
            ("we play football at breaks", "välitunnilla pelataan jalkapalloa"),
            ("the breaks are long", "välitunnit ovat pitkiä"),
        ],
        [
            ("the library is quiet", "kirjastossa on rauhallista"),
            ("I can read books in the library", "saan lukea kirjoja kirjastossa"),
            ("I get to read in peace", "saan lukea rauhassa"),
            ("the library has good books", "kirjastossa on hyviä kirjoja"),
        ],
        [
            ("the day ends and I go home", "päivä loppuu ja pääsen kotiin"),
            ("the holidays are long", "lomat ovat pitkiä"),
            ("you get to go home", "pääsee kotiin"),
            ("the holidays come at last", "loma alkaa lopulta"),
        ],
        [
            ("lunch is free", "ruoka on ilmaista"),
            ("we have sports", "meillä on liikuntaa"),
            ("we have music and art", "meillä on musiikkia ja kuvista"),
            ("we go on trips", "käymme retkillä"),
        ],
    ],
    (("worst", "ikavinta"), ("What is worst about school?", "Mikä koulussa on ikävintä?")): [
        [
            ("there are too many exams", "kokeita on liikaa"),
            ("exams come in the same week", "kokeet ovat samalla viikolla"),
            ("the class is noisy", "luokassa on melua"),
            ("it is too noisy to concentrate", "melu häiritsee keskittymistä"),
        ],
        [
            ("the teachers are unfair", "opettajat ovat epäreiluja"),
            ("teachers do not listen", "opettajat eivät kuuntele"),
            ("unfair teachers give detention", "epäreilut opettajat antavat jälki-istuntoa"),
            ("the teachers shout", "opettajat huutavat"),
            ("the rules are unfair", "säännöt ovat epäreiluja"),
        ],
        [
            ("there is bullying", "siellä on kiusaamista"),
            ("I am alone at breaks", "olen välitunnit yksin"),
            ("the bullying never stops", "kiusaaminen ei lopu koskaan"),
            ("I have no friends", "minulla ei ole kavereita"),
            ("bullying leaves me alone", "kiusaamisen takia olen yksin"),
        ],
        [
            ("everything is boring", "kaikki on tylsää"),
            ("the lessons are boring", "tunnit ovat tylsiä"),
            ("I do not understand maths", "en ymmärrä matematiikkaa"),
            ("homework is hard and boring", "läksyt ovat vaikeita ja tylsiä"),
        ],
        [
            ("the mornings are early", "aamut ovat aikaisia"),
            ("the food is bad", "ruoka on pahaa"),
            ("the days are long", "päivät ovat pitkiä"),
            ("the bus ride is long", "bussimatka on pitkä"),
        ],
    ],
    (("feeling", "tunne"), ("How do you feel about school?", "Miltä koulu sinusta tuntuu?")): [
        [
            ("I like school", "pidän koulusta"),
            ("I like school a lot", "pidän koulusta paljon"),
            ("I enjoy my days here", "viihdyn täällä"),
        ],
        [
            ("I like my class", "pidän luokastani"),
            ("I do not like the teachers", "en pidä opettajista"),
            ("it would be fine without teachers", "ilman opettajia olisi kivaa"),
        ],
        [
            ("I am nervous in the mornings", "aamuisin jännittää"),
            ("I feel like an outsider", "tunnen itseni ulkopuoliseksi"),
            ("I do not feel safe", "en tunne oloani turvalliseksi"),
        ],
        [
            ("I do not like school", "en pidä koulusta"),
            ("I do not like school at all", "en pidä koulusta yhtään"),
            ("I do not enjoy my days here", "en viihdy täällä"),
        ],
        [
            ("it is okay", "se on ihan okei"),
            ("it depends on the day", "se riippuu päivästä"),
            ("I am often tired", "olen usein väsynyt"),
        ],
    ],
}
