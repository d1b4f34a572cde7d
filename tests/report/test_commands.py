import subprocess

import pytest

from cuetrace.report.commands import command


@pytest.mark.parametrize("word", ["it's $HOME", "--cue=\x1b[31m 100% \\n é'\u202e", "a\nb"])
def test_a_command_holds_no_control_character_and_a_shell_reads_its_words_back(word):
    line = command("fix", word)
    assert line.isprintable()
    echo = f"cuetrace() {{ printf '%s\\0' \"$@\"; }}; {line}"
    words = subprocess.run(["sh", "-c", echo], capture_output=True, check=True).stdout.decode()
    assert words.split("\0") == ["fix", word, ""]
