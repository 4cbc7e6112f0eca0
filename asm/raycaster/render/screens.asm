; The screens that are not play: start, pause, game over and victory.
%include "raycaster/render/render.inc"

extern banner_draw, banner_scale, box_draw, landscape_draw, picture_draw, scatter
extern text_centre, text_put, view_fill
extern int_to_padded, string_append, string_length
extern enemy_striking_picture, key_picture, pillar_picture
extern canvas_cell_height, text_rows, view_height, view_rows, view_width
extern editing_flag, last_level_flag, level_warning, tick_count

PANEL_STYLE         equ STYLE(FRAME, PANEL)
CONTROLS_COLUMNS    equ 46
CONTROLS_LINES      equ 5
CONTROLS_ROWS       equ CONTROLS_LINES + 2
NOTE_COLUMNS        equ 42
NOTE_ROWS           equ 5
PAUSE_COLUMNS       equ 20
LEAST_ENEMY_VIEW    equ 116         ; columns

string start_title, "BAREMETAL"
string start_subtitle, " a shooter in pure x86-64 assembly "
string start_prompt, " PRESS ANY KEY TO START "
string start_goal, "Find every key. Leave nothing alive."
string pause_title, "PAUSED"
string pause_prompt, "P to play on"
string game_over_title, "GAME OVER"
string retry_prompt, "[ PRESS R TO TRY AGAIN ]"
string quit_prompt, "[ PRESS Q TO QUIT ]"
string victory_title, "VICTORY"
string time_label, "TIME "
string next_prompt, "[ PRESS ENTER FOR THE NEXT LEVEL ]"
string again_prompt, "[ PRESS ENTER TO PLAY AGAIN ]"
string editor_prompt, "[ PRESS Q TO GO ON EDITING ]"

table controls                              ; a line to a line, as control_columns lays it out
    db      "W S Up Down", 0, "walk", 0,   "Space", 0, "fire", 0
    db      "A D", 0,         "turn", 0,   "P", 0,     "pause", 0
    db      "Left Right", 0,  "aim", 0,    "M", 0,     "minimap", 0
    db      "Z C", 0,         "strafe", 0, "V", 0,     "look", 0
    db      "E", 0,           "door", 0,   "Q", 0,     "quit", 0
endtable
table control_columns
    db      3, 16, 28, 35
endtable

table fiery_letters, BANNER_ROWS + 1
    db      FIRE + 4, YELLOW, GOLD, ORANGE, FIRE, BLACK
endtable
table black_letters, BANNER_ROWS + 1
    db      BLACK, BLACK, BLACK, BLACK, BLACK, DARK_RED
endtable

; Draw the title, the controls and the prompt.
proc start_screen_draw, rbx
    alias row, rbx
    call    landscape_draw
    mov     edi, start_title
    mov     esi, CONTROLS_ROWS + 4
    mov     edx, fiery_letters
    call    heading_draw
    mov     row.d, eax
    mov     edi, enemy_striking_picture
    mov     eax, pillar_picture             ; which is slimmer, and still itself in few pixels
    cmp     dword [view_width], LEAST_ENEMY_VIEW
    cmovb   edi, eax
    mov     esi, CONTROLS_COLUMNS
    call    figures_draw
    mov     esi, row.d
    mov     edx, start_subtitle
    mov     ecx, STYLE(WHITE, PANEL)
    call    text_centre
    lea     edi, [row + 2]
    call    controls_draw

    mov     esi, [text_rows]
    dec     esi
    add     row.d, CONTROLS_ROWS + 3
    cmp     row.d, esi
    jb      .goal
    mov     row.d, esi                      ; however small the screen, the prompt shows
    jmp     .prompt
.goal:
    mov     edx, [level_warning]
    mov     ecx, STYLE(PINK, PANEL)
    test    edx, edx
    jnz     .bottom_row
    mov     edx, start_goal
    mov     ecx, STYLE(GREY, PANEL)
.bottom_row:
    call    text_centre
