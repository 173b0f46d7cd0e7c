"""Survey analysis: blocks of scale items, open questions and background variables."""

from textsom.hookspecs import Components, hookimpl


@hookimpl
def textsom_encoders() -> Components:
    return {"answers": "textsom.survey.encoder:AnswerEncoder"}
