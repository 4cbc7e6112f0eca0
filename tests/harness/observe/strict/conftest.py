import re

import pytest

import harness


class Cases:
    """Many small routines in one program, which is built once.

    A case is the body of a routine. In it, `@` stands for the routine's name, so that its labels
    are its own, and `; !` marks the line of its finding.
    """

    def __init__(self, folder, head, bodies):
        self._names = {title: f"case{number}" for number, title in enumerate(bodies)}
        lines, self._marked = head.strip().splitlines(), {}
        for title, body in bodies.items():
            name = self._names[title]
            for line in f"section .text\n{name}:\n{body.replace('@', name)}".splitlines():
                lines.append(line)
                if "; !" in line:
                    self._marked[title] = len(lines)
        self.path = folder / "cases.asm"
        self.path.write_text("\n".join(lines) + "\n")
        self.program = harness.load(self.path, strict=True)

    def call(self, title, *arguments, **keywords):
        return self.program.call(self._names[title], *arguments, **keywords)

    def expect(self, title, kind, words, *arguments, **keywords):
        with pytest.raises(kind) as caught:
            self.call(title, *arguments, **keywords)
        first, _, place = str(caught.value).splitlines()[:3]
        assert re.search(words, first), first
        assert place.endswith(f"cases.asm:{self._marked[title]})"), place


@pytest.fixture(scope="module")
def cases(request, tmp_path_factory):
    """From the module's HEAD, BROKEN and SOUND."""
    module = request.module
    bodies = {title: case[-1] for title, case in module.BROKEN.items()} | module.SOUND
    return Cases(tmp_path_factory.mktemp("cases"), module.HEAD, bodies)
