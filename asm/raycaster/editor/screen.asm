; The editor's screen: a header, the map beside a panel of brushes, a status line and the keys.
%include "raycaster/editor/editor.inc"

HEADER_ROWS         equ 1
UNSAVED_COLUMNS     equ 9
TYPED_BYTES_SHOWN   equ 50

variable editor_stale, 4                    ; 1 if the screen must be drawn again
variable view_across, Axis_size
variable view_down, Axis_size
variable fault_cell, 4                      ; the cell with the level's worst error, or NO_CELL
variable scroll_margin, 4                   ; SCROLL_MARGIN, or 0 while the mouse is in use

string editor_name, " BAREMETAL editor │ ", AS_BAR_BOLD
string header_gap, AS_BAR, " │ "
string unsaved_badge, AS_WARNING, " unsaved "
string ready, " Ready: P plays it, and Q comes back here."
string cannot_be_played, " Cannot be played: "

string to_author, "   Tab: author"
string to_title, "   Tab: title"

table key_help
    db      KEY("Arrows", "move  "), KEY("W", "paints wood, "), KEY("B", "brick...  ")
    db      KEY("Space Click", "paint  "), KEY("Tab", "brush  "), KEY("Enter", "pen"), 0
    db      KEY("R", "room  "), KEY("F", "fill  "), KEY("U", "undo  "), KEY("Y", "redo  ")
    db      KEY("T", "title  "), KEY("P", "play  "), KEY("S", "save  "), KEY("N", "save as  ")
    db      KEY("Q", "quit"), 0
endtable

; The status line of each mode after MODE_PLAIN.
table mode_prompts
    db      " Pen down: move to draw, Enter to lift it.", 0
    db      " Room: move to its far corner, then Enter. Esc cancels.", 0
    db      " Title: ", 0
    db      " Author: ", 0
    db      " Save as: ", 0
    db      " A file has that name already.  R: replace it   Esc: choose another", 0
    db      " Unsaved changes.  S: save and quit   D: discard them   Esc: stay", 0
    db      " Unsaved work was left in a recovery file.  R: restore it   Esc: not now", 0
endtable

; Draw the editor's screen, if anything has changed.
; in:   edi = 1 if the screen was showing something else or has changed size, else 0
proc editor_draw, rbx
    or      [editor_stale], edi
    jz      .done
    test    edi, edi
    jz      .draw
    mov     byte [scroll_margin], SCROLL_MARGIN
    call    theme_set_palette
.draw:
    xor     ebx, ebx
    mov     [editor_stale], ebx
.row:
    mov     edi, ebx
    mov     esi, AS_TEXT
    call    pen_clear_row
    inc     ebx
    cmp     ebx, [text_rows]
    jb      .row

    call    lay_out
    call    draw_header
    call    draw_status
    call    draw_key_help
    call    draw_map
    call    draw_panel
.done:
endproc

; Centre the map and the panel, or scroll the map to keep the cursor in sight.
proc lay_out
    mov     edi, view_across
    mov     esi, [text_columns]
    dec     esi                             ; the scroll bar
    cmp     esi, LEAST_PANEL_SCREEN - 1
    jb      .across
    sub     esi, PANEL_COLUMNS - 1
.across:
    shr     esi, 1
    mov     edx, [editor_cursor]
    and     edx, MAP_SIDE - 1
    call    fit_axis
    shl     dword [rdi + Axis.origin], 1

    mov     edi, view_down
    mov     esi, [text_rows]
    sub     esi, HEADER_ROWS + FOOTER_ROWS
    mov     edx, [editor_cursor]
    shr     edx, MAP_SHIFT
    call    fit_axis
    inc     dword [rdi + Axis.origin]
endproc

; Choose the cells to show along one axis: centred if the map fits, else scrolled to the cursor.
; in:   rdi = Axis *, esi = the cells that there is room for, edx = the cursor's column or row
leaf fit_axis
    keeps   rdi
    mov     ecx, MAP_SIDE
    cmp     ecx, esi
    cmova   ecx, esi
    mov     [rdi + Axis.count], ecx
    sub     esi, ecx
    shr     esi, 1
    mov     [rdi + Axis.origin], esi

    mov     eax, [rdi + Axis.first]
    lea     esi, [rdx + 1]                  ; five bounds on .first follow; a later one wins
    add     esi, [scroll_margin]
    sub     esi, ecx
    cmp     eax, esi
    cmovl   eax, esi
    mov     esi, edx
    sub     esi, [scroll_margin]
    cmp     eax, esi
    cmovg   eax, esi
    lea     esi, [rdx + 1]
    sub     esi, ecx
    cmp     eax, esi
    cmovl   eax, esi
    mov     esi, MAP_SIDE
    sub     esi, ecx
    cmp     eax, esi
    cmovg   eax, esi
    xor     esi, esi
    test    eax, eax
    cmovs   eax, esi
    mov     [rdi + Axis.first], eax
endproc

; Draw the title, the file's name without its folder, and a badge if there are unsaved changes.
proc draw_header
    xor     edi, edi
    mov     esi, AS_BAR
    call    pen_clear_row
    mov     edi, editor_name
    call    pen_write
    call    level_name
    mov     edi, eax
    call    pen_write
    mov     edi, header_gap
    call    pen_write

    mov     rsi, [level_path]
    mov     rdx, rsi
