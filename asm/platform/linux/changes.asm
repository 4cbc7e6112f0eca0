; Finding the cells that differ from the last frame, and handing them to encoder.asm as runs.
; screen.inc explains brushes, runs and positions.
;
; There are two records of what was sent. canvas_sent is a copy of the canvas, so unchanged pixels
; can be skipped four at a time. screen_cells holds each cell's brush, so nothing is sent when an
; index changes to one that looks the same on this terminal.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

BOX_LEAD            equ 0x94E2      ; the first two bytes of U+2500 in UTF-8, as a word
BOX_LEADS           equ 3           ; second bytes 0x94 to 0x96: box drawing and blocks

variable canvas_sent, CANVAS_BYTES
variable screen_cells, MAX_CELLS * 8
variable text_sent, MAX_CELLS * 8

; These registers are add_run's arguments, and have the same names throughout this file. The
; scanners subtract the position of the row's first cell from their row pointers, so that they can
; index those by `position`.
%define brush       r8
%define position    r9
%define position.d  r9d
%define run         r10
%define run.d       r10d

; Forget what the terminal shows, so that the next frame is sent whole.
proc forget_screen
    mov     dword [palette_changed], 1
    call    text_mark_changed
    mov     edi, text_sent
    mov     ecx, [cell_pitch]
    imul    ecx, [text_rows]
    xor     eax, eax
    rep stosq

    mov     edi, screen_cells
    mov     edx, [text_rows]
.row:
    mov     ecx, [text_columns]
    xor     eax, eax
    rep stosq
    mov     ecx, [cell_pitch]
    sub     ecx, [text_columns]
    mov     rax, COVERED
    rep stosq
    dec     edx
    jnz     .row
endproc

; Set up the registers for a `rep` instruction that writes all of canvas_sent.
; out:  ecx = quadwords of the canvas in use, rdi = canvas_sent
leaf measure_canvas
    changes_only rcx, rdi
    mov     ecx, [canvas_stride]
    imul    ecx, [canvas_height]
    shr     ecx, 3
    mov     edi, canvas_sent
endproc

; Turn all that has changed into runs, and record it as sent.
; out:  eax = 0 if nothing has changed
proc find_changes
    mov     run.d, Run_size
    call    scan_text
    cmp     dword [palette_changed], 0
    je      .compare
    mov     dword [palette_changed], 0
    call    measure_canvas
    or      rax, -1                         ; four times NO_PIXEL, so every pixel differs
    rep stosq

.compare:
    cmp     dword [canvas_cell_height], 1
    jne     .halves
    call    scan_shades
    jmp     .record
.halves:
    call    scan_halves
.record:
    call    measure_canvas
    mov     esi, canvas
    rep movsq
    lea     eax, [run - Run_size]
endproc

; Make a run for each cell of text that has changed.
; in, out: r10 = the next free run
proc scan_text, rbx, rbp, r12
    alias   row, rbx
    alias   first_cell, rbp
    alias   column, r12
    mov     edi, text_rows_changed
.next_row:
    mov     ecx, text_rows_changed + 1      ; one past the end, where nothing is set
    add     ecx, [text_rows]
    sub     ecx, edi
    xor     eax, eax
    repe scasb
    jrcxz   .done
    mov     [rdi - 1], al
    lea     row.d, [rdi - 1]
    sub     row.d, text_rows_changed
    mov     first_cell.d, [cell_pitch]
    imul    first_cell.d, row.d
    xor     column.d, column.d

.next_cell:
    lea     eax, [first_cell + column]
    lea     esi, [text_cells + rax * 8]
    lea     edi, [text_sent + rax * 8]
    mov     ecx, [text_columns]
    sub     ecx, column.d
    repe cmpsq
    je      .row_done
    mov     column.d, [text_columns]
    sub     column.d, ecx
    lea     edi, [column - 1]
    mov     esi, row.d
    call    change_text_cell
    jmp     .next_cell
