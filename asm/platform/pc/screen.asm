; The canvas and the text, put together off screen and shown in one sweep.
%include "platform/pc/pc.inc"

COLUMNS             equ SCREEN_WIDTH / GLYPH_WIDTH
ROWS                equ SCREEN_HEIGHT / GLYPH_HEIGHT
TEXT_MARGIN         equ (SCREEN_WIDTH - COLUMNS * GLYPH_WIDTH) / 2

struc Letter
    .ink:           resb 1
    .paper:         resb 1
    .code:          resw 1                  ; 0 where the canvas shows
endstruc

variable canvas, SCREEN_PIXELS * 2
variable letters, COLUMNS * ROWS * Letter_size
variable frame, SCREEN_PIXELS
variable frames_presented, 4
variable uses_framebuffer, 1
variable platform_cramped, 4                ; never set

table colour_depth
    dd      COLOURS_TRUE
endtable
table canvas_width
    dd      SCREEN_WIDTH
endtable
table canvas_height
    dd      SCREEN_HEIGHT
endtable
table canvas_stride
    dd      SCREEN_WIDTH * 2
endtable
table canvas_look
    dd      CANVAS_PIXELS
endtable
table canvas_cell_width
    dd      GLYPH_WIDTH
endtable
table canvas_cell_height
    dd      GLYPH_HEIGHT
endtable
table text_columns
    dd      COLUMNS
endtable
table text_rows
    dd      ROWS
endtable

; Use the loader's framebuffer if there is one, else the VGA.
proc screen_start
    call    framebuffer_start
    mov     [uses_framebuffer], al
    test    eax, eax
    jnz     .done
    call    vga_start
.done:
endproc

; out:  eax = 0: the size never changes
leaf platform_resize
    xor     eax, eax
endproc

; out:  eax = 1: the screen is never behind
leaf platform_ready
    mov     eax, 1
endproc

; in:   edi = index, esi = 0xRRGGBB
leaf palette_set
    cmp     edi, SCREEN_COLOURS
    jae     .done
    cmp     byte [uses_framebuffer], 0
    jne     framebuffer_set_colour
    jmp     vga_set_colour
.done:
endproc

; in:   edi = column, esi = row, edx = code point (0 removes), ecx = STYLE
leaf text_glyph
    cmp     edi, COLUMNS
    jae     .done
    cmp     esi, ROWS
    jae     .done
    lea     eax, [rdx - FIRST_GLYPH]
    cmp     eax, GLYPH_COUNT
    jb      .store
    test    edx, edx
    jz      .store
    mov     edx, '?'
.store:
    imul    esi, COLUMNS
    add     esi, edi
    mov     [letters + rsi * Letter_size + Letter.code], dx
    mov     [letters + rsi * Letter_size + Letter.ink], cl
    shr     ecx, 16
    mov     [letters + rsi * Letter_size + Letter.paper], cl
.done:
endproc

; Remove all text.
leaf text_clear
    mov     edi, letters
    mov     ecx, COLUMNS * ROWS
    xor     eax, eax
    rep stosd
endproc

; Show the canvas and the text, and count the frame.
proc platform_present
    call    frame_compose
    inc     dword [frames_presented]
    call    platform_now
    mov     rdi, rax
    call    fps_count_frame
    mov     esi, frame
    cmp     byte [uses_framebuffer], 0
    je      .vga
    tail_call framebuffer_show
.vga:
    tail_call vga_show
endproc after_jump

; Fill `frame` from the canvas and the text.
proc frame_compose, rbx, rbp, r12
    alias   letter, rbx
    alias   row_start, rbp
    alias   column, r12
    call    frame_copy_canvas
    mov     letter.d, letters
    mov     row_start.d, frame + TEXT_MARGIN
.row:
    xor     column.d, column.d
.letter:
    cmp     word [letter + Letter.code], 0
    je      .next
    lea     rdi, [row_start + column]
    mov     rsi, letter
    call    letter_draw
.next:
    add     letter, Letter_size
    add     column.d, GLYPH_WIDTH
    cmp     column.d, COLUMNS * GLYPH_WIDTH
    jb      .letter
    add     row_start, SCREEN_WIDTH * GLYPH_HEIGHT
    cmp     row_start, frame + SCREEN_PIXELS
    jb      .row
endproc

; Narrow the canvas's words to bytes, four at a time.
leaf frame_copy_canvas
    mov     ecx, SCREEN_PIXELS / 4 - 1
.four:
    imul    rax, [canvas + rcx * 8], 0x101  ; each byte is now also beside its neighbour
    shr     rax, 8
    mov     [frame + rcx * 4], ax
    shr     rax, 32
    mov     [frame + rcx * 4 + 2], ax
    dec     ecx
    jns     .four
endproc

; in:   rdi = top left pixel in the frame, rsi = Letter *
leaf letter_draw
    alias   ink, r8
    alias   paper, r9
    movzx   ink.d, byte [rsi + Letter.ink]
    movzx   paper.d, byte [rsi + Letter.paper]
    movzx   eax, word [rsi + Letter.code]
    sub     eax, FIRST_GLYPH
    xor     edx, edx
    mov     ecx, GLYPHS_ACROSS
    div     ecx
    imul    eax, SHEET_WIDTH * GLYPH_HEIGHT
    imul    edx, GLYPH_WIDTH
    lea     esi, [font_sheet + rax + rdx]
    mov     edx, GLYPH_HEIGHT
.row:
    mov     ecx, GLYPH_WIDTH - 1
.pixel:
    mov     eax, paper.d
    cmp     byte [rsi + rcx], '#'
    cmove   eax, ink.d
    mov     [rdi + rcx], al
    dec     ecx
    jns     .pixel
    add     rsi, SHEET_WIDTH
    add     rdi, SCREEN_WIDTH
    dec     edx
    jnz     .row
endproc