.path:
    lodsb
    cmp     al, '/'
    cmove   rdx, rsi
    test    al, al
    jnz     .path
    mov     edi, level_text
    mov     rsi, rdx
    call    string_append_printable
    mov     edi, level_text
    call    pen_write

    call    editor_has_changes
    jz      .done
    mov     edi, [text_columns]
    sub     edi, UNSAVED_COLUMNS
    mov     [pen_column], edi
    mov     edi, unsaved_badge
    call    pen_write
.done:
endproc

; Draw the status line: a notice, or else the mode's prompt, or else the level's worst error. It
; also sets fault_cell.
proc draw_status, rbx, rbp
    alias   text, rbx
    alias   fault, rbp
    call    editor_fault
    mov     [fault_cell], edx
    mov     fault.d, eax
    mov     text.d, [editor_notice]
    test    text.d, text.d
    jnz     .notice
    mov     edx, [editor_mode]
    sub     edx, [mouse_is_down]            ; a stroke of the mouse needs no prompt
    jnz     .prompt
    mov     esi, AS_GOOD
    mov     text.d, ready
    test    eax, eax
    jz      .show
    mov     sil, AS_WARNING
    mov     text.d, cannot_be_won
    test    ecx, ecx
    jnz     .show
    mov     sil, AS_BAD
    mov     text.d, cannot_be_played
    jmp     .show

.notice:
    movzx   esi, byte [text]
    jmp     .alone
.prompt:
    mov     edi, mode_prompts
    xor     eax, eax
.skip:
    mov     text.d, edi
    or      ecx, -1
    repne scasb
    dec     edx
    jnz     .skip
    mov     esi, AS_CURSOR
.alone:
    xor     fault.d, fault.d
.show:
    mov     edi, [text_rows]
    sub     edi, FOOTER_ROWS
    call    pen_clear_row
    mov     edi, text.d
    call    pen_write
    mov     eax, [editor_mode]
    sub     eax, MODE_TITLE
    cmp     eax, MODE_NAME - MODE_TITLE
    jbe     .typed
    mov     edi, fault.d
    test    edi, edi
    jz      .done
    tail_call pen_write
.typed:
    tail_call draw_typed_text
.done:
endproc

; Draw the end of the text that is being typed, a caret, and a hint about Tab.
proc draw_typed_text
    call    typed_text
    sub     eax, TYPED_BYTES_SHOWN
    jbe     .write
    add     edi, eax
.align:
    inc     edi
    cmp     byte [rdi], UTF8_LEAD
    jl      .align
.write:
    call    pen_write
    mov     edi, '_'
    call    pen_glyph
    mov     edi, to_author
    cmp     byte [editor_mode], MODE_AUTHOR
    ja      .done
    jb      .hint
    mov     edi, to_title
.hint:
    call    pen_write
.done:
endproc

; Draw the two lines of keys under the status line.
proc draw_key_help, rbx
    mov     ebx, key_help
.line:
    inc     dword [pen_row]
    mov     dword [pen_column], 1
    mov     edi, ebx
    call    pen_write
    mov     ebx, eax
    cmp     eax, key_help + key_help.bytes
    jb      .line
endproc

; Draw the visible part of the map, with the scroll bar on its right.
proc draw_map, rbx, rbp, r12
    alias   row, rbx                        ; of the view
    alias   cell, rbp
    alias   left_in_row, r12
    xor     row.d, row.d
.row:
    mov     edi, [view_across + Axis.origin]
    mov     esi, [view_down + Axis.origin]
    add     esi, row.d
    call    pen_move
    mov     cell.d, [view_down + Axis.first]
    add     cell.d, row.d
    shl     cell.d, MAP_SHIFT
    add     cell.d, [view_across + Axis.first]
    mov     left_in_row.d, [view_across + Axis.count]
.cell:
    mov     edi, cell.d
    call    draw_cell
    inc     cell.d
    dec     left_in_row.d
    jnz     .cell
    mov     edi, row.d
    call    draw_scroll_bar
    inc     row.d
    cmp     row.d, [view_down + Axis.count]
    jb      .row
endproc

; Draw a cell's tile, highlighted if the cursor or the error is there.
; in:   edi = cell
leaf draw_cell
    mov     eax, edi
    movzx   edi, byte [level + Level.tiles + rax]
    mov     esi, AS_CURSOR
    mov     edx, PICTURE_CURSOR
    cmp     eax, [editor_cursor]
    je      .marked
    mov     esi, AS_BAD
    mov     edx, PICTURE_FAULT
    cmp     eax, [fault_cell]
    je      .marked
    xor     esi, esi
    jmp     .draw
.marked:
    cmp     dword [colour_depth], COLOURS_NONE
    cmove   edi, edx
.draw:
    tail_call pen_tile
endproc after_jump

; Draw one row of the scroll bar at the pen, unless the whole map is on the screen.
; in:   edi = row of the view
leaf draw_scroll_bar
    mov     byte [pen_style], AS_DIM
    mov     ecx, [view_down + Axis.count]
    cmp     ecx, MAP_SIDE
    je      .done
    imul    eax, edi, MAP_SIDE              ; the row of the map that this one stands for
    add     eax, MAP_SIDE / 2
    xor     edx, edx
    div     ecx
    sub     eax, [view_down + Axis.first]
    mov     edi, __?utf32?__("│")
    cmp     eax, ecx
    jae     .draw
    mov     edi, __?utf32?__("┃")
.draw:
    tail_call pen_glyph
.done:
endproc
