"""Where checked calls put things in the program's address space."""

from harness.binary.elf import PAGE
from harness.linux.start import STACK_TOP

# The memory that has fences in it: first a call's buffers, then the blocks from `allocate`.
BUFFERS_START = 0x6000_0000_0000
HEAP_START = 0x6800_0000_0000
FENCED_END = 0x7000_0000_0000

# A page of the harness's own code. It begins with the return stub: a `syscall` that every called
# routine returns to, and that stops the machine.
RETURN_PAGE = FENCED_END
RETURNED = RETURN_PAGE + 2  # rip after that `syscall`
RET = RETURN_PAGE + 2  # a `ret`, by which a Python replacement returns to its caller
FLUSH = RETURN_PAGE + 16  # the code that flushes the C library's streams
THREAD_BLOCK = RETURN_PAGE + PAGE // 2  # fs points here; C reads its stack canary through fs

CALLBACKS = RETURN_PAGE + 16 * PAGE  # one `int3` for each Python callback

# The stack of a call, from low addresses to high: junk, the return address, the home space (win64
# only), the stack arguments, and CALLER_BYTES that stand for the caller's own frame. The memory
# from CALL_TOP upwards is unmapped.
CALL_TOP = STACK_TOP - (1 << 20) + PAGE
CALLER_BYTES = 512
CALLER_START = CALL_TOP - CALLER_BYTES
