; The words on the screen: the keys, the questions, and the block in hand.
%include "voxel/render/render.inc"

ACCENT              equ '`'                 ; turns gold ink on or off, and takes no room
PLAIN_STYLE         equ STYLE(COLOUR_WHITE, COLOUR_DARK)
KEYS_WIDTH          equ 48
KEYS_LINES          equ 6
NAME_BYTES          equ 16

table key_lines
    db      " `W A S D`  walk          `Q`       place a block", 0
    db      " `Arrows`   look          `E`       remove one", 0
    db      " `Space`    jump, fly up  `1-7`     choose a block", 0
    db      " `F`        fly, or stop  `G`       new landscape", 0
    db      " `C`        fly down      `Esc`     reset the world", 0
    db      " `H`        these keys    `Ctrl-C`  quit", 0
endtable

string start_line, " Press `Enter` to play "
string resume_line, " Press any key to go on "
string reset_line, " Reset the world, and lose this one? "
string landscape_line, " Lose what you built, for a landscape? "
string answer_line, " `Y` yes   any other key no "
string flying_label, " `flying` "
string help_label, " `H` keys "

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
endtable

; Replace the text with that of the mode.
proc panels_draw
    call    text_clear
    movzx   eax, byte [game + Game.mode]
    cmp     eax, MODE_PLAY
    jne     .panel
    tail_call labels_draw
.panel:
    mov     edi, start_line
    cmp     eax, MODE_SPLASH
    je      .keys
    mov     edi, resume_line
    cmp     eax, MODE_HELP
    je      .keys
    mov     edi, reset_line
    cmp     eax, MODE_ASK_RESET
    je      .question
    mov     edi, landscape_line
.question:
    tail_call question_draw
.keys:
    tail_call keys_draw
endproc after_jump

; In the top corners.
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
    mov     edi, [text_columns]
    sub     edi, help_label.bytes - 3       ; less its accents and its zero
    cmp     edi, eax
    jl      .done
    xor     esi, esi
    mov     edx, help_label
    xor     ecx, ecx
    call    line_draw
.done:
endproc

; The list of keys, at the bottom.
; in:   rdi = the line to go under it
proc keys_draw, rbx, rbp, r12
    alias   line, rbx
    alias   row, rbp
    alias   last_line, r12
    mov     last_line, rdi
    mov     line.d, key_lines
    mov     row.d, [text_rows]
    sub     row.d, KEYS_LINES + 2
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

; in:   rdi = the question
proc question_draw, rbx
    mov     ebx, [text_rows]
    shr     ebx, 1
    lea     esi, [rbx - 1]
    call    line_centre
    mov     edi, answer_line
    mov     esi, ebx
    call    line_centre
endproc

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
