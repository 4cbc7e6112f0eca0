; A table of the shortest bytes that move the cursor by each distance, built ahead so that the
; encoder only looks them up. screen.inc says how the table is indexed.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

LINE_FEED           equ 10
BACKSPACE           equ 8
MOST_BACKSPACES     equ 3           ; beyond this, CSI n D is no longer than the backspaces

variable move_texts, MOVE_COUNT * 8
variable move_lengths, MOVE_COUNT * 8

; Fill move_texts and move_lengths for a view of this size and place in the terminal.
; in:   edi = columns to its left, esi = rows above it, edx = its columns, ecx = its rows
proc plan_moves, rbx, rbp, r12, r13
    alias   count, rbx
    alias   left, rbp
    alias   above, r12
    alias   rows, r13
    alias   move, r8
    mov     left.d, edi
    mov     above.d, esi
    mov     count.d, edx
    mov     rows.d, ecx
.column:
    dec     count.d
    mov     move.d, count.d
    mov     esi, count.d
    call    spell_near_move
    lea     move.d, [count + ROW_STEP]
    mov     esi, count.d
    call    spell_near_move
    mov     esi, count.d
    neg     esi
    lea     move.d, [rsi + ROW_STEP]
    call    spell_near_move

    lea     move.d, [count + COLUMN_MOVES]
    lea     edi, [move_texts + move * 8]
    lea     eax, [left + count + 1]
    mov     r9b, 'H'
    call    end_move
    test    count.d, count.d
    jnz     .column

.row:
    lea     move.d, [rows - 1 + ROW_MOVES]
    lea     edi, [move_texts + move * 8]
    mov     ax, CSI
    stosw
    lea     eax, [above + rows]
    mov     r9b, ';'
    call    end_move
    dec     rows.d
    jnz     .row
endproc

; Write the bytes of a move along the same row, or to the next row.
; in:   r8d = the move's index, esi = columns to the right, or if negative to the left
proc spell_near_move
    lea     edi, [move_texts + r8 * 8]
    cmp     r8d, MAX_COLUMNS
    jb      .across
    mov     al, LINE_FEED                   ; in raw mode it keeps the column
    stosb
.across:
    mov     r9b, 'C'
    test    esi, esi
    jg      .sequence
    mov     r9b, 'D'
    neg     esi
    cmp     esi, MOST_BACKSPACES
    ja      .sequence
    mov     ecx, esi
    mov     al, BACKSPACE
    rep stosb
    tail_call measure_move
.sequence:
    mov     ax, CSI
    stosw
    mov     eax, esi
    tail_call end_move
endproc after_jump

; Finish a move's text with a number and a final byte. A 1 is the default, and is left out.
; in:   r8d = the move's index, rdi = the end of its text so far, eax = number, r9b = final byte
proc end_move
    cmp     eax, 1
    je      .final
    call    int_to_ascii
.final:
    mov     al, r9b
    stosb
    tail_call measure_move
endproc after_jump

; Record a move's length.
; in:   r8d = the move's index, rdi = past its last byte
leaf measure_move
    lea     eax, [move_texts + r8 * 8]
    sub     edi, eax
    mov     [move_lengths + r8 * 8], rdi
endproc
