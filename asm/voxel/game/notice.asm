; The line that says what has just happened, such as a save.
%include "voxel/voxel.inc"

NOTICE_TICKS        equ 3 * TICKS_PER_SECOND

variable notice, NOTICE_BYTES
variable notice_ticks_left, 4

; Show a notice in place of any other. Outside play it does not time out.
; in:   rdi = string, of which only the start is shown if it is long
leaf notice_show
    mov     rsi, rdi
    mov     edi, notice
    mov     ecx, NOTICE_BYTES - 1
.byte:
    lodsb
    stosb
    test    al, al
    loopnz  .byte
    mov     dword [notice_ticks_left], NOTICE_TICKS
    inc     byte [game + Game.notices]
endproc

; Once a tick in play: remove the notice when its time is up.
leaf notice_age
    cmp     byte [notice], 0
    je      .done
    dec     dword [notice_ticks_left]
    jz      notice_remove
.done:
endproc

; Remove the notice now.
leaf notice_remove
    mov     byte [notice], 0
    inc     byte [game + Game.notices]
endproc
