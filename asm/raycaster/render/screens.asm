; The screens of pause, game over and victory, and what they share with the start screen.
%include "raycaster/render/render.inc"
%include "raycaster/levels/level.inc"

NOTE_COLUMNS        equ 42
NOTE_ROWS           equ 5
PAUSE_COLUMNS       equ 20
PAUSE_LINES         equ 4

table pause_lines
    db      "PAUSED", 0, "P to play on", 0, "R to restart", 0, "Esc to leave", 0
endtable
string game_over_title, "GAME OVER"
string retry_prompt, "[ PRESS R TO TRY AGAIN ]"
string quit_prompt, "[ PRESS Q TO QUIT ]"
string menu_prompt, "[ PRESS ESC FOR THE MENU ]"
string victory_title, "VICTORY"
string time_label, "TIME "
string secrets_label, "   SECRETS "
string next_prompt, "[ PRESS ENTER FOR THE NEXT LEVEL ]"
string again_prompt, "[ PRESS ENTER TO PLAY AGAIN ]"
string editor_prompt, "[ PRESS Q TO GO ON EDITING ]"

; Colours for banner_draw: one for each row of the letters, then the shadow's.
table fiery_letters, BANNER_ROWS + 1
    db      FIRE + 4, YELLOW, GOLD, ORANGE, FIRE, BLACK
endtable
table black_letters, BANNER_ROWS + 1
    db      BLACK, BLACK, BLACK, BLACK, BLACK, DARK_RED
endtable

; Draw a box with the keys over the paused scene.
proc pause_screen_draw, rbx, rbp
    alias   top, rbx
    alias   line, rbp
    mov     top.d, [view_rows]
    shr     top.d, 1
    sub     top.d, PAUSE_LINES / 2
    mov     edi, top.d
    mov     esi, PAUSE_COLUMNS
    mov     edx, PAUSE_LINES + 2
    call    panel_draw
    xor     line.d, line.d
.line:
    mov     edi, pause_lines
    mov     esi, line.d
    call    nth_string
    inc     line.d
    lea     esi, [top + line]
    mov     ecx, STYLE(GREY, PANEL)
    cmp     line.d, 1
    jne     .put
    mov     cl, GOLD
.put:
    call    text_centre
    cmp     line.d, PAUSE_LINES
    jb      .line
endproc

; Draw a red screen with darker drips running down it, the title and the keys.
proc game_over_screen_draw, rbx, rbp
    alias   column, rbx
    alias   drip_width, rbp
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

    alias   row, rbx
    mov     edi, game_over_title
    mov     esi, 3
    mov     edx, black_letters
    call    heading_draw
    mov     row.d, eax
    mov     esi, eax
    mov     edx, retry_prompt
    mov     ecx, STYLE(YELLOW, RED)
    call    text_centre
    cmp     qword [editing_flag], 0
    jne     .way_on
    inc     row.d
    mov     esi, row.d
    mov     edx, menu_prompt
    mov     ecx, STYLE(YELLOW, RED)
    call    text_centre
.way_on:
    lea     esi, [row + 1]
    mov     edx, quit_prompt
    mov     ecx, STYLE(YELLOW, RED)
    tail_call way_on_draw
endproc after_jump

; Draw the time that the level took, the secrets found, and the key for going on.
proc victory_screen_draw, rbx, 64
    alias   row, rbx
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
    cmp     dword [secrets_total], 0
    je      .tally
    mov     esi, secrets_label
    call    string_append
    mov     eax, [secrets_found]
    call    int_to_ascii
    mov     al, '/'
    stosb
    mov     eax, [secrets_total]
    call    int_to_ascii
.tally:
    mov     byte [rdi], 0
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
    tail_call way_on_draw
endproc after_jump

; Draw the prompt for leaving a level that has ended. If the editor is trying the level out, the
; prompt is for going back there.
; in:   esi = row, edx = the prompt to use otherwise, ecx = STYLE
leaf way_on_draw
    mov     eax, editor_prompt
    cmp     qword [editing_flag], 0
    cmovne  edx, eax
    tail_call text_centre
endproc after_jump

; Write tick_count as TIME MM:SS.
; in:   rdi = destination, with room for 32 bytes
; out:  rdi = past the text
proc time_format, rbx
    alias   ticks, rbx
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
endproc

; Draw a centred box with a blank inside.
; in:   edi = top row; esi, edx = width and height
; out:  eax = its left column
leaf panel_draw
    mov     ecx, BORDER_STYLE
    mov     r8d, 1
    tail_call box_draw
endproc after_jump

; Draw a title in large letters, placed so that it and what follows are roughly centred.
; in:   rdi = string, esi = rows that follow, rdx = colours, as for banner_draw
; out:  eax = the first of those rows
proc heading_draw, rbx, rbp, r12, r13
    alias   title, rbx
    alias   following, rbp
    alias   colours, r12
    alias   rows, r13
    mov     title, rdi
    mov     following.d, esi
    mov     colours, rdx
    call    banner_scale
    imul    eax, BANNER_ROWS + 1            ; with a gap below
    mul     dword [pixel_rows]
    div     dword [canvas_cell_height]
    mov     rows.d, eax
    cmp     rows.d, 1
    adc     rows.d, 0                       ; at least 1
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

; Draw a picture on each side of a panel, if there is room.
; in:   rdi = Picture *, esi = the panel's width
proc figures_draw, rbx, rbp, Placement_size
    alias   picture, rbx
    alias   margin, rbp
    mov     picture, rdi
    movzx   eax, byte [picture + Picture.width]
    imul    eax, [art_rows]                 ; half the view tall, in square pixels
    movzx   ecx, byte [picture + Picture.height]
    xor     edx, edx
    div     ecx
    mov     [rsp + Placement.width], eax
    mov     margin.d, [view_width]
    imul    esi, [canvas_cell_width]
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
    imul    eax, [canvas_look], LEVEL_NEUTRAL   ; tier 0 in shade blocks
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
