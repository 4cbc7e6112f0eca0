; Large letters, five rows tall, for the titles of the screens.
%include "raycaster/render/render.inc"

LETTER_COLUMNS      equ 8           ; the last is the gap
SHEET_LETTERS       equ 7           ; side by side in each of the two sheets below
SCALE_COLUMNS       equ 78          ; the letters grow a step for this many more pixels across
SCALE_ROWS          equ 21          ; and this many more art_rows

; Pack a row of each letter into a byte, the leftmost pixel in bit 7.
%macro font_row 1.nolist
    %assign %%index 0
    %assign %%bits 0
    %rep SHEET_LETTERS * LETTER_COLUMNS
        %assign %%index %%index + 1
        %assign %%bits %%bits << 1 & 0xFF | (%substr(%1, %%index, 1) == '#')
        %if %%index % LETTER_COLUMNS == 0
            db %%bits
        %endif
    %endrep
%endmacro

string font_letters, "ABCEGILMORTVY "

table font_sheets, 2 * BANNER_ROWS * SHEET_LETTERS
    font_row ".#####..######...######.#######..######..#####..##......"
    font_row "##...##.##...##.##......##......##........###...##......"
    font_row "#######.######..##......#####...##..###...###...##......"
    font_row "##...##.##...##.##......##......##...##...###...##......"
    font_row "##...##.######...######.#######..#####...#####..#######."

    font_row "##...##..#####..######..#######.##...##.##...##........."
    font_row "###.###.##...##.##...##...###...##...##..##.##.........."
    font_row "##.#.##.##...##.######....###...##...##...###..........."
    font_row "##...##.##...##.##..##....###....##.##....###..........."
    font_row "##...##..#####..##...##...###.....###.....###..........."
endtable

; Work out how large a title's letters can be.
; out:  eax = the size of one dot of the font, in pixels across and in art_rows down; 0 if there is
;       no room for large letters
leaf banner_scale
    mov     eax, [view_width]
    ; The first step only needs room for nine letters.
    add     eax, SCALE_COLUMNS - 9 * LETTER_COLUMNS
    xor     edx, edx
    mov     ecx, SCALE_COLUMNS
    div     ecx
    mov     esi, eax
    mov     eax, [art_rows]
    add     eax, 4
    xor     edx, edx
    mov     ecx, SCALE_ROWS
    div     ecx
    cmp     eax, esi
    cmova   eax, esi
endproc

; Draw a title across the middle of the view, as plain text if there is no room.
; in:   rdi = string of font_letters, nine at most; esi = top row of the screen
;       rdx = its colours: a byte for each of its rows, then the shadow's
proc banner_draw, rbx, rbp, r12, r13
    alias   title, rbx
    alias   row, rbp
    alias   colours, r12
    alias   scale, r13
    mov     title, rdi
    mov     row.d, esi
    mov     colours, rdx
    call    banner_scale
    mov     scale.d, eax
    test    eax, eax
    jz      .plain
    mov     rdi, title
    mov     esi, row.d
    lea     rdx, [colours + BANNER_ROWS]
    mov     ecx, scale.d
    mov     r8d, 1
    call    banner_layer
    mov     rdi, title
    mov     esi, row.d
    mov     rdx, colours
    mov     ecx, scale.d
    xor     r8d, r8d
    tail_call banner_layer
.plain:
    mov     esi, row.d
    mov     rdx, title
    mov     ecx, STYLE(YELLOW, PANEL)
    tail_call text_centre
endproc after_jump

; Draw a title's letters or their shadow.
; in:   rdi = string, esi = top row of the screen, ecx = scale
;       r8d = 0 for the letters, with rdx = their colours; 1 for the shadow, with rdx = its colour
proc banner_layer, rbx, rbp, r12, r13, r14, r15, 32
    %define colours     qword [rsp]
    %define top         dword [rsp + 8]
    %define height      dword [rsp + 12]    ; of one of the font's pixels
    %define is_shadow   dword [rsp + 16]
    alias   title, rbx
    alias   left, rbp
    alias   scale, r12
    alias   letter, r13
    alias   font_y, r14
    alias   font_x, r15
    mov     title, rdi
    mov     colours, rdx
    mov     scale.d, ecx
    mov     is_shadow, r8d
    imul    ecx, [pixel_rows]
    mov     height, ecx
    dec     esi
    imul    esi, [canvas_cell_height]
    shr     ecx, 1
    imul    ecx, r8d
    add     esi, ecx
    mov     top, esi
    call    string_length
    imul    eax, -LETTER_COLUMNS
    lea     eax, [rax + r8 * 2 + 1]
    imul    eax, scale.d
    add     eax, [view_width]
    shr     eax, 1
    mov     left.d, eax
.letter:
    mov     al, [title]
    mov     edi, font_letters
    or      ecx, -1
    repne scasb
    lea     letter, [rdi + font_sheets - 1]
    sub     letter, font_letters
    cmp     letter, font_sheets + SHEET_LETTERS
    jb      .rows
    add     letter, (BANNER_ROWS - 1) * SHEET_LETTERS
.rows:
    xor     font_y.d, font_y.d
    xor     font_x.d, font_x.d
.pixel:
    imul    eax, font_y.d, SHEET_LETTERS
    mov     al, [letter + rax]
    mov     ecx, font_x.d
    shl     al, cl
    test    al, al
    jns     .next
    mov     edi, font_x.d
    imul    edi, scale.d
    add     edi, left.d
    mov     esi, font_y.d
    imul    esi, height
    add     esi, top
    mov     edx, scale.d
    mov     ecx, height
    mov     eax, is_shadow
    dec     eax
    and     eax, font_y.d
    add     rax, colours
    movzx   r8d, byte [rax]
    call    view_fill
.next:
    inc     font_x.d
    and     font_x.d, LETTER_COLUMNS - 1
    jnz     .pixel
    inc     font_y.d
    cmp     font_y.d, BANNER_ROWS
    jb      .pixel
    lea     left.d, [left + scale * LETTER_COLUMNS]
    inc     title
    cmp     byte [title], 0
    jne     .letter
endproc
