; Reading a level's text a line at a time.
%include "raycaster/levels/level.inc"

; The current line.
variable line_number, 4                     ; from 1
variable line_start, 8
variable line_ink, 8                        ; its first character that is not blank, or 0
variable line_end, 8                        ; past its last character that is not blank
variable line_next, 8                       ; the start of the line after it

; Measure a line. It ends at LF, CRLF, CR or the end of the text.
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

; Make the next line the current one.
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

; Check whether the current line begins with a word, in either case.
; in:   rdi = the word in lower case
; out:  ZF set if it does; then rsi = what follows the word and any blanks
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
    test    rsi, rsi                        ; clear ZF
.done:
endproc

; Copy the rest of the current line, replacing control characters, as far as there is room.
; in:   rdi = destination, rsi = a place in the line, rdx = where the room ends. Up to 4 bytes past
;       that may be written.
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