.row_done:
    lea     edi, [text_rows_changed + row + 1]
    jmp     .next_row
.done:
endproc

; Make a run for a cell of text. If its text was removed, have the canvas under it sent again.
; in:   edi = column, esi = row
; in, out: r10 = the next free run
proc change_text_cell
    mov     eax, [cell_pitch]
    imul    eax, esi
    lea     ecx, [rax + rdi]
    mov     brush, [text_cells + rcx * 8]
    mov     [text_sent + rcx * 8], brush
    test    brush, brush
    jz      .uncover
    mov     rax, COVERED
    mov     [screen_cells + rcx * 8], rax
    cmp     brush, GLYPH_RIGHT_HALF
    je      .done

    shl     esi, ROW_SHIFT
    add     esi, edi
    mov     [runs + run + Run.start], esi
    lea     position.d, [rsi + 1]
    inc     edi
    cmp     edi, [text_columns]
    je      .lost
    movzx   eax, word [text_cells + rcx * 8 + Brush.glyph]
    test    al, al                          ; terminals agree on the width of ASCII,
    jns     .add
    sub     eax, BOX_LEAD                   ; and of box drawing and blocks
    ror     eax, 8
    cmp     eax, BOX_LEADS
    jb      .add
.lost:
    or      position.d, CURSOR_LOST
.add:
    tail_call add_run

.uncover:
    mov     [screen_cells + rcx * 8], brush
    imul    eax, [canvas_cell_height]
    add     eax, edi
    mov     word [canvas_sent + rax * 2], NO_PIXEL
.done:
endproc

; Make runs for the changed pixels of a canvas that has one pixel to a cell.
; in, out: r10 = the next free run
proc scan_shades, rbx, rbp, r12, r13, r14
    alias   pixels, rbx
    alias   sent, rbp
    alias   cells, r12
    alias   row_end, r13
    alias   rows_left, r14
    alias   index, r11
    mov     pixels.d, canvas
    mov     sent.d, canvas_sent
    mov     cells.d, screen_cells
    mov     row_end.d, [text_columns]
    mov     rows_left.d, [text_rows]
    xor     position.d, position.d
    jmp     .skip

.other_index:
    call    add_run
.cell:
    movzx   index.d, word [pixels + position * 2]
    mov     brush, [palette_brushes + index * 8]
    xor     [cells + position * 8], brush   ; 0 if it is the same, negative if it is COVERED
    jle     .same
    mov     [runs + run + Run.start], position.d
.extend:
    mov     [cells + position * 8], brush
    inc     position.d
    cmp     index.w, [pixels + position * 2]
    jne     .other_index
    xor     [cells + position * 8], brush
    jg      .extend
    call    add_run
.same:                                      ; nothing to send: xor again to restore the cell
    xor     [cells + position * 8], brush
    inc     position.d

.skip:                                      ; to the next pixel that has changed
    mov     rax, [pixels + position * 2]
    xor     rax, [sent + position * 2]
    jnz     .near
    lea     ecx, [row_end - 1]
    sub     ecx, position.d
    jl      .next_row
    shr     ecx, 2                          ; the groups of four after this one
    lea     rsi, [pixels + position * 2 + 8]
    lea     rdi, [sent + position * 2 + 8]
    repe cmpsq
    je      .next_row
    lea     position, [rsi - 8]
    sub     position, pixels
    shr     position.d, 1
    mov     rax, [rsi - 8]
    xor     rax, [rdi - 8]
.near:
    bsf     rax, rax                        ; which of the four pixels is the first to differ
    shr     eax, 4
    add     position.d, eax
    cmp     position.d, row_end.d
    jb      .cell

.next_row:
    mov     edi, row_end.d
    call    end_row
    add     row_end.d, ROW_STEP
    lea     cells, [cells + rax * 8]
    lea     pixels, [pixels + rax * 2]
    lea     sent, [sent + rax * 2]
    dec     rows_left.d
    jnz     .skip
