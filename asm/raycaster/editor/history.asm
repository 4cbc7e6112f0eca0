; Undo and redo: a ring of whole copies of the level, one after each change.
%include "raycaster/editor/editor.inc"

HISTORY_STEPS       equ 1024

variable history, HISTORY_STEPS * Level_size
variable history_now, 4                     ; steps are counted from 0, past the ring's end
variable history_oldest, 4
variable history_newest, 4

; out:  rax = Level * as it was at the last commit
leaf history_current
    changes_only rax
    mov     eax, [history_now]
    and     eax, HISTORY_STEPS - 1
    imul    eax, Level_size
    add     eax, history
endproc

; in:   rdi = Level *
; out:  ZF set if `level` is the same
leaf level_matches
    mov     esi, level
    mov     ecx, Level_size / 8
    repe cmpsq
endproc

; Make the level as it stands a step, if it has changed since the last.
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

; Make the level as it stands the current step.
proc history_keep
    call    history_current
    mov     edi, eax
    tail_call level_copy_to
endproc after_jump

; Drop what has changed since the last commit.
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
