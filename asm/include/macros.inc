; The macros that every source file uses. None hides a loop or a branch. docs/assembly.md shows them
; in use.
;
; Each is marked .nolist, so that a debugger shows the line that uses it and not the macro's own.
%ifndef MACROS_INC
%define MACROS_INC

bits 64
default rel
section .note.GNU-stack noalloc noexec nowrite progbits
section .text

; The 32-, 16- and 8-bit names of each register, for `alias`.
%define rax.narrow eax, ax, al
%define rbx.narrow ebx, bx, bl
%define rcx.narrow ecx, cx, cl
%define rdx.narrow edx, dx, dl
%define rsi.narrow esi, si, sil
%define rdi.narrow edi, di, dil
%define rbp.narrow ebp, bp, bpl
%assign number 8
%rep 8
    %xdefine r%[number].narrow r%[number]d, r%[number]w, r%[number]b
    %assign number number + 1
%endrep
%undef number
%assign alias_count 0

; Each routine gets a DWARF description of its prologue, from which GDB makes backtraces.
; These are DWARF's numbers for the registers, and the instructions of such a description.
%define rbx.dwarf 3
%define rbp.dwarf 6
%define r12.dwarf 12
%define r13.dwarf 13
%define r14.dwarf 14
%define r15.dwarf 15
%define DW_CFA_NOP 0
%define DW_CFA_DEPTH 0x0E           ; DW_CFA_def_cfa_offset: the bytes pushed so far
%define DW_CFA_ADVANCE 0x40         ; DW_CFA_advance_loc: plus the bytes of code passed
%define DW_CFA_SAVED 0x80           ; DW_CFA_offset: plus a register; says where it is saved

section .debug_frame noalloc noexec nowrite progbits align=8
    dd 20, -1                       ; the entry that all routines share (CIE): length and id
    db 1, 0, 1, -8 & 127, 16        ; version, no extras, code unit, stack unit, rip's number
    db 0x0C, 7, 8, DW_CFA_SAVED + 16, 1     ; on entry a frame ends at rsp + 8, just above rip
    times 6 db DW_CFA_NOP
section .text

; Write the current routine's entry (FDE) in .debug_frame, padded to 64 bytes.
%macro describe_frame 0.nolist
    section .debug_frame
    %assign %%end $ - $$ + 64
    dd 60, $$
    dq %$name, %[%$name].bytes
    db %$unwind
    times %%end - ($ - $$) db DW_CFA_NOP
    section .text
%endmacro

; public NAME...
; In a folder's header: these symbols are the folder's interface. Every file that includes the
; header may use them. A symbol that no header names is private to the file that defines it.
%macro public 1-*.nolist
    %rep %0
        extern %1
        %define %1.is_public
        %rotate 1
    %endrep
%endmacro

; describe_symbol NAME, function | data, BYTES
; Give a symbol that is about to be defined its type, its size and its visibility.
%macro describe_symbol 3.nolist
    %ifdef %1.is_public
        extern %1:%2 %3                     ; NASM exports an `extern` that the file then defines
    %else
        static %1:%2 %3
    %endif
%endmacro

; proc NAME [, callee-saved register]... [, bytes of locals]
; Begin a routine that calls others: save the registers, make room for locals
; at [rsp], and leave the stack 16-byte aligned.
%macro proc 1-*.nolist
    begin_routine 16, %{1:-1}
%endmacro

; leaf NAME [, callee-saved register]... [, bytes of locals]
; The same for a routine that calls nothing, and so needs no alignment.
%macro leaf 1-*.nolist
    begin_routine 8, %{1:-1}
%endmacro

; begin_routine ALIGNMENT, NAME, ...
; The work of `proc` and `leaf`. An argument that is a register is pushed; any other is the size
; of the locals.
%macro begin_routine 2-*.nolist
    %push routine
    %assign %$alignment %1
    %assign %$saved 0
    %assign %$frame 0
    %assign %$first_alias alias_count
    section .text
    %xdefine %$name %2
    describe_symbol %2, function, %2.bytes
%2:
    %xdefine %$unwind DW_CFA_NOP
    %rotate 1
    %rep %0 - 2
        %rotate 1
        %ifnid %1
            %assign %$frame %1
        %elifntoken %1
            %assign %$frame %1
        %elifdef %1.narrow
            push %1
            %assign %$saved %$saved + 1
            %xdefine %$register%[%$saved] %1
            %xdefine %$unwind %$unwind, DW_CFA_ADVANCE + 1 + (%1.dwarf >= 8), \
                DW_CFA_DEPTH, 8 + 8 * %$saved, DW_CFA_SAVED + %1.dwarf, 1 + %$saved
        %else
            %assign %$frame %1
        %endif
    %endrep
    %assign %$frame %$frame + (-(8 + 8 * %$saved + %$frame) & (%$alignment - 1))
    %if %$frame
        sub rsp, %$frame
        %assign %%depth 8 + 8 * %$saved + %$frame
        %xdefine %$unwind %$unwind, DW_CFA_ADVANCE + (%$frame < 128 ? 4 : 7), \
            DW_CFA_DEPTH, %%depth & 127 | 128, %%depth >> 7 & 127 | 128, %%depth >> 14
    %endif
