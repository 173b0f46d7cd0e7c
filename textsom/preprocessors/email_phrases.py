"""Conventional phrases of e-mail, as regular expression alternatives.

They cover English, Finnish, Swedish and German, and the commonest forms of French, Spanish, Dutch,
Danish and Norwegian. Other recurring phrases are left to the `boilerplate` preprocessor.
"""

GREETINGS = (
    "hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|to whom it may concern"
    "|hei|heippa|heips|moi|moikka|moro|morjens|terve|tervehdys|arvoisa"
    "|(?:hyvää )?(?:huomenta|päivää|iltaa)"
    "|hej|hejsan|hallå|tjena|kära|god ?(?:morgon|dag|kväll)"
    "|hallo|moin|servus|guten (?:tag|morgen|abend)|sehr geehrter?|liebe[rs]?(?= (?-i:[A-Z]))"
    "|bonjour|hola|geachte"
)
GREETING_STARTS = [
    "hi ",
    "hi,",
    "hi!",
    "hi.",
    "hi:",
    "hi\n",
    "hi\r",
    "hel",
    "hey",
    "dear",
    "greet",
    "good ",
    "to whom",
    "hei",
    "moi",
    "moro",
    "morjens",
    "terve",
    "arvoisa",
    "hyvä",
    "huom",
    "päivää",
    "iltaa",
    "hej",
    "tjena",
    "kära",
    "bästa",
    "god ",
    "godd",
    "hall",
    "servus",
    "liebe",
    "guten",
    "sehr",
    "bonjour",
    "hola",
    "geachte",
]
AMBIGUOUS_GREETINGS = "hyvä|hyvät|bästa"
"""Also ordinary adjectives, so they are greetings only before one of `ADDRESSEES`."""
ADDRESSEES = (
    "all|there|again|everyone|everybody|folks|guys|team|sirs?|madam|or|and|support|customer|service"
    "|help|desk|helpdesk|colleagues|friends|kaikki|kaikille|vaan|taas|tiimi|tuki|asiakaspalvelu"
    "|asiakastuki|vastaanottaja|alla|igen|supporten|kundtjänst|kundservice|mottagare"
    "|där|damen|und|herren|zusammen"
)
CLOSINGS = (
    "(?:with )?(?:kind(?:est)?|best|warm(?:est)?) (?:regards|wishes)|thanks (?:and|&) regards"
    "|yours (?:sincerely|faithfully|truly)|sincerely yours"
    "|(?:ystävällisin|parhain|parhaimmin|lämpimin|yhteistyö) ?terveisin"
    "|(?:med )?(?:vänliga?|bästa|varma) hälsning(?:ar)?|med v[ae]nn?lig hilsen"
    "|mit (?:freundlichen|besten) grü(?:ß|ss)en|mit freundlichem gru(?:ß|ss)"
    "|(?:viele|beste|liebe|freundliche|herzliche|schöne) grü(?:ß|ss)e|met vriendelijke groet(?:en)?"
)
"""Phrases that occur only as closings, wherever they stand."""
CONTINUATIONS = "to|for|on|in|is|but|or|and(?! thank| have)|because|mutta|men|aber"
"""A closing before one of these words is part of a sentence."""
SHORT_CLOSINGS = (
    r"regards|rgds|sincerely|respectfully|cordially|terveisin|yst\. ?terv\.?|hälsningar|mvh"
    "|vänligen|kunnioittavasti|ystävällisesti|cordialement|saludos|atentamente"
    "|terkuin|kiitoksin|mfg|gru(?:ß|ss)|grü(?:ß|ss)e"
)
"""Closings if they fill a line or precede a name."""
THANKS = (
    "(?:many )?thanks(?: again| a lot| in advance)?|thank you(?: very much| in advance)?|cheers"
    r"|all the best|best|warmly|take care|yours|br|kiitos(?: paljon| avusta| etukäteen)?|kiittäen"
    r"|t\.|t:|yt\.?|terv\.|tack(?: på förhand| så mycket)?|vh|thx|danke|lg|vg"
)
"""Closings only if a name follows."""
CLOSING_STARTS = (
    "with kind|with best|with warm|kind r|kind w|kindest|best|warm|thank|many thanks|yours"
    "|sincerely|ystäv|parha|lämpimin|yhteistyö|med v|med b|vänlig|bästa|varma|mit freund|viele"
    "|met vriend|regards|rgds|respectfully|cordial|terv|yst.|hälsningar|mvh|kunnioit|saludos"
    "|atentamente|cheers|all the best|take care|kiit|t.|t:|yt|tack|vh"
    "|terkuin|mit besten|liebe|freundliche|herzliche|schöne|mfg|gruß|gruss|grü|thx|danke|lg|vg"
    "|br,|br.|br!|br |br\t|br\r|br\n"
)
"""Literals. Each of `CLOSINGS`, `SHORT_CLOSINGS` and `THANKS` starts with one."""
DEVICE_FOOTERS = (
    r"Sent from (?:my|Mail for|Outlook|Yahoo)"
    r"(?: (?:mobile|phone|device|smartphone|for|[\w]*[A-Z0-9]\w*)\b){1,4}"
    r"|Get Outlook for \w+|Lähetetty (?:minun )?[\w -]{1,40}?st[aä](?:ni)?\b(?=[.\s]*(?:\n|\Z))"
    r"|Lähetetty iP\w+|Skickat från min(?: \w*[A-Z][\w-]*){1,3}|(?:Hanki|Hämta) Outlook f[oö]r \w+"
    r"|Von meinem [\w -]{1,40}? gesendet"
)
DISCLAIMERS = (
    r"(?:this|the information (?:contained )?in this|the contents? of this) "
    r"(?:e-?mail|message|communication|transmission)\b[^.\n]{0,120}?"
    r"(?:confidential|privileged|intended (?:only|solely|for)|scanned for|originated from outside)"
    r"|confidentiality notice|if you are not the intended recipient"
    r"|please consider the environment before"
    r"|tämä (?:sähköposti|viesti)[^.\n]{0,120}?(?:luottamukselli|tarkoitettu (?:vain|ainoastaan))"
    r"|(?:detta|det här) (?:e-?post|meddelande|mejl|mail)[^.\n]{0,120}?"
    r"(?:konfidentiell|avse(?:tt|dd) endast|endast avse)"
    r"|diese (?:e-?mail|nachricht)[^.\n]{0,120}?vertraulich"
)
FOOTER_STARTS = (
    "sent from|get outlook|lähetetty|skickat|hanki|hämta|this e-mail|this email|this message"
    "|this communication|this transmission|the information|the content|confidentiality"
    "|if you are not|please consider|tämä |detta |det här|von meinem|diese "
)
"""Literals. Each of `DEVICE_FOOTERS` and `DISCLAIMERS` starts with one."""
DISCLAIMER_WORDS = (
    "recipient|addressee|sender|confidential|privileged|prohibited|unauthori|disclos|liabil|virus"
    "|in error|by mistake|attachments|vastaanottaja|lähettäjä|kielletty|luottamuksell"
    "|mottagare|avsändare|förbjud|obehörig|av misstag|adressat|absender|empfänger|unbefugt"
)
"""A sentence with one of these words continues a disclaimer."""
WROTE = "wrote|writes|kirjoitti|skrev|schrieb|a écrit|escribió|schreef"
ORIGINAL_MESSAGE = (
    "original message|alkuperäinen viesti|ursprungligt meddelande|originalmeddelande"
    "|ursprüngliche nachricht"
)
REPLY_DELIMITERS = (
    "please type your reply above this line|please reply above this line|reply above this line"
)
"""Help desks put one between dashes or number signs, before the earlier messages."""
FORWARDED_MESSAGE = (
    "begin forwarded message|forwarded message|välitetty viesti|edelleenlähetetty viesti"
    "|vidarebefordrat meddelande|vidarebefordrat brev"
)
FROM_HEADERS = "From|Lähettäjä|Från|Von|Fra"
SUBJECT_HEADERS = "Subject|Aihe|Ämne|Betreff|Emne"
SENT_HEADERS = "Sent|Lähetetty|Skickat|Gesendet|Sendt"
OTHER_HEADERS = (
    f"{SENT_HEADERS}|Date|To|Cc|Bcc|Reply-To|Importance|Päivämäärä|Päiväys|Vastaanottaja|Kopio"
    "|Datum|Till|Kopia|An|Til"
)
FRAGMENTS = [
    "Regards",
    "REGARDS",
    "d regards",
    "t regards",
    "m regards",
    "& regards",
    "\nregards",
    "Rgds",
    "t wishes",
    "t Wishes",
    "m wishes",
    "incerely",
    "aithfully",
    "ours truly",
    "Respectfully",
    "Cordial",
    "Saludos",
    "Atentamente",
    "Thank",
    "\nthank",
    "Cheers",
    "\ncheers",
    "Best,",
    "Best\n",
    "Best\r",
    "he best,",
    "Warmly",
    "Take care",
    "Yours",
    "BR,",
    "Br,",
    "BR\n",
    "Br\n",
    "erveisin",
    "erv.",
    "Kiit",
    "\nkiit",
    "Kunnioit",
    "Ystäv",
    "\nt.",
    "\nt:",
    "\nT:",
    ". t. ",
    "? t. ",
    "! t. ",
    ". T: ",
    "Yt",
    "\nyt",
    "älsning",
    "Mvh",
    "MVH",
    "mvh",
    "Vänligen",
    "Tack",
    "\nVh",
    "ilsen",
    "rüße",
    "Gruß",
    "Gruss",
    "MfG",
    "Danke",
    "LG",
    "VG",
    "Thx",
    "Terkuin",
    "rüsse",
    "groet",
    "\n--",
    ". -- ",
    "? -- ",
    "! -- ",
    "\n>",
    "\n >",
    "@",
    "Tel",
    "tel.",
    "Phone",
    "Mobile:",
    "Puh",
    "puh.",
    "Tfn",
    "\n+",
    ",\n",
    ",\r",
]
"""Each closing, quote and contact detail contains one of these literals, in its usual case."""
TITLE_PREFIXES = "re|fwd?|vs|vl|sv|vb|aw|wg|bug|bug report|feature request|question"
TITLE_TAGS = "ext|external|spam|(?:[a-z]+ )?bug|feature|feature request|question"
