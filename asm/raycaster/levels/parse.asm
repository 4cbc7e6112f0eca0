; Parsing a level's text into its tiles and comments. check.asm then checks that they make sense.
%include "raycaster/levels/level.inc"

TILE_ANY_START      equ TILE_COUNT          ; P or @, until turn_starts gives it a direction
LEGEND_COLUMN       equ 16                  ; the width of a column in describe_unknown's list
LEGEND_LINE         equ 4 * LEGEND_COLUMN

string too_large, "too large for a level: the limit is 64 KiB"
string not_utf8, "this is UTF-16: save it as UTF-8"
string not_text, "not a text file"
string too_tall, "the map has more than 32 rows"
string too_wide, "the map has more than 32 columns"
string too_many_comments, "more than 32 KiB of comments"
string tab_in_map, "a tab in the map: use spaces"
string unknown_prefix, "unknown character '"
string unknown_suffix, "'. A comment begins with ; and a map is drawn with:"

variable format_version, 4                  ; the format that is being tried: 1 or 2
variable map_row_lines, MAP_SIDE * 4        ; each row's line, from 1; 0 if the text has none
variable map_rows, 4                        ; read so far
variable comments_end, 8
variable unknown_message, 128 + TILE_COUNT * (LEGEND_COLUMN + 3)

; Read a level's text into `level` and level_comments. Format 1 is tried first, so that every old
; file keeps its meaning.
; in:   rdi = text with a zero byte after it, rsi = its length
; out:  rax = 0 if all is well; else a message, with edx = its line and ecx = its column, from 1
proc level_parse, rbx
    alias   text, rbx
    mov     text, rdi
    call    check_is_text
    mov     edx, 1
    mov     ecx, edx
    test    eax, eax
    jnz     .done
    mov     rsi, text
    call    utf8_decode
    cmp     eax, BYTE_ORDER_MARK
    cmove   text, rsi

    mov     byte [format_version], 1
    mov     rdi, text
    call    parse_lines
    test    eax, eax
    jz      .done
    mov     byte [format_version], 2
    mov     rdi, text
    call    parse_lines
    mov     edx, [line_number]
    test    eax, eax
    jnz     .done
    call    turn_starts
    xor     eax, eax
.done:
endproc

; Refuse a file that is too large, is UTF-16, or has a zero byte.
; in:   rdi = bytes with a zero byte after them, rsi = their count
; out:  rax = 0, or a message
leaf check_is_text
    mov     edx, too_large
    cmp     rsi, MAX_LEVEL_BYTES
    ja      .done
    mov     edx, not_utf8
    cmp     byte [rdi], 0xFE                ; UTF-16 begins with FE FF or FF FE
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

; Read the whole text in the format that format_version gives.
; in:   rdi = text
; out:  rax = message, or 0; ecx = column
proc parse_lines
    mov     [line_next], rdi
    call    level_clear
    xor     eax, eax
    mov     [line_number], eax
    mov     [map_rows], eax
    mov     edi, map_row_lines
    mov     ecx, MAP_SIDE
    rep stosd
    mov     dword [comments_end], level_comments
.line:
    call    next_line
    test    eax, eax
    jz      .done
    call    parse_line
    test    eax, eax
    jz      .line
.done:
endproc

; Read the current line: a comment, a part of the heading, or a row.
; out:  rax = message, or 0; ecx = column
proc parse_line
    mov     rax, [line_ink]
    test    rax, rax
    jz      .empty
    call    comment_start
    cmp     rax, [line_ink]
    je      .comment
    cmp     dword [map_rows], 0
    jne     .row
    call    parse_heading
    mov     ecx, 1
    test    eax, eax
    jns     .done
.row:
    mov     eax, too_tall
    mov     ecx, 1
    cmp     dword [map_rows], MAP_SIDE
    jae     .done
    call    parse_row
    jmp     .count_row
.empty:
    cmp     [map_rows], eax
    je      .done
.count_row:
    mov     edx, [map_rows]
    cmp     edx, MAP_SIDE
    jae     .done
    mov     esi, [line_number]
    mov     [map_row_lines + rdx * 4], esi
    inc     dword [map_rows]
.done:
    return

.comment:
    mov     edi, COMMENT_ABOVE
    mov     rsi, rax
    tail_call keep_comment
endproc after_jump

; Look for a comment in the current line. Format 1 has none.
; out:  rax = its semicolon, or line_end if there is none
leaf comment_start
    changes_only rax
    mov     rax, [line_end]
    cmp     byte [format_version], 1
    je      .done
    mov     rax, [line_ink]
.byte:
    cmp     byte [rax], ';'
    je      .done
    inc     rax
    cmp     rax, [line_end]
    jb      .byte
.done:
endproc

