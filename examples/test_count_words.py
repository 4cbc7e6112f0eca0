"""`program` is count_words.asm, found by this file's name. Run: pytest examples --asm-cov"""


def test_counts_words(program):
    assert program.call("count_words", "to be  or not").rax == 4


def test_blanks_are_no_words(program):
    assert program.call("count_words", "").rax == 0
    assert program.call("count_words", " \t\n").rax == 0