.prompt:
    mov     esi, row.d
    mov     edx, start_prompt
    mov     ecx, STYLE(BLACK, GOLD)
    return  text_centre
endproc noreturn

; in:   edi = top row of the box
proc controls_draw, rbx, rbp, r12, r13
    alias text, rbx
    alias top, rbp
    alias left, r12
    alias item, r13
    mov     top.d, edi
    mov     esi, CONTROLS_COLUMNS
    mov     edx, CONTROLS_ROWS
    call    panel_draw
    mov     left.d, eax
    mov     text.d, controls
    xor     item.d, item.d
.item:
    mov     eax, item.d
    and     eax, control_columns.bytes - 1
    movzx   edi, byte [control_columns + rax]
    add     edi, left.d
    mov     esi, item.d
    shr     esi, 2
    lea     esi, [rsi + top + 1]
    mov     rdx, text
    mov     ecx, STYLE(GOLD, PANEL)
    test    item.b, 1
    jz      .put
    mov     ecx, STYLE(GREY, PANEL)
.put:
    call    text_put
    mov     rdi, text
    call    string_length
    lea     text, [text + rax + 1]
    inc     item.d
    cmp     item.d, CONTROLS_LINES * control_columns.bytes
    jb      .item
endproc

; Lay a note over the scene.
proc pause_screen_draw, rbx
    alias row, rbx
    mov     row.d, [view_rows]
    shr     row.d, 1
    lea     edi, [row - 1]
    mov     esi, PAUSE_COLUMNS
    mov     edx, 4
    call    panel_draw
    mov     esi, row.d
    mov     edx, pause_title
    mov     ecx, STYLE(GOLD, PANEL)
    call    text_centre
    lea     esi, [row + 1]
    mov     edx, pause_prompt
    mov     ecx, STYLE(GREY, PANEL)
    return  text_centre
endproc noreturn

; Draw a red screen, with darker red running down it.
proc game_over_screen_draw, rbx, rbp
    alias column, rbx
    alias drip_width, rbp
    xor     edi, edi
    xor     esi, esi
    mov     edx, [view_width]
    mov     ecx, [view_height]
    mov     r8d, RED
    call    view_fill
    call    banner_scale
    lea     drip_width.d, [rax + 1]
    xor     column.d, column.d
.drip:
    mov     edi, column.d
    call    scatter
    movzx   ecx, dh
    imul    ecx, ecx                        ; many short ones and a few long, Q16
    add     ecx, 1 << 14
    imul    ecx, [view_height]
    shr     ecx, 16 + 2
    xor     esi, esi
    mov     edx, drip_width.d
    mov     r8d, DARK_RED
    call    view_fill
    add     column.d, drip_width.d
    cmp     column.d, [view_width]
    jb      .drip

    alias row, rbx
    mov     edi, game_over_title
    mov     esi, 2
    mov     edx, black_letters
    call    heading_draw
    mov     row.d, eax
    mov     esi, eax
    mov     edx, retry_prompt
    mov     ecx, STYLE(YELLOW, RED)
    call    text_centre
    lea     esi, [row + 1]
    mov     edx, quit_prompt
    mov     ecx, STYLE(YELLOW, RED)
    return  way_on_draw
endproc noreturn

; Give the time that the level took, and the way on.
proc victory_screen_draw, rbx, 40
    alias row, rbx
    call    landscape_draw
    mov     edi, victory_title
    mov     esi, 2 * NOTE_ROWS
    mov     edx, fiery_letters
    call    heading_draw
    mov     row.d, eax
    mov     edi, key_picture
    mov     esi, NOTE_COLUMNS
    call    figures_draw
    mov     edi, row.d
    mov     esi, NOTE_COLUMNS
    mov     edx, NOTE_ROWS
    call    panel_draw

    mov     rdi, rsp
    call    time_format
    lea     esi, [row + 1]
    mov     rdx, rsp
    mov     ecx, STYLE(WHITE, PANEL)
    call    text_centre
    lea     esi, [row + 3]
    mov     edx, next_prompt
    mov     eax, again_prompt
    cmp     qword [last_level_flag], 0
    cmovne  edx, eax
    mov     ecx, STYLE(GOLD, PANEL)
    return  way_on_draw
