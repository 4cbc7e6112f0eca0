; The PC's screen. The canvas, the text and the mouse's arrow are put together in `frame`, which
; vga.asm or framebuffer.asm then copies to the display.
%include "platform/pc/pc.inc"

CURSOR_WIDTH        equ 7

; One cell of text.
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
variable frame, SCREEN_PIXELS * 2           ; the canvas with the text and the pointer on it
variable frames_presented, 4
variable uses_framebuffer, 1
variable cursor_moved, 1                    ; since the screen was last drawn
variable platform_cramped, 4                ; never set

; On a PC, these variables of platform_picture.inc are constants.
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

; Use a framebuffer if there is one, else the VGA.
proc screen_start
    call    framebuffer_start
    mov     [uses_framebuffer], al
    test    eax, eax
    jnz     .done
    call    vga_start
.done:
endproc

; The size never changes.
; out:  eax = 0
leaf platform_resize
    xor     eax, eax
endproc

; The screen can always take a frame.
; out:  eax = 1
leaf platform_ready
    mov     eax, 1
endproc

; A PC has only the pixel look, so this does nothing.
leaf platform_switch_look
endproc

; Put a character over the canvas, unless it is off the screen.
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
    cmp     byte [palette_changed], 0
    je      .compose
    call    install_palette
.compose:
    call    frame_compose
    mov     byte [cursor_moved], 0
    cmp     byte [cursor_visible], 0
    je      .show
    call    cursor_draw
.show:
    cmp     byte [uses_framebuffer], 0
    je      .vga
    tail_call framebuffer_show
.vga:
    tail_call vga_show
endproc after_jump

; Give the display the palette. If it has more colours than the VGA, try for a true-colour mode.
proc install_palette
    mov     byte [palette_changed], 0
    call    find_extremes
    cmp     byte [uses_framebuffer], 0
    jne     .framebuffer
    cmp     dword [entries_used], SCREEN_COLOURS
    jbe     .vga
    call    bochs_start
    test    eax, eax
    jz      .vga
    call    screen_start
.framebuffer:
    tail_call framebuffer_take_palette
.vga:
    tail_call vga_take_palette
endproc after_jump

; Draw the pointer's arrow over `frame`, as far as it is on the screen.
leaf cursor_draw
    alias   picture, rsi
    alias   row, rdi
    mov     picture.d, cursor_picture
    imul    row.d, [cursor_y], SCREEN_WIDTH * 2
.row:
    mov     edx, [cursor_x]
    mov     ecx, CURSOR_WIDTH
.pixel:
    cmp     byte [picture], ' '
    je      .next
    cmp     edx, SCREEN_WIDTH
    jae     .next
    mov     ax, [darkest_entry]
    cmp     byte [picture], '#'
    je      .put
    mov     ax, [lightest_entry]
.put:
    mov     [frame + row + rdx * 2], ax
.next:
    inc     picture.d
    inc     edx
    loop    .pixel
    add     row.d, SCREEN_WIDTH * 2
    cmp     row.d, SCREEN_PIXELS * 2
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
    mov     esi, canvas
    mov     edi, frame
    mov     ecx, SCREEN_PIXELS / 4
    rep movsq
    mov     letter.d, letters
    mov     row_start.d, frame
.row:
    xor     column.d, column.d
.letter:
    cmp     dword [letter + Letter.glyph], 0
    je      .next
    lea     rdi, [row_start + column * 2]
    mov     rsi, letter
    call    letter_draw
.next:
    add     letter, Letter_size
    add     column.d, GLYPH_WIDTH
    cmp     column.d, COLUMNS * GLYPH_WIDTH
    jb      .letter
    add     row_start, SCREEN_WIDTH * GLYPH_HEIGHT * 2
    cmp     row_start, frame + SCREEN_PIXELS * 2
    jb      .row
endproc

; Draw one cell of text from the font's sheet.
; in:   rdi = top left pixel in the frame, rsi = Letter *
leaf letter_draw
    alias   ink, r8
    alias   paper, r9
    movzx   ink.d, word [rsi + Letter.ink]
    movzx   paper.d, word [rsi + Letter.paper]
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
    mov     [rdi + rcx * 2], ax
    dec     ecx
    jns     .pixel
    add     rsi, SHEET_WIDTH
    add     rdi, SCREEN_WIDTH * 2
    dec     edx
    jnz     .row
endproc
