; Starting and stopping. A PC has nothing to return to: the end is a message and a halt.
%include "platform/pc/pc.inc"

PAPER               equ 0
INK                 equ 1
DARK_RED            equ 0x700C0C
WHITE               equ 0xFFFFFF
MESSAGE_ROW         equ 11

string ended_message, "The game has ended."
string stopped_message, "The machine has stopped. Restart it to play again."

; Take over the screen, the keyboard and the timer.
proc platform_start
    call    screen_start
    call    keyboard_start
    call    clock_start
    sti
endproc

; A PC passes no arguments, so a game has no cause to come here.
leaf platform_usage
    mov     edi, game_usage
    tail_call platform_fail
endproc after_jump

; Say that the game has ended, and stop.
leaf platform_exit
    mov     edi, ended_message
    tail_call platform_fail
endproc after_jump

; in:   rdi = string, for the screen and for COM1
proc platform_fail
    alias   message, rbx
    cli
    mov     message, rdi
    call    screen_start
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
    mov     edi, 1
    mov     esi, MESSAGE_ROW
    mov     rdx, message
    mov     ecx, STYLE(INK, PAPER)
    call    text_put
    mov     edi, 1
    mov     esi, MESSAGE_ROW + 2
    mov     edx, stopped_message
    mov     ecx, STYLE(INK, PAPER)
    call    text_put
    call    platform_present
    mov     rdi, message
    call    serial_line
.stop:
    hlt
    jmp     .stop
endproc after_jump
