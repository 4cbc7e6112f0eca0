; Starting and stopping. A PC has nothing to return to: the end is a message and a halt.
%include "platform/pc/pc.inc"

PAPER               equ 0
INK                 equ 1
DARK_RED            equ 0x700C0C
WHITE               equ 0xFFFFFF
MESSAGE_ROW         equ 11

string ended_message, "The game has ended."
string stopped_message, "The machine has stopped. Restart it to play again."

; Take over the screen, the keyboard, the mouse and the timer.
proc platform_start
    call    screen_start
    call    ps2_start
    call    clock_start
    sti
endproc

; A PC passes no arguments, so no game should call this. It only exists to complete the interface.
leaf platform_refuse
    tail_call platform_fail
endproc after_jump

; Say that the game has ended, and stop.
proc platform_exit
    call    rescue_withdraw
    mov     edi, ended_message
    tail_call platform_fail
endproc after_jump

; Show a message on a red screen, send it to COM1, and halt.
; in:   rdi = string
proc platform_fail
    alias   message, rbx
    cli
    mov     message, rdi
    call    screen_start
    call    palette_forget
    mov     byte [cursor_visible], 0
    mov     edi, PAPER
    mov     esi, DARK_RED
    call    palette_set
    mov     edi, INK
    mov     esi, WHITE
    call    palette_set
    mov     edi, canvas
    mov     ecx, SCREEN_PIXELS
    mov     eax, PAPER
    rep stosw

    call    text_clear
    mov     rdi, message
    mov     esi, MESSAGE_ROW
    call    put_paragraph
    mov     edi, stopped_message
    lea     esi, [rax + 2]
    call    put_paragraph
    call    platform_present
    mov     rdi, message
    call    serial_line
.stop:
    hlt
    jmp     .stop
endproc never_returns

; Write an ASCII message over as many rows as it needs, breaking it between words.
; in:   rdi = string, esi = its first row
; out:  eax = its last row
proc put_paragraph, rbx, rbp, r12
    alias   text, rbx
    alias   column, rbp
    alias   row, r12
    mov     text, rdi
    lea     row.d, [rsi - 1]
.row:
    inc     row.d
    mov     column.d, 1
.character:
    movzx   edx, byte [text]
    test    edx, edx
    jz      .done
    inc     text
    mov     edi, column.d
    mov     esi, row.d
    mov     ecx, STYLE(INK, PAPER)
    call    text_glyph
    inc     column.d
    cmp     byte [text - 1], ' '
    jne     .character
    or      rax, -1
.measure_word:
    inc     rax
    cmp     byte [text + rax], ' '
    ja      .measure_word
    add     eax, column.d
    cmp     eax, COLUMNS
    jb      .character
    jmp     .row
.done:
    mov     eax, row.d
endproc
