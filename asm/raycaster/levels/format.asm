; Writing a level as text, which parse.asm reads back as the same level.
%include "raycaster/levels/level.inc"

FORMAT_1_SPRITES    equ 64
FORMAT_1_LIGHTS     equ 16
NO_COMMENT_PLACE    equ -100                ; matches neither a comment nor the zero after them

; Without a title and the empty line under it, a draft's top row could be taken for a title.
string untitled, "Untitled"
string format_2_heading, `%format 2\nTitle: `
string author_label, `\nAuthor: `

; Pairs of a set of tiles and the most of them that format 1 can hold.
table format_1_limits
    dd      FORMAT_2_TILES, 0, SPRITE_TILES, FORMAT_1_SPRITES, LIGHT_TILES, FORMAT_1_LIGHTS
endtable

; Get the name to show or to save for the level.
; out:  rax = its title, or "Untitled" if it has none
leaf level_name
    changes_only rax
    mov     eax, level + Level.title
    cmp     byte [rax], 0
    jne     .done
    mov     eax, untitled
.done:
endproc

; Check whether format 1 can hold the level.
; out:  ZF set if it can
proc fits_format_1, rbx
    mov     al, [level + Level.author]
    or      al, [level_comments]
    cmp     byte [level + Level.title], '%' ; it could be read as a %format line
    sete    ah
    test    ax, ax
    jnz     .done
    mov     ebx, format_1_limits.bytes
.limit:
    mov     edi, [format_1_limits + rbx - 8]
    mov     esi, [format_1_limits + rbx - 4]
    call    find_tile
    inc     eax
    jnz     .done
    sub     ebx, 8
    jnz     .limit
.done:
endproc

; Write the level as text. It uses format 1 if that can hold it, so that version 1.0.0 opens it too.
; in:   rdi = destination, with LEVEL_TEXT_ROOM bytes
; out:  rdi = at the zero byte after the text
proc level_format, rbx
    mov     rbx, rdi
    call    fits_format_1
    mov     rdi, rbx
    jz      .title
    mov     esi, format_2_heading
    call    string_append
.title:
    call    level_name
    mov     esi, eax
    call    string_append
    cmp     byte [level + Level.author], 0
    je      .map
    mov     esi, author_label
    call    string_append
    mov     esi, level + Level.author
    call    string_append
.map:
    mov     ax, `\n\n`
    stosw
    call    format_rows
.trim:
    dec     rdi
    cmp     byte [rdi - 1], `\n`
    je      .trim
    inc     rdi
    mov     byte [rdi], 0
endproc

; Write the map's rows with their comments. Empty rows above the map are left out. If the editor has
; moved the map, each comment goes with its row, but those that were above the map stay there.
; in:   rdi = destination
; out:  rdi = past the last line's end
proc format_rows, rbx
    alias   comment, rsi
    alias   row, r8
    alias   row_start, r9
    alias   row_end, r10                    ; past its last character that is not blank
    alias   begun, r11
    alias   place, rbx                      ; the first byte of a comment above this row
    mov     comment.d, level_comments
    xor     row.d, row.d
    xor     begun.d, begun.d
.row:
    mov     eax, row.d
    sub     eax, [level + Level.rows_moved]
    lea     place.d, [rax * 2 + COMMENT_ABOVE]
    jns     .above
    mov     place.d, NO_COMMENT_PLACE       ; the row is above where the map was read
.above:
    movzx   eax, byte [comment]
    cmp     eax, COMMENT_ABOVE
    jb      .tiles                          ; there are no more
    je      .write_above
    cmp     row.d, MAP_SIDE                 ; after the last row, write all that are left
    je      .write_above
    cmp     eax, place.d
    jg      .tiles
.write_above:
    call    comment_append
    jmp     .above

.tiles:
    cmp     row.d, MAP_SIDE
    je      .done
    mov     row_start, rdi
    mov     row_end, rdi
    imul    ecx, row.d, MAP_SIDE
.cell:
    movzx   edx, byte [level + Level.tiles + rcx]
    mov     al, [tile_characters + rdx]
    stosb
    cmp     edx, TILE_BLANK
    cmovne  row_end, rdi
    inc     ecx
    test    cl, MAP_SIDE - 1
    jnz     .cell
    mov     rdi, row_end
    inc     row.d
    inc     place.d                         ; COMMENT_BESIDE
    cmp     rdi, row_start
    je      .empty
    inc     begun.d
    cmp     [comment], place.b
    jne     .end_line
    mov     ax, "  "
    stosw
    call    comment_append
    jmp     .row

.empty:
    cmp     [comment], place.b
    jne     .empty_line
    call    comment_append
.empty_line:
    test    begun.d, begun.d
    jz      .row
.end_line:
    mov     al, `\n`
    stosb
    jmp     .row
.done:
endproc

; Write a comment and end its line.
; in:   rdi = destination, rsi = the comment, in level_comments
; out:  rdi = past the line, rsi = the next comment
proc comment_append
    keeps   r8, r9, r10, r11
    inc     rsi
    call    string_append
    mov     al, `\n`
    stosb
endproc
