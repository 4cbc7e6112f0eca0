; The buffer of bytes on their way to the terminal. Writing never blocks: what the terminal does not
; accept at once stays in the buffer until it does.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

variable output_buffer, OUTPUT_BYTES
variable output_length, 4           ; 0 when all has been sent
variable output_sent, 4

; Add a string to the buffer.
; in:   rsi = string
proc output_string
    mov     edi, [output_length]
    add     edi, output_buffer
    call    string_append
    sub     edi, output_buffer
    mov     [output_length], edi
endproc

; Empty the buffer without sending it.
leaf output_discard
    mov     dword [output_length], 0
    mov     dword [output_sent], 0
endproc

; Write as much as the terminal accepts now. If the terminal has gone, set ending_flag.
; out:  eax = 1 if nothing is left, else 0
proc output_flush
    mov     esi, [output_sent]
    mov     edx, [output_length]
    sub     edx, esi
    jz      .empty
    add     esi, output_buffer
    mov     edi, STDOUT
    mov     eax, SYS_WRITE
    syscall
    cmp     eax, -EAGAIN
    je      .left
    cmp     eax, -EINTR
    je      .left
    test    eax, eax
    js      .gone
    add     [output_sent], eax
    cmp     eax, edx
    je      .empty
.left:
    xor     eax, eax
    return

.gone:
    mov     dword [ending_flag], 1
.empty:
    call    output_discard
    mov     eax, 1
endproc

; Write what is left, waiting for the terminal as need be.
; in:   rdi = the time at which to give up, in nanoseconds
; out:  eax = 1 if nothing is left, else 0
proc output_drain, rbx
    mov     rbx, rdi
.again:
    call    output_flush
    test    eax, eax
    jnz     .done
    mov     edi, STDOUT
    mov     esi, POLLOUT
    mov     rdx, rbx
    call    wait_for
    test    eax, eax
    jnz     .again
.done:
endproc
