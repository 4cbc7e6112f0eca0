; Turning runs of changed cells into the bytes that draw them. screen.inc explains brushes, pens and
; runs.
;
; Setting a colour costs up to 19 bytes and moving the cursor about 5, so runs are not sent in
; reading order. Each goes on a linked list for its pen, found by a hash, and the lists are grouped
; by paper. So each pen is selected only once. A list keeps its runs in reading order, so following
; a vertical edge costs only a line feed and a backspace for each row.
%include "platform/linux/parts.inc"
%include "platform/linux/screen.inc"

PEN_HASH_BITS       equ 13
PEN_LISTS           equ 1 << PEN_HASH_BITS
NO_PEN              equ -1
FILL_BYTES          equ 6           ; holds a whole number of glyphs of 1, 2 or 3 bytes

variable runs, (MAX_CELLS + 1) * Run_size
variable first_run_in_list, PEN_LISTS * 4
variable last_run_in_list, PEN_LISTS * 4        ; 0 while it is empty
variable first_list_on_paper, MAX_COLOURS * 2   ; in these two, a list's number plus 1; 0 for none
variable next_list_on_paper, PEN_LISTS * 2
variable papers, MAX_COLOURS * 2                ; the colours that are the paper of some run
variable paper_count, 4
variable terminal_pen, 4

; Multiplying a glyph of 1, 2 or 3 bytes by its entry here repeats it through FILL_BYTES. Only text
; has glyphs of four bytes, and its runs are one cell long, so they need no repeating.
table glyph_repeaters, 4 * 8
    dq      0x010101010101, 0x000100010001, 0x000001000001, 1
endtable

; Note that the terminal has gone back to its default colours.
leaf reset_pen
    mov     eax, NO_PEN
    cmp     dword [colour_depth], COLOURS_NONE
    jne     .set
    mov     eax, PLAIN_INK << 16 | PLAIN_PAPER
.set:
    mov     [terminal_pen], eax
endproc

; Complete a run whose start is already set, and add it to its pen's list. If two pens hash to the
; same list, the picture is still right, and only takes more bytes.
; in:   r8 = brush, r9d = the position after its last cell, r10 = the run's offset in `runs`
; out:  r10 = the offset of the next free run
leaf add_run
    changes_only rax, rcx, rdx, r10
    alias   run, r10
    alias   pen, r8
    mov     [runs + run + Run.brush], pen
    mov     [runs + run + Run.end], r9d
    imul    eax, pen.d, GOLDEN_RATIO
    shr     eax, 32 - PEN_HASH_BITS
    mov     edx, [last_run_in_list + rax * 4]
    mov     [last_run_in_list + rax * 4], run.d
    test    edx, edx
    jz      .new_list
    mov     [runs + rdx + Run.next], run.d
    add     run.d, Run_size
    return

.new_list:
    mov     [first_run_in_list + rax * 4], run.d
    add     run.d, Run_size
    movzx   ecx, pen.w
    movzx   edx, word [first_list_on_paper + rcx * 2]
    mov     [next_list_on_paper + rax * 2], dx
    inc     eax
    mov     [first_list_on_paper + rcx * 2], ax
    test    edx, edx
    jnz     .done
    mov     eax, [paper_count]
    mov     [papers + rax * 2], cx
    inc     dword [paper_count]
.done:
endproc

; Write the bytes for every run into output_buffer, and empty the lists. There must be a run.
proc encode_runs, rbx, rbp, r12, r13, r14
    alias   out, rdi
    alias   brush, r8
    alias   run, rbx
    alias   cursor, rbp
    alias   pattern, r12
    alias   glyph_bytes, r13
    alias   list, r14
    mov     out.d, [output_length]
    add     out.d, output_buffer
    mov     cursor.d, CURSOR_LOST

.paper:
    mov     eax, [paper_count]
    movzx   eax, word [papers + rax * 2 - 2]
    movzx   list.d, word [first_list_on_paper + rax * 2]
    mov     word [first_list_on_paper + rax * 2], 0
