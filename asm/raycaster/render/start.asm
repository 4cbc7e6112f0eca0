; The start screen: the title, the menu and the controls.
%include "raycaster/render/render.inc"
%include "raycaster/levels/level.inc"

PANEL_COLUMNS       equ 50
MENU_LINES          equ 4           ; with the gap below
CONTROLS_LINES      equ 6
PANEL_ROWS          equ MENU_LINES + CONTROLS_LINES + 2
LEAST_BOSS_VIEW     equ 132         ; the columns needed for the boss beside the panel
KEY_COLUMN          equ 2           ; in the panel
CHOICE_COLUMN       equ 17

string start_title, "BAREMETAL"
string start_subtitle, " a shooter in pure x86-64 assembly "
string start_prompt, " PRESS ANY KEY TO START "
string author_prefix, "A level by "

; Each line of the panel is two pairs of a key and what it does, at panel_columns.
table panel_words
    db      "↑↓", 0, "level", 0, 0, 0
    db      "←→", 0, "difficulty", 0, 0, 0
.edit:
    db      "E", 0, "edit", 0, 0, 0
    db      0, 0, 0, 0
.controls:
    db      "W S Up Down", 0, "walk", 0,   "Space Click", 0, "fire", 0
    db      "A D Mouse", 0,   "turn", 0,   "F 1 2", 0,       "weapon", 0
    db      "Left Right", 0,  "aim", 0,    "M", 0,           "minimap", 0
    db      "Z C", 0,         "strafe", 0, "P", 0,           "pause", 0
    db      "E", 0,           "door", 0,   "R", 0,           "restart", 0
    db      "Q", 0,           "quit", 0
.terminal_only:
    db      "V", 0, "look", 0
endtable
table panel_columns                         ; for the menu, and for the controls
    db      KEY_COLUMN, 5, 0, 0
    db      KEY_COLUMN, 15, 26, 39
endtable

table difficulty_names
    db      " easy ", 0, " normal ", 0, " hard ", 0
endtable
table edit_choices
    db      "a copy of this level", 0, "this level's file", 0
endtable

; Draw the title, the panel and the prompt.
proc start_screen_draw, rbx
    alias   row, rbx
    call    landscape_draw
    mov     edi, start_title
    mov     esi, PANEL_ROWS + 2
    mov     edx, fiery_letters
    call    heading_draw
    mov     row.d, eax
    mov     edi, boss_picture
    mov     eax, caster_throwing_picture    ; which is slimmer
    cmp     dword [view_columns], LEAST_BOSS_VIEW
    cmovb   edi, eax
    mov     esi, PANEL_COLUMNS
    call    figures_draw
    mov     esi, row.d
    mov     edx, start_subtitle
    mov     ecx, STYLE(WHITE, PANEL)
    call    text_centre
    lea     edi, [row + 1]
    call    start_panel_draw

    mov     esi, [text_rows]
    dec     esi
    add     row.d, PANEL_ROWS + 1
    cmp     row.d, esi
    jb      .note
    mov     row.d, esi                      ; however small the screen, the prompt shows
    jmp     .prompt
.note:
    call    level_note_draw
.prompt:
    mov     esi, row.d
    mov     edx, start_prompt
    mov     ecx, STYLE(BLACK, GOLD)
    tail_call text_centre
endproc after_jump

; Draw the bottom row: why a player's own level cannot be won, or else its author, or else its goal.
proc level_note_draw, rbx
    alias   style, rbx
    cmp     dword [file_count], 0
    je      .author
    call    level_check_goal
    mov     style.d, STYLE(PINK, PANEL)
    mov     esi, cannot_be_won
    mov     r8d, eax
    test    eax, eax
    jnz     .compose
.author:
    mov     style.d, STYLE(GREY, PANEL)
    mov     esi, author_prefix
    mov     r8d, level + Level.author
    cmp     byte [r8], 0
    jne     .compose
    mov     edi, notices
    mov     esi, [notice]
    dec     esi
    call    nth_string
    jmp     .draw
