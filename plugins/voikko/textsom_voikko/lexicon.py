"""Supplements to Voikko's dictionary: frequent lemmas, lexicalized forms and colloquial forms."""

import re
from collections.abc import Iterator

_FREQUENT_LEMMAS = """
olla voida tulla tehdä pitää saada mennä antaa ottaa sanoa kertoa tietää nähdä käydä
jäädä alkaa haluta osata vastata kuulua pystyä maksaa toimia uskoa toivoa tuntea asua kerätä tuoda
viedä lukea kuulla ajaa muistaa auttaa ostaa myydä hakea kysyä päästä jatkaa erottaa suorittaa vuosi
päivä kerta aika maa kunta koti lapsi nuori uusi vapaa vaali syy tuki laki työ tulos asia suunta
pinta arvo hyöty valinta kulu takuu säännös kulta kukka perusta sota tapa ääni vero alue ruoka tieto
ryhmä luokka koe aine peli tunti kuva hinta raha ohje virhe apu kirja vara voima alku ala tie turva
puoli muutos kehitys selvitys vanhempi mökki jalka paikka sana lahja kone teos luonto veli suuri
pieni sata tuhat elämä kuolema joukko henkilö tavoite tarve haaste peruste suhde maksu palvelu järvi
meri joki metsä puu vesi ilma sää tuuli lumi kesä talvi kevät syksy viikko kuukausi ilta aamu yö
talo ovi huone katu kaupunki kylä auto juna laiva kauppa koulu oppilas opettaja kaveri ystävä äiti
isä mies nainen poika tyttö perhe ihminen käsi silmä korva suu mieli kieli nimi leikki laulu elokuva
eläin koira kissa kala lintu leipä maito liha lääke sairaus palkka laina lasku tili tilaus tuote
laite verkko sivu viesti posti lehti loma matka tila lupa valta oikeus vika kanta asettaa kestää
jättää nousta tappaa lähettää näyttää todeta laskea istua syödä juoda nukkua kiusata leikkiä
suomi osa olo tilanne pelätä"""
FREQUENT_LEMMAS = frozenset(_FREQUENT_LEMMAS.split())
"""Lemmas that are preferred to a rare homograph: *vuoteen* is usually *vuosi*, not *vuode*."""

_LEXICALIZED_FORMS = """
näin ainakaan ainakin aikoinaan alkaen aluksi edelleen edellä edelle ennen esimerkiksi
esille eteen hiukan huolimatta ikään johan jopa kaikkein kerran kieltämättä kohtaan kokonaan kotona
kovin kunnolla lailla liian liikaa lisäksi lopuksi lopulta lähtien mahdollisimman melkein mennessä
miksi mielellään mitenkään mukana nykyisin ohella oikeastaan oikein osin paljon perässä pitkään
puitteissa puolesta puolestaan päälle päällä pääosin sijaan sijasta siksi sisään sittenkin suhteen
suoraan takaisin tarkemmin tarpeeksi tietenkin tietenkään todella toisaalta tosiaan tosin totta
täynnä täysin usein useammin useimmiten varmaan varsin varsinkin varsinkaan vihdoin vähemmän vähiten
välillä välissä yhteen yleensä äärellä ääressä"""
_FORMS_BY_LEMMA = {
    "minä": "me mä mää mie mun mua mulla mulle multa muhun meiän",
    "sinä": "te sä sie sun sua sut sulla sulle sulta susta teiän",
    "hän": "he",
    "se": "ne niitten siit siin",
    "tämä": "nämä tää tän täs täst nää näitten",
    "tuo": "nuo ton tota tos noi",
    "kuka": "ken",
    "mikään": "missään mistään mihinkään mitkään mitää",
    "jokin": "jotakin jollakin joitakin joissakin jossakin jostakin jotai",
    "olla": "oon oot oo ootte oltais ois oisin olis ollu onks",
    "ei": "emmä eiks",
    "sitten": "sit sitte",
    "kun": "ku",
    "kanssa": "kaa kans",
    "kymmenen": "kymmen",
}
LEMMA_OVERRIDES = {word: word for word in _LEXICALIZED_FORMS.split()} | {
    form: lemma for lemma, forms in _FORMS_BY_LEMMA.items() for form in forms.split()
}
"""Lemmas by word form or by Voikko's lemma. For example, *takaisin* must not map to *taata*."""

_COLLOQUIAL_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=[aeiouyäö])(ki|kaa|kää)$", r"\1n"),  # naapuritki, kotonaki
        (r"(?<=t)ki$", "kin"),
        (r"(?<=...)([nlrs][uy])$", r"\1t"),  # ymmärtäny
        (r"([aeiouyäö])\1$", r"\1\1n"),  # puhuttii, kouluu
        (r"(?<=..[aouäö])(nen|s[et]\w*|sia|siä)$", r"i\1"),  # punanen
        (r"(?<=..)ee(?=(sti|mpi|ta|tä|t|n)?$)", "ea"),  # oikeesti, vaikee
        (r"(?<=..)ee(?=(sti|mpi|ta|tä|t|n)?$)", "eä"),  # tärkee
        (r"(?<=...[aiouyäö])s$", "si"),  # haluais
    ]
]


def generate_standard_spellings(word: str) -> Iterator[str]:
    """Yield the candidate standard Finnish spellings of a colloquial `word`."""
    for pattern, replacement in _COLLOQUIAL_RULES:
        if pattern.search(word):
            yield pattern.sub(replacement, word, count=1)
