; The minimap: a window on the level, drawn as text at the top right. It ends above the horizon, so
; it never hides an enemy. In a large view each cell of the map takes two columns. In a small one,
; two cells share a character, as half blocks.
%include "raycaster/render/render.inc"

WINDOW              equ 16          ; cells to a side, at most
LEAST_LARGE_ROWS    equ 13
LEAST_ROWS          equ 3
LEAST_VIEW_COLUMNS  equ 32

; Where the level lies along one axis of the map.
struc Extent
    .first:         resd 1          ; the level's first cell
    .window:        resd 1          ; cells that the minimap shows
    .last_window:   resd 1          ; the window's first cell when it is at the level's end
endstruc

variable extent_across, Extent_size
variable extent_down, Extent_size
variable is_large, 4
variable window_first, 8            ; its top left cell: a dword each for x and y
variable window_marks, WINDOW * WINDOW      ; MARK_*, by row
variable marks_shown, WINDOW * WINDOW       ; the same, as last drawn

; The glyph and the colour of each MARK_*. Marks that matter differ in glyph too, for screens
; without colour: keys and their doors show their colour's initial.
table mark_glyphs, MARKS * 2
    dw      __?utf16?__("  ████+GRBXgrb●Z►▼◄▲")
endtable
table mark_inks, MARKS
    db      BLACK, MAP_INK, MAP_INK + 1, MAP_INK + 2, MAP_INK + 3, MAP_INK + 4, MAP_INK + 5
    db      KEY_INK(LOCK_GOLD), KEY_INK(LOCK_RED), KEY_INK(LOCK_BLUE), GREEN
    db      KEY_INK(LOCK_GOLD), KEY_INK(LOCK_RED), KEY_INK(LOCK_BLUE), PINK, PINK
    times HEADINGS db WHITE
endtable

; Fit the window to the level and to the view.
proc minimap_measure, rbx
    alias   columns, rsi                    ; a bit for each that has floor or a door
    alias   rows, rbx
    xor     columns.d, columns.d
    xor     rows.d, rows.d
    mov     ecx, MAP_CELLS - 1
.cell:
    mov     al, [world_map + rcx]
    dec     eax
    cmp     al, CELL_WOOD
    jb      .next
    bts     columns.d, ecx                  ; bts takes the bit's number modulo 32: the column
    mov     eax, ecx
    shr     eax, MAP_SHIFT
    bts     rows.d, eax
.next:
    dec     ecx
    jns     .cell
    mov     edi, extent_across
    mov     ecx, [view_columns]
    shr     ecx, 2
    call    extent_set

    imul    ecx, [view_rows], 13            ; 13/32 is about two fifths
    shr     ecx, 5
    cmp     dword [view_columns], 3 * 2 * WINDOW
    jb      .small
    cmp     ecx, LEAST_LARGE_ROWS
.small:
    setae   [is_large]
    jae     .down
    add     ecx, ecx
.down:
    mov     edi, extent_down
    mov     esi, rows.d
    tail_call extent_set
endproc after_jump

; Fill an Extent, for one axis.
; in:   rdi = Extent *; esi = a bit for each column or row that has floor or a door, not 0; ecx =
;       the cells that there is room for
leaf extent_set
    lea     eax, [rsi * 2]                  ; a wall more on each side
    or      eax, esi
    shr     esi, 1
    or      esi, eax
    bsf     eax, esi
    bsr     edx, esi
    inc     edx
    mov     [rdi + Extent.first], eax
    sub     eax, edx
    neg     eax
    cmp     eax, ecx
    cmovb   ecx, eax
    mov     eax, WINDOW
    cmp     eax, ecx
    cmovb   ecx, eax
    mov     [rdi + Extent.window], ecx
    sub     edx, ecx
    mov     [rdi + Extent.last_window], edx
endproc

; Draw the minimap, if the view has room for it.
; in:   edi = 0 to draw only the rows that have changed, else all
proc minimap_draw, rbx, rbp
    alias   whole, rbp
    alias   row, rbx                        ; of the window
    mov     whole.d, edi
    cmp     dword [view_rows], LEAST_ROWS * 5 / 2 + 1
    jb      .done
    cmp     dword [view_columns], LEAST_VIEW_COLUMNS
    jb      .done
    call    window_fill
    call    window_add_markers
    xor     row.d, row.d
