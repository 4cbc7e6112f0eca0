; The canvas and the text, put together off screen and shown in one sweep.
%include "platform/pc/pc.inc"

CURSOR_WIDTH        equ 7

struc Letter
    .ink:           resw 1                  ; palette indices
    .paper:         resw 1
    .glyph:         resd 1                  ; its place in the font plus 1; 0 where the canvas shows
endstruc

table cursor_picture
    db      "#      "
    db      "##     "
    db      "#.#    "
    db      "#..#   "
    db      "#...#  "
    db      "#....# "
    db      "#..####"
    db      "#.#    "
    db      "##     "
endtable

variable canvas, SCREEN_PIXELS * 2
variable letters, COLUMNS * ROWS * Letter_size
variable frame, SCREEN_PIXELS
variable frames_presented, 4
variable uses_framebuffer, 1
variable cursor_moved, 1                    ; since the screen was last drawn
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

; There is only the one look.
leaf platform_switch_look
endproc

; in:   edi = column, esi = row, edx = code point (0 removes), ecx = STYLE
proc text_glyph
    cmp     edi, COLUMNS
    jae     .done
    cmp     esi, ROWS
    jae     .done
    xor     eax, eax
    test    edx, edx
    jz      .store
    call    font_place
    inc     eax
.store:
    imul    esi, COLUMNS
    add     esi, edi
    mov     [letters + rsi * Letter_size + Letter.glyph], eax
    mov     [letters + rsi * Letter_size + Letter.ink], ecx     ; and the paper
.done:
endproc

; Remove all text.
leaf text_clear
    mov     edi, letters
    mov     ecx, COLUMNS * ROWS
    xor     eax, eax
    rep stosq
endproc

; Show the canvas and the text, and count the frame.
proc platform_present
    inc     dword [frames_presented]
    call    platform_now
    mov     rdi, rax
    call    fps_count_frame
    tail_call show_frame
endproc after_jump

; A game draws nothing while nothing changes, so show its last frame again if the pointer moved.
leaf follow_cursor
    cmp     byte [cursor_moved], 0
    jne     show_frame
endproc

; Put the picture together, and send it to the screen.
proc show_frame
    call    palette_refresh
    test    eax, eax
    jz      .compose
    call    install_colours
.compose:
    call    frame_compose
    mov     byte [cursor_moved], 0
    cmp     byte [cursor_visible], 0
    je      .show
    call    cursor_draw
.show:
    mov     esi, frame
    cmp     byte [uses_framebuffer], 0
    je      .vga
    tail_call framebuffer_show
.vga:
    tail_call vga_show
endproc after_jump

; Give the screen its 256 colours.
proc install_colours, rbx, rbp
    alias   index, rbx
    alias   set_colour, rbp
    mov     set_colour.d, vga_set_colour
    cmp     byte [uses_framebuffer], 0
    je      .first
    mov     set_colour.d, framebuffer_set_colour
.first:
    mov     index.d, SCREEN_COLOURS - 1
.colour:
    mov     edi, index.d
    mov     esi, [screen_colours + index * 4]
    call    set_colour
    dec     index.d
    jns     .colour
endproc

; Draw the pointer's arrow over `frame`, as far as it is on the screen.
leaf cursor_draw
    alias   picture, rsi
    alias   row, rdi
    mov     picture.d, cursor_picture
    imul    row.d, [cursor_y], SCREEN_WIDTH
.row:
    mov     edx, [cursor_x]
    mov     ecx, CURSOR_WIDTH
.pixel:
    cmp     byte [picture], ' '
    je      .next
    cmp     edx, SCREEN_WIDTH
    jae     .next
    mov     al, [darkest_index]
    cmp     byte [picture], '#'
    je      .put
    mov     al, [lightest_index]
.put:
    mov     [frame + row + rdx], al
.next:
    inc     picture.d
    inc     edx
    loop    .pixel
    add     row.d, SCREEN_WIDTH
    cmp     row.d, SCREEN_PIXELS
    jae     .done
    cmp     picture.d, cursor_picture + cursor_picture.bytes
    jb      .row
.done:
endproc

; Fill `frame` from the canvas and the text.
proc frame_compose, rbx, rbp, r12
    alias   letter, rbx
    alias   row_start, rbp
    alias   column, r12
    call    frame_copy_canvas
    mov     letter.d, letters
    mov     row_start.d, frame
.row:
    xor     column.d, column.d
.letter:
    cmp     dword [letter + Letter.glyph], 0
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

; Turn the canvas's palette indices into the screen's colours.
leaf frame_copy_canvas
    cmp     dword [entries_used], SCREEN_COLOURS
    jbe     .narrow
    mov     ecx, SCREEN_PIXELS / 4 - 1
.look_up_four:
%assign pixel 0
%rep 4
    movzx   eax, word [canvas + rcx * 8 + pixel * 2]
    mov     al, [screen_index + rax]
    mov     [frame + rcx * 4 + pixel], al
    %assign pixel pixel + 1
%endrep
%undef pixel
    dec     ecx
    jns     .look_up_four
    return

.narrow:                                    ; each index is its own colour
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
    movzx   ink.d, word [rsi + Letter.ink]
    movzx   paper.d, word [rsi + Letter.paper]
    movzx   ink.d, byte [screen_index + ink]
    movzx   paper.d, byte [screen_index + paper]
    mov     eax, [rsi + Letter.glyph]
    dec     eax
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
