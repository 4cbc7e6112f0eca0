; Text from a user, made fit to be shown.
%include "macros.inc"
%include "platform.inc"
extern utf8_decode, utf8_encode

; Replace a tab with a space, and any other control character with a question mark.
; in:   eax = code point
; out:  eax = code point; of the others only rcx changes
leaf printable
    cmp     eax, `\t`
    je      .space
    cmp     eax, ' '
    jb      .control
    lea     ecx, [rax - ASCII_DELETE]
    cmp     ecx, LAST_CONTROL - ASCII_DELETE
    ja      .done
.control:
    mov     al, '?'
    return
.space:
    mov     al, ' '
.done:
endproc

; Copy a string as well-formed UTF-8 with no control characters. It may double in length.
; in:   rdi = destination, rsi = string
; out:  rdi = at the copy's zero byte
proc printable_append
    jmp     .next
.character:
    call    printable
    call    utf8_encode
.next:
    call    utf8_decode
    test    eax, eax
    jnz     .character
    mov     [rdi], al
endproc
