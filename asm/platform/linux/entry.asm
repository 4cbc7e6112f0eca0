; Where the process begins, and every way in which it ends.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

MESSAGE_BYTES       equ 128

variable platform_rescue, 8

string newline, 10
string colon, ": "
string one_look_text, "this game has only one look, and takes no --look"

; The entry point. The kernel leaves the count of arguments at rsp, then their array, then the
; environment's.
leaf _start
    mov     rdi, [rsp]
    lea     rsi, [rsp + 8]
    call    parse_options
    mov     edi, eax
    lea     rsi, [rsp + 8]
    call    game_main
endproc never_returns

; Take over the terminal and size the canvas.
; in:   edi = LOOKS_*
proc platform_start
    cmp     dword [look_chosen], 0
    je      .default_look
    cmp     edi, LOOKS_PIXELS_ONLY
    jne     .start
    mov     edi, one_look_text
    xor     esi, esi
    call    platform_refuse
.default_look:
    mov     dword [pixel_look_wanted], CANVAS_PIXELS
.start:
    call    check_terminal
    call    install_signals
    call    init_colours
    call    init_palette
    call    init_terminal
    call    platform_resize
    call    restart_clock
endproc

; Give the terminal back and exit.
; in:   edi = status
proc platform_exit, rbx
    mov     ebx, edi
    call    restore_terminal
    mov     edi, ebx
    mov     eax, SYS_EXIT
    syscall
endproc never_returns

; Give the terminal back, write a line on stderr, and exit.
; in:   rdi = string, esi = status
proc platform_fail, rbx, rbp
    mov     rbp, rdi
    mov     ebx, esi
    call    restore_terminal
    mov     edi, STDERR
    mov     rsi, rbp
    call    print_line
    mov     edi, ebx
    call    platform_exit
endproc never_returns

; Exit with status 1 after a signal, a crash or a hang-up. First let the game rescue unsaved work.
; in:   rdi = a short string that says why, or 0
proc abandon, rbx, MESSAGE_BYTES
    mov     rbx, rdi
    call    restore_terminal
    test    rbx, rbx
    jz      .rescue
    mov     rdi, rsp
    mov     esi, game_name
    call    string_append
    mov     esi, colon
    call    string_append
    mov     rsi, rbx
    call    string_append
    mov     edi, STDERR
    mov     rsi, rsp
    call    print_line

.rescue:
    xor     eax, eax
    xchg    rax, [platform_rescue]          ; once only, even if it crashes
    test    rax, rax
    jz      .exit
    call    rax
    test    rax, rax
    jz      .exit
    mov     edi, STDERR
    mov     rsi, rax
    call    print_line
.exit:
    mov     edi, 1
    call    platform_exit
endproc never_returns

; Write a string and a newline.
; in:   edi = file descriptor, rsi = string
proc print_line
    call    print
    mov     esi, newline
    call    print
endproc

; Write a string. There is nowhere to report a failure.
; in:   edi = file descriptor, rsi = string
proc print
    keeps   rdi
    xchg    rdi, rsi
    call    string_length
    xchg    rdi, rsi
    mov     edx, eax
    mov     eax, SYS_WRITE
    syscall
endproc
