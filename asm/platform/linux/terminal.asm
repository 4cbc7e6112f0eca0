; Taking the terminal over, and giving it back as it was.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

DEFAULT_COLUMNS     equ 80
DEFAULT_ROWS        equ 24
DRAIN_NS            equ 400 * NS_PER_MS     ; on leaving: the longest wait for output to be accepted
ANSWER_NS           equ 1000 * NS_PER_MS    ; and for the answer to the last question (see link.asm)
SILENCE_NS          equ 100 * NS_PER_MS     ; the same, if the terminal has never answered

variable saved_termios, Termios_size
variable saved_file_flags, 4
variable terminal_taken, 4

string not_a_terminal_text, "input and output must both be a terminal"
string dumb_terminal_text, "TERM is dumb: this needs a terminal that can move its cursor"

table enter_sequence
    db      CSI, "?1049h"                   ; the alternate screen
    db      CSI, "?25l"                     ; no cursor
    db      CSI, "?7l"                      ; no autowrap
    db      CSI, "?2004h"                   ; mark pasted text
    db      CSI, "?1004h"                   ; report the focus
    db      CSI, ">15u"                     ; report releases (the kitty protocol)
    db      CSI, "?u", 0                    ; ask whether the terminal supports that
endtable

string quiet_sequence, CSI, "<u", CSI, "?1004l", CSI, "?2004l"
string leave_sequence, CSI, "0m", CSI, "?7h", CSI, "?25h", CSI, "?1049l"
; CAN abandons a sequence that was only partly sent. Then the frame is ended.
string cancel_sequence, 0x18, CSI, "?2026l"

; Call ioctl.
; in:   edi = file descriptor, esi = request, rdx = its argument
; out:  rax = the result
leaf ioctl
    changes_only rax, rcx, r11
    mov     eax, SYS_IOCTL
    syscall
endproc

; Get or set the output's file flags.
; in:   esi = F_GETFL or F_SETFL, edx = flags
; out:  rax = the result
leaf control_output
    mov     edi, STDOUT
    mov     eax, SYS_FCNTL
    syscall
endproc

; Exit unless input and output are a usable terminal, and save its settings.
proc check_terminal
    mov     edi, STDOUT
.descriptor:
    mov     esi, TCGETS
    mov     edx, saved_termios
    call    ioctl
    test    eax, eax
    js      .no_terminal
    dec     edi                             ; STDIN comes last: its settings are kept
    jns     .descriptor

    mov     esi, F_GETFL
    call    control_output
    mov     [saved_file_flags], eax
    call    terminal_is_dumb
    test    eax, eax
    jnz     .dumb
    return

.no_terminal:
    mov     edi, not_a_terminal_text
    call    abandon
.dumb:
    mov     edi, dumb_terminal_text
    call    abandon
endproc after_exit

; Change the terminal's settings. In the background this stops the process until `fg`.
; in:   rdx = Termios *
; out:  eax = 0 if it was done
proc set_termios
.again:
    mov     edi, STDIN
    mov     esi, TCSETS
    call    ioctl
    cmp     eax, -EINTR
    jne     .done
    cmp     dword [ending_flag], 0
    je      .again
.done:
endproc

; Enter raw mode and the alternate screen.
proc init_terminal, Termios_size
    mov     rdi, rsp
    mov     esi, saved_termios
    mov     ecx, Termios_size
    rep movsb
    and     dword [rsp + Termios.iflag], ~(BRKINT | ICRNL | INPCK | ISTRIP | IXON)
    and     dword [rsp + Termios.oflag], ~OPOST
    and     dword [rsp + Termios.lflag], ~(ECHO | ICANON | IEXTEN | ISIG)
    mov     byte [rsp + Termios.cc + VMIN], 0
    mov     byte [rsp + Termios.cc + VTIME], 0
    mov     dword [terminal_taken], 1
    mov     rdx, rsp
    call    set_termios
    test    eax, eax
    jnz     .lost

    mov     esi, F_SETFL                    ; a stalled reader must not stall the game
    mov     edx, [saved_file_flags]
    or      edx, O_NONBLOCK
    call    control_output
    call    reset_keyboard
    call    link_reset
    mov     esi, enter_sequence
    call    output_string
    call    mouse_resume
    call    link_ask
    call    output_flush
    mov     dword [screen_is_stale], 1
    mov     dword [resize_flag], 1
    return

.lost:
    mov     dword [terminal_taken], 0
    xor     edi, edi
    call    abandon
endproc after_exit

; Undo init_terminal, if it was done. This ends in bounded time, whatever the terminal does.
proc restore_terminal
    xor     eax, eax
    xchg    eax, [terminal_taken]
    test    eax, eax
    jz      .done

    call    send_farewell
    test    eax, eax
    jnz     .sent
    call    output_discard                  ; stalled: make room, and try once more
    mov     edi, STDOUT
    mov     esi, TCFLSH
    mov     edx, TCOFLUSH
    call    ioctl
    mov     esi, cancel_sequence
    call    output_string
    call    send_farewell
    call    output_discard
    call    link_reset
.sent:
    call    drain_input

    mov     esi, F_SETFL
    mov     edx, [saved_file_flags]
    call    control_output
    mov     edx, saved_termios
    call    set_termios
.done:
endproc

; Add to the output the sequences that stop reports of the mouse, releases, the focus and pastes.
proc stop_reports
    call    mouse_suspend
    mov     esi, quiet_sequence
    tail_call output_string
endproc after_jump

; Send the rest of the frame, and the sequences that undo our modes.
; out:  eax = 1 if the terminal took it all in time, else 0
proc send_farewell
    call    stop_reports
    call    link_ask
    mov     esi, leave_sequence
    call    output_string
    call    platform_now
    lea     rdi, [rax + DRAIN_NS]
    call    output_drain
endproc

; Read and drop the key releases and answers that are still on their way, which the shell would
; otherwise show as text. The answer to the last question comes after all of them.
proc drain_input, rbx
    alias   began, rbx
    call    platform_now
    mov     began, rax
.wait:
    call    link_backlog
    test    eax, eax
    jz      .done
    lea     rdx, [began + SILENCE_NS]
    cmp     dword [link_answers], 0
    je      .listen
    add     rdx, ANSWER_NS - SILENCE_NS
.listen:
    mov     edi, STDIN
    mov     esi, POLLIN
    call    wait_for
    test    eax, eax
    jz      .done
    call    read_terminal
    test    eax, eax
    jns     .wait
.done:
    mov     edi, STDIN
    mov     esi, TCFLSH
    mov     edx, TCIFLUSH
    call    ioctl
endproc

; Ask the terminal's size.
; out:  eax = columns, edx = rows
proc get_terminal_size, Winsize_size
    mov     qword [rsp], 0
    mov     edi, STDOUT
    mov     esi, TIOCGWINSZ
    mov     rdx, rsp
    call    ioctl
    movzx   eax, word [rsp + Winsize.columns]
    movzx   edx, word [rsp + Winsize.rows]
    test    eax, eax
    jz      .unknown
    test    edx, edx
    jnz     .done
.unknown:
    mov     eax, DEFAULT_COLUMNS
    mov     edx, DEFAULT_ROWS
.done:
endproc
