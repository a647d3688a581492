# SPDX-License-Identifier: GPL-2.0-or-later
"""Typing into an interactive bash or zsh that has the completions loaded."""

import os
import pty
import select
import shutil
import signal

from vm import paths

ANSWER_SECONDS = 60

# Ctrl-T puts every match on the line, as Tab does a single one.
SETUP = {
    "bash": """
        . /usr/share/bash-completion/bash_completion
        . {completion}/ipictl.bash
        bind '"\\C-t": insert-completions'
    """,
    "zsh": """
        fpath=({functions} $fpath)
        autoload -U compinit && compinit -u -D
        bindkey -e
        zle -C every-match complete-word _generic
        zstyle ':completion:every-match:*' completer _all_matches _complete
        zstyle ':completion:every-match:*' insert true
        bindkey '^T' every-match
    """,
}
ARGUMENTS = {"bash": ["--norc", "--noprofile", "-i"], "zsh": ["-f", "-i"]}


class Shell:
    def __init__(self, name, bindir, home):
        """Works in `home`/work, which must exist."""
        completion = paths.TOP / "completion"
        shutil.copy(completion / "ipictl.zsh", home / "_ipictl")
        (home / "setup").write_text(SETUP[name].format(completion=completion, functions=home))
        self._round = 0
        self._words = home / "words"
        environment = {"PATH": f"{bindir}:/usr/bin:/bin", "HOME": str(home), "TERM": "dumb"}
        self._pid, self._terminal = pty.fork()
        if not self._pid:
            os.execvpe(name, [name, *ARGUMENTS[name]], environment)
        self._enter(". ~/setup; cd ~/work")

    def _enter(self, keys):
        """Returns at the next prompt. Sooner, the terminal would take control keys itself."""
        os.write(self._terminal, f"{keys}; PS1=READY$((++round)):\n".encode())
        self._round += 1
        shown = ""
        while f"READY{self._round}:" not in shown:
            assert select.select([self._terminal], [], [], ANSWER_SECONDS)[0], shown
            shown += os.read(self._terminal, 65536).decode(errors="replace")

    def words_after(self, line, key):
        self._enter(f"{line}{key}\x01>~/words printf '%s\\n' \x05")
        return self._words.read_text().splitlines()

    def tab(self, line):
        return self.words_after(line, "\t")

    def matches(self, line):
        """All that is offered for the word at the end of `line`."""
        words = self.words_after(line, "\x14")[line.count(" ") :]
        return {word.removesuffix("=") for word in words}

    def close(self):
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._terminal)
