; Reading the lines above a level's map: the %format line, the title and the author.
%include "raycaster/levels/level.inc"

; A line with at most this many walls to a letter is text.
WALLS_PER_LETTER    equ 3

string later_format, "this format needs a later version of the game"
string name_too_long, "a title or an author is longer than 250 bytes"
string format_mark, "%format"
string title_word, "title:"
string author_word, "author:"
string by_label_word, "by:"
string by_word, "by "

; Read the current line as part of the heading, unless it is the map's top row.
; out:  eax = 0 if it was read, -1 if it belongs to the map, or an error message
proc parse_heading
    mov     edi, format_mark
    call    skip_word
    je      .mark
    cmp     byte [format_version], 1
    je      .unlabelled
    mov     edi, title_word
    call    skip_word
    je      .title
    mov     edi, author_word
    call    skip_word
    je      .author
    mov     edi, by_label_word
    call    skip_word
    je      .author
    cmp     byte [level + Level.title], 0   ; "By the Sea" is a title if it comes first
    je      .unlabelled
    mov     edi, by_word
    call    skip_word
    je      .author

.unlabelled:
    cmp     byte [level + Level.title], 0
    jne     .map
    call    is_title
    mov     rsi, [line_ink]
    test    eax, eax
    jnz     .title
.map:
    or      eax, -1
    return

.title:
    mov     edi, level + Level.title
    tail_call keep_name
.author:
    mov     edi, level + Level.author
    tail_call keep_name

.mark:
    lodsb
    sub     al, '1'
    cmp     al, 1
    ja      .later
    cmp     rsi, [line_end]
    jne     .later
    xor     eax, eax
    cmp     byte [format_version], 1        ; a file in format 1 has no %format line
    jne     .done
.later:
    mov     eax, later_format
.done:
endproc

; Store the title or the author.
; in:   rdi = its field of `level`, rsi = where it begins in the current line
; out:  eax = 0, or a message if it is too long
proc keep_name
    mov     r9, rdi
    xor     eax, eax
    mov     ecx, TITLE_ROOM
    rep stosb
    mov     rdi, r9
    lea     rdx, [rdi + MAX_TITLE_BYTES]
    call    append_rest_of_line
    sbb     eax, eax
    and     eax, name_too_long
endproc

; Tell a title from the map's top row, which is all walls but for perhaps a typing error or two.
; out:  eax = 1 if an empty line follows the current line or it looks like text, else 0
proc is_title
    alias   words_end, r9
    alias   walls, r10
    alias   letters, r11
    mov     rsi, [line_next]
    call    scan_line
    test    r8, r8
    jz      .title

    call    comment_start
    mov     words_end, rax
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
    cmp     rsi, words_end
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
