; Reading a level's text a line at a time.
%include "raycaster/levels/level.inc"

BYTE_ORDER_MARK     equ 0xFEFF
NO_BREAK_SPACE      equ 0xA0

; The line in hand.
variable line_number, 4                     ; from 1
variable line_start, 8
variable line_ink, 8                        ; its first character that is not blank, or 0
variable line_end, 8                        ; past the last such
variable line_next, 8

; Measure a line, which LF, CRLF, CR or the end of the text ends.
; in:   rsi = its start
; out:  r8 = its first character that is not blank, or 0; r9 = past the last such;
;       rsi = the next line's start
proc scan_line
    xor     r8d, r8d
.character:
    mov     rdi, rsi
    call    utf8_decode
    cmp     eax, `\n`
    je      .done
    cmp     eax, `\r`
    je      .carriage_return
    test    eax, eax
    jz      .end_of_text
    cmp     eax, ' '
    je      .character
    cmp     eax, `\t`
    je      .character
    cmp     eax, NO_BREAK_SPACE
    je      .character
    cmp     eax, BYTE_ORDER_MARK
    je      .character
    test    r8, r8
    cmovz   r8, rdi
    mov     r9, rsi
    jmp     .character

.carriage_return:
    lodsb
    cmp     al, `\n`
    je      .done
.end_of_text:
    dec     rsi
.done:
endproc

; Take the next line in hand.
; out:  eax = 1, or 0 at the end of the text
proc next_line
    mov     rsi, [line_next]
    xor     eax, eax
    cmp     [rsi], al
    je      .done
    inc     dword [line_number]
    mov     [line_start], rsi
    call    scan_line
    mov     [line_ink], r8
    mov     [line_end], r9
    mov     [line_next], rsi
    mov     eax, 1
.done:
endproc

; Pass over a word at the start of the line in hand, in either case, and the blanks after it.
; in:   rdi = the word in lower case
; out:  ZF set if it is there; then rsi = what follows
leaf skip_word
    changes_only rax, rcx, rsi, rdi
    mov     rsi, [line_ink]
.letter:
    cmp     [line_end], rsi
    je      .differs
    lodsb
    lea     ecx, [rax - 'A']
    cmp     cl, 'Z' - 'A'
    ja      .compare
    add     al, 'a' - 'A'
.compare:
    scasb
    jne     .done
    cmp     byte [rdi], 0
    jne     .letter
.blank:
    lodsb
    cmp     al, ' '
    je      .blank
    cmp     al, `\t`
    je      .blank
    dec     rsi
    xor     eax, eax
    return
.differs:
    test    rsi, rsi
.done:
endproc

; Copy the rest of the line in hand, with no control characters, as far as there is room.
; in:   rdi = destination, rsi = a place in the line, rdx = where the room ends; 4 more bytes
;       may be written
; out:  rdi = past the copy; CF set if it did not fit
proc append_rest_of_line
    alias   room_end, r8
    mov     room_end, rdx
.character:
    cmp     rsi, [line_end]
    jae     .done
    call    utf8_decode
    call    printable_character
    call    utf8_encode
    cmp     room_end, rdi
    jae     .character
.done:
endproc
