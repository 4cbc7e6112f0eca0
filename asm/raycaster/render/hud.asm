; The border with the level's title, and the HUD: the bottom row of figures, such as the health.
%include "raycaster/render/render.inc"

LABEL_STYLE         equ STYLE(GREY, PANEL)
BAR_CELLS           equ 10
MOST_FPS            equ 99
ALL_FIELDS_COLUMNS  equ 59          ; with fewer, the angle is left out if the rest then fit
ANGLE_COLUMNS       equ 9

; One figure of the HUD.
struc Field
    .label:         resd 1
    .digits:        resb 1          ; the least number of them
    .ink:           resb 1
endstruc

; What a field was last drawn as.
struc Shown
    .value:         resd 1          ; plus 1; 0 if it is yet to be drawn
    .digits:        resw 1          ; the column after its label
    .end:           resw 1          ; the column after its digits
endstruc

%macro field 4.nolist                       ; NAME, LABEL, DIGITS, INK
    FIELD_%1 equ ($ - hud_fields) / Field_size
    dd      %2
    db      %3, %4
%endmacro

string fps_label, "FPS:"
string x_label, "  POS:"
string y_label, ","
string angle_label, "  ANG:"
string health_label, "  HP:"
string keys_label, "  KEYS:"
string kills_label, "  KILLS:"
string total_label, "/"
string game_over_label, "  GAME OVER"

table hud_fields
    field   FPS, fps_label, 2, WHITE
    field   X, x_label, 2, WHITE
    field   Y, y_label, 2, WHITE
    field   ANGLE, angle_label, 3, WHITE
    field   HEALTH, health_label, 3, GREEN
    field   KEYS, keys_label, 1, GOLD
    field   KEYS_TOTAL, total_label, 1, GOLD
    field   KILLS, kills_label, 1, ORANGE
    field   KILLS_TOTAL, total_label, 1, ORANGE
endtable
FIELDS              equ hud_fields.bytes / Field_size
VALUES_BYTES        equ FIELDS * 4

variable hud_shown, FIELDS * Shown_size

; Draw the border, and leave the bottom row blank.
; in:   edi = 1 to put the level's title in it, else 0
proc border_draw, rbx
    alias   titled, rbx
    mov     titled.d, edi
    xor     edi, edi
    mov     esi, [text_columns]
    mov     edx, [text_rows]
    dec     edx
    mov     ecx, BORDER_STYLE
    xor     r8d, r8d
    call    box_draw
    test    titled.d, titled.d
    jz      .blank
    cmp     byte [level_title], 0
    je      .blank
    call    title_draw
.blank:
    mov     edi, hud_shown
    mov     ecx, FIELDS * Shown_size
    xor     eax, eax
    rep stosb
    xor     edi, edi
    mov     esi, [text_rows]
    dec     esi
    mov     edx, ' '
    mov     ecx, LABEL_STYLE
    mov     r8d, [text_columns]
    tail_call text_repeat
endproc after_jump

; Put as much of the title as fits in the top border, between blanks.
proc title_draw
    mov     edi, TITLE_COLUMN + 1
    xor     esi, esi
    mov     edx, level_title
    mov     ecx, STYLE(GOLD, PANEL)
    mov     r8d, [text_columns]
    sub     r8d, 2 * (TITLE_COLUMN + 1)
    call    text_put_clipped
    mov     edi, eax
    call    blank_in_top_border
    mov     edi, TITLE_COLUMN
    tail_call blank_in_top_border
endproc after_jump

; Put a space in the top border.
; in:   edi = column
leaf blank_in_top_border
    xor     esi, esi
    mov     edx, ' '
    mov     ecx, BORDER_STYLE
    tail_call text_glyph
endproc after_jump

; Bring the bottom row up to date, drawing only the fields that changed or moved.
proc hud_draw, rbx, rbp, VALUES_BYTES
    alias   index, rbx
    alias   column, rbp
    mov     rdi, rsp
    call    hud_values
    xor     index.d, index.d
    xor     column.d, column.d
.unmoved:
    mov     edi, index.d
    call    field_is_left_out
    jc      .next
    mov     eax, [rsp + index * 4]
    inc     eax                             ; so that a cleared entry matches no value
    cmp     eax, [hud_shown + index * Shown_size + Shown.value]
    jne     .changed
    movzx   column.d, word [hud_shown + index * Shown_size + Shown.end]
.next:
    inc     index.d
    cmp     index.d, FIELDS
    jb      .unmoved
    return

.changed:
    cmp     dword [hud_shown + index * Shown_size + Shown.value], 0
    jne     .value
.label:
    imul    eax, index.d, Field_size
    mov     edi, column.d
    mov     edx, [hud_fields + rax + Field.label]
    mov     ecx, LABEL_STYLE
    call    hud_put
    mov     [hud_shown + index * Shown_size + Shown.digits], ax