endproc

; The same for a canvas that has two pixels to a cell. The lower colour number is always the paper,
; so that two colours make the same pen whichever of them is on top.
; in, out: r10 = the next free run
proc scan_halves, rbx, rbp, r12, r13, r14, r15
    alias   upper, rbx
    alias   lower, rbp
    alias   upper_sent, r12
    alias   lower_sent, r13
    alias   cells, r14
    alias   row_end, r15
    alias   top, rsi
    alias   bottom, r11
    mov     eax, [canvas_stride]
    mov     upper.d, canvas
    lea     lower, [upper + rax]
    mov     upper_sent.d, canvas_sent
    lea     lower_sent, [upper_sent + rax]
    mov     cells.d, screen_cells
    mov     row_end.d, [text_columns]
    xor     position.d, position.d
    jmp     .skip

.other_index:
    call    add_run
.cell:
    movzx   top.d, word [upper + position * 2]
    movzx   bottom.d, word [lower + position * 2]
    movzx   eax, word [palette_colours + top * 2]
    movzx   edx, word [palette_colours + bottom * 2]
    mov     brush, [palette_brushes + top * 8]
    cmp     eax, edx
    je      .compare
    mov     rcx, LOWER_HALF << 32
    jb      .two_colours
    mov     rcx, UPPER_HALF << 32
    xchg    eax, edx
.two_colours:
    shl     edx, 16
    or      eax, edx
    js      .compare                        ; one is NEVER_HALF: the top pixel fills the cell
    lea     brush, [rcx + rax]
.compare:
    xor     [cells + position * 8], brush
    jle     .same
    mov     [runs + run + Run.start], position.d
.extend:
    mov     [cells + position * 8], brush
    inc     position.d
    cmp     top.w, [upper + position * 2]
    jne     .other_index
    cmp     bottom.w, [lower + position * 2]
    jne     .other_index
    xor     [cells + position * 8], brush
    jg      .extend
    call    add_run
.same:                                      ; nothing to send: xor again to restore the cell
    xor     [cells + position * 8], brush
    inc     position.d

.skip:
    mov     rax, [upper + position * 2]
    mov     rdx, [lower + position * 2]
    xor     rax, [upper_sent + position * 2]
    xor     rdx, [lower_sent + position * 2]
    or      rax, rdx
    jnz     .near
    add     position.d, 4
    cmp     position.d, row_end.d
    jb      .skip
    jmp     .next_row
.near:
    bsf     rax, rax
    shr     eax, 4
    add     position.d, eax
    cmp     position.d, row_end.d
    jb      .cell

.next_row:
    mov     edi, row_end.d
    call    end_row
    add     row_end.d, ROW_STEP
    lea     cells, [cells + rax * 8]
    lea     rax, [rax * 2 + ROW_STEP]
    lea     upper, [upper + rax * 2]
    lea     lower, [lower + rax * 2]
    lea     upper_sent, [upper_sent + rax * 2]
    lea     lower_sent, [lower_sent + rax * 2]
    mov     eax, position.d
    shr     eax, ROW_SHIFT
    cmp     eax, [text_rows]
    jb      .skip
endproc

; Move on to the next row. If the last run ended in the last column, mark the cursor as lost,
; because terminals differ on where it is then.
; in:   edi = the position just past the row, r10 = the next free run
; out:  r9 = the next row's first position, rax = cell_pitch - ROW_STEP
leaf end_row
    changes_only rax, r9
    cmp     edi, [runs + run - Run_size + Run.end]
    jne     .next
    or      dword [runs + run - Run_size + Run.end], CURSOR_LOST
.next:
    lea     position.d, [rdi + ROW_STEP]
    and     position.d, -ROW_STEP
    mov     eax, [cell_pitch]
    sub     rax, ROW_STEP
endproc
