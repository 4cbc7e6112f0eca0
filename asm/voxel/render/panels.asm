; The text on the screen: the list of keys, the questions, and the name of the chosen block. In a
; "line", backticks mark the words that are drawn in gold.
%include "voxel/render/render.inc"

ACCENT              equ '`'                 ; turns gold ink on or off, and takes no room
PLAIN_STYLE         equ STYLE(COLOUR_WHITE, COLOUR_DARK)
KEYS_WIDTH          equ 52
KEYS_LINES          equ 7
NAME_BYTES          equ 16
NOTICE_ROW          equ 2

table key_lines
    db      " `W A S D`        walk         `Q`, `right click`  place", 0
    db      " `Arrows`, `mouse`  look         `E`, `left click`   remove", 0
    db      " `Space`          jump, rise   `1-0`, `wheel`      choose", 0
    db      " `F`              fly, or not  `U`               undo", 0
    db      " `C`              fly down     `Y`               redo", 0
    db      " `G`              next island  `Ctrl-S`          save", 0
    db      " `Esc`            flat world   `Ctrl-C`          quit", 0
endtable

string new_line, " Press `Enter` to play on a lawn, or `G` on this island "
string seeded_line, " Press `Enter` to play on this island "
string kept_line, " Press `Enter` to play on in your world "
string resume_line, " Press any key to go on "
string reset_line, " Reset the world, and lose this one? "
string landscape_line, " Lose what you built, for a landscape? "
string lose_line, " Quit, and lose what you built? "
string yes_or_no_line, " `Y` yes   any other key no "
string save_opening, "Save your changes in "
string save_on_disk_line, " Save your changes? "
string save_answers, " `Y` save and quit   `N` quit, not saving   `Esc` stay "
string restore_line, " There are unsaved changes from last time. "
string restore_answers, " `Y` restore them   `N` leave them "
string retry_answers, " `S` try again   `Esc` go back "
string overwrite_answers, " `S` overwrite it   `Esc` go back "
string elsewhere_opening, " `A` save as "
string one_space, " "
string flying_label, " `flying` "
string help_label, " `H` keys "
string save_label, " `Ctrl-S` save  `H` keys "

; The line under the keys, for each SPLASH_*.
table splash_lines
    dd      new_line, seeded_line, kept_line
endtable

; For each MODE_*, the routine that draws its text.
table panel_drawers, MODES * 4
    dd      splash_draw, labels_draw, help_draw, reset_draw, landscape_draw
    dd      quit_draw, restore_draw, not_saved_draw
endtable

variable composed_line, 2 * MAX_NAME_BYTES + 64

table block_labels, PLACEABLE_BLOCKS * NAME_BYTES
%macro block_label 1.nolist
%%start:
    db      %1
    times NAME_BYTES - ($ - %%start) db 0
%endmacro
    block_label " `1` grass "
    block_label " `2` stone "
    block_label " `3` brick "
    block_label " `4` planks "
    block_label " `5` log "
    block_label " `6` leaves "
    block_label " `7` sand "
    block_label " `8` water "
    block_label " `9` glass "
    block_label " `0` lamp "
endtable

; Replace the text with that of the current mode, and any notice.
proc panels_draw
    call    text_clear
    movzx   eax, byte [game + Game.mode]
    mov     eax, [panel_drawers + rax * 4]
    call    rax
    cmp     byte [game + Game.mode], MODE_NOT_SAVED
    je      .done
    cmp     byte [notice], 0
    je      .done
    xor     esi, esi
    cmp     byte [game + Game.mode], MODE_SPLASH
    je      .notice
    mov     esi, NOTICE_ROW
.notice:
    mov     edi, notice
    call    plain_centre
.done:
endproc

; Draw the splash's list of keys, and what it offers.
leaf splash_draw
    movzx   eax, byte [game + Game.splash]
    mov     edi, [splash_lines + rax * 4]
    tail_call keys_draw
endproc after_jump

; Draw the list of keys during play.
leaf help_draw
    mov     edi, resume_line
    tail_call keys_draw
endproc after_jump

; Ask whether to go back to the flat world.
leaf reset_draw
    mov     edi, reset_line
    mov     esi, yes_or_no_line
    tail_call question_draw
endproc after_jump

; Ask whether to go to the next landscape.
leaf landscape_draw
    mov     edi, landscape_line
    mov     esi, yes_or_no_line
    tail_call question_draw
endproc after_jump

; Ask whether to restore rescued changes.
leaf restore_draw
    mov     edi, restore_line
    mov     esi, restore_answers
    tail_call question_draw
endproc after_jump

; Ask whether to save before quitting. The question names the file, if there is one.
proc quit_draw
    mov     edi, lose_line
    mov     esi, yes_or_no_line
    cmp     byte [can_keep], 0
    je      .fixed
    mov     edi, save_on_disk_line
    mov     esi, save_answers
    cmp     qword [document_given], 0
    jne     .fixed
    mov     edi, composed_line
    mov     esi, save_opening
    call    string_append
    call    append_world_name
    mov     word [rdi], '?'
    mov     edi, composed_line
    mov     esi, save_answers
    tail_call plain_question_draw
.fixed:
    tail_call question_draw
endproc after_jump

; Show why a save failed, which `notice` holds, and what can be done.
proc not_saved_draw
    mov     edi, notice
    mov     esi, retry_answers
    cmp     byte [game + Game.overwrites], 0
    je      .ask
    mov     esi, overwrite_answers