endproc noreturn

; Say how to leave a level that has ended. One that is being tried out leads to the editor.
; in:   esi = row, edx = the prompt for any other, ecx = STYLE
leaf way_on_draw
    mov     eax, editor_prompt
    cmp     qword [editing_flag], 0
    cmovne  edx, eax
    jmp     text_centre
endproc noreturn

; Write tick_count as TIME MM:SS.
; in:   rdi = destination, 32 bytes
proc time_format, rbx
    alias ticks, rbx
    mov     esi, time_label
    call    string_append
    mov     rax, [tick_count]
    xor     edx, edx
    mov     ecx, 60 * TICKS_PER_SECOND
    div     rcx
    mov     ticks.d, edx
    mov     esi, 2
    call    int_to_padded
    mov     al, ':'
    stosb
    mov     eax, ticks.d
    xor     edx, edx
    mov     ecx, TICKS_PER_SECOND
    div     ecx
    mov     esi, 2
    call    int_to_padded
    mov     byte [rdi], 0
endproc

; in:   edi = top row; esi, edx = width and height
; out:  eax = its left column
leaf panel_draw
    mov     ecx, PANEL_STYLE
    mov     r8d, 1
    jmp     box_draw
endproc noreturn

; Draw a title with room below it for what follows.
; in:   rdi = string, esi = rows that follow, rdx = colours, as for banner_draw
; out:  eax = the first of those rows
proc heading_draw, rbx, rbp, r12, r13
    alias title, rbx
    alias following, rbp
    alias colours, r12
    alias rows, r13
    mov     title, rdi
    mov     following.d, esi
    mov     colours, rdx
    call    banner_scale
    imul    rows.d, eax, BANNER_ROWS + 1    ; with a gap below
    cmp     rows.d, 1
    adc     rows.d, 0
    mov     esi, [view_rows]
    sub     esi, following.d
    sub     esi, rows.d
    jns     .fits
    xor     esi, esi
.fits:
    imul    esi, 5                          ; somewhat above the middle
    add     esi, 15
    shr     esi, 4
    inc     esi
    add     rows.d, esi
    mov     rdi, title
    mov     rdx, colours
    call    banner_draw
    mov     eax, rows.d
endproc

; Stand a figure on each side of a panel, if there is room.
; in:   rdi = Picture *, esi = the panel's width
proc figures_draw, rbx, rbp, Placement_size
    alias picture, rbx
    alias margin, rbp
    mov     picture, rdi
    movzx   eax, byte [picture + Picture.width]
    imul    eax, [view_rows]                ; half the view tall, in square pixels
    movzx   ecx, byte [picture + Picture.height]
    xor     edx, edx
    div     ecx
    mov     [rsp + Placement.width], eax
    mov     margin.d, [view_width]
    sub     margin.d, esi
    sar     margin.d, 1
    sub     margin.d, eax
    sar     margin.d, 1
    jle     .done
    mov     [rsp + Placement.left], margin.d
    mov     eax, [view_height]
    shr     eax, 1
    mov     [rsp + Placement.height], eax
    imul    ecx, [view_height], 15
    shr     ecx, 4
    sub     ecx, eax
    mov     [rsp + Placement.top], ecx
    mov     dword [rsp + Placement.depth], 0
    imul    eax, [canvas_cell_height], LEVEL_NEUTRAL    ; tier 0 in shade blocks
    sub     eax, LEVEL_NEUTRAL
    mov     [rsp + Placement.shade], eax
    mov     rdi, picture
    mov     rsi, rsp
    call    picture_draw

    mov     eax, [view_width]
    sub     eax, [rsp + Placement.width]
    sub     eax, margin.d
    mov     [rsp + Placement.left], eax
    mov     rdi, picture
    mov     rsi, rsp
    call    picture_draw
.done:
endproc
