; From a level back to text that parse.asm reads as the same level.
%include "raycaster/levels/level.inc"

FORMAT_1_SPRITES    equ 64
FORMAT_1_LIGHTS     equ 16

; Without a title and the empty line under it, a draft's top row could be taken for a title.
string untitled, "Untitled"
string format_2_heading, `%format 2\nTitle: `
string author_label, `\nAuthor: `

; Format 1 holds no more than so many tiles of each of these sets.
table format_1_limits
    dd      FORMAT_2_TILES, 0, SPRITE_TILES, FORMAT_1_SPRITES, LIGHT_TILES, FORMAT_1_LIGHTS
endtable

; out:  rax = the level's title, or a name for one with none
leaf level_name
    changes_only rax
    mov     eax, level + Level.title
    cmp     byte [rax], 0
    jne     .done
    mov     eax, untitled
.done:
endproc

; out:  ZF set if format 1 can hold the level
proc fits_format_1, rbx
    mov     al, [level + Level.author]
    or      al, [level_comments]
    cmp     byte [level + Level.title], '%' ; which could read as a mark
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

; Write the level in format 1 if that can hold it, so that earlier versions can open it too.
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

; Write the map with its comments, but for the empty rows above it.
; in:   rdi = destination
; out:  rdi = past the last line's end
proc format_rows, rbx
    alias   comment, rsi
    alias   row, r8
    alias   row_start, r9
    alias   row_end, r10                    ; past its last character that is not blank
    alias   begun, r11
    alias   place, rbx                      ; of a comment above this row
    mov     comment.d, level_comments
    xor     row.d, row.d
    xor     begun.d, begun.d
.row:
    lea     place.d, [row * 2 + COMMENT_ABOVE]
.above:
    cmp     [comment], place.b
    jne     .tiles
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