.value:
    mov     edi, index.d
    mov     esi, [rsp + index * 4]
    lea     eax, [rsi + 1]
    mov     [hud_shown + index * Shown_size + Shown.value], eax
    movzx   edx, word [hud_shown + index * Shown_size + Shown.digits]
    call    value_draw
    mov     column.d, eax
    xchg    ax, [hud_shown + index * Shown_size + Shown.end]
    cmp     eax, column.d
    jne     .moved
    cmp     index.d, FIELD_HEALTH
    jne     .next
    jmp     .ending
.moved:
    inc     index.d
    mov     edi, index.d
    call    field_is_left_out
    adc     index.d, 0
    cmp     index.d, FIELDS
    jb      .label
.ending:
    movzx   edi, word [hud_shown + (FIELDS - 1) * Shown_size + Shown.end]
    mov     esi, [rsp + FIELD_HEALTH * 4]
    call    hud_ending_draw
    jmp     .next
endproc after_jump

; Check whether a field is left out to make the others fit. Only the angle ever is.
; in:   edi = FIELD_*
; out:  CF set if the screen is too narrow for it
leaf field_is_left_out
    changes_only rax
    cmp     edi, FIELD_ANGLE
    jne     .shown
    mov     eax, [text_columns]
    sub     eax, ALL_FIELDS_COLUMNS - ANGLE_COLUMNS
    cmp     eax, ANGLE_COLUMNS
    return
.shown:
    clc
endproc

; Collect the value of each field, in the order of hud_fields.
; in:   rdi = where to put a dword for each field
leaf hud_values
    mov     eax, [platform_fps]
    mov     ecx, MOST_FPS
    cmp     eax, ecx
    cmova   eax, ecx
    stosd
    movzx   eax, byte [player_x + 1]
    stosd
    movzx   eax, byte [player_y + 1]
    stosd
    mov     eax, [player_angle]
    stosd
    mov     eax, [player_health]
    cdq
    not     edx
    and     eax, edx                        ; 0 if it is negative
    stosd
    mov     eax, [keys_held]
    stosd
    mov     eax, [keys_total]
    stosd
    mov     eax, [enemies_dead]
    stosd
    mov     eax, [enemies_total]
    stosd
endproc

; Write the value of a field.
; in:   edi = FIELD_*, esi = value, edx = column
; out:  eax = the column after it
proc value_draw, rbx, rbp, r12, 16
    alias   entry, rbx
    alias   value, rbp
    alias   column, r12
    imul    entry.d, edi, Field_size
    mov     value.d, esi
    mov     column.d, edx
    mov     eax, value.d
    mov     rdi, rsp
    movzx   esi, byte [hud_fields + entry + Field.digits]
    call    int_to_padded
    mov     byte [rdi], 0
    movzx   eax, byte [hud_fields + entry + Field.ink]
    cmp     entry.d, FIELD_HEALTH * Field_size
    jne     .put
    mov     edi, value.d
    call    health_ink
.put:
    mov     edi, column.d
    mov     rdx, rsp
    lea     ecx, [rax + STYLE(0, PANEL)]
    call    hud_put
endproc

; Draw what follows the fields: GAME OVER, or a bar of health at the right if it fits.
; in:   edi = the column after the fields, esi = health
proc hud_ending_draw, rbx, rbp
    alias   health, rbx
    alias   cells, rbp
    cmp     qword [game_over_flag], 0
    je      .bar
    mov     edx, game_over_label
    mov     ecx, STYLE(PINK, PANEL)
    tail_call hud_put
.bar:
    add     edi, BAR_CELLS + 2
    cmp     edi, [text_columns]
    ja      .done
    mov     health.d, esi
    mov     eax, FULL_HEALTH
    cmp     esi, eax
    cmovb   eax, esi
    add     eax, FULL_HEALTH / BAR_CELLS - 1
    xor     edx, edx
    mov     ecx, FULL_HEALTH / BAR_CELLS
    div     ecx
    mov     cells.d, eax
    mov     edi, health.d
    call    health_ink
    lea     ecx, [rax + STYLE(0, PANEL)]
    mov     edi, [text_columns]
    sub     edi, BAR_CELLS + 1
    mov     esi, [text_rows]
    dec     esi
    mov     edx, __?utf32?__("■")
    mov     r8d, cells.d
    call    text_repeat
    mov     edi, eax
    mov     esi, [text_rows]
    dec     esi
    mov     edx, __?utf32?__("·")
    mov     ecx, BORDER_STYLE
    mov     r8d, BAR_CELLS
    sub     r8d, cells.d
    call    text_repeat
.done:
endproc

; Choose green, yellow or pink for an amount of health.
; in:   edi = health
; out:  eax = palette index
leaf health_ink
    mov     eax, GREEN
    cmp     edi, FULL_HEALTH * 6 / 10
    ja      .done
    mov     eax, YELLOW
    cmp     edi, FULL_HEALTH * 3 / 10
    ja      .done
    mov     eax, PINK
.done:
endproc

; Call text_put for the bottom row.
; in:   edi = column, rdx = string, ecx = STYLE
; out:  eax = the column after it
leaf hud_put
    mov     esi, [text_rows]
    dec     esi
    tail_call text_put
endproc after_jump
