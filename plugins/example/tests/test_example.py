import pytest

pytest.importorskip("textsom_example", reason="needs the plugin: pip install ./plugins/example")

import textsom_example
from textsom import Collection, TextsomError, testing
from textsom_example.abbreviations import AbbreviationsStemmer
from textsom_example.speakers import list_speakers
from textsom_example.webvtt import WebVttSource

TRANSCRIPT = """WEBVTT

1
00:01.000 --> 00:04.000
<v Chair>My pwd expired &amp; the reset failed.</v>

00:05.000 --> 00:08.000 align:start
<v Support>The printer is out of toner
again.

00:09.000 --> 00:12.000
<v Chair>Where can visitors park their cars?
"""


@pytest.fixture
def transcript(tmp_path):
    path = tmp_path / "meeting.vtt"
    path.write_text(TRANSCRIPT, newline="\r\n")
    return path


def test_plugin_passes_conformance_checks(transcript):
    testing.check_plugin(textsom_example)
    testing.check_stemmer(AbbreviationsStemmer, language="en")
    testing.check_source(WebVttSource, transcript, batch_size=2)
    testing.check_command(list_speakers)


def test_source_stemmer_and_command_work_together(transcript, tmp_path, capsys):
    meeting = Collection.build(transcript, tmp_path / "meeting", stemmer="abbreviations")
    hits = meeting.search("passwords", expand="none")
    assert [hit.snippet.text for hit in hits] == ["My pwd expired & the reset failed."]
    list_speakers(tmp_path / "meeting", top=1)
    assert capsys.readouterr().out.split()[-2:] == ["Chair", "2"]


def test_file_without_header_is_rejected(transcript):
    transcript.write_text("00:01.000 --> 00:04.000\nHello")
    with pytest.raises(TextsomError, match="must start with WEBVTT"):
        list(WebVttSource().read(transcript))
