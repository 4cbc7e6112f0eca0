; Turning runs into bytes.
;
; Setting a colour costs up to 19 bytes and a move about 5, so runs are not sent in
; reading order. They are filed by paper and then by ink, and each pen is taken up once.
; Within a pen they keep their order, where an upright edge is a line feed and a
; backspace from one row to the next.
%include "macros.inc"
%include "platform/linux/screen.inc"

extern output_buffer, output_length, colours, colour_depth, move_texts, move_lengths

PEN_HASH_BITS       equ 13
GOLDEN_RATIO        equ 0x9E3779B1
NO_PEN              equ -1
FILL_BYTES          equ 6           ; holds a whole number of glyphs of 1, 2 or 3 bytes

variable runs, (MAX_CELLS + 1) * Run_size
variable latest_of_pen, 4 << PEN_HASH_BITS      ; a guess, to be checked
variable first_on_paper, MAX_COLOURS * 4
variable papers, MAX_COLOURS * 2                ; those that have runs
variable paper_count, 4
variable terminal_pen, 4

; By a glyph's length: what repeats it through FILL_BYTES. Only text has glyphs of
; four bytes, and its runs are one cell long.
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

; Begin a frame's runs.
; out:  r10 = the first free run
leaf begin_runs
    mov     dword [runs + Run.brush], NO_PEN    ; the unused one must match no other
    mov     r10d, Run_size
endproc

; File a run whose start is already set.
; in:   r8 = brush, r9d = its end, r10 = the run
; out:  r10 = the next free run; of the others only rax, rcx and rdx change
leaf add_run
    alias   run, r10
    alias   pen, r8
    mov     [runs + run + Run.brush], r8
    mov     [runs + run + Run.end], r9d
    imul    eax, pen.d, GOLDEN_RATIO
    shr     eax, 32 - PEN_HASH_BITS
    mov     edx, [latest_of_pen + rax * 4]
    mov     [latest_of_pen + rax * 4], run.d
    cmp     edx, run.d
    jae     .new_pen                        ; left from an earlier frame
    cmp     pen.d, [runs + rdx + Run.brush]
    jne     .new_pen
    mov     eax, [runs + rdx + Run.next]
    mov     [runs + rdx + Run.next], run.d
    mov     [runs + run + Run.next], eax
    add     run.d, Run_size
    return

.new_pen:
    movzx   ecx, pen.w
    mov     eax, [first_on_paper + rcx * 4]
    mov     [first_on_paper + rcx * 4], run.d
    mov     [runs + run + Run.next], eax
    add     run.d, Run_size
    test    eax, eax
    jnz     .done
    mov     eax, [paper_count]
    mov     [papers + rax * 2], cx
    inc     dword [paper_count]
.done:
endproc

; Queue every run that has been filed. There is at least one.
proc encode_runs, rbx, rbp, r12, r13
    alias   out, rdi
    alias   brush, r8
    alias   run, rbx
    alias   cursor, rbp
    alias   pattern, r12
    alias   glyph_bytes, r13
    mov     out.d, [output_length]
    add     out.d, output_buffer
    mov     cursor.d, CURSOR_LOST

.paper:
    mov     eax, [paper_count]
    movzx   eax, word [papers + rax * 2 - 2]
    mov     run.d, [first_on_paper + rax * 4]
    mov     dword [first_on_paper + rax * 4], 0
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
    movzx   edx, byte [move_lengths + rax]
    add     rdx, out
    mov     cursor.d, [runs + run + Run.end]
    movzx   out.d, cursor.w
    sub     out.w, [runs + run + Run.start]
    imul    out.d, glyph_bytes.d
    add     out, rdx
.fill:                                      ; what spills past `out` is written over
    mov     [rdx], pattern
    mov     [rdx + FILL_BYTES], pattern
    mov     [rdx + FILL_BYTES * 2], pattern
    add     rdx, FILL_BYTES * 3
    cmp     rdx, out
    jb      .fill

    mov     run.d, [runs + run + Run.next]
    cmp     brush, [runs + run + Run.brush]
    je      .run
    test    run.d, run.d
    jnz     .new_brush
    dec     dword [paper_count]
    jnz     .paper
    sub     out.d, output_buffer
    mov     [output_length], out.d
    return

.far:
    add     eax, cursor.d
    mov     ecx, eax
    shr     ecx, ROW_SHIFT
    mov     rdx, [move_texts + (ROW_MOVES + rcx) * 8]
    mov     [out], rdx
    movzx   edx, byte [move_lengths + ROW_MOVES + rcx]
    add     out, rdx
    and     eax, ROW_STEP - 1
    add     eax, COLUMN_MOVES
    jmp     .move
endproc noreturn

; Send whichever of a brush's colours the terminal lacks. A space needs no ink.
; in:   rdi = where to write, r8 = brush, esi = its glyph
; out:  rdi = past what was written; r8 is kept
leaf take_up_pen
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
