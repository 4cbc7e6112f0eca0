"""The added code that keeps the call stack of calls.py, and the layout of what it keeps.

A *frame* is two words: minus the address of the call's return address, and the address of a tally.

A *tally* is four words, at the offsets below. Each edge of the call graph has two, one after the
other. The second is for calls made while the routine is already running, so that a recursion can be
counted once. Each routine has a word of *state*: 0, or TALLY_BYTES while the routine runs. Adding
the state to the address of the first tally therefore chooses between the two.

None of this code changes a flag. It may change rax, rcx and rdx.
"""

from __future__ import annotations

from harness.machine.rewrite import counting
from harness.machine.rewrite.code import TARGET, Code
from harness.machine.rewrite.sites import COUNTER, Handler
from harness.machine.rewrite.templates import NARROW, WIDE

FRAME_BYTES, TALLY_BYTES = 16, 32
#: In place of a return address's place: for a tail call, which shares its caller's, and for the
#: frame at the bottom. Both are above any stack, and match no `ret`.
TAIL_CALL, BOTTOM = 1 << 47, (1 << 47) + 8

CALLS = 0
COST = 8  # in instructions
STATE = 16  # the address of a word to clear at the return
GROWTH = 24  # of the stack at a jump: FRAME_BYTES, or 0 if the jump gets no frame

#: The cache of indirect jumps and calls. An entry is minus a key, and the edge's first tally.
CACHE_ENTRIES, ENTRY_BYTES = 1 << 16, 16

# The numbers that differ from place to place; see `Templates`.
_TALLY, _STATE = NARROW
_KEY_OFFSET = WIDE[0]

#: Makes rcx negative unless it is zero. It changes rax.
_NEGATIVE_UNLESS_ZERO = """
    rorx    rax, rcx, 32
    mov     eax, eax
    mov     ecx, ecx
    lea     rcx, [rcx + rax - 1]
    not     rcx
"""


class CallStackCode:
    """`top` is the address of the word that points to the innermost frame. The handlers do in
    Python all that the code would have done, in the cases that it leaves to them."""

    def __init__(self, top: int, cache: int, on_transfer: Handler, on_return: Handler) -> None:
        self._top, self._cache = top, cache
        self._on_transfer, self._on_return = on_transfer, on_return

    def write_direct(self, code: Code, is_call: bool) -> None:
        """For a call or a tail call. Its numbers are the edge's first tally and the state."""
        with code.borrow("rax", "rcx", "rdx"):
            code.emit(f"mov rax, {_TALLY}\nmov rdx, {_STATE}")
            code.emit(self._push(code, is_call))

    def write_indirect(self, code: Code, is_call: bool) -> None:
        """Its number is what to add to the target, to get the key in the cache."""
        with code.borrow("rax", "rcx", "rdx"):
            code.emit(f"""
                mov     rdx, [{TARGET}]
                mov     rax, {_KEY_OFFSET}
                lea     rcx, [rdx + rax]
                movzx   edx, cx
                lea     edx, [rdx + rdx]
                mov     rax, [rdx*8 + {self._cache}]
                lea     rcx, [rcx + rax]            ; 0 if the key is in the cache
                {_NEGATIVE_UNLESS_ZERO}
            """)
            if not is_call:  # It may be a `longjmp`, which has left the innermost frame behind.
                code.emit(f"""
                    mov     rax, [{self._top}]
                    mov     rax, [rax]
                    lea     rax, [rsp + rax - 1]
                    not     rax                     ; negative if rsp is above that frame
                    rorx    rax, rax, 48
                    movsx   rax, al                 ; bits 48 to 55: -1 if so, and otherwise 0
                    lea     rcx, [rcx + rax]
                """)
            found = f"mov rax, [rdx*8 + {self._cache + 8}]\nmov rdx, [rax + {STATE}]\n"
            push = found + self._push(code, is_call)
            code.python_if_negative("rcx", self._on_transfer, otherwise=push)

    def _push(self, code: Code, is_call: bool) -> str:
        """rax is the edge's first tally, and rdx the address of its routine's state."""
        if is_call:
            slot, grow = "lea rcx, [rsp - 1]\nnot rcx", f"lea rdx, [rdx + {FRAME_BYTES}]"
        else:
            slot = f"mov rcx, {-TAIL_CALL}"
            grow = f"mov rcx, [rax + {GROWTH}]\nlea rdx, [rdx + rcx]"
        return f"""
            mov     rcx, [rdx]
            mov     qword [rdx], {TALLY_BYTES}
            lea     rax, [rax + rcx]
            mov     rdx, [{self._top}]
            {slot}
            mov     [rdx + {FRAME_BYTES}], rcx
            mov     [rdx + {FRAME_BYTES + 8}], rax
            {grow}
            mov     [{self._top}], rdx
            mov     rcx, [rax + {CALLS}]
            lea     rcx, [rcx + 1]
            mov     [rax + {CALLS}], rcx
            {_minus_count(code)}
            mov     rdx, [rax + {COST}]
            lea     rcx, [rcx + rdx]
            mov     [rax + {COST}], rcx
        """

    def write_return(self, code: Code, popped: int, ends_tail_calls: bool) -> None:
        """Without `ends_tail_calls` the code is quicker, but leaves those to Python."""
        with code.borrow("rax", "rcx", "rdx"):
            if ends_tail_calls:
                code.emit(f"""
                .again:
                    mov     rdx, [{self._top}]
                    mov     rax, [rdx]
                    mov     rcx, {TAIL_CALL}
                    lea     rcx, [rcx + rax]
                    jrcxz   .tail_call
                    jmp     .own
                .tail_call:
                    {self._pop(code)}
                    jmp     .again
                .own:
                """)
            code.emit(f"""
                mov     rdx, [{self._top}]
                mov     rax, [rdx]
                lea     rcx, [rsp + rax - {popped}]     ; 0 if it is the frame of this return
                {_NEGATIVE_UNLESS_ZERO}
            """)
            code.python_if_negative("rcx", self._on_return, otherwise=self._pop(code))

    def _pop(self, code: Code) -> str:
        """rdx is the innermost frame."""
        return f"""
            mov     rax, [rdx + 8]
            lea     rdx, [rdx - {FRAME_BYTES}]
            mov     [{self._top}], rdx
            {_minus_count(code)}
            not     rcx
            mov     rdx, [rax + {COST}]
            lea     rcx, [rcx + rdx + 1]
            mov     [rax + {COST}], rcx
            mov     rax, [rax + {STATE}]
            mov     qword [rax], 0
        """


def _minus_count(code: Code) -> str:
    """Code that puts in rcx minus the count of instructions so far. It may change rdx."""
    origin = f"mov rcx, [{counting.ORIGIN}]"
    if COUNTER in code.loans:
        return f"{origin}\nlea rcx, [rcx + {counting.REGISTER}]"
    return f"{origin}\nmov rdx, [{counting.HOME}]\nlea rcx, [rcx + rdx]"
