; Undo and redo. The history is a ring buffer with a whole copy of the level after each change. To
; "commit" is to add the level to it as a new step.
%include "raycaster/editor/editor.inc"

HISTORY_STEPS       equ 1024

variable history, HISTORY_STEPS * Level_size
variable history_now, 4                     ; these three count steps, and do not wrap with the ring
variable history_oldest, 4
variable history_newest, 4

; Find the current step's copy of the level.
; out:  rax = Level * as it was at the last commit
leaf history_current
    changes_only rax
    mov     eax, [history_now]
    and     eax, HISTORY_STEPS - 1
    imul    eax, Level_size
    add     eax, history
endproc

; Compare `level` with another.
; in:   rdi = Level *
; out:  ZF set if `level` is the same
leaf level_matches
    mov     esi, level
    mov     ecx, Level_size / 8
    repe cmpsq
endproc

; Add `level` as a new step, if it differs from the current one. Steps that were undone are lost.
proc history_commit
    call    history_current
    mov     edi, eax
    call    level_matches
    je      .done
    inc     dword [history_now]
    mov     eax, [history_now]
    mov     [history_newest], eax
    sub     eax, HISTORY_STEPS - 1
    cmp     eax, [history_oldest]
    jle     .keep
    mov     [history_oldest], eax
.keep:
    tail_call history_keep
.done:
endproc

; Copy `level` into the current step.
proc history_keep
    call    history_current
    mov     edi, eax
    tail_call level_copy_to
endproc after_jump

; Copy the current step into `level`, which drops all that has changed since the last commit.
proc history_revert
    call    history_current
    mov     esi, eax
    mov     edi, level
    mov     ecx, Level_size / 8
    rep movsq
endproc

; Undo or redo.
; in:   edi = -1 or 1
; out:  eax = 1, or 0 if there is no such step
proc history_move
    xor     eax, eax
    add     edi, [history_now]
    cmp     edi, [history_oldest]
    jl      .done
    cmp     edi, [history_newest]
    jg      .done
    mov     [history_now], edi
    call    history_revert
    mov     eax, 1
.done:
endproc