.compose:
    mov     edi, message
    call    string_append
    mov     esi, r8d
    call    string_append
    mov     edx, message
.draw:
    mov     esi, [text_rows]
    dec     esi
    mov     ecx, style.d
    tail_call text_centre
endproc after_jump

; Draw the panel of the menu and the controls. A PC's leaves out the editor and the look.
; in:   edi = top row of the panel
proc start_panel_draw, rbx, rbp, r12, r13
    alias   words, rbx
    alias   top, rbp
    alias   left, r12
    alias   item, r13
    lea     top.d, [rdi + 1]
    mov     esi, PANEL_COLUMNS
    mov     edx, PANEL_ROWS
    call    panel_draw
    mov     left.d, eax
    mov     words.d, panel_words
    xor     item.d, item.d
.item:
    cmp     byte [editor_exists], 0
    jne     .place
    cmp     words.d, panel_words.terminal_only
    je      .choices
    cmp     words.d, panel_words.edit
    jne     .place
    mov     words.d, panel_words.controls
    mov     item.d, MENU_LINES * 4
.place:
    mov     eax, item.d
    and     eax, 3
    cmp     words.d, panel_words.controls
    jb      .column
    add     eax, 4
.column:
    movzx   edi, byte [panel_columns + rax]
    add     edi, left.d
    mov     esi, item.d
    shr     esi, 2
    add     esi, top.d
    mov     rdx, words
    mov     ecx, STYLE(GOLD, PANEL)
    test    item.b, 1
    jz      .put
    mov     cl, GREY
.put:
    call    text_put
    mov     rdi, words
    call    string_length
    lea     words, [words + rax + 1]
    inc     item.d
    cmp     words.d, panel_words + panel_words.bytes
    jb      .item
.choices:
    lea     edi, [left + CHOICE_COLUMN]
    mov     esi, top.d
    tail_call choices_draw
endproc after_jump

; Draw the chosen level and difficulty, and what E would edit.
; in:   edi = column, esi = the first row
proc choices_draw, rbx, rbp, r12, r13
    alias   column, rbx
    alias   row, rbp
    alias   choice, r12
    alias   next_column, r13
    mov     column.d, edi
    mov     row.d, esi
    mov     edi, message
    mov     eax, [level_number]
    inc     eax
    call    int_to_ascii
    mov     al, '/'
    stosb
    mov     eax, [level_count]
    call    int_to_ascii
    mov     al, ' '
    stosb
    call    level_name
    mov     esi, eax
    call    string_append
    mov     edi, column.d
    mov     esi, row.d
    mov     edx, message
    mov     ecx, STYLE(WHITE, PANEL)
    mov     r8d, PANEL_COLUMNS - CHOICE_COLUMN - 2
    call    text_put_clipped

    lea     next_column.d, [column - 1]
    or      choice.d, DIFFICULTY_EASY
.difficulty:
    mov     edi, difficulty_names
    lea     esi, [choice - DIFFICULTY_EASY]
    call    nth_string
    mov     edi, next_column.d
    lea     esi, [row + 1]
    mov     ecx, STYLE(FRAME, PANEL)
    cmp     choice.d, [difficulty]
    jne     .put
    mov     ecx, STYLE(BLACK, WHITE)
.put:
    call    text_put
    mov     next_column.d, eax
    inc     choice.d
    cmp     choice.d, DIFFICULTY_HARD
    jle     .difficulty

    cmp     byte [editor_exists], 0
    je      .done
    mov     edi, edit_choices
    xor     esi, esi
    cmp     [file_count], esi
    setne   sil
    call    nth_string
    mov     edi, column.d
    lea     esi, [row + 2]
    mov     ecx, STYLE(FRAME, PANEL)
    tail_call text_put
.done:
endproc
