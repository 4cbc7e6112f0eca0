; From the text of a level to its title and tiles. Whether they make sense is for check.asm.
%include "macros.inc"
%include "raycaster/levels/level.inc"
extern level, level_clear, tile_of_character, tile_characters
extern string_append, utf8_decode, utf8_encode, printable

BYTE_ORDER_MARK     equ 0xFEFF
NO_BREAK_SPACE      equ 0xA0
WALLS_PER_LETTER    equ 3                   ; with no more walls than this, a line is text

string too_large, "too large for a level: the limit is 64 KiB"
string not_utf8, "this is UTF-16: save it as UTF-8"
string not_text, "not a text file"
string later_format, "this format needs a later version of the game"
string title_too_long, "the title is longer than 250 bytes"
string too_tall, "the map has more than 32 rows"
string too_wide, "the map has more than 32 columns"
string tab_in_map, "a tab in the map: use spaces"
string unknown_prefix, "unknown character '"
string unknown_suffix, "': a map is drawn with "
string format_mark, "%format"

variable map_first_line, 4                  ; from 1; 0 if the text has no map
variable unknown_message, 80

; The line in hand.
variable line_number, 4
variable line_start, 8
variable line_ink, 8                        ; its first character that is not blank, or 0
variable line_end, 8                        ; past the last such
variable line_next, 8

; Read a level's text into `level`.
; in:   rdi = text with a zero byte after it, rsi = its length
; out:  rax = message, or 0 if all is well; then edx = line and ecx = column, from 1
proc level_parse, rbx, rbp
    mov     rbx, rdi
    mov     rbp, rsi
    call    level_clear
    and     dword [map_first_line], 0
    and     dword [line_number], 0
    mov     rdi, rbx
    mov     rsi, rbp
    call    check_is_text
    mov     edx, 1
    mov     ecx, edx
    test    eax, eax
    jnz     .done

    mov     rsi, rbx
    call    utf8_decode
    cmp     eax, BYTE_ORDER_MARK
    cmove   rbx, rsi
    mov     [line_next], rbx
    call    next_inked_line
    jz      .done
    call    parse_title
    test    eax, eax
    jnz     .located
    call    parse_map
.located:
    mov     edx, [line_number]
.done:
endproc

; in:   rdi = bytes with a zero byte after them, rsi = their count
; out:  rax = why they are no level's text, or 0
leaf check_is_text
    mov     edx, too_large
    cmp     rsi, MAX_LEVEL_BYTES
    ja      .done
    mov     edx, not_utf8
    cmp     byte [rdi], 0xFE                ; how its byte-order mark starts, either way round
    jb      .scan
    cmp     byte [rdi + 1], 0xFE
    jae     .done
.scan:
    mov     edx, not_text
    xor     eax, eax
    lea     ecx, [rsi + 1]
    repne scasb
    test    ecx, ecx
    cmovz   edx, eax
.done:
    mov     eax, edx
endproc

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

; Take in hand the next line that is not empty.
; out:  ZF set and eax = 0 if there is none
proc next_inked_line
    mov     rsi, [line_next]
.line:
    xor     eax, eax
    mov     [line_ink], rax
    cmp     [rsi], al
    je      .done
    inc     dword [line_number]
    mov     [line_start], rsi
    call    scan_line
    test    r8, r8
    jz      .line
    mov     [line_ink], r8
    mov     [line_end], r9
    mov     [line_next], rsi
.done:
endproc

; Tell a title from the map's top row, which is walls and perhaps a slip or two.
; out:  eax = 1 if an empty line follows the line in hand or it reads as words, else 0
proc is_title
    alias   walls, r10
    alias   letters, r11
    mov     rsi, [line_next]
    call    scan_line
    test    r8, r8
    jz      .title

    xor     walls.d, walls.d
    xor     letters.d, letters.d
    mov     rsi, [line_ink]
.character:
    call    utf8_decode
    mov     edi, eax
    call    tile_of_character
    dec     eax
    cmp     eax, CELL_WOOD
    jae     .no_wall
    inc     walls.d
    jmp     .next
.no_wall:
    cmp     edi, '0'
    jb      .next
    add     letters.d, WALLS_PER_LETTER
.next:
    cmp     rsi, [line_end]
    jb      .character

    xor     eax, eax
    cmp     walls.d, letters.d
    ja      .done
    test    letters.d, letters.d
    jz      .done
.title:
    mov     eax, 1
.done:
endproc

; If the line in hand is a title, keep it and go on to the map.
; out:  rax = message, or 0; ecx = column
proc parse_title
    mov     rsi, [line_ink]
    xor     ecx, ecx
.mark:
    lodsb
    or      al, 'a' - 'A'
    cmp     al, [format_mark + rcx]
    jne     .this_format
    inc     ecx
    cmp     ecx, format_mark.bytes - 1
    jb      .mark
    mov     eax, later_format
    jmp     .done

.this_format:
    call    is_title
    test    eax, eax
    jz      .done
    mov     rsi, [line_ink]
    mov     edi, level + Level.title
.character:
    call    utf8_decode
    call    printable
    call    utf8_encode
    mov     eax, title_too_long
    cmp     edi, level + Level.title + MAX_TITLE_BYTES
    ja      .done
    cmp     rsi, [line_end]
    jb      .character
    call    next_inked_line
    xor     eax, eax
.done:
    mov     ecx, 1
endproc

; Read the map, from the line in hand to the end of the text.
; out:  rax = message, or 0; ecx = column
proc parse_map
    mov     rax, [line_ink]
    test    rax, rax
    jz      .done
    mov     eax, [line_number]
    mov     [map_first_line], eax
.row:
    mov     edi, [line_number]
    sub     edi, [map_first_line]
    mov     eax, too_tall
    mov     ecx, 1
    cmp     edi, MAP_SIDE
    jae     .done
    call    parse_row
    test    eax, eax
    jnz     .done
    call    next_inked_line
    jnz     .row
.done:
endproc

; Read the line in hand as a row of the map.
; in:   edi = row
; out:  rax = message, or 0; ecx = column
proc parse_row
    alias   first_cell, r8
    alias   column, r9
    imul    first_cell.d, edi, MAP_SIDE
    xor     column.d, column.d
    mov     rsi, [line_start]
.character:
    call    utf8_decode
    mov     edi, eax
    inc     column.d
    mov     eax, tab_in_map
    cmp     edi, `\t`
    je      .done
    cmp     edi, NO_BREAK_SPACE
    je      .next
    call    tile_of_character
    test    eax, eax
    js      .unknown
    cmp     eax, TILE_BLANK
    je      .next
    cmp     column.d, MAP_SIDE
    ja      .too_wide
    mov     [level + Level.tiles + first_cell + column - 1], al
.next:
    cmp     rsi, [line_end]
    jb      .character
    xor     eax, eax
    jmp     .done

.too_wide:
    mov     eax, too_wide
    jmp     .done
.unknown:
    call    describe_unknown
.done:
    mov     ecx, column.d
endproc

; in:   edi = code point
; out:  rax = a message that names it and the characters allowed; r9 is kept
proc describe_unknown
    mov     r8d, edi
    mov     edi, unknown_message
    mov     esi, unknown_prefix
    call    string_append
    mov     eax, r8d
    call    printable
    call    utf8_encode
    mov     esi, unknown_suffix
    call    string_append
    mov     esi, tile_characters
    call    string_append
    mov     byte [rdi - 1], 0               ; the blank
    mov     eax, unknown_message
endproc