.pair_of_rows:
    imul    edx, row.d, WINDOW
    lea     esi, [window_marks + rdx]
    lea     edi, [marks_shown + rdx]
    mov     ecx, 2 * WINDOW / 8
    repe cmpsq
    jne     .draw
    test    whole.d, whole.d
    jz      .next
.draw:
    lea     esi, [window_marks + rdx]
    lea     edi, [marks_shown + rdx]
    mov     ecx, 2 * WINDOW / 8
    rep movsq
    mov     edi, row.d
    call    rows_draw
.next:
    add     row.d, 2
    cmp     row.d, [extent_down + Extent.window]
    jb      .pair_of_rows
.done:
endproc

; Copy the terrain around the player into the window.
proc window_fill
    movzx   edi, byte [player_x + 1]
    mov     esi, extent_across
    call    window_start
    mov     [window_first], eax
    mov     edx, eax
    movzx   edi, byte [player_y + 1]
    mov     esi, extent_down
    call    window_start
    mov     [window_first + 4], eax
    imul    eax, MAP_SIDE
    lea     esi, [terrain_marks + rax + rdx]
    mov     edi, window_marks
    mov     ecx, WINDOW
.row:
    movsq
    movsq
    add     esi, MAP_SIDE - WINDOW
    loop    .row
endproc

; Centre the window on the player along one axis, but keep it within the level.
; in:   edi = the player's cell along one axis, rsi = its Extent *
; out:  eax = the window's first cell
leaf window_start
    changes_only rax
    mov     eax, [rsi + Extent.window]
    shr     eax, 1
    neg     eax
    add     eax, edi
    cmp     eax, [rsi + Extent.first]
    cmovl   eax, [rsi + Extent.first]
    cmp     eax, [rsi + Extent.last_window]
    cmovg   eax, [rsi + Extent.last_window]
endproc

; Mark the keys and the enemies that have been seen, and the player.
proc window_add_markers
    alias   number, r8
    mov     number.d, [sprite_count]
.sprite:
    dec     number.d
    js      .player
    cmp     byte [sprite_seen + number], 0
    je      .sprite
    imul    ecx, number.d, Sprite_size
    mov     dl, [sprites + rcx + Sprite.kind]
    cmp     byte [sprites + rcx + Sprite.type], SPRITE_KEY
    je      .key
    cmp     byte [sprites + rcx + Sprite.type], SPRITE_ENEMY
    jne     .sprite
    cmp     dl, BREED_BOSS
    sete    dl
    add     dl, MARK_ENEMY - MARK_KEY
.key:
    add     dl, MARK_KEY
    mov     edi, [sprites + rcx + Sprite.x]
    mov     esi, [sprites + rcx + Sprite.y]
    call    window_mark
    jmp     .sprite

.player:
    mov     eax, [player_angle]
    add     eax, FULL_TURN / HEADINGS / 2
    mov     cl, FULL_TURN / HEADINGS
    div     cl
    and     eax, HEADINGS - 1
    lea     edx, [rax + MARK_PLAYER]
    mov     edi, [player_x]
    mov     esi, [player_y]
    tail_call window_mark
endproc after_jump

; Put a mark in window_marks, if its place is inside the window.
; in:   edi, esi = x and y, Q8; dl = MARK_*
leaf window_mark
    changes_only rdi, rsi
    shr     edi, CELL_SHIFT
    shr     esi, CELL_SHIFT
    sub     edi, [window_first]
    sub     esi, [window_first + 4]
    cmp     edi, [extent_across + Extent.window]
    jae     .done
    cmp     esi, [extent_down + Extent.window]
    jae     .done
    imul    esi, WINDOW
    mov     [window_marks + rsi + rdi], dl
.done:
endproc

; Draw two rows of the window.
; in:   edi = the first, an even one
proc rows_draw, rbx, rbp, r12, r13
    alias   row, rbx
    alias   from_right, rbp                 ; in cells of the map
    alias   marks, r12
    alias   lower, r13
    mov     row.d, edi
    mov     from_right.d, [extent_across + Extent.window]
    imul    marks.d, edi, WINDOW
    add     marks.d, window_marks
