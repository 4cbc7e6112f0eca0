; Reading the terminal's input, and cutting it into characters and escape sequences. It is a state
; machine whose state lasts from one read to the next, so a sequence may be split anywhere.
%include "platform/linux/parts.inc"
%include "platform/linux/keyboard.inc"

INPUT_BYTES         equ 4096
READS_PER_TICK      equ 16          ; enough for a long paste, yet a flood cannot stall a tick
ESCAPE_TICKS        equ 6           ; after this much silence, an ESC was the Esc key
SEQUENCE_TICKS      equ 30          ; after this much, an unfinished sequence is dropped
PASTE_TICKS         equ 120         ; and after this much, an unfinished paste
NUMBER_LIMIT        equ 1 << 24     ; numbers are capped at this, which is above any code point
FIRST_FINAL         equ '@'         ; a byte from this up ends a sequence

STATE_GROUND        equ 0           ; between sequences
STATE_ESCAPE        equ 1           ; just after an ESC
STATE_SEQUENCE      equ 2           ; after ESC [ or ESC O
STATE_SKIP          equ 3           ; skip one byte: the Linux console's F1 is ESC [ [ A
STATE_SKIP_THREE    equ 5           ; skip three: an old mouse report is ESC [ M and three bytes

variable input_buffer, INPUT_BYTES
variable reader_state, 4
variable last_input_at, 4           ; by key_clock
variable sequence, Sequence_size

; Reset the reader, and release every key.
proc reset_keyboard
    xor     eax, eax
    mov     [reader_state], eax
    mov     [pasting], eax
    mov     [releases_reported], eax
    call    keys_release_all
endproc

; Fill key_events with what has been typed since the last tick.
proc platform_read_keys, rbx
    call    keys_begin_tick
    mov     ebx, READS_PER_TICK
.read:
    call    read_terminal
    test    eax, eax
    js      .hung_up
    cmp     eax, INPUT_BYTES / 2
    jb      .all_read
    dec     ebx
    jnz     .read
.all_read:
    call    notice_silence
    call    look_from_margins
    cmp     dword [interrupt_flag], 0
    jne     .interrupted
    return

.interrupted:
    xor     edi, edi
    call    platform_exit
.hung_up:
    xor     edi, edi
    call    abandon
endproc after_exit

; Read the bytes that are waiting, without blocking, and act on each.
; out:  eax = bytes read, or -1 if the terminal has gone
proc read_terminal, rbx, rbp
    alias   events, rbx
    alias   count, rbp
    mov     edi, STDIN
    mov     esi, POLLIN
    xor     edx, edx
    call    poll_one
    test    eax, eax
    jle     .nothing
    mov     events.d, eax
    mov     edi, STDIN
    mov     esi, input_buffer
    mov     edx, INPUT_BYTES
    mov     eax, SYS_READ
    syscall
    test    eax, eax
    jg      .got
    cmp     events.d, POLLIN                ; any other event is a hang-up or an error
    jne     .gone
    cmp     eax, -EINTR
    je      .nothing
    cmp     eax, -EAGAIN
    je      .nothing
    test    eax, eax                        ; another process may have read it first
    jz      .nothing
.gone:
    or      eax, -1
    return
.nothing:
    xor     eax, eax
    return

.got:
    alias   done, rbx                       ; bytes handled so far
    mov     count.d, eax
    mov     eax, [key_clock]
    mov     [last_input_at], eax
    xor     done.d, done.d
.byte:
    movzx   edi, byte [input_buffer + done]
    call    read_byte
    inc     done.d
    cmp     done.d, count.d
    jb      .byte
    mov     eax, count.d
endproc

; Apply the timeouts: give up on a sequence or a paste that the terminal has not finished.
leaf notice_silence
    mov     eax, [key_clock]
    sub     eax, [last_input_at]
    cmp     eax, PASTE_TICKS
    jb      .sequence
    mov     dword [pasting], 0
.sequence:
    cmp     eax, SEQUENCE_TICKS
    jb      .escape
    mov     dword [reader_state], STATE_GROUND
.escape:
    cmp     eax, ESCAPE_TICKS
    jb      .done
    cmp     dword [reader_state], STATE_ESCAPE
    jne     .done
    mov     dword [reader_state], STATE_GROUND
    mov     edi, KEY_ESCAPE
    tail_call take_character
.done:
endproc

; Feed one byte to the state machine.
; in:   edi = the next byte
leaf read_byte
    mov     eax, STATE_GROUND
    xchg    eax, [reader_state]
    cmp     edi, KEY_ESCAPE
    je      .escape
    cmp     eax, STATE_GROUND
    je      take_character
    cmp     eax, STATE_SEQUENCE
    je      read_sequence_byte
    cmp     eax, STATE_SKIP
    ja      .skip_more
    je      .done
    cmp     edi, '['
    je      .begin
    cmp     edi, 'O'
    jne     .done                           ; Alt and a key
.begin:
    mov     dword [reader_state], STATE_SEQUENCE
    mov     edi, sequence
    mov     ecx, Sequence_size / 4
    xor     eax, eax
    rep stosd
.done:
    return

.skip_more:
    dec     eax
    mov     [reader_state], eax
    return

.escape:
    mov     dword [reader_state], STATE_ESCAPE
    cmp     eax, STATE_ESCAPE               ; two in a row: the first was the Esc key
    je      take_character
endproc

; Handle a byte inside an escape sequence: add it to `sequence`, or end the sequence.
; in:   edi = the next byte of a sequence; reader_state is STATE_GROUND
leaf read_sequence_byte
    mov     esi, sequence
    cmp     edi, ' '
    jb      take_character                  ; Ctrl-C must always work
    cmp     edi, '['
    je      .function_key
    cmp     edi, 'M'
    jne     .other
    cmp     dword [rsi + Sequence.key], 0
    jne     .other
    cmp     dword [rsi + Sequence.prefix], 0
    je      .old_mouse
.other:
    cmp     edi, FIRST_FINAL
    jae     take_sequence
    cmp     edi, '$'                        ; rxvt ends some keys with this
    je      .done
    mov     dword [reader_state], STATE_SEQUENCE
    cmp     edi, ';'
    je      .next_field
    cmp     edi, ':'
    je      .next_part
    lea     edx, [rdi - '0']
    cmp     edx, 9
    jbe     .digit
    mov     [rsi + Sequence.prefix], edi
    return

.digit:
    mov     ecx, Sequence.surplus / 4
    cmp     dword [rsi + Sequence.field], SEQUENCE_FIELDS
    jae     .add
    cmp     dword [rsi + Sequence.part], FIELD_PARTS
    jae     .add
    imul    ecx, [rsi + Sequence.field], FIELD_PARTS
    add     ecx, [rsi + Sequence.part]
.add:
    imul    eax, [rsi + rcx * 4], 10
    add     eax, edx
    mov     edx, NUMBER_LIMIT
    cmp     eax, edx
    cmova   eax, edx
    mov     [rsi + rcx * 4], eax
    return

.next_field:
    inc     dword [rsi + Sequence.field]
    mov     dword [rsi + Sequence.part], 0
    return
.next_part:
    inc     dword [rsi + Sequence.part]
    return
.old_mouse:
    mov     dword [reader_state], STATE_SKIP_THREE
    return
.function_key:
    mov     dword [reader_state], STATE_SKIP
.done:
endproc