; Add a comment to level_comments, so that the editor can save it again.
; in:   edi = COMMENT_ABOVE or COMMENT_BESIDE, rsi = its semicolon in the current line
; out:  rax = message, or 0; ecx = column
proc keep_comment
    imul    eax, [map_rows], 2
    add     eax, edi
    mov     rdi, [comments_end]
    stosb
    mov     edx, level_comments + MAX_COMMENT_BYTES - 1
    call    append_rest_of_line
    sbb     eax, eax
    and     eax, too_many_comments
    and     word [rdi], 0                   ; the end of this one, and of them all
    inc     rdi
    mov     [comments_end], rdi
    mov     ecx, 1
endproc

; Read the current line as the next row of the map.
; out:  rax = message, or 0; ecx = column
proc parse_row, rbx
    alias   row_end, rbx
    alias   column, r9
    call    comment_start
    mov     row_end, rax
    cmp     rax, [line_end]
    je      .begin
    mov     edi, COMMENT_BESIDE
    mov     rsi, rax
    call    keep_comment
    test    eax, eax
    jnz     .done
    inc     row_end
.trim:
    dec     row_end
    cmp     byte [row_end - 1], ' '
    je      .trim
    cmp     byte [row_end - 1], `\t`
    je      .trim

.begin:
    xor     column.d, column.d
    mov     rsi, [line_start]
.character:
    call    utf8_decode
    mov     edi, eax
    inc     column.d
    mov     eax, tab_in_map
    cmp     edi, `\t`
    je      .located
    cmp     edi, NO_BREAK_SPACE
    je      .next
    call    tile_in_map
    test    eax, eax
    js      .unknown
    cmp     eax, TILE_BLANK
    je      .next
    cmp     column.d, MAP_SIDE
    ja      .too_wide
    imul    ecx, [map_rows], MAP_SIDE
    mov     [level + Level.tiles + rcx + column - 1], al
.next:
    cmp     rsi, row_end
    jb      .character
    xor     eax, eax
    return

.too_wide:
    mov     eax, too_wide
    jmp     .located
.unknown:
    call    describe_unknown
.located:
    mov     ecx, column.d
.done:
endproc

; Find the tile that a character of the map stands for. Format 2 has more tiles than format 1, and
; also takes D for a door and P or @ for the start.
; in:   edi = code point
; out:  eax = its tile in the format that is being read, or -1
proc tile_in_map
    changes_only rax, rcx, rdx
    call    tile_of_character
    cmp     byte [format_version], 1
    jne     .other_spellings
    mov     ecx, FORMAT_2_TILES
    bt      ecx, eax
    sbb     ecx, ecx
    or      eax, ecx
    return

.other_spellings:
    mov     ecx, edi
    or      ecx, 'a' - 'A'
    cmp     ecx, 'd'
    je      .door
    cmp     ecx, 'p'
    je      .start
    cmp     edi, '@'
    jne     .done
.start:
    mov     eax, TILE_ANY_START
    return
.door:
    mov     eax, CELL_DOOR
.done:
endproc

; Give a direction to each start that has none: the first of east, south and west that is not a
; wall, or else north.
proc turn_starts
    alias   direction, rsi
    mov     edi, MAP_CELLS - 1
.cell:
    cmp     byte [level + Level.tiles + rdi], TILE_ANY_START
    jne     .next
    xor     direction.d, direction.d
.look:
    call    neighbour
    test    eax, eax
    js      .turn
    mov     al, [level + Level.tiles + rax]
    mov     ecx, WALL_TILES
    bt      ecx, eax
    jnc     .face
.turn:
    inc     direction.d
    cmp     direction.d, NORTH
    jb      .look
.face:
    lea     eax, [direction + TILE_START]
    mov     [level + Level.tiles + rdi], al
.next:
    dec     edi
    jns     .cell
endproc

; Write the error for an unknown character. It names the character, and lists the known ones.
; in:   edi = code point
; out:  rax = the message
proc describe_unknown
    keeps   r9
    alias   character, r8
    mov     character.d, edi
    mov     edi, unknown_message
    mov     esi, unknown_prefix
    call    string_append
    mov     eax, character.d
    call    printable_character
    call    utf8_encode
    mov     esi, unknown_suffix
    call    string_append

    alias   entry_end, r8
    alias   line_room, r10
    mov     esi, tile_names
.line:
    mov     dword [rdi], `\n  `
    lea     entry_end, [rdi + 3]
    add     rdi, 3
    mov     line_room.d, LEGEND_LINE
.entry:
    mov     al, ' '
    mov     rcx, entry_end
    sub     rcx, rdi
    rep stosb
    add     entry_end, LEGEND_COLUMN
    call    string_append
    cmp     byte [rsi], 'X'                 ; the last entry, "X erase", is only for the editor
    je      .done
    sub     line_room.d, LEGEND_COLUMN
    jnz     .entry
    jmp     .line
.done:
    mov     eax, unknown_message
endproc