%endmacro

; changes_only [REGISTER]...
; On the line after `proc` or `leaf`: promise that no other general register changes. List the
; registers that hold results too. Strict mode reads the promise from .debug_clobbers, and checks
; it at each call.
%macro changes_only 0-*.nolist
    %if %0
        %defstr %%registers %{1:-1}
    %else
        %define %%registers ""
    %endif
    [section .debug_clobbers noalloc noexec nowrite progbits align=1]
    dq %$name
    db %%registers, 0
    __?SECT?__
%endmacro

; keeps REGISTER...
; The same promise the other way round: these are kept, as well as those that System V keeps.
; Give each by its 64-bit name.
%macro keeps 1-*.nolist
    [section .debug_clobbers noalloc noexec nowrite progbits align=1]
    dq %$name
    list_unless_among rax, %{1:-1}
    list_unless_among rcx, %{1:-1}
    list_unless_among rdx, %{1:-1}
    list_unless_among rsi, %{1:-1}
    list_unless_among rdi, %{1:-1}
    list_unless_among r8, %{1:-1}
    list_unless_among r9, %{1:-1}
    list_unless_among r10, %{1:-1}
    list_unless_among r11, %{1:-1}
    db 0
    __?SECT?__
%endmacro

; list_unless_among REGISTER, KEPT...
; For `keeps`: write the register's name, unless it is one of those that are kept.
%macro list_unless_among 2-*.nolist
    %xdefine %%register %1
    %defstr %%text %1
    %assign %%kept 0
    %rep %0 - 1
        %rotate 1
        %ifidn %1, %%register
            %assign %%kept 1
        %endif
    %endrep
    %if !%%kept
        db %%text, " "
    %endif
%endmacro

; Free the locals and pop the saved registers. It uses `lea`, since `add` would change the flags.
%macro undo_prologue 0.nolist
    %define %$returns
    %if %$frame
        lea rsp, [rsp + %$frame]
    %endif
    %assign %%index %$saved
    %rep %$saved
        pop %$register%[%%index]
        %assign %%index %%index - 1
    %endrep
%endmacro

; return
; Undo the prologue and return. The flags are kept.
%macro return 0.nolist
    undo_prologue
    ret
%endmacro

; tail_call TARGET
; Undo the prologue and jump to another routine, which then returns to this one's caller.
%macro tail_call 1.nolist
    undo_prologue
    jmp %1
%endmacro

; endproc                   End a routine with a `return`.
; endproc after_jump        End one whose last line already jumps: `return`, `tail_call` or `jmp`.
; endproc after_exit        End one that may return earlier, but whose last line ends the program.
; endproc never_returns     End one that has no way back to its caller.
%macro endproc 0-1.nolist
    %if %0 == 0
        return
    %elifidn %1, never_returns
        %ifdef %$returns
            %error %$name has a return or a tail_call, so it cannot end with never_returns
        %endif
    %elifnidn %1, after_jump
        %ifnidn %1, after_exit
            %error endproc takes after_jump, after_exit or never_returns, not %1
        %endif
    %endif
    %[%$name].bytes equ $ - %$name
    describe_frame
    %rep alias_count - %$first_alias
        %deftok alias_value%[%$first_alias] alias_name%[%$first_alias]
        %assign %$first_alias %$first_alias + 1
    %endrep
    %pop routine
%endmacro

; alias NAME, REGISTER
; Name a 64-bit register until `endproc`. NAME.d, NAME.w and NAME.b are its low 32, 16 and 8 bits.
%macro alias 2.nolist
    bind_aliases %1.d, %1.w, %1.b, %1, %[%2.narrow], %2
%endmacro

; NASM cannot undefine a name held in a variable, so each alias points through
; a numbered value, which `endproc` turns back into the plain name.
%macro bind_aliases 8.nolist
    %rep 4
        %defstr alias_name%[alias_count] %1
        %define %1 alias_value%[alias_count]
        %xdefine alias_value%[alias_count] %5
        %assign alias_count alias_count + 1
        %rotate 1
    %endrep
%endmacro

; variable NAME, BYTES
; Reserve zeroed memory, with its true size in the symbol table.
%macro variable 2.nolist
    [section .bss]
    alignb 8
    describe_symbol %1, data, (%2)
%1: resb %2
    __?SECT?__
%endmacro

; table NAME [, BYTES]  ...  endtable
; Read-only data, with its size in the symbol table and in NAME.bytes.
; BYTES is checked if given.
%macro table 1-2.nolist
    %push table
    section .rodata
    %xdefine %$name %1
    describe_symbol %1, data, %1.bytes
    %if %0 == 2
        %assign %$expected %2
    %endif
%1:
%endmacro

%macro endtable 0.nolist
    %[%$name].bytes equ $ - %$name
    %ifdef %$expected
        %if $ - %$name != %$expected
            %error table %$name is not %$expected bytes long
        %endif
    %endif
    %pop table
    section .text
%endmacro

; string NAME, TEXT...
; A read-only UTF-8 string that ends in a zero byte.
%macro string 2+.nolist
    table %1
    db %2, 0
    endtable
%endmacro

%endif
