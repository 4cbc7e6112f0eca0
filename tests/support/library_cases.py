"""What strict mode's small test routines have in common, if they call the C library."""

PRELUDE = """
default rel
extern sscanf
%macro begin 0
    push rbx
    sub rsp, 32
%endmacro
%macro end 0
    add rsp, 32
    pop rbx
    ret
%endmacro
section .data
plain:  db "12", 0
number: db "%d", 0
wide:   db "%*d %ld", 0
narrow: dd 0
open:   db "%d"
real:   db "%5.1f%%", 0
saved:  dq 0, 0
string: db "%s", 0
part:   db "%.2s", 0
both:   db "%n%d %s", 0
greet:  db "hi"
newline: db 10, 0
total:  db "Total: "
digits: db "00", 0
short_: resb 2
tiny:   db "?"
half:   dd 0.5
"""


def routine(body):
    return f"begin\n{body}\nend"


def scan(form, where):
    return f"lea rdi, [plain]\nlea rsi, [{form}]\nlea rdx, {where}\nxor eax, eax\ncall sscanf"