.list:
    mov     run.d, [first_run_in_list + (list - 1) * 4]
    mov     eax, [last_run_in_list + (list - 1) * 4]
    mov     dword [last_run_in_list + (list - 1) * 4], 0
    mov     dword [runs + rax + Run.next], 0
.new_brush:
    mov     brush, [runs + run + Run.brush]
    mov     pattern.d, [runs + run + Run.brush + Brush.glyph]
    cmp     brush.d, [terminal_pen]
    je      .glyph
    mov     esi, pattern.d
    call    take_up_pen
.glyph:
    bsr     eax, pattern.d
    shr     eax, 3
    imul    pattern, [glyph_repeaters + rax * 8]
    lea     glyph_bytes.d, [rax + 1]

.run:
    mov     eax, [runs + run + Run.start]
    sub     eax, cursor.d
    cmp     eax, NEAR_MOVES
    jae     .far
.move:
    mov     rdx, [move_texts + rax * 8]
    mov     [out], rdx
    add     out, [move_lengths + rax * 8]
    mov     cursor.d, [runs + run + Run.end]
    movzx   ecx, cursor.w
    sub     cx, [runs + run + Run.start]
    imul    ecx, glyph_bytes.d
.fill:                                      ; it may write too much; later bytes overwrite that
    mov     [out], pattern
    cmp     ecx, FILL_BYTES
    ja      .long
    add     out, rcx
.next:
    mov     run.d, [runs + run + Run.next]
    cmp     brush, [runs + run + Run.brush]
    je      .run
    test    run.d, run.d
    jnz     .new_brush
    movzx   list.d, word [next_list_on_paper + (list - 1) * 2]
    test    list.d, list.d
    jnz     .list
    dec     dword [paper_count]
    jnz     .paper
    sub     out.d, output_buffer
    mov     [output_length], out.d
    return

.long:
    mov     [out + FILL_BYTES], pattern
    mov     [out + FILL_BYTES * 2], pattern
    add     out, FILL_BYTES * 3
    sub     rcx, FILL_BYTES * 3
    ja      .fill
    add     out, rcx
    jmp     .next

.far:                                       ; move by row and column (CUP)
    add     eax, cursor.d
    mov     ecx, eax
    shr     ecx, ROW_SHIFT
    mov     rdx, [move_texts + (ROW_MOVES + rcx) * 8]
    mov     [out], rdx
    add     out, [move_lengths + (ROW_MOVES + rcx) * 8]
    and     eax, ROW_STEP - 1
    add     eax, COLUMN_MOVES
    jmp     .move
endproc after_jump

; Write an SGR sequence for those of a brush's colours that the terminal does not have selected
; already. A space needs no ink.
; in:   rdi = where to write, r8 = brush, esi = its glyph
; out:  rdi = past what was written
leaf take_up_pen
    changes_only rax, rcx, rdx, rdi
    alias   out, rdi
    mov     rcx, out
    cmp     esi, ' '
    je      .paper
    mov     eax, r8d
    shr     eax, 16
    cmp     ax, [terminal_pen + Brush.ink]
    je      .paper
    mov     [terminal_pen + Brush.ink], ax
    imul    eax, Colour_size
    mov     rdx, [colours + rax + Colour.ink]
    mov     [out + 2], rdx
    mov     rdx, [colours + rax + Colour.ink + 8]
    mov     [out + 10], rdx
    add     out, [colours + rax + Colour.ink + Spelling.length]
    mov     byte [out + 2], ';'
    inc     out
.paper:
    cmp     r8w, [terminal_pen + Brush.paper]
    jne     .new_paper
    cmp     out, rcx
    jne     .close
    return

.new_paper:
    mov     [terminal_pen + Brush.paper], r8w
    movzx   eax, r8w
    imul    eax, Colour_size
    mov     rdx, [colours + rax + Colour.paper]
    mov     [out + 2], rdx
    mov     rdx, [colours + rax + Colour.paper + 8]
    mov     [out + 10], rdx
    add     out, [colours + rax + Colour.paper + Spelling.length]
    inc     out
.close:
    mov     word [rcx], CSI
    mov     byte [out + 1], 'm'
    add     out, 2
endproc