.cell:
    xor     lower.d, lower.d                ; an odd number of rows ends with half a pair
    lea     eax, [row + 1]
    cmp     eax, [extent_down + Extent.window]
    jae     .draw
    movzx   lower.d, byte [marks + WINDOW]
    cmp     byte [is_large], 0
    je      .draw
    mov     edi, from_right.d
    lea     esi, [row + 2]
    mov     edx, lower.d
    call    large_cell_draw
.draw:
    movzx   edx, byte [marks]
    cmp     byte [is_large], 0
    je      .small
    mov     edi, from_right.d
    lea     esi, [row + 1]
    call    large_cell_draw
    jmp     .next
.small:
    mov     edi, edx
    mov     esi, lower.d
    call    half_blocks
    mov     edi, [view_columns]
    sub     edi, from_right.d
    inc     edi
    lea     esi, [row + 2]
    shr     esi, 1
    call    text_glyph
.next:
    inc     marks
    dec     from_right.d
    jnz     .cell
endproc

; Draw a cell of the large minimap. A wall or a door fills both columns; other marks, the first.
; in:   edi = cells from the window's right edge, esi = row of the screen, edx = MARK_*
proc large_cell_draw, rbx, rbp, r12, r13
    alias   column, rbx
    alias   row, rbp
    alias   second_glyph, r12
    alias   style, r13
    imul    column.d, edi, -2
    add     column.d, [view_columns]
    mov     row.d, esi
    mov     edi, edx
    call    mark_look
    mov     style.d, ecx
    mov     second_glyph.d, ' '
    cmp     edi, MARK_KEY
    cmovb   second_glyph.d, edx
    lea     edi, [column + 1]
    call    text_glyph
    lea     edi, [column + 2]
    mov     esi, row.d
    mov     edx, second_glyph.d
    mov     ecx, style.d
    tail_call text_glyph
endproc after_jump

; Look up how a mark is drawn. A locked door and the exit are dark letters on their colour. Other
; marks are in their colour, on the floor's.
; in:   edi = MARK_*
; out:  edx = its glyph, ecx = its STYLE
leaf mark_look
    changes_only rax, rcx, rdx
    movzx   edx, word [mark_glyphs + rdi * 2]
    movzx   eax, byte [mark_inks + rdi]
    lea     ecx, [rdi - MARK_LOCKED]
    cmp     ecx, MARK_KEY - MARK_LOCKED
    jb      .on_its_colour
    lea     ecx, [rax + STYLE(0, MAP_INK)]
    test    edi, edi
    jnz     .done
.on_its_colour:
    shl     eax, 16
    lea     ecx, [rax + BLACK]
.done:
endproc

; Show two marks in one character. A mark that has a glyph of its own, such as a key, fills it.
; in:   edi = the upper MARK_*, esi = the lower
; out:  edx = glyph, ecx = STYLE
leaf half_blocks
    mov     eax, MARK_LOCKED
    cmp     dword [colour_depth], COLOURS_16
    jb      .compare
    dec     eax                             ; with few colours, a plain door needs its glyph too
.compare:
    mov     ecx, edi
    cmp     ecx, esi
    cmovb   ecx, esi
    cmp     ecx, eax
    jb      .halves
.whole:
    mov     edi, ecx
    tail_call mark_look

.halves:
    cmp     dword [colour_depth], COLOURS_16
    jb      .split
    cmp     edi, MARK_WALL                  ; with few colours, only "wall or not" can be shown
    setb    al
    cmp     esi, MARK_WALL
    setb    ah
    cmp     al, ah
    je      .whole
.split:
    mov     edx, __?utf32?__("▀")
    cmp     edi, esi                        ; the wall is the ink
    jae     .style
    xchg    edi, esi
    mov     dl, __?utf32?__("▄") & 0xFF
.style:
    movzx   ecx, byte [mark_inks + rsi]
    shl     ecx, 16
    mov     cl, [mark_inks + rdi]
endproc