.ask:
    call    plain_question_draw
    cmp     qword [document_given], 0
    jne     .done
    mov     edi, composed_line
    mov     esi, elsewhere_opening
    call    string_append
    mov     esi, spare_name
    call    string_append
    mov     word [rdi], ' '
    mov     edi, composed_line
    mov     esi, [text_rows]
    shr     esi, 1
    inc     esi
    call    line_centre
.done:
endproc

; Draw the chosen block's name at the top left, and a reminder of the keys at the top right.
proc labels_draw
    movzx   edx, byte [game + Game.block]
    imul    edx, NAME_BYTES
    add     edx, block_labels - NAME_BYTES
    xor     edi, edi
    xor     esi, esi
    xor     ecx, ecx
    call    line_draw
    cmp     byte [game + Game.flying], 0
    je      .help
    mov     edi, eax
    xor     esi, esi
    mov     edx, flying_label
    xor     ecx, ecx
    call    line_draw
.help:
    mov     edx, save_label
    mov     edi, [text_columns]
    sub     edi, save_label.bytes - 5       ; its width, without 4 backticks and the zero byte
    mov     cl, [game + Game.unsaved]
    test    cl, [can_keep]
    jz      .short
    cmp     edi, eax
    jge     .right
.short:
    mov     edx, help_label
    add     edi, save_label.bytes - 5 - (help_label.bytes - 3)
    cmp     edi, eax
    jl      .done
.right:
    xor     esi, esi
    xor     ecx, ecx
    call    line_draw
.done:
endproc

; Draw the list of keys at the bottom.
; in:   rdi = the line to go under it
proc keys_draw, rbx, rbp, r12
    alias   line, rbx
    alias   row, rbp
    alias   last_line, r12
    mov     last_line, rdi
    mov     line.d, key_lines
    mov     row.d, [text_rows]
    sub     row.d, KEYS_LINES + 1
.line:
    mov     edi, KEYS_WIDTH
    call    centre_column
    mov     edi, eax
    mov     esi, row.d
    mov     rdx, line
    mov     ecx, KEYS_WIDTH
    call    line_draw
    mov     line, rdx
    inc     row.d
    cmp     line, key_lines + key_lines.bytes
    jb      .line
    mov     rdi, last_line
    mov     esi, row.d
    call    line_centre
endproc

; Draw a question and its answers in the middle of the screen.
; in:   rdi = the question, rsi = the line of its answers
leaf question_draw
    mov     edx, line_centre
    tail_call two_lines_draw
endproc after_jump

; The same for a question that may hold a file's name, so its backticks are ordinary characters.
leaf plain_question_draw
    mov     edx, plain_centre
    tail_call two_lines_draw
endproc after_jump

; Draw two lines in the middle of the screen.
; in:   rdi, rsi = the lines; rdx = the routine that draws the first
proc two_lines_draw, rbx, rbp
    alias   row, rbx
    alias   second, rbp
    mov     second, rsi
    mov     row.d, [text_rows]
    shr     row.d, 1
    lea     esi, [row - 1]
    call    rdx
    mov     rdi, second
    mov     esi, row.d
    call    line_centre
endproc

; Draw any UTF-8 in the middle of a row, with a space at each end and no gold.
; in:   rdi = string, esi = row
proc plain_centre, rbx, rbp
    alias   text, rbx
    alias   row, rbp
    mov     text, rdi
    mov     row.d, esi
    mov     rsi, text
    mov     edi, 2
.measure:
    call    utf8_decode
    mov     edx, eax
    test    edx, edx
    jz      .draw
    call    glyph_width
    add     edi, eax
    jmp     .measure
.draw:
    call    centre_column
%macro put_plain 1.nolist                   ; a string, at the column in eax
    mov     edi, eax
    mov     esi, row.d
    mov     edx, %1
    mov     ecx, PLAIN_STYLE
    call    text_put
%endmacro
    put_plain one_space
    put_plain text.d
    put_plain one_space
endproc

; Draw a line in the middle of a row.
; in:   rdi = a line, esi = row
proc line_centre
    mov     rdx, rdi
    xor     edi, edi
    mov     rax, rdx
.measure:
    cmp     byte [rax], ACCENT
    je      .next
    inc     edi
.next:
    inc     rax
    cmp     byte [rax], 0
    jne     .measure
    call    centre_column
    mov     edi, eax
    xor     ecx, ecx
    tail_call line_draw
endproc after_jump

; Draw a line of ASCII, with its marked words in gold.
; in:   edi = column, esi = row, rdx = a line, ecx = the width to pad it to
; out:  eax = the column after it, rdx = past the line's zero
proc line_draw, rbx, rbp, r12, r13, r14
    alias   column, rbx
    alias   row, rbp
    alias   text, r12
    alias   end, r13
    alias   style, r14
    mov     column.d, edi
    mov     row.d, esi
    mov     text, rdx
    lea     end.d, [rdi + rcx]
    mov     style.d, PLAIN_STYLE
.character:
    movzx   edx, byte [text]
    test    edx, edx
    jz      .pad
    inc     text
    cmp     edx, ACCENT
    jne     .put
    xor     style.d, COLOUR_WHITE ^ COLOUR_GOLD
    jmp     .character
.pad:
    cmp     column.d, end.d
    jae     .done
    mov     edx, ' '
.put:
    mov     edi, column.d
    mov     esi, row.d
    mov     ecx, style.d
    call    text_glyph
    inc     column.d
    jmp     .character
.done:
    mov     eax, column.d
    lea     rdx, [text + 1]
endproc
