; Drawing the walls, with one ray for each column. Neighbouring columns often come out the same, so
; they are gathered into "spans" and drawn several at a time.
%include "raycaster/render/render.inc"

WIDEST_PASS         equ 4           ; columns

; All that decides a column's pixels. It is compared as a quadword, and is never 0.
struc Column
    .top:           resd 1          ; the wall's first row, which may be above the view
    .texels:        resw 1          ; which column of all the textures
    .shade:         resw 1
endstruc

; The view is narrower, which leaves room for a 0 at the end.
variable columns, MAX_COLUMNS * Column_size

; The size of the mipmap to stretch over so many pixels: the largest power of two that skips no more
; than one texel in five.
table texels_for_pixels, TEXTURE_WIDTH + 1
%assign pixels 0
%assign size 1
%rep TEXTURE_WIDTH + 1
    %if 5 * pixels >= 4 * 2 * size
        %assign size 2 * size
    %endif
    db      size
    %assign pixels pixels + 1
%endrep
endtable

; Cast a ray for each column, and fill in its Column and z_buffer.
proc walls_cast, rbx, rbp, 8
    %define direction(side) dword [rsp + (side) * 4]
    alias   column, rbx
    alias   distance, rbp
    alias   texture, r10                      ; its first column
    alias   is_secret, r11
    mov     column.d, [view_width]
    mov     qword [columns + column * Column_size], 0
    dec     column.d
.column:
    mov     edi, column.d
    call    column_direction
    mov     direction(SIDE_X), edi
    mov     direction(SIDE_Y), esi
    mov     edx, DOORS_AS_SEEN
    call    ray_trace
    mov     distance.d, eax
    mov     [z_buffer + column * 4], eax

    ; Choose the mipmap by how many columns this wall's face spans.
    movzx   texture.d, word [cell_textures + rdx * 2]
    cmp     edx, CELL_SECRET
    setae   is_secret.b
    mov     eax, direction(rcx)
    cdq
    xor     eax, edx
    mul     dword [view_detail]
    div     distance.d
    mov     edx, TEXTURE_WIDTH
    cmp     eax, edx
    cmovb   edx, eax
    movzx   edx, byte [texels_for_pixels + rdx]
    imul    esi, edx
    shr     esi, CELL_SHIFT
    add     edx, esi
    add     edx, texture.d
    imul    edx, TEXTURE_COLUMN
    or      texture.b, [textures + rdx + TEXTURE_TWIN]
    mov     [columns + column * Column_size + Column.texels], texture.w

    mov     edi, distance.d
    xor     cl, is_secret.b                 ; a secret wall is lit as the other side: its only clue
    call    surface_shade
    mov     [columns + column * Column_size + Column.shade], ax
    mov     edi, distance.d
    call    wall_height
    mov     edx, [view_height]
    sub     edx, eax
    sar     edx, 1
    mov     [columns + column * Column_size + Column.top], edx
    dec     column.d
    jns     .column
endproc

; Draw the walls that walls_cast found.
proc walls_draw, rbx
    alias   column, rbx
    xor     column.d, column.d
.span:
    mov     esi, column.d
    mov     rax, [columns + column * Column_size]
.widen:
    inc     column.d
    cmp     rax, [columns + column * Column_size]
    je      .widen
    mov     edi, column.d
    call    span_draw
    cmp     column.d, [view_width]
    jb      .span
endproc

; Step to the next texel, and copy it to some pixels. The shade is in al.
%macro texel_to 2.nolist                    ; PIXELS, ADDRESS
    adc     texel, step
    mov     ah, [texel.d]
    %assign %%offset 0
    %rep %1
        mov     [%2 + %%offset], ax
        %assign %%offset %%offset + PIXEL_BYTES
    %endrep
%endmacro

; Stretch a column of texels down the view, in each column of a span.
;
; `texel` and `step` are fixed-point numbers with their halves swapped: the whole part is in the low
; 32 bits and the fraction in the high 32. So texel.d is an address with no shift needed, and one
; `adc` advances both parts. A carry out of the fraction waits in CF until the next row's `adc`, so
; nothing else in the loops may change that flag.
; in:   esi = first column, edi = the one after the last
leaf span_draw, rbx
    alias   first_texel, rbx
    alias   width, r8
    alias   top, r9
    alias   rows, r10
    alias   top_pixel, r11
    mov     esi, esi
    mov     width.d, edi
    sub     width.d, esi
    movsxd  top, dword [columns + rsi * Column_size + Column.top]
    imul    ecx, top.d, -2
    add     ecx, [view_height]              ; the wall's whole height
    jz      .done
    mov     rows.d, ecx
    mov     top_pixel, [view_origin]
    lea     top_pixel, [top_pixel + rsi * PIXEL_BYTES]

    mov     eax, TEXTURE_HEIGHT
    cmp     ecx, eax
    cmovb   eax, ecx
    movzx   eax, byte [texels_for_pixels + rax]
    movzx   edi, word [columns + rsi * Column_size + Column.texels]
    imul    edi, TEXTURE_COLUMN
    lea     edi, [textures + rdi + rax]
    shl     rax, 32
    xor     edx, edx
    div     rcx                             ; texels a pixel, Q32
    mov     first_texel, rax
    shr     first_texel, 1                  ; sample the middle of each pixel
    test    top.d, top.d
    jns     .place
    mov     rows.d, [view_height]
    imul    top, rax
    sub     first_texel, top
    xor     top.d, top.d
.place:
    imul    top.d, [canvas_stride]
    add     top_pixel, top
    alias   step, r9
    mov     step, rax
    rol     step, 32
    rol     first_texel, 32
    sub     edi, step.d                     ; start a step back, since each row steps first
    add     first_texel, rdi
    movzx   eax, byte [columns + rsi * Column_size + Column.shade]
    alias   stride, rsi
    alias   texel, rdx
    mov     stride.d, [canvas_stride]

.pass:
    ; The loops draw two rows a round, and begin with CF clear.
    mov     rdi, top_pixel
    mov     texel, first_texel
    lea     ecx, [rows + 1]
    shr     ecx, 1
    cmp     width.d, 2
    jb      .one_wide
    je      .two_wide
    sub     width.d, WIDEST_PASS
    jb      .three_wide
    test    rows.b, 1
    jz      .fours
    sub     rdi, stride
    jmp     .odd_four
.fours:
    texel_to 4, rdi
.odd_four:
    texel_to 4, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .fours
    add     top_pixel, WIDEST_PASS * PIXEL_BYTES
    test    width.d, width.d
    jnz     .pass
.done:
    return

.three_wide:
    test    rows.b, 1
    jz      .threes
    sub     rdi, stride
    jmp     .odd_three
.threes:
    texel_to 3, rdi
.odd_three:
    texel_to 3, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .threes
    return

.two_wide:
    test    rows.b, 1
    jz      .twos
    sub     rdi, stride
    jmp     .odd_two
.twos:
    texel_to 2, rdi
.odd_two:
    texel_to 2, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .twos
    return

.one_wide:
    test    rows.b, 1
    jz      .ones
    sub     rdi, stride
    jmp     .odd_one
.ones:
    texel_to 1, rdi
.odd_one:
    texel_to 1, rdi + stride
    lea     rdi, [rdi + stride * 2]
    loop    .ones
endproc
